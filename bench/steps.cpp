// Whole training and inference steps, as `train` and `predict` run them, from bytes that are already on the device.

#include <fmt/core.h>

#include <cmath>

#include "bench/bench.hpp"
#include "bench/timing.hpp"
#include "tasks/predict.hpp"
#include "tasks/sample_store.hpp"
#include "tasks/training_step.hpp"

namespace signet::bench {
namespace {

struct Row {
  const char* network;
  std::vector<int> train, infer;  // batches
};

const std::vector<Row>& rows_for(const Device& device) {
  static const std::vector<Row> gpu{
      {"asl-cnn", {32, 256}, {1, 256}}, {"vgg16", {64}, {1, 64}}, {"mobilenet", {}, {40, 320}}};
  static const std::vector<Row> cpu{{"asl-cnn", {32}, {1}}, {"vgg16", {}, {1}}, {"mobilenet", {}, {40}}};
  return device.is_gpu() ? gpu : cpu;
}

// A new model, and a batch of random photos for it.
struct Subject {
  Subject(const Architecture& architecture, const Device& device, int batch)
      : model(architecture, numbered_classes(architecture.published_classes), architecture.input, device),
        picks(tasks::in_order(batch)) {
    std::vector<std::uint8_t> bytes(batch * architecture.input.photo_bytes());
    for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<std::uint8_t>(kernels::Random{1}.bits(i));
    photos = Variable(device, architecture.input.batch_shape(batch), bytes);
  }

  Model model;
  std::vector<int> picks;
  Variable photos;
};

// The inputs were fed once, so a run is the graph alone, as it is for a peer under a CUDA graph.
Result time_program(Program& program, const Device& device, int batch, std::size_t free_before) {
  const double seconds = median_seconds(device.backend(), [&] { program.run(); });
  Result result{seconds, {{"photos/s", batch / seconds}, {"launches", program.kernels().size()}}};
  result.columns["arena_MiB"] = static_cast<double>(program.arena_bytes()) / (1 << 20);
  if (device.is_gpu()) result.columns["all_MiB"] = (static_cast<double>(free_before) - device.free_bytes()) / (1 << 20);
  return result;
}

Result time_training(const Architecture& architecture, const Device& device, int batch) {
  const std::size_t free_before = device.free_bytes();
  Subject subject(architecture, device, batch);
  std::vector<int> labels = subject.picks;
  for (int& label : labels) label %= architecture.published_classes;
  tasks::TrainingStep step(subject.model, architecture.training, subject.photos);
  step.run(subject.picks, labels, 1e-5F);
  Result result = time_program(step.program(batch), device, batch, free_before);
  if (!std::isfinite(step.take_totals().loss)) throw std::runtime_error("the loss is not finite");
  result.note = "with augmentation";
  return result;
}

Result time_inference(const Architecture& architecture, const Device& device, int batch) {
  const std::size_t free_before = device.free_bytes();
  Subject subject(architecture, device, batch);
  tasks::Predictor predictor(subject.model, subject.photos);
  if (!std::isfinite(predictor.predict(subject.picks)[0].probability(0)))
    throw std::runtime_error("an output is not finite");
  return time_program(predictor.program(batch), device, batch, free_before);
}

}  // namespace

void add_steps(const Device& device, const Options& options) {
  if (options.convolution || !options.passes.empty()) return;
  for (const Row& row : rows_for(device)) {
    if (!is_chosen<std::string>(options.networks, row.network)) continue;
    const auto add = [&](const char* work, const std::vector<int>& usual, auto time) {
      for (const int batch : options.batch ? std::vector{*options.batch} : usual) {
        add_benchmark(fmt::format("{}/{}/batch:{}", row.network, work, batch), [&device, &row, batch, time] {
          // A Device of its own has an arena of its own, which then counts towards this row's memory.
          const std::shared_ptr<kernels::Device> borrowed(&device.backend(), [](kernels::Device*) {});
          return time(architecture_named(row.network), Device(borrowed, device.precision()), batch);
        });
      }
    };
    add("train", row.train, time_training);
    add("infer", row.infer, time_inference);
  }
}

}  // namespace signet::bench
