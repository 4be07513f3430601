#include "tasks/detect.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <future>

#include "kernels/boxes/geometry.hpp"

namespace signet::tasks {
namespace {

// Without picks, the photos are the Program's input.
Program compile_detector(Model& model, const Suppression& rule, const Tensor& photos, const Tensor& picks) {
  Layers layers(model.parameters(), Mode::kInference);
  const BoxLists kept = model.boxes(model.yolo_heads(layers, model.prepare(layers, photos, picks)), rule);
  return compile({picks ? picks : photos}, {kept.boxes, kept.counts});
}

// From fractions of the frame to pixels of a source that lies `length` long from `start` on.
kernels::Interval in_source(kernels::Interval fractions, int frame, int start, int length, int source) {
  const auto pixel = [&](float fraction) {
    return (fraction * static_cast<float>(frame) - static_cast<float>(start)) * static_cast<float>(source) /
           static_cast<float>(length);
  };
  return kernels::Interval{pixel(fractions.low), pixel(fractions.high)}.common({0, static_cast<float>(source)});
}

}  // namespace

io::Framing framing_of(const InputRecipe& input) { return {{input.width, input.height}, input.letterbox}; }

std::vector<FoundBoxes> found_by(const Program& program, const io::Framing& framing,
                                 std::span<const io::FrameSize> sources) {
  const Bytes all = program.output_bytes(0);
  const std::vector<float> counts = program.output(1);
  if (counts.size() != sources.size()) throw std::invalid_argument("each picture needs the size of its source");
  std::vector<FoundBoxes> found(sources.size());
  for (std::size_t picture = 0; picture < sources.size(); ++picture) {
    std::vector<ScoredBox> boxes(static_cast<std::size_t>(counts[picture]));
    if (boxes.empty()) continue;
    std::memcpy(boxes.data(), &all[picture * (all.size() / sources.size())], boxes.size() * sizeof(ScoredBox));
    const io::FrameSize source = sources[picture];
    const io::Area area = framing.area_of(source);
    for (const ScoredBox& box : boxes) {
      const auto x = in_source(kernels::across(box), framing.size.width, area.left, area.size.width, source.width);
      const auto y = in_source(kernels::down(box), framing.size.height, area.top, area.size.height, source.height);
      if (x.size() * y.size() == 0) continue;  // it lies on a grey bar
      found[picture].push_back({x.low, y.low, x.size(), y.size(), box.score, static_cast<int>(box.label)});
    }
  }
  return found;
}

Detector::Detector(Model& model, const Suppression& rule, const Tensor& stored)
    : framing_(framing_of(model.input())),
      fed_([&model, rule](const Shape& batch) {
        return compile_detector(model, rule, Tensor::input(model.input().batch_shape(batch[0]), DType::kUint8), {});
      }),
      picking_([&model, rule, stored](const Shape& batch) {
        if (!stored) throw std::logic_error("this Detector was given no stored photos");
        return compile_detector(model, rule, stored, Tensor::input(batch, DType::kInt32));
      }) {
  if (!model.architecture().is_detector()) {
    throw std::invalid_argument(fmt::format("{} is a classifier, and a detector is needed", model.architecture().name));
  }
}

std::vector<FoundBoxes> Detector::detect(std::span<const io::Photo> photos) {
  const std::size_t bytes = 3 * framing_.size.pixels();
  std::vector<std::uint8_t> rgb(photos.size() * bytes);
  std::vector<io::FrameSize> sources;
  for (const io::Photo& photo : photos) {
    framing_.fill(photo, std::span(rgb).subspan(sources.size() * bytes, bytes));
    sources.push_back({photo.width, photo.height});
  }
  return detect_framed(rgb, sources);
}

std::vector<FoundBoxes> Detector::detect_framed(std::span<const std::uint8_t> rgb,
                                                std::span<const io::FrameSize> sources) {
  if (sources.empty()) return {};
  Program& program = fed_.at({static_cast<int>(sources.size())});
  program.run({rgb});
  return found_by(program, framing_, sources);
}

std::vector<FoundBoxes> Detector::detect_stored(std::span<const std::int32_t> picks,
                                                std::span<const io::FrameSize> sources) {
  if (picks.empty()) return {};
  Program& program = picking_.at({static_cast<int>(picks.size())});
  program.run({picks});
  return found_by(program, framing_, sources);
}

void detect_files(Model& model, std::span<const std::filesystem::path> files, const Suppression& rule,
                  const std::function<void(const FileDetection&)>& report) {
  struct Batch {
    std::vector<io::FrameSize> sizes;
    std::vector<std::uint8_t> rgb;
    std::vector<io::Problem> problems;
  };
  const std::size_t most = model.architecture().training.batch;
  const auto read = [&](std::size_t first) {
    Batch batch{std::vector<io::FrameSize>(std::min(most, files.size() - first))};
    batch.rgb.resize(batch.sizes.size() * model.input().photo_bytes());
    batch.problems =
        io::load_framed(files.subspan(first, batch.sizes.size()), framing_of(model.input()), batch.rgb, batch.sizes);
    return batch;
  };

  Detector detector(model, rule);
  // While a GPU computes, the cores are free to decode the next batch.
  const auto when = model.parameters().device().is_gpu() ? std::launch::async : std::launch::deferred;
  std::future<Batch> next = std::async(when, read, 0);
  for (std::size_t first = 0; first < files.size(); first += most) {
    const Batch batch = next.get();
    if (first + most < files.size()) next = std::async(when, read, first + most);
    std::vector<FileDetection> results;
    for (FoundBoxes& boxes : detector.detect_framed(batch.rgb, batch.sizes)) {
      results.push_back({first + results.size(), batch.sizes[results.size()], std::move(boxes)});
    }
    for (const auto& [index, message] : batch.problems) results[index].problem = message;
    std::ranges::for_each(results, report);
  }
}

}  // namespace signet::tasks
