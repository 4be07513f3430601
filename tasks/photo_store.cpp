#include "tasks/photo_store.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <future>
#include <numeric>

namespace signet::tasks {
namespace {

constexpr Index kWindowBytes = 32 << 20;  // enough photos to keep many cores decoding

template <class T>
std::span<const T> at_most(std::span<const T> all, std::size_t first, std::size_t count) {
  return all.subspan(first, std::min(count, all.size() - first));
}

std::string list_of(std::span<const io::Problem> problems) {
  constexpr std::size_t kMostListed = 50;
  std::string text =
      problems.size() == 1 ? "a photo cannot be read:" : fmt::format("{} photos cannot be read:", problems.size());
  for (const io::Problem& problem : at_most(problems, 0, kMostListed)) text += "\n  " + problem.message;
  return problems.size() > kMostListed ? text + fmt::format("\n  and {} more", problems.size() - kMostListed) : text;
}

}  // namespace

PhotoStore::PhotoStore(const Device& device, std::vector<std::filesystem::path> files, const InputRecipe& input,
                       int batch, std::size_t memory)
    : files_(std::move(files)),
      input_(input),
      batch_(batch),
      window_(static_cast<int>(std::max<Index>(kWindowBytes / input.photo_bytes() / batch, 1)) * batch),
      holds_all_(files_.size() * input.photo_bytes() <= memory) {
  const auto count = static_cast<int>(files_.size());
  photos_ = Variable(device, {input.batch_shape(holds_all_ ? count : std::min(window_, count)), DType::kUint8});
}

void PhotoStore::for_each_window(std::span<const int> order,
                                 const std::function<void(std::size_t first, const Decoded&)>& visit) const {
  const auto decode = [&](std::size_t first) {
    std::vector<std::filesystem::path> paths;
    for (const int file : at_most(order, first, window_)) paths.push_back(files_[file]);
    Decoded decoded{std::vector<std::uint8_t>(paths.size() * input_.photo_bytes())};
    decoded.problems = io::load_photos(paths, input_.width, input_.height, decoded.bytes, input_.short_side());
    return decoded;
  };
  // While a GPU computes, the cores are free to decode the next window. On the CPU the two would only fight.
  const auto when = photos_.device().is_gpu() ? std::launch::async : std::launch::deferred;
  std::future<Decoded> next = std::async(when, decode, 0);
  for (std::size_t first = 0; first < order.size(); first += window_) {
    const Decoded decoded = next.get();
    if (first + window_ < order.size()) next = std::async(when, decode, first + window_);
    visit(first, decoded);
  }
}

std::vector<io::Problem> PhotoStore::read_all(Observer& observer) {
  std::vector<io::Problem> problems;
  for_each_window(in_order(files_.size()), [&](std::size_t first, const Decoded& decoded) {
    if (holds_all_) photos_.assign_from(static_cast<Index>(first), decoded.bytes);
    for (const io::Problem& problem : decoded.problems) problems.push_back({first + problem.index, problem.message});
    observer.progress("reading", static_cast<Index>(first), std::ssize(files_));
  });
  observer.progress("reading", std::ssize(files_), std::ssize(files_));
  loaded_ = holds_all_;
  return problems;
}

void PhotoStore::for_each_batch(std::span<const int> order, const std::function<void(const PhotoBatch&)>& visit) {
  if (loaded_) {
    for (std::size_t first = 0; first < order.size(); first += batch_) {
      visit({at_most(order, first, batch_), at_most(order, first, batch_)});
    }
    return;
  }
  const std::vector<int> places = in_order(photos_.size(0));
  for_each_window(order, [&](std::size_t window_start, const Decoded& decoded) {
    photos_.assign_from(0, decoded.bytes);
    const std::span<const int> files = at_most(order, window_start, window_);
    for (std::size_t first = 0; first < files.size(); first += batch_) {
      PhotoBatch batch{at_most(files, first, batch_)};
      batch.picks = std::span(places).subspan(first, batch.files.size());
      for (const auto& [index, message] : decoded.problems) {
        if (index >= first && index < first + batch_) batch.problems.push_back({index - first, message});
      }
      visit(batch);
    }
  });
}

std::vector<int> in_order(std::size_t count) {
  std::vector<int> order(count);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

UnreadablePhotos::UnreadablePhotos(std::span<const io::Problem> problems) : std::runtime_error(list_of(problems)) {}

}  // namespace signet::tasks
