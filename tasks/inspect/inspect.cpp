#include "tasks/inspect/inspect.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "engine/grad.hpp"
#include "engine/program_description.hpp"
#include "io/file.hpp"
#include "io/flow_field.hpp"
#include "io/medium.hpp"
#include "io/names.hpp"
#include "io/npy.hpp"
#include "tasks/detect.hpp"
#include "tasks/faces/face_reader.hpp"
#include "tasks/inspect/excerpts.hpp"
#include "tasks/pages/page.hpp"
#include "tasks/predict_video.hpp"
#include "tasks/reports/thumbnails.hpp"
#include "tasks/samples/clip_encoder.hpp"
#include "tasks/samples/clip_frames.hpp"
#include "tasks/samples/sample_reader.hpp"
#include "weights/model_file.hpp"

namespace signet::tasks {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using Pixels = std::vector<std::uint8_t>;

// ---- The job and its input

void check_outputs(const InspectJob& job) {
  std::set<fs::path> taken{io::real_path(job.model_file), io::real_path(job.input)};
  const auto check = [&](const fs::path& path, const char* ending) {
    if (io::name_key(path.extension().native()) != ending)
      throw std::invalid_argument(fmt::format("{} must end in {}", path.native(), ending));
    if (path.has_parent_path() && !is_directory(path.parent_path()))
      throw std::invalid_argument(fmt::format("{} is no folder", path.parent_path().native()));
    if (taken.insert(io::real_path(path)).second) return;
    throw std::invalid_argument(fmt::format("{} is an input, or is named twice", path.native()));
  };
  check(job.page, ".html");
  for (const InspectJob::Save& save : job.saves) check(save.npy, ".npy");
}

std::optional<int> label_of(const InspectJob& job, const Model& model) {
  if (!job.label) return {};
  if (model.architecture().is_detector()) throw std::invalid_argument("a detector has no --class to explain");
  if (const int label = io::match_names({&*job.label, 1}, model.classes()).front(); label >= 0) return label;
  throw std::invalid_argument(
      fmt::format("the model has no class '{}'; it has {}", *job.label, io::some_of(model.classes(), 10)));
}

// The first that predict would read. `usual` is ClipRecipe::seconds.
io::Span first_window(const fs::path& video, double usual, Observer& observer) {
  const std::vector<io::Span> windows = windows_in(video, usual, {}, observer);
  if (windows.size() > 1) {
    observer.note(
        fmt::format("The video is longer than one sign, so only its first {:.3g} s are shown", windows[0].end));
  }
  return windows[0];
}

// The first of the crops that would vote.
Pixels first_face(const fs::path& path, Model& model, Observer& observer) {
  const std::array samples{
      io::Sample{.path = path, .span = io::is_still(path) ? io::Span{} : first_window(path, 0, observer)}};
  const auto reader = reader_for(model, {}, observer, crops_for(model.input(), samples));
  Reading reading = reader->read(samples);
  reading.finish(reading);
  if (!reading.problems.empty()) throw std::runtime_error(reading.problems[0].message);
  reading.bytes.resize(model.input().photo_bytes());
  return std::move(reading.bytes);
}

// RGB at the model's size, as predict reads it: one photo, or the frames of a clip.
Pixels read_input(const fs::path& path, Model& model, Observer& observer) {
  const InputRecipe& input = model.input();
  if (input.faces) return first_face(path, model, observer);
  if (input.clip) {
    return io::naming_the_file(path, [&] {
      return WindowFrames(path, std::array{first_window(path, input.clip->seconds, observer)}, input).next();
    });
  }
  Pixels rgb(input.photo_bytes());
  const io::Photo photo = io::read_photo(path);
  model.architecture().is_detector() ? framing_of(input).fill(photo, rgb) : resize_for(input, photo, rgb);
  return rgb;
}

// ---- Pictures

constexpr Index kMostPicturePixels = 64 * 224 * 224;  // of all frames together

// Of a long clip, frames at even steps.
template <class Picture>
json pictures_of(const InputRecipe& input, const Picture& picture) {
  constexpr int kPhotoSide = 512, kFrameSide = 224;
  if (!input.clip) return json::array({png_url(shrunk(picture(0), kPhotoSide))});
  const int frames = input.clip->frames;
  const int shown = std::min<int>(frames, kMostPicturePixels / (kFrameSide * kFrameSide));
  json urls = json::array();
  for (int i = 0; i < shown; ++i) urls.push_back(jpeg_url(shrunk(picture(i * frames / shown), kFrameSide)));
  return urls;
}

json frames_of(const InputRecipe& input, const Pixels& rgb) {
  return pictures_of(input, [&](int frame) {
    const auto first = rgb.begin() + frame * input.photo_bytes();
    return io::Photo{input.width, input.height, {first, first + input.photo_bytes()}};
  });
}

// The flow that the network was given, with the wheel that explains its colours.
json flow_of(const InputRecipe& input, const std::vector<float>& prepared) {
  std::vector<float> xy;
  for (std::size_t i = 0; i < prepared.size(); i += input.clip->flow_channels) {
    xy.insert(xy.end(), {prepared[i] * input.clip->flow_bound, prepared[i + 1] * input.clip->flow_bound});
  }
  const float bound = std::max(io::longest_motion({{input.width, input.height * input.clip->frames}, xy}) / 2, 1.0F);
  const std::size_t field = xy.size() / input.clip->frames;
  const json fields = pictures_of(input, [&](int frame) {
    return io::colour_wheel({{input.width, input.height}, std::span(xy).subspan(frame * field, field)}, bound);
  });
  constexpr int kRadius = 32, kSide = 2 * kRadius + 1;
  std::vector<float> disc;
  for (int i = 0; i < kSide * kSide; ++i) {
    const int x = i % kSide - kRadius, y = i / kSide - kRadius;
    disc.insert(disc.end(), {static_cast<float>(x), static_cast<float>(y)});
  }
  return {{"fields", fields}, {"bound", bound}, {"wheel", png_url(io::colour_wheel({{kSide, kSide}, disc}, kRadius))}};
}

// ---- Answers

// The likeliest classes, and the one that is explained.
json classes_of(const Model& model, const std::vector<float>& logits, std::optional<int> label, Inspection& result) {
  constexpr int kShown = 5;
  const std::vector<float> probabilities = softmax(Tensor({static_cast<int>(logits.size())}, logits)).values();
  std::vector<int> order(logits.size());
  for (int i = 0; int& place : order) place = i++;
  std::ranges::stable_sort(order, std::greater(), [&](int c) { return logits[c]; });
  const int explained = label.value_or(order.front());
  result.label = model.classes()[explained];
  result.confidence = probabilities[explained];
  json list = json::array();
  for (int rank = 0; const int c : order) {
    if (rank++ >= kShown && c != explained) continue;
    list.push_back({{"name", model.classes()[c]},
                    {"probability", probabilities[c]},
                    {"logit", logits[c]},
                    {"isExplained", c == explained}});
  }
  return list;
}

struct Boxes {
  std::vector<Tensor> of_heads;
  BoxLists kept;
};

// Each of a ScoredBox's numbers apart, as they have scales of their own.
json columns_of(std::span<const float> boxes) {
  json columns = json::array();
  for (int column = 0; column < kFloatsInBox; ++column) {
    std::vector<float> values;
    for (std::size_t i = column; i < boxes.size(); i += kFloatsInBox) values.push_back(boxes[i]);
    // A wild width would leave the others no precision.
    if (column + 1 < kFloatsInBox) std::ranges::replace_if(values, [](float value) { return value > 4; }, 4.0F);
    columns.push_back(packed(values, Bits::k16));
  }
  return columns;
}

json detector_of(const Pass& pass, const Boxes& boxes) {
  constexpr int kMostPredictions = 60'000;  // of all heads; a head that would pass it is left out
  json heads = json::array();
  int predictions = 0;
  for (std::size_t i = 0; i < boxes.of_heads.size(); ++i) {
    if (predictions + boxes.of_heads[i].size(1) > kMostPredictions) continue;
    predictions += boxes.of_heads[i].size(1);
    const YoloHead& head = pass.heads()[i];
    json anchors = json::array();
    for (const int anchor : head.mask) anchors.push_back({head.anchors[anchor].width, head.anchors[anchor].height});
    heads.push_back({{"rows", head.raw.size(1)},
                     {"columns", head.raw.size(2)},
                     {"anchors", anchors},
                     {"boxes", columns_of(pass.values(boxes.of_heads[i]))}});
  }
  const std::vector<float> kept = pass.values(boxes.kept.boxes);
  const auto count = static_cast<std::size_t>(pass.values(boxes.kept.counts)[0]);
  return {{"heads", heads}, {"kept", columns_of(std::span(kept).first(count * kFloatsInBox))}};
}

// ---- What the compiler makes of the network

json to_json(const ProgramDescription& program) {
  json entry{{"arena", program.arena_bytes}, {"buffers", json::array()}};
  for (const ProgramDescription::Written& operation : program.written) {
    entry["written"].push_back({{"name", operation.name},
                                {"layer", operation.layer},
                                {"inputs", operation.inputs},
                                {"instruction", operation.instruction}});
  }
  for (const ProgramDescription::Instruction& instruction : program.instructions) {
    entry["instructions"].push_back({{"name", instruction.name},
                                     {"shape", instruction.result.shape},
                                     {"type", to_string(instruction.result.element)},
                                     {"kernels", instruction.kernels},
                                     {"layers", instruction.layers},
                                     {"inputs", instruction.inputs}});
  }
  for (const auto& [offset, bytes, first, last] : program.buffers) {
    entry["buffers"].push_back({{"offset", offset}, {"bytes", bytes}, {"first", first}, {"last", last}});
  }
  return entry;
}

// For one sample: a prediction, or the forward and backward passes of training. It is compiled, and never run.
json program_of(Model& model, Mode mode) {
  Layers layers(model.parameters(), mode);
  std::vector inputs{Tensor::input(model.input().batch_shape(1), DType::kUint8)};
  const Tensor x = model.prepare(layers, inputs[0], {});
  Tensor result;
  if (model.architecture().is_detector()) {
    const std::vector<YoloHead> heads = model.yolo_heads(layers, x);
    const BoxLists truths{Tensor::input({1, 1, kFloatsInBox}), Tensor::input({1}, DType::kInt32)};
    inputs.insert(inputs.end(), {truths.boxes, truths.counts});
    const LossWeights& weights = model.architecture().training.loss_weights;
    result = mode == Mode::kTraining ? yolo_loss(heads, truths, weights) : model.boxes(heads, {}).boxes;
  } else {
    result = model.head(layers, model.features(layers, x));
    if (mode == Mode::kTraining) result = cross_entropy(result, inputs.emplace_back(Tensor::input({1}, DType::kInt32)));
  }
  const std::vector outputs =
      mode == Mode::kTraining ? grad(result, model.parameters().trainable()) : std::vector{result};
  return to_json(compile(inputs, outputs).describe());
}

}  // namespace

Inspection inspect(const InspectJob& job, const Device& device, Observer& observer) {
  check_outputs(job);
  Model model = weights::load_model(job.model_file, device);
  const InputRecipe& input = model.input();
  const std::optional<int> label = label_of(job, model);
  const Pixels rgb = read_input(job.input, model, observer);

  const int frames = input.clip ? input.clip->frames_taken() : 1;
  const Tensor photos({frames, input.height, input.width, 3}, rgb);
  Pass pass(model, input.clip ? stored_clip(input, photos) : photos, label);
  std::vector<Tensor> wanted;
  wanted.reserve(job.saves.size());
  for (const InspectJob::Save& save : job.saves) wanted.push_back(pass.named(save.tensor));
  Boxes boxes;
  if (model.architecture().is_detector()) {
    for (const YoloHead& head : pass.heads()) wanted.push_back(boxes.of_heads.emplace_back(decode_boxes({head})));
    boxes.kept = model.boxes(pass.heads(), {});
  }
  wanted.insert(wanted.end(), {pass.logits(), boxes.kept.boxes, boxes.kept.counts});
  pass.run(wanted);

  constexpr std::size_t kMostClassNames = 4096;
  Inspection result{.layers = static_cast<int>(pass.stages().size()) - 1};  // the input is none
  json data{{"model", model.architecture().name},
            {"modelFile", job.model_file.filename().native()},
            {"inputFile", io::real_path(job.input).filename().native()},
            {"recipe", to_string(input)},
            {"isBgr", input.colours.channels == Channels::kBgr},
            {"device", device.description()},
            {"classNames", std::span(model.classes()).first(std::min(model.classes().size(), kMostClassNames))},
            {"frames", frames_of(input, rgb)},
            {"stages", describe_stages(pass)},
            {"programs", {program_of(model, Mode::kInference), program_of(model, Mode::kTraining)}}};
  if (input.is_flow()) data["flow"] = flow_of(input, pass.values(pass.stages().front().output));
  if (model.architecture().is_detector()) {
    data["detector"] = detector_of(pass, boxes);
  } else {
    data["classes"] = classes_of(model, pass.values(pass.logits()), label, result);
  }

  const std::string page = make_page("inspect", json_text(data));
  io::write_file(job.page, page);
  for (std::size_t i = 0; i < job.saves.size(); ++i) {
    io::write_npy(job.saves[i].npy, wanted[i].shape(), pass.values(wanted[i]));
  }
  result.page_bytes = page.size();
  return result;
}

}  // namespace signet::tasks
