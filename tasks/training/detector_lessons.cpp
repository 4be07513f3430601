#include "tasks/training/detector_lessons.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "models/anchors.hpp"
#include "tasks/reports/detector_findings.hpp"
#include "tasks/training/training_data.hpp"
#include "weights/darknet_cfg.hpp"

namespace signet::tasks {
namespace {

// The starting weights keep their heads if the data's classes are theirs, and so must have them in their order.
io::BoxSet index_for(const TrainingJob& job) {
  if (job.balance) throw std::invalid_argument("a detection set cannot be balanced, as a photo has no one class");
  io::BoxSet set = index_chosen_boxes(job.data);
  if (set.classes.empty()) throw std::runtime_error("the data has no boxes");
  if (!job.weights || job.weights->classes().size() != set.classes.size()) return set;
  const std::vector<std::string>& theirs = job.weights->classes();
  const std::vector<int> labels = match_box_classes(job.data, set.classes, theirs);
  const bool keeps_own_names = io::are_only_numbers(theirs) && std::ranges::is_sorted(labels);
  if (std::ranges::min(labels) >= 0 && !keeps_own_names) set.relabel(labels, theirs);
  return set;
}

struct Pass {
  std::vector<YoloHead> heads;
  Tensor losses;
};

Pass forward(const Model& model, Layers& layers, const Tensor& photos, const Tensor& picks, const BoxLists& truths) {
  const TrainingRecipe& recipe = model.architecture().training;
  const Scenes scenes = prepare_scenes(model, layers, photos, picks,
                                       {slice(truths.boxes, 0, 0, picks.size(0)), truths.counts}, recipe.augmentation);
  const std::vector<YoloHead> heads = model.yolo_heads(layers, scenes.photos);
  return {heads, yolo_loss(heads, scenes.truths, recipe.loss_weights)};
}

// Samples are known by their positions in the store, and a sample's target is the number of its boxes.
// An answer is the loss, and then the six numbers of each FoundBox.
class DetectorLessons final : public Lessons {
 public:
  DetectorLessons(const TrainingJob& job, const Device& device, Observer& observer)
      : set_(index_for(job)),
        data_(prepare_data(job, set_.photos, device, observer)),
        framing_(framing_of(job.architecture.input)),
        model_(with_anchors(job, observer), set_.classes, job.architecture.input, device, job.seed) {
    int capacity = 1;
    for (const auto& [path, scene] : set_.scenes) capacity = std::max(capacity, static_cast<int>(scene.boxes.size()));
    truths_ = Variable(device, TensorType{{job.architecture.training.batch, capacity, kFloatsInBox}});
    write_syllabus();
    if (job.weights) syllabus_.new_layers = job.weights->load_body(model_);
    quieten_heads(model_, job.weights ? syllabus_.new_layers : model_.parameters().layers());
  }

  const Syllabus& syllabus() const override { return syllabus_; }
  Model& model() override { return model_; }

  Objective objective() override { return detection(model_, data_.store.samples(), truths_); }

  void for_each_batch(std::span<const int> order, const std::function<void(const Batch&)>& visit) override {
    const std::size_t capacity = truths_.size(1);
    std::vector<ScoredBox> boxes;
    std::vector<std::int32_t> counts;
    data_.store.for_each_batch(order, [&](const SampleBatch& batch) {
      if (!batch.problems.empty()) throw std::runtime_error(batch.problems.front().message);
      boxes.assign(batch.files.size() * capacity, {});
      counts.clear();
      for (const int file : batch.files) {
        std::ranges::copy(framed(scene_of(file), framing_), &boxes[counts.size() * capacity]);
        counts.push_back(static_cast<int>(scene_of(file).boxes.size()));
      }
      truths_.assign_from(0, {DType::kFloat32, std::as_bytes(std::span(boxes))});
      visit({batch.picks, counts});
    });
  }

  // The boxes that are found are held as answers, and again for scoring.
  std::size_t host_bytes(int batch) const override {
    return data_.streaming_bytes(batch) + 2 * data_.val.size() * kForScoring.capacity * sizeof(ScoredBox);
  }

  void plan_answering(int batch) override { compile_answering({batch}); }

  std::vector<Answer> answer(std::span<const int> samples) override {
    std::vector<Answer> answers;
    for_each_batch(samples, [&](const Batch& batch) {
      std::vector<io::FrameSize> sizes;
      for (const int file : samples.subspan(answers.size(), batch.picks.size())) sizes.push_back(scene_of(file).size);
      Program& program = answering_.at({static_cast<int>(sizes.size())});
      program.run({batch.picks, batch.targets});
      const std::vector<FoundBoxes> found = found_by(program, framing_, sizes);
      const std::vector<float> losses = program.output(2);
      for (std::size_t i = 0; i < found.size(); ++i) {
        Answer& numbers = answers.emplace_back(Answer{losses[i]});
        for (const auto& [left, top, width, height, score, label] : found[i]) {
          numbers.insert(numbers.end(), {left, top, width, height, score, static_cast<float>(label)});
        }
      }
    });
    return answers;
  }

  Marks mark(std::span<const Answer> answers) override {
    DetectorEvaluation evaluation;
    double loss = 0;
    for (const Answer& numbers : answers) {
      FoundBoxes found;
      for (auto at = numbers.begin() + 1; at != numbers.end(); at += kFloatsInBox) {
        found.push_back({at[0], at[1], at[2], at[3], at[4], static_cast<int>(at[5])});
      }
      const int file = data_.val[evaluation.results.size()];
      evaluation.add(set_.photos.samples[file], found, scene_of(file));
      loss += numbers.front();
    }
    auto findings = std::make_shared<const Findings>(findings_of(evaluation, model_));
    return {loss / evaluation.overall.photos(), findings->overall.average_precision.value(), findings};
  }

 private:
  const io::Scene& scene_of(int file) const { return set_.scene_of(set_.photos.samples[file]); }

  Program compile_answering(const Shape& batch) {
    const Tensor picks = Tensor::input(batch, DType::kInt32);
    const Tensor counts = Tensor::input(batch, DType::kInt32);
    Layers layers(model_.parameters(), Mode::kInference);
    const Pass pass = forward(model_, layers, data_.store.samples(), picks, {truths_, counts});
    const BoxLists kept = model_.boxes(pass.heads, kForScoring);
    return compile({picks, counts}, {kept.boxes, kept.counts, pass.losses});
  }

  // The widths and heights of the boxes that must be found, in pixels of the input.
  std::vector<Anchor> shapes_in(const std::vector<int>& files, const char* part) const {
    std::vector<Anchor> shapes;
    for (const int file : files) {
      for (const ScoredBox& box : framed(scene_of(file), framing_)) {
        if (box.score > 0) shapes.push_back({box.width * framing_.size.width, box.height * framing_.size.height});
      }
    }
    if (shapes.empty()) throw std::runtime_error(fmt::format("none of the {} {} photos has a box", files.size(), part));
    return shapes;
  }

  Architecture with_anchors(const TrainingJob& job, Observer& observer) const {
    const std::vector<Anchor> shapes = shapes_in(data_.train, "training");
    shapes_in(data_.val, "validation");
    Architecture architecture = job.architecture;
    const bool keeps_heads = job.weights && job.weights->classes().size() == set_.classes.size();
    if (keeps_heads && weights::write_cfg_layers(architecture.settings.darknet) !=
                           weights::write_cfg_layers(job.weights->architecture().settings.darknet)) {
      observer.note("The .cfg differs from that of the starting weights in its layers or anchors, and is followed");
    }
    if (keeps_heads || !architecture.training.fit_anchors) return architecture;
    std::vector<Anchor> anchors;
    for (DarknetLayer& layer : architecture.settings.darknet.layers) {
      if (layer.section != Section::kYolo) continue;
      const auto count = static_cast<int>(layer.anchors.size());
      if (std::ssize(anchors) != count) anchors = fit_anchors(shapes, count);
      layer.anchors = anchors;
    }
    std::string listed;
    for (const auto& [width, height] : anchors) listed += fmt::format(" {:g}x{:g}", width, height);
    observer.note(fmt::format("Anchors fitted to {} boxes:{}", shapes.size(), listed));
    return architecture;
  }

  void write_syllabus() {
    syllabus_ = {.set = data_.set, .split = data_.split, .train = data_.train, .val = data_.val};
    syllabus_.measure = Measure::kAp50;
    syllabus_.set.classes = set_.classes;
    for (io::Sample& photo : syllabus_.set.samples) {
      const std::vector<io::TrueBox>& boxes = set_.scene_of(photo).boxes;
      if (!boxes.empty()) photo.label = boxes.front().label;
      std::string& text = syllabus_.answers.emplace_back();
      for (const io::TrueBox& box : boxes) {
        text += fmt::format("{} {} {} {} {} {};", box.label, box.left, box.top, box.width, box.height, box.doubtful);
      }
    }
  }

  io::BoxSet set_;
  TrainingData data_;
  io::Framing framing_;
  Model model_;
  Syllabus syllabus_;
  Variable truths_;  // of the batch that is being visited
  ProgramCache answering_{[this](const Shape& batch) { return compile_answering(batch); }};
};

}  // namespace

std::vector<ScoredBox> framed(const io::Scene& scene, const io::Framing& framing) {
  const io::Area area = framing.area_of(scene.size);
  const auto across = [&](float pixels) { return pixels / static_cast<float>(framing.size.width); };
  const auto down = [&](float pixels) { return pixels / static_cast<float>(framing.size.height); };
  const float width = across(area.size.width);
  const float height = down(area.size.height);
  std::vector<ScoredBox> boxes;
  boxes.reserve(scene.boxes.size());
  for (const io::TrueBox& box : scene.boxes) {
    boxes.push_back({across(area.left) + (box.left + box.width / 2) * width,
                     down(area.top) + (box.top + box.height / 2) * height, box.width * width, box.height * height,
                     box.doubtful ? 0.0F : 1.0F, static_cast<float>(box.label)});
  }
  return boxes;
}

Scenes prepare_scenes(const Model& model, Layers& layers, const Tensor& photos, const Tensor& picks,
                      const BoxLists& truths, const Augmentation& augmentation) {
  const RandomStream random = augmentation == Augmentation{} ? RandomStream{} : layers.random();
  return sample_scenes(photos, truths, {picks, model.input().colours, augmentation, random});
}

Objective detection(const Model& model, const Tensor& photos, const Tensor& truths) {
  return [&model, photos, truths](Layers& layers, const Tensor& picks, const Tensor& counts) {
    return Loss{sum(forward(model, layers, photos, picks, {truths, counts}).losses)};
  };
}

std::unique_ptr<Lessons> detector_lessons(const TrainingJob& job, const Device& device, Observer& observer) {
  return std::make_unique<DetectorLessons>(job, device, observer);
}

}  // namespace signet::tasks
