#include "tasks/live/calibration.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "io/shuffle.hpp"
#include "tasks/live/rules.hpp"
#include "tasks/live/strangeness.hpp"

namespace signet::tasks::live {
namespace {

constexpr std::size_t kFitted = 640, kValidated = 192, kDecoys = 128;
constexpr float kMostNoise = 8;  // levels of 255. Data sets are cleaner than cameras, and features notice.
constexpr std::uint64_t kSeed = 1;

// A sensor's noise, of a strength for each photo. Nothing gets darker than black.
Tensor with_noise(const Tensor& prepared, const InputRecipe& input, const Tensor& strengths) {
  const int channels = input.colours.count();
  const auto count = static_cast<int>(count_of(input.prepared_shape(1)));
  std::vector<float> noise(count), black(count);
  for (int i = 0; i < count; ++i) {
    noise[i] = kernels::Random{kSeed}.normal(i) * input.colours.scale[i % channels];
    black[i] = input.colours.offset[i % channels];
  }
  // Whole photos as rows, since rows of three channels would leave most of a vector's lanes idle.
  const Tensor noisy = flatten(prepared) + Tensor({count}, noise) * reshape(strengths, {-1, 1});
  return reshape(maximum(noisy, Tensor({count}, black)), prepared.shape());
}

// Cuts it into four strips, and leaves no two together that were neighbours.
Tensor scrambled(const Tensor& photos, int axis) {
  std::vector<Tensor> strips;
  for (const int strip : {2, 0, 3, 1}) {
    const int begin = photos.size(axis) * strip / 4, end = photos.size(axis) * (strip + 1) / 4;
    if (end > begin) strips.push_back(slice(photos, axis, begin, end));
  }
  return concatenate(strips, axis);
}

// Shows a model a data set's photos as a camera might: augmented as in training, and noisy.
class Rehearsal {
 public:
  enum class Photos : std::uint8_t { kWhole, kScrambled };

  Rehearsal(Model& model, TrainingData& data, Photos photos)
      : store_(data.store), looker_(make_looker(model, data.store.samples(), photos)) {}

  const std::vector<int>& widths() const { return looker_.widths(); }

  std::vector<Look> look_at(std::span<const int> files) {
    std::vector<Look> looks;
    store_.for_each_batch(files, [&](const SampleBatch& batch) {
      if (!batch.problems.empty()) throw std::runtime_error(batch.problems.front().message);
      for (std::size_t first = 0; first < batch.picks.size(); first += kBatch) {
        const std::span picks = batch.picks.subspan(first, std::min<std::size_t>(kBatch, batch.picks.size() - first));
        std::ranges::move(look_at_picks(picks), std::back_inserter(looks));
      }
    });
    return looks;
  }

 private:
  static constexpr int kBatch = 8;

  static Looker make_looker(Model& model, const Tensor& samples, Photos photos) {
    const Tensor picks = Tensor::input({kBatch}, DType::kInt32), strengths = Tensor::input({kBatch});
    const RandomKey key(model.parameters().device(), kSeed);
    Augmentation augmentation = model.architecture().training.augmentation;
    augmentation.noise = 0;
    Tensor x = sample_photos(samples, {picks, model.input().colours, augmentation, key.stream(0)});
    if (photos == Photos::kScrambled) x = scrambled(scrambled(x, 1), 2);
    return {model, {picks, strengths}, with_noise(x, model.input(), strengths), {key.advance()}};
  }

  std::vector<Look> look_at_picks(std::span<const std::int32_t> picks) {
    std::vector<std::int32_t> padded(picks.begin(), picks.end());
    padded.resize(kBatch, picks.front());  // a smaller batch is not worth a Program of its own
    std::vector<float> strengths(kBatch);
    for (float& strength : strengths) strength = kMostNoise * static_cast<float>(random_.below(101)) / 100;
    std::vector<Look> looks = looker_.look({padded, strengths});
    looks.resize(picks.size());
    return looks;
  }

  SampleStore& store_;
  Looker looker_;
  io::Random random_{kSeed};
};

// Files that show a sign, from each class in turn.
std::vector<int> draw(std::vector<int> files, const TrainingData& data, std::size_t most) {
  std::erase_if(files, [&](int file) { return means_nothing(data.set.classes[data.labels[file]]); });
  io::Random random(kSeed);
  io::shuffle(files, random);
  std::map<int, int> drawn_of_class, turns;
  for (const int file : files) turns[file] = drawn_of_class[data.labels[file]]++;
  std::ranges::stable_sort(files, {}, [&](int file) { return turns.at(file); });
  files.resize(std::min(files.size(), most));
  return files;
}

// The distance that `share` of the looks are within, each from the sign that the model takes it for.
double quantile(std::span<const Look> looks, double share, const weights::Rejection& rejection, const Model& model) {
  std::vector<double> distances;
  for (Look look : looks) {
    for (std::size_t label = 0; label < model.classes().size(); ++label) {
      if (means_nothing(model.classes()[label])) look.probabilities[label] = -1;
    }
    const auto label = static_cast<int>(std::ranges::max_element(look.probabilities) - look.probabilities.begin());
    const double distance = distance_from(rejection, label, look.traits);
    distances.push_back(std::isnan(distance) ? INFINITY : distance);
  }
  std::ranges::sort(distances);
  return distances[std::lround(share * static_cast<double>(distances.size() - 1))];
}

// Validation photos say how far a true sign can be, but the next person may be further than any of them. Scrambled
// photos have the same skin, light and ground, and no sign: they say where the other things begin. The limit is
// between.
std::optional<weights::Rejection> measure(Model& model, TrainingData& data) {
  const std::vector<int> fitted = draw(data.train, data, std::max(kFitted, 4 * model.classes().size()));
  const std::vector<int> validated = draw(data.val, data, kValidated);
  if (fitted.empty() || validated.empty()) return std::nullopt;
  std::vector<int> labels(fitted.size());
  std::ranges::transform(fitted, labels.begin(), [&](int file) { return data.labels[file]; });

  Rehearsal whole(model, data, Rehearsal::Photos::kWhole);
  Rehearsal decoys(model, data, Rehearsal::Photos::kScrambled);
  weights::Rejection rejection =
      fit_gaussians(whole.look_at(fitted), labels, static_cast<int>(model.classes().size()), whole.widths());
  const double far_sign = quantile(whole.look_at(validated), 0.95, rejection, model);
  const double near_decoy = quantile(decoys.look_at(draw(data.val, data, kDecoys)), 0.05, rejection, model);
  rejection.limit = static_cast<float>((far_sign + near_decoy) / 2);
  if (!std::isfinite(rejection.limit)) return std::nullopt;
  return rejection;
}

}  // namespace

void calibrate(std::span<const std::filesystem::path> model_files, const Model& trained, TrainingData& data) {
  // The file's own description is not used, as it cannot bring back a network that a user of the library wrote.
  Model model(trained.architecture(), trained.classes(), trained.input(), trained.parameters().device());
  const weights::SafetensorsFile saved(model_files.front());
  for (const weights::NamedTensor& tensor : saved.tensors()) {
    if (tensor.name.starts_with(weights::kRejectionPrefix)) continue;
    model.parameters().named().at(tensor.name).assign({DType::kFloat32, tensor.bytes});
  }
  if (const std::optional<weights::Rejection> rejection = measure(model, data)) {
    for (const std::filesystem::path& file : model_files) weights::write_rejection(file, *rejection);
  }
}

}  // namespace signet::tasks::live
