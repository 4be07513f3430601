#include "tasks/live/strangeness.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

namespace signet::tasks::live {
namespace {

// A wider layer is folded onto this many traits, as the covariance grows with their square.
constexpr int kMostTraits = 256;
// A few hundred photos leave the covariance's small directions to chance, so this share of a part's mean variance is
// added to each of its traits.
constexpr double kShrinkage = 0.05;
constexpr double kTiny = 1e-12;

// The last layer whose maps are larger than the last maps of all, if there is one.
Tensor before_last_shrinking(const std::vector<Tensor>& layers) {
  Index last_size = 0;
  for (const Tensor& layer : std::views::reverse(layers)) {
    if (layer.rank() != 4) continue;
    const Index size = layer.size(1) * layer.size(2);
    if (last_size > 0 && size > last_size) return layer;
    last_size = size;
  }
  return {};
}

Program compile_look(Model& model, const std::vector<Tensor>& inputs, const Tensor& prepared,
                     const std::vector<Update>& updates, std::vector<int>& widths) {
  Layers layers(model.parameters(), Mode::kInference);
  const Tensor features = model.features(layers, prepared);
  std::vector outputs{softmax(model.head(layers, features)), features};
  if (const Tensor maps = before_last_shrinking(layers.outputs())) outputs.push_back(mean(relu(maps), {1, 2}));
  for (const Tensor& part : std::span(outputs).subspan(1)) widths.push_back(std::min(part.size(1), kMostTraits));
  return compile(inputs, outputs, updates);
}

// Dividing by the root of the length keeps some of what the length says, that a room excites the features less than a
// hand, and some of what the direction says.
void append_traits(std::span<const float> values, int width, std::vector<float>& traits) {
  const double length = std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), kTiny));
  const auto scale = static_cast<float>(1 / std::sqrt(length));
  const std::size_t first = traits.size();
  traits.resize(first + width);
  for (std::size_t i = 0; i < values.size(); ++i) traits[first + i % width] += values[i] * scale;
}

// Where a row starts in a lower triangle.
std::size_t row_start(int row) { return static_cast<std::size_t>(row) * (row + 1) / 2; }

std::vector<float> class_means(std::span<const Look> looks, std::span<const int> labels, int classes, int width) {
  std::vector<float> counts(classes), means(static_cast<std::size_t>(classes) * width);
  for (const int label : labels) ++counts[label];
  for (std::size_t n = 0; n < looks.size(); ++n) {
    for (int i = 0; i < width; ++i) means[labels[n] * width + i] += looks[n].traits[i] / counts[labels[n]];
  }
  return means;
}

// In place, on a lower triangle.
void cholesky(std::vector<double>& matrix, int width) {
  for (int i = 0; i < width; ++i) {
    double* row = &matrix[row_start(i)];
    for (int j = 0; j <= i; ++j) {
      const double* above = &matrix[row_start(j)];
      const double rest = row[j] - std::transform_reduce(row, row + j, above, 0.0);
      row[j] = j < i ? rest / above[j] : std::sqrt(rest);
    }
  }
}

}  // namespace

Looker::Looker(Model& model, const std::vector<Tensor>& inputs, const Tensor& prepared,
               const std::vector<Update>& updates)
    : batch_(prepared.size(0)), program_(compile_look(model, inputs, prepared, updates, widths_)) {}

std::vector<Look> Looker::look(std::initializer_list<HostData> inputs) {
  program_.run(inputs);
  std::vector<Look> looks(batch_);
  for (int output = 0; output <= std::ssize(widths_); ++output) {
    const std::vector<float> rows = program_.output(output);
    const std::size_t length = rows.size() / batch_;
    for (int n = 0; n < batch_; ++n) {
      const std::span row = std::span(rows).subspan(n * length, length);
      if (output == 0) looks[n].probabilities.assign(row.begin(), row.end());
      if (output > 0) append_traits(row, widths_[output - 1], looks[n].traits);
    }
  }
  return looks;
}

weights::Rejection fit_gaussians(std::span<const Look> looks, std::span<const int> labels, int classes,
                                 std::span<const int> widths) {
  const int width = std::reduce(widths.begin(), widths.end());
  weights::Rejection rejection{width, class_means(looks, labels, classes, width)};

  // A row for each trait, so that each covariance is the product of two rows.
  const std::size_t count = looks.size();
  std::vector<double> deviations(width * count), covariance;
  for (std::size_t n = 0; n < count; ++n) {
    for (int i = 0; i < width; ++i) {
      deviations[i * count + n] = looks[n].traits[i] - rejection.means[labels[n] * width + i];
    }
  }
  for (int i = 0; i < width; ++i) {
    const double* row = &deviations[i * count];
    for (int j = 0; j <= i; ++j) {
      covariance.push_back(std::transform_reduce(row, row + count, &deviations[j * count], 0.0) / count);
    }
  }
  for (int first = 0; const int part : widths) {
    double total = kTiny;
    for (int i = first; i < first + part; ++i) total += covariance[row_start(i) + i];
    for (int i = first; i < first + part; ++i) covariance[row_start(i) + i] += kShrinkage * total / part;
    first += part;
  }
  cholesky(covariance, width);
  rejection.factor.assign(covariance.begin(), covariance.end());
  return rejection;
}

// The length of the solution x of: factor x = traits - mean.
double distance_from(const weights::Rejection& rejection, int label, std::span<const float> traits) {
  std::vector<float> x(rejection.width);
  for (int i = 0; i < rejection.width; ++i) {
    const float* row = &rejection.factor[row_start(i)];
    const float known = std::transform_reduce(row, row + i, x.data(), 0.0F);
    x[i] = (traits[i] - rejection.means[label * rejection.width + i] - known) / row[i];
  }
  return std::sqrt(std::inner_product(x.begin(), x.end(), x.begin(), 0.0));
}

}  // namespace signet::tasks::live
