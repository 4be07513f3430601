// The loop that works through a batch of files.
#pragma once

#include <algorithm>
#include <exception>

#include "io/photo.hpp"

namespace signet::io {

// Calls load(index, place) on all cores, for `count` equal places in `out`. Where it throws, the place is left black.
template <class Load>
std::vector<Problem> load_each(std::size_t count, std::span<std::uint8_t> out, const Load& load) {
  std::vector<Problem> problems;
#pragma omp parallel for schedule(dynamic)
  for (std::size_t i = 0; i < count; ++i) {
    const std::span<std::uint8_t> place = out.subspan(i * (out.size() / count), out.size() / count);
    try {
      load(i, place);
    } catch (const std::exception& error) {
      std::ranges::fill(place, 0);
#pragma omp critical
      problems.push_back({i, error.what()});
    }
  }
  std::ranges::sort(problems, {}, &Problem::index);
  return problems;
}

}  // namespace signet::io
