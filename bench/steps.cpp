// Whole training and inference steps, as `train` and `predict` run them, from bytes that are already on the device.

#include <fmt/core.h>

#include <cmath>

#include "bench/bench.hpp"
#include "bench/timing.hpp"
#include "engine/ops.hpp"
#include "tasks/predict.hpp"
#include "tasks/sample_store.hpp"
#include "tasks/training_step.hpp"

namespace signet::bench {
namespace {

struct Row {
  const char* network;
  std::vector<int> train, infer;  // batches
  int size = 0, frames = 0;       // where they are not the network's own

  // Clips are of flow, as the peers' are.
  InputRecipe input() const {
    InputRecipe recipe = architecture_named(network).input;
    if (size > 0) recipe.width = recipe.height = size;
    if (frames > 0) recipe.clip->frames = frames;
    if (recipe.clip) recipe.clip->stream = Stream::kFlow;
    return recipe;
  }
};

const std::vector<Row>& rows_for(const Device& device) {
  static const std::vector<Row> gpu{{"asl-cnn", {32, 256}, {1, 256}},
                                    {"vgg16", {64}, {1, 64}},
                                    {"yolo-face", {16}, {1, 16}},
                                    {"i3d", {8}, {1, 8}},
                                    {"mobilenet", {}, {40, 320}}};
  static const std::vector<Row> cpu{{"asl-cnn", {32}, {1}},    {"vgg16", {}, {1}}, {"yolo-face", {}, {1}},
                                    {"i3d", {8}, {}, 112, 16}, {"i3d", {}, {1}},   {"mobilenet", {}, {40}}};
  return device.is_gpu() ? gpu : cpu;
}

// A new model, and a batch of random samples for it.
struct Subject {
  Subject(const Row& row, const Device& device, int batch)
      : architecture(architecture_named(row.network)),
        model(architecture, numbered_classes(architecture.published_classes), row.input(), device),
        picks(tasks::in_order(batch)) {
    std::vector<std::uint8_t> bytes(batch * model.input().sample_bytes());
    for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<std::uint8_t>(kernels::Random{1}.bits(i));
    samples = Variable(device, model.input().batch_shape(batch), bytes);
  }

  Architecture architecture;
  Model model;
  std::vector<int> picks;
  Variable samples;
};

// Each photo has the same few faces, and its target is their number.
constexpr int kFaces = 8;

tasks::Objective detection(Subject& subject) {
  return [&subject](Layers& layers, const Tensor& picks, const Tensor& counts) {
    std::vector<float> faces;
    for (int i = 0; i < picks.size(0) * kFaces; ++i) {
      const float along = static_cast<float>(i % kFaces + 1) / (kFaces + 1);
      faces.insert(faces.end(), {along, 0.5F, along / 5, along / 4, 1, 0});
    }
    const TrainingRecipe& recipe = subject.architecture.training;
    const BoxLists truths{Tensor({picks.size(0), kFaces, kFloatsInBox}, faces), counts};
    const Scenes scenes = sample_scenes(subject.samples, truths,
                                        {picks, subject.model.input().colours, recipe.augmentation, layers.random()});
    return tasks::Loss{
        sum(yolo_loss(subject.model.yolo_heads(layers, scenes.photos), scenes.truths, recipe.loss_weights))};
  };
}

// The inputs were fed once, so a run is the graph alone, as it is for a peer under a CUDA graph.
Result time_program(Program& program, const Device& device, int batch, std::size_t free_before) {
  const double seconds = median_seconds(device.backend(), [&] { program.run(); });
  Result result{seconds, {{"samples/s", batch / seconds}, {"launches", program.kernels().size()}}};
  result.columns["arena_MiB"] = static_cast<double>(program.arena_bytes()) / (1 << 20);
  if (device.is_gpu()) result.columns["all_MiB"] = (static_cast<double>(free_before) - device.free_bytes()) / (1 << 20);
  return result;
}

Result time_training(const Row& row, const Device& device, int batch) {
  const std::size_t free_before = device.free_bytes();
  Subject subject(row, device, batch);
  const TrainingRecipe& recipe = subject.architecture.training;
  const bool detects = subject.architecture.is_detector();
  std::vector<int> targets = subject.picks;
  for (int& target : targets) target = detects ? kFaces : target % subject.architecture.published_classes;
  tasks::TrainingStep step(
      subject.model, recipe,
      detects ? detection(subject) : tasks::classification(subject.model, subject.samples, recipe.augmentation));
  step.run(subject.picks, targets, 1e-5F);
  Result result = time_program(step.program(batch), device, batch, free_before);
  if (!std::isfinite(step.take_totals().loss)) throw std::runtime_error("the loss is not finite");
  result.note = "with augmentation";
  return result;
}

// A detector is timed up to its heads, as the peers' are: suppression's time depends on what trained weights find.
Program compile_heads(Subject& subject) {
  Layers layers(subject.model.parameters(), Mode::kInference);
  const Tensor picks = Tensor::input({static_cast<int>(subject.picks.size())}, DType::kInt32);
  std::vector<Tensor> outputs;
  for (const YoloHead& head : subject.model.yolo_heads(layers, subject.model.prepare(layers, subject.samples, picks))) {
    outputs.push_back(head.raw);
  }
  return compile({picks}, outputs);
}

Result time_inference(const Row& row, const Device& device, int batch) {
  const std::size_t free_before = device.free_bytes();
  Subject subject(row, device, batch);
  const auto time = [&](Program& program) {
    program.run({subject.picks});
    if (!std::isfinite(program.output()[0])) throw std::runtime_error("an output is not finite");
    return time_program(program, device, batch, free_before);
  };
  if (!subject.architecture.is_detector()) return time(tasks::Predictor(subject.model, subject.samples).program(batch));
  Program heads = compile_heads(subject);
  return time(heads);
}

}  // namespace

void add_steps(const Device& device, const Options& options) {
  if (options.convolution || !options.passes.empty()) return;
  for (const Row& row : rows_for(device)) {
    if (!is_chosen<std::string>(options.networks, row.network)) continue;
    const auto add = [&](const char* work, const std::vector<int>& usual, auto time) {
      const std::string input = row.size > 0 ? fmt::format("/{0}x{1}x{1}", row.frames, row.size) : "";
      for (const int batch : options.batch ? std::vector{*options.batch} : usual) {
        add_benchmark(fmt::format("{}/{}/batch:{}{}", row.network, work, batch, input), [&device, &row, batch, time] {
          // A Device of its own has an arena of its own, which then counts towards this row's memory.
          const std::shared_ptr<kernels::Device> borrowed(&device.backend(), [](kernels::Device*) {});
          return time(row, Device(borrowed, device.precision()), batch);
        });
      }
    };
    add("train", row.train, time_training);
    add("infer", row.infer, time_inference);
  }
}

}  // namespace signet::bench
