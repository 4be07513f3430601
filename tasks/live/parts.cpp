#include "tasks/live/parts.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numeric>
#include <ranges>

#include "engine/ops.hpp"
#include "io/shuffle.hpp"
#include "tasks/live/calibration_sizes.hpp"
#include "tasks/live/whitening.hpp"

namespace signet::tasks::live {
namespace {

using Floats = std::vector<float>;

constexpr int kClusteringRounds = 3;
constexpr double kShrinkage = 0.2;
constexpr float kTiny = 1e-12F;
constexpr float kLeastNew = 0.05F;  // of a layout, beside those before it

Tensor unit_rows(const Tensor& x) { return x / sqrt(sum(square(x), {1}, Reduced::kKeep) + kTiny); }

// Patches as the directions in which they differ from the mean one.
Tensor directions_of(const Tensor& patches, const weights::Whitening& whitening, const Device& device) {
  const int width = patches.size(1);
  const Variable centre(device, {width}, whitening.centre), matrix(device, {width, width}, whitening.matrix);
  return unit_rows(linear(patches - centre, matrix));
}

// The directions of each photo's late patches, in one row.
Tensor joined(const Tensor& late, const weights::Gestures& gestures, const Device& device) {
  return reshape(directions_of(late, gestures.for_layouts, device), {-1, gestures.patches * gestures.width});
}

Tensor layouts_of(const Tensor& late, const weights::Gestures& gestures, const Device& device) {
  const Tensor rows = joined(late, gestures, device);
  return unit_rows(rows - Variable(device, {rows.size(1)}, gestures.mean_layout));
}

// `count` of the rows, at random.
Floats some_rows(const Floats& rows, int count, int width, io::Random& random) {
  Floats some;
  for (int i = 0; i < count; ++i) {
    some.append_range(std::span(rows).subspan(random.below(rows.size() / width) * width, width));
  }
  return some;
}

weights::Whitening fit_whitening(std::span<const Patches> classes, Floats Patches::* depth, int width,
                                 const Device& device) {
  const int each = std::max(kWhitenedRows / static_cast<int>(classes.size()) / 8, 1) * 8;
  io::Random random(1);
  Floats rows;
  for (const Patches& patches : classes) rows.append_range(some_rows(patches.*depth, each, width, random));
  const Tensor x = Tensor::input({static_cast<int>(rows.size()) / width, width});
  const Tensor centre = mean(x, {0}), channels = transpose(x - centre);
  Program moments =
      compile({x}, {centre, linear(channels, channels) / static_cast<float>(x.size(0))}, {}, {.device = device});
  moments.run({rows});
  return {moments.output(0), whitening_of(moments.output(1), std::array{width}, kShrinkage)};
}

// k-means on the unit sphere.
Tensor clustered(const Tensor& points, Tensor centres) {
  for (int round = 0; round < kClusteringRounds; ++round) {
    const Tensor members = one_hot(argmax(linear(points, centres)), centres.size(0));
    centres = unit_rows(matmul(transpose(members), points) + centres * 1e-3F);  // one with no members stays
  }
  return centres;
}

// Gram-Schmidt, on rows of length 1. One that adds next to nothing to those before it becomes zero.
Floats orthonormal(Floats rows, int length) {
  const auto dot = [](std::span<const float> a, std::span<const float> b) {
    return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0F);
  };
  for (std::size_t first = 0; first < rows.size(); first += length) {
    const std::span row = std::span(rows).subspan(first, length);
    for (const std::span<const float> earlier : std::span(rows).first(first) | std::views::chunk(length)) {
      const float share = dot(row, earlier);
      for (int i = 0; i < length; ++i) row[i] -= share * earlier[i];
    }
    const float left = std::sqrt(dot(row, row));
    for (float& value : row) value = left > kLeastNew ? value / left : 0;
  }
  return rows;
}

Floats fit_parts(const weights::Gestures& gestures, std::span<const Patches> examples, const Device& device) {
  const int width = gestures.width;
  ProgramCache programs([&](const Shape& shape) {
    const Tensor all = Tensor::input(shape), first = Tensor::input({gestures.parts_each, width});
    const auto directions = [&](const Tensor& x) { return directions_of(x, gestures.for_parts, device); };
    return compile({all, first}, {clustered(directions(all), directions(first))});
  });
  io::Random random(1);
  Floats parts;
  for (const Patches& patches : examples) {
    Program& program = programs.at({static_cast<int>(patches.middle.size()) / width, width});
    program.run({patches.middle, some_rows(patches.middle, gestures.parts_each, width, random)});
    parts.append_range(program.output());
  }
  return parts;
}

Floats fit_mean_layout(const weights::Gestures& gestures, std::span<const Patches> classes, const Device& device) {
  ProgramCache programs([&](const Shape& shape) {
    const Tensor all = Tensor::input(shape);
    return compile({all}, {mean(joined(all, gestures, device), {0}) / static_cast<float>(gestures.classes)});
  });
  Floats total(gestures.patches * gestures.width);
  for (const Patches& patches : classes) {
    Program& program = programs.at({static_cast<int>(patches.late.size()) / gestures.width, gestures.width});
    program.run({patches.late});
    std::ranges::transform(total, program.output(), total.begin(), std::plus());
  }
  return total;
}

Floats fit_layouts(const weights::Gestures& gestures, std::span<const Patches> classes, const Device& device) {
  const int width = gestures.width, length = gestures.patches * width;
  ProgramCache programs([&](const Shape& shape) {
    const Tensor all = Tensor::input(shape), first = Tensor::input({gestures.layouts_each * gestures.patches, width});
    return compile({all, first}, {clustered(layouts_of(all, gestures, device), layouts_of(first, gestures, device))});
  });
  io::Random random(1);
  Floats layouts;
  for (const Patches& patches : classes) {
    Program& program = programs.at({static_cast<int>(patches.late.size()) / width, width});
    program.run({patches.late, some_rows(patches.late, gestures.layouts_each, length, random)});
    layouts.append_range(orthonormal(program.output(), length));
  }
  return layouts;
}

// Of each row of x with each of the unit vectors, which come in groups: [rows, groups, each].
Tensor cosines(const Tensor& x, const Floats& vectors, int each, const Device& device) {
  const Variable rows(device, {static_cast<int>(vectors.size()) / x.size(1), x.size(1)}, vectors);
  return reshape(linear(x, rows), {x.size(0), -1, each});
}

Program compile_matching(const weights::Gestures& gestures, const Device& device) {
  const Shape shape{gestures.patches, gestures.width};
  const Tensor middle = Tensor::input(shape), late = Tensor::input(shape);
  const Tensor with_parts =
      cosines(directions_of(middle, gestures.for_parts, device), gestures.parts, gestures.parts_each, device);
  const Tensor with_layouts =
      cosines(layouts_of(late, gestures, device), gestures.layouts, gestures.layouts_each, device);
  return compile({middle, late}, {1 - transpose(max(with_parts, {2})), 1 - sqrt(sum(square(with_layouts), {2}))});
}

}  // namespace

weights::Gestures find_parts(std::span<const Patches> examples, int classes, int patches, int width,
                             const Device& device) {
  const std::span of_classes = examples.first(classes);
  weights::Gestures gestures{classes, patches, width, parts_for_each(examples.size()), layouts_for_each(classes)};
  gestures.for_parts = fit_whitening(of_classes, &Patches::middle, width, device);
  gestures.for_layouts = fit_whitening(of_classes, &Patches::late, width, device);
  gestures.parts = fit_parts(gestures, examples, device);
  gestures.mean_layout = fit_mean_layout(gestures, of_classes, device);
  gestures.layouts = fit_layouts(gestures, of_classes, device);
  gestures.limits.resize(examples.size());
  return gestures;
}

PartMatcher::PartMatcher(const weights::Gestures& gestures, const Device& device)
    : patches_(gestures.patches), program_(compile_matching(gestures, device)) {}

Distances PartMatcher::distances(const Patches& photo) {
  program_.run({photo.middle, photo.late});
  const auto output = [&](int index) {
    Floats values = program_.output(index);
    for (float& value : values) value = std::isnan(value) ? 2 : std::max(value, kTiny);
    return values;
  };
  Floats of_patches = output(0);
  Distances distances{.layouts = output(1)};
  const int worst = (patches_ + 9) / 10;
  for (auto row = of_patches.begin(); row != of_patches.end(); row += patches_) {
    std::partial_sort(row, row + worst, row + patches_, std::greater());
    distances.parts.push_back(std::reduce(row, row + worst) / static_cast<float>(worst));
  }
  return distances;
}

}  // namespace signet::tasks::live
