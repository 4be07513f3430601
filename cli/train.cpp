#include "tasks/train.hpp"

#include <fmt/core.h>

#include <functional>
#include <memory>
#include <ranges>
#include <sstream>

#include "cli/interruptible_console.hpp"
#include "cli/job_flags.hpp"
#include "cli/page_flags.hpp"
#include "io/names.hpp"
#include "tasks/world.hpp"
#include "weights/darknet_cfg.hpp"
#include "weights/face_detector.hpp"

namespace signet::cli {
namespace {

struct TrainFlags : JobFlags {
  std::string out;
  bool l2_softmax = false;
  std::optional<std::size_t> photo_mebibytes;
  ComputeFlags compute;
};

// CLI11 would read 010 as octal, and -1 as a huge number.
std::string decimal(const std::string& text) {
  if (!io::is_whole_number(text)) throw CLI::ValidationError("'" + text + "' is not a whole number");
  return text.substr(std::min(text.find_first_not_of('0'), text.size() - 1));
}

Phase parse_phase(const std::string& text) {
  std::istringstream fields(text);
  Phase phase;
  const bool has_numbers = fields >> phase.epochs && fields.get() == ',' && fields >> phase.rate;
  if (has_numbers && (fields.eof() || (fields.get() == ',' && std::getline(fields, phase.freeze)))) return phase;
  throw CLI::ValidationError("--phase", "'" + text + "' is not EPOCHS,RATE or EPOCHS,RATE,FREEZE");
}

class RecipeFlags {
 public:
  RecipeFlags(CLI::App& verb, JobFlags& flags) : verb_(verb), changes_(flags.changes) {}

  // `field` picks the flag's part of a recipe.
  template <class Field>
  CLI::Option* add(const char* name, Field field, const char* help) {
    using Value = std::remove_reference_t<std::invoke_result_t<Field, TrainingRecipe&>>;
    const auto change = [&changes = changes_, field](const Value& value) {
      changes.emplace_back([=](TrainingRecipe& recipe) { std::invoke(field, recipe) = value; });
    };
    return verb_.add_option_function<Value>(name, change, help)->group(kGroup);
  }

  template <class Value>
  void add(const char* name, Value Augmentation::* field, const char* help) {
    add(name, [field](TrainingRecipe& recipe) -> Value& { return recipe.augmentation.*field; }, help);
  }

  // These leave only the recipe's last phase, so that --epochs is the length of the whole run.
  template <class Value>
  void add(const char* name, Value Phase::* field, const char* help) {
    const auto of_only_phase = [field](TrainingRecipe& recipe) -> Value& {
      recipe.phases.erase(recipe.phases.begin(), recipe.phases.end() - 1);
      return recipe.phases.back().*field;
    };
    add(name, of_only_phase, help);
  }

  CLI::Option* add_phases(const char* name, const char* help) {
    const auto change = [&changes = changes_](const std::vector<std::string>& texts) {
      const auto phases = texts | std::views::transform(parse_phase) | std::ranges::to<std::vector>();
      changes.emplace_back([phases](TrainingRecipe& recipe) { recipe.phases = phases; });
    };
    return verb_.add_option_function<std::vector<std::string>>(name, change, help)
        ->allow_extra_args(false)
        ->type_name("EPOCHS,RATE[,FREEZE]")
        ->group(kGroup);
  }

  void add_loss_weights(const char* name, const char* help) {
    const auto change = [&changes = changes_](const std::vector<float>& parts) {
      const LossWeights weights{parts.at(0), parts.at(1), parts.at(2), parts.at(3)};
      changes.emplace_back([weights](TrainingRecipe& recipe) { recipe.loss_weights = weights; });
    };
    verb_.add_option_function<std::vector<float>>(name, change, help)
        ->delimiter(',')
        ->expected(4)
        ->allow_extra_args(false)
        ->group(kGroup);
  }

  template <class Enum>
  void add_choice(const char* name, Enum TrainingRecipe::* field, std::span<const char* const> names,
                  const char* help) {
    const std::vector<std::string> choices(names.begin(), names.end());
    const auto to_number = [=](const std::string& text) {
      return std::to_string(std::ranges::find(choices, text) - choices.begin());
    };
    add(name, field, help)->transform(to_number)->transform(CLI::IsMember(choices))->type_name("TEXT");
  }

 private:
  static constexpr const char* kGroup = "Recipe (by default the model's own)";

  CLI::App& verb_;
  std::vector<std::function<void(TrainingRecipe&)>>& changes_;
};

void run(TrainFlags& flags, const CLI::App& verb) {
  tasks::TrainingJob& job = flags.job;
  flags.complete_job();
  if (!job.architecture.is_detector() && verb.count("--fit-anchors") + verb.count("--loss-weights") > 0) {
    throw std::invalid_argument(fmt::format("{} finds no boxes, and --fit-anchors and --loss-weights are for detectors",
                                            job.architecture.name));
  }
  if (flags.l2_softmax) job.architecture.settings.l2_softmax = true;
  if (flags.photo_mebibytes) job.photo_memory = *flags.photo_mebibytes << 20;
  job.out = flags.out;
  job.command = command_line();

  const std::shared_ptr<tasks::World> world = tasks::join_world();
  job.ranks = world;
  flags.compute.device = world->own_device(flags.compute.device);
  const Device device = flags.compute.open();
  const bool leads = world->rank() == 0;
  InterruptibleConsole console(job.architecture.input.clip ? "clips" : "photos", leads);
  try {
    const tasks::TrainingResult result = tasks::train(job, device, console);
    if (leads) flags.compute.json ? print_json(to_json(result, device)) : print(result);
    world->finish();
  } catch (const tasks::Interrupted& stop) {
    console.note(fmt::format("signet: {}", stop.what()));
    world->finish();  // or the launcher would kill rank 0 while it saves
    throw CLI::RuntimeError();
  }
}

}  // namespace

void JobFlags::add_split_flags(CLI::App& verb) {
  verb.add_flag("--balance", job.balance, "Thin every class to the size of the smallest");
  const auto set_rule = [this](const std::string& rule) {
    job.split = rule == "random" ? io::SplitRule::kRandom : io::SplitRule::kSigner;
  };
  verb.add_option_function<std::string>("--split", set_rule,
                                        "By default the data's own, or else by signer, by video or at random")
      ->check(CLI::IsMember({"random", "signer"}));
  verb.add_option("--val-signers", job.val_signers, "Hold out exactly these signers, such as 3,5")
      ->delimiter(',')
      ->allow_extra_args(false);
}

void JobFlags::add_seed_flag(CLI::App& verb) {
  verb.add_option("--seed", job.seed, "Decides the split, the first weights and every random choice")
      ->transform(decimal)
      ->capture_default_str();
}

void JobFlags::add_input_flags(CLI::App& verb) {
  network.add_to(verb);
  verb.add_option_function<std::string>(
      "--faces", [this](const std::string& path) { faces = path; },
      "Take the faces that this detector's model file finds in the photos or clips");
  verb.add_option("--letterbox", letterbox, "Keep the shape of photos between grey bars: on or off");
  verb.add_option_function<std::string>(
          "--weights", [this](const std::string& path) { weights = path; },
          "Start from this model file, under a new head")
      ->excludes("--width");
}

void JobFlags::add_augmentation_flags(CLI::App& verb) {
  RecipeFlags recipe(verb, *this);
  recipe.add("--flip", &Augmentation::flip, "Mirror half of the photos: on or off");
  recipe.add("--rotation", &Augmentation::rotation, "Turn photos by up to this many degrees");
  recipe.add("--zoom", &Augmentation::zoom, "Zoom in or out by up to this fraction");
  recipe.add("--shift", &Augmentation::shift, "Move photos by up to this fraction of their size");
  recipe.add("--brightness", &Augmentation::brightness, "Brighten or darken by up to this fraction");
  recipe.add("--colour", &Augmentation::colour, "Change each of red, green and blue by up to this fraction");
  recipe.add("--noise", &Augmentation::noise, "Gaussian noise, in levels of 255");
}

void JobFlags::complete_job() {
  job.architecture = weights::find_architecture(model);
  if (weights) job.start_from(*weights);
  if (faces) job.follow_faces({weights::load_face_detector(*faces)});
  network.apply_to(job.architecture);
  if (letterbox) job.architecture.input.letterbox = *letterbox;
  for (const auto& change : changes) change(job.architecture.training);
}

Json to_json(const tasks::TrainingResult& result, const Device& device) {
  const std::string score = fmt::format("val_{}", name_of(result.last.measure));
  return {{score, result.last.val_score},
          {"val_loss", result.last.val_loss},
          {"epochs", result.last.epoch},
          {"model_file", result.model_file},
          {"best_" + score, result.best.val_score},
          {"best_epoch", result.best.epoch},
          {"best_model_file", result.best_model_file},
          {"report", result.report},
          {"run_folder", result.folder},
          {"seconds", result.seconds},
          {"device", device.name()},
          {"precision", to_string(device.precision())}};
}

void print(const tasks::TrainingResult& result) {
  fmt::print("Trained in {:.1f} s\n", result.seconds);
  fmt::print("Last: validation {} {:.4f} in epoch {}, {}\n", name_of(result.last.measure), result.last.val_score,
             result.last.epoch, result.model_file.string());
  fmt::print("Best: validation {} {:.4f} in epoch {}, {}\n", name_of(result.best.measure), result.best.val_score,
             result.best.epoch, result.best_model_file.string());
  fmt::print("Report: {}\n", result.report.string());
}

void add_train(CLI::App& program) {
  const auto flags = std::make_shared<TrainFlags>();
  CLI::App& verb = *program.add_subcommand("train", "Train a model on labelled photos, and write a run folder");
  verb.add_option("MODEL", flags->model, "The network, such as asl-cnn, or a Darknet .cfg")->required();
  add_data_flags(verb, flags->job.data);
  flags->add_split_flags(verb);
  verb.add_option("--out", flags->out, "The run folder; by default a new one under runs/");
  verb.add_flag("--resume", flags->job.resume, "Continue the run in --out, or the model's latest under runs/");
  verb.add_option("--checkpoint-seconds", flags->job.checkpoint_seconds,
                  "Between checkpoints; by default a twentieth of the run so far, from 10 to 600")
      ->check(CLI::Range(0.0, 1e6));
  add_pictures_flag(verb, flags->job.pictures);
  flags->add_seed_flag(verb);
  flags->add_input_flags(verb);
  verb.add_flag("--l2-softmax", flags->l2_softmax, "Bring the features to one length before the head");
  verb.add_option("--photo-memory", flags->photo_mebibytes,
                  "MiB for keeping photos on the device; a larger set streams")
      ->check(CLI::Range(0, 1 << 30));
  flags->compute.add_to(verb);

  RecipeFlags recipe(verb, *flags);
  recipe.add("--epochs", &Phase::epochs, "Passes over the training photos, in a single phase");
  recipe.add("--rate", &Phase::rate, "The learning rate at its peak, in a single phase");
  recipe.add("--freeze", &Phase::freeze,
             "Leave the layers up to this one as they are, in a single phase; body is all but the head");
  recipe.add_phases("--phase", "Train in these phases, such as --phase 3,1e-3,body --phase 17,1e-4")
      ->excludes("--epochs", "--rate", "--freeze");
  recipe.add("--batch", &TrainingRecipe::batch, "Samples in a step, over all ranks");
  recipe.add("--accumulate", &TrainingRecipe::accumulate, "Batches whose gradients make one update");
  recipe.add("--patience", &TrainingRecipe::patience, "End a phase after so many epochs with no new best");
  recipe.add_choice("--optimizer", &TrainingRecipe::optimizer, kOptimizerNames, "How weights follow their gradients");
  recipe.add_choice("--schedule", &TrainingRecipe::schedule, kRateScheduleNames, "How the rate changes over a phase");
  recipe.add("--momentum", &TrainingRecipe::momentum, "SGD's momentum, or Adam's beta1");
  recipe.add("--weight-decay", &TrainingRecipe::weight_decay, "Shrinks weights, but not biases");
  flags->add_augmentation_flags(verb);
  recipe.add("--fit-anchors", &TrainingRecipe::fit_anchors,
             "Fit a detector's new heads' anchors to the data: on or off");
  recipe.add_loss_weights("--loss-weights",
                          "Of a detector's loss: class, box, object and no object, such as 2,1,0.5,0.5");
  verb.callback([flags, &verb] { run(*flags, verb); });
}

}  // namespace signet::cli
