// Runs that are stopped, starved or spoiled.

#include <sys/resource.h>

#include <cmath>
#include <csignal>
#include <cstring>

#include "io/csv.hpp"
#include "io/file.hpp"
#include "io/folder_lock.hpp"
#include "tasks/training/checkpoint.hpp"
#include "tasks/version.hpp"
#include "tests/tasks/small_run.hpp"

namespace signet::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

// Small enough for the emulator, with every kind of state: weights, statistics and random numbers.
Tensor tiny_body(Layers& layers, Tensor x, const NetworkSettings& /*settings*/) {
  x = layers.conv("first", x, 8, 3, {.stride = 4});
  return layers.dropout("dropout", flatten(relu(layers.batch_norm("norm", x))), 0.2F);
}

struct ResumedRun : SmallRun {
  ResumedRun() { job.architecture.body = tiny_body; }

  // Returns what stopped it, or "" if it finished.
  std::string resume(std::optional<int> steps = {}, const Device& device = Device::open("cpu")) {
    job.resume = true;
    job.out = resumed;
    listener = {};
    listener.steps_to_stop = steps;
    return error_of([&] { result = tasks::train(job, device, listener); });
  }

  fs::path resumed = folder / "resumed";
  tasks::TrainingResult result;
};

std::vector<std::vector<std::string>> scores_in(const fs::path& run) {
  std::vector<std::vector<std::string>> scores;
  for (io::CsvRow& row : io::read_csv(run / "metrics.csv", {"epoch", "train_loss", "val_loss", "rate"})) {
    scores.push_back(std::move(row.cells));
  }
  return scores;
}

using Resuming = OnEachDevice;
SIGNET_ON_EACH_TIER(Resuming);

TEST_P(Resuming, AfterEveryStepEndsWithTheBitsOfARunThatNeverStopped) {
  ResumedRun run;
  run.recipe.phases = {{2, 1e-2F}, {1, 1e-3F}};
  run.recipe.schedule = RateSchedule::kOneCycle;
  run.recipe.batch = 5;
  run.recipe.accumulate = 2;  // three groups an epoch, of which the last is short
  const tasks::TrainingResult whole = run.train(fast());

  int stops = 0;
  for (std::string stop; !(stop = run.resume(1, fast())).empty() && stops < 20; ++stops) {
    ASSERT_THAT(stop, HasSubstr("--resume goes on"));
  }
  EXPECT_EQ(stops, 8);
  EXPECT_TRUE(contents(run.result.model_file) == contents(whole.model_file));
  EXPECT_TRUE(contents(run.result.best_model_file) == contents(whole.best_model_file));
  EXPECT_EQ(scores_in(run.resumed), scores_in(whole.folder));

  EXPECT_EQ(run.resume({}, fast()), "");
  EXPECT_THAT(run.listener.notes, HasSubstr("already finished"));
  EXPECT_EQ(run.result.best.epoch, whole.best.epoch);
  EXPECT_TRUE(contents(run.result.model_file) == contents(whole.model_file));
}

TEST(Resume, SaysWhatChangedAndTouchesNothing) {
  ResumedRun run;
  run.resume(3);
  const std::string checkpoint = contents(run.resumed / "checkpoint.safetensors");
  const std::string split = contents(run.resumed / "split.csv");

  run.recipe.batch = 8;
  run.job.architecture.input.width = 20;
  EXPECT_THAT(run.resume(), AllOf(HasSubstr("batch: was 16, is 8"), HasSubstr("input.width: was 16, is 20")));
  run.recipe.batch = run.job.architecture.input.width = 16;

  const std::string photo = contents(run.photos / "fist/2.png");
  run.folder.write("photos/fist/2.png", photo + " ");
  EXPECT_THAT(run.resume(), AllOf(HasSubstr("changed"), HasSubstr("fist/2.png"), Not(HasSubstr("1.png"))));
  run.folder.write("photos/fist/2.png", photo);
  EXPECT_TRUE(contents(run.resumed / "checkpoint.safetensors") == checkpoint);
  EXPECT_EQ(contents(run.resumed / "split.csv"), split);

  fs::rename(run.photos, run.folder / "moved");
  run.job.data.sources = {run.folder / "moved"};
  EXPECT_EQ(run.resume(), "");
  EXPECT_THAT(run.listener.notes, HasSubstr("Resuming in epoch 2, after 16 of its samples"));
}

TEST(Resume, OfFineTuningKeepsItsSplitWhereverTheDataAndTheWeightsMove) {
  for (const bool starts_in_run_folder : {true, false}) {
    SmallRun run;
    const fs::path original = run.train().model_file, copy = run.folder / "copy.safetensors";
    fs::copy_file(original, copy);
    run.job.seed = 3;
    run.job.start_from(starts_in_run_folder ? original : copy);
    run.recipe.phases = {{2}};
    const std::string whole = contents(run.train().model_file);

    run.job.out = run.folder / "stopped";
    run.job.resume = true;
    run.listener.steps_to_stop = 1;
    const auto go_on = [&] { return tasks::train(run.job, Device::open("cpu"), run.listener); };
    EXPECT_THROW(go_on(), tasks::Interrupted);
    run.job.weights = std::make_shared<const weights::ModelFile>(starts_in_run_folder ? copy : original);
    fs::rename(run.photos, run.job.data.sources[0] = run.folder / "moved");
    EXPECT_TRUE(contents(go_on().model_file) == whole);
  }
}

TEST(Resume, RefusesAFolderThatIsBusyOrNotARun) {
  ResumedRun run;
  run.resume(1);
  {
    const io::FolderLock other_run(run.resumed);
    EXPECT_THAT(run.resume(), HasSubstr("is being written by another run"));
  }
  const std::string checkpoint = contents(run.resumed / "checkpoint.safetensors");
  run.folder.write("resumed/checkpoint.safetensors", checkpoint.substr(0, checkpoint.size() / 2));
  EXPECT_THAT(run.resume(), HasSubstr("checkpoint.safetensors: "));

  run.resumed = run.folder.write("thesis/split.csv", "mine").parent_path();
  EXPECT_THAT(run.resume(), HasSubstr("is in use"));
  run.folder.write("thesis/settings.json", "{}");
  EXPECT_THAT(run.resume(), HasSubstr("is not of a run"));
  EXPECT_EQ(contents(run.resumed / "split.csv"), "mine");
}

TEST(Resume, NeverStartsOverOnModelsWhoseCheckpointWasDeleted) {
  ResumedRun run;
  run.resume();
  const fs::path best = run.result.best_model_file;
  const auto written = fs::last_write_time(best);
  fs::remove(run.resumed / "checkpoint.safetensors");
  EXPECT_THAT(run.resume(), HasSubstr("--weights " + run.result.model_file.string()));
  fs::remove(run.result.model_file);
  EXPECT_THAT(run.resume(), HasSubstr("--weights " + best.string()));
  EXPECT_EQ(fs::last_write_time(best), written);
}

TEST(Resume, StartsOverIfTheRunFailedBeforeItSavedAnyProgress) {
  struct Failing final : tasks::Observer {
    void epoch(const tasks::EpochMetrics& /*metrics*/, int /*epochs*/) override { throw std::runtime_error("failed"); }
  } failing;
  ResumedRun run;
  const tasks::TrainingResult whole = run.train();
  run.job.out = run.resumed;
  EXPECT_EQ(error_of([&] { tasks::train(run.job, Device::open("cpu"), failing); }), "failed");
  ASSERT_TRUE(fs::exists(run.resumed / "model.safetensors"));
  EXPECT_EQ(run.resume(), "");
  EXPECT_TRUE(contents(run.result.model_file) == contents(whole.model_file));
}

// Spelled out, so that a change of the format cannot pass unnoticed.
TEST(Checkpoint, OfFormat1Opens) {
  const TemporaryFolder folder;
  const Floats values{1, 2};
  weights::write_safetensors(
      folder / "saved", std::vector<weights::NamedTensor>{{"model/w", "F32", {2}, HostData(values).bytes}},
      {{"signet_checkpoint", "1"}, {"progress", R"({"phase":1,"epochs_before_phase":1,"samples":32,"seconds":2.5,
         "waiting_seconds":0.5,"epochs":[{"epoch":1,"train_loss":2,"train_accuracy":0.25,"val_loss":3,"val_score":0.5,
         "rate":0.001,"seconds":4,"waiting_seconds":1,"measure":"ap50"}]})"}});
  const tasks::Checkpoint checkpoint(folder / "saved");
  EXPECT_EQ(checkpoint.progress().samples, 32);
  EXPECT_EQ(checkpoint.progress().best().val_score, 0.5);
  EXPECT_EQ(checkpoint.progress().best().measure, tasks::Measure::kAp50);
  const Variable weight(Device::open("cpu"), TensorType{{1, 2}});
  checkpoint.restore({{"model/w", weight}});
  EXPECT_EQ(weight.values(), values);
  EXPECT_THAT(error_of([&] { checkpoint.restore({{"model/v", weight}}); }), HasSubstr("model/v is missing"));
}

// As on a full disk, a write fails part of the way.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{bytes, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  FileSizeLimit(const FileSizeLimit&) = delete;
  FileSizeLimit& operator=(const FileSizeLimit&) = delete;
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &before_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit before_{};
};

TEST(Resume, AFullDiskLeavesTheLastCheckpointWhole) {
  ResumedRun run;
  run.job.architecture.body = asl_cnn().body;  // whose checkpoint is larger than any other file
  const tasks::TrainingResult whole = run.train();
  run.resume(1);
  const std::string checkpoint = contents(run.resumed / "checkpoint.safetensors");
  std::string error;
  {
    const FileSizeLimit full(checkpoint.size() - 100);
    error = run.resume(2);
  }
  EXPECT_THAT(error, HasSubstr("checkpoint.safetensors: cannot be written"));
  EXPECT_TRUE(contents(run.resumed / "checkpoint.safetensors") == checkpoint);
  EXPECT_EQ(run.resume(), "");
  EXPECT_TRUE(contents(run.result.model_file) == contents(whole.model_file));
}

TEST_P(Resuming, ADivergedRunNamesItsFirstBadLayerAndKeepsItsCheckpoint) {
  ResumedRun run;
  // Sound until a step has made the first layer's outputs large.
  run.job.architecture.body = [](Layers& layers, Tensor x, const NetworkSettings&) {
    x = flatten(layers.conv("first", x, 8, 3, {.stride = 4}));
    return layers.dense("after", layers.named("blowup", exp(square(x))), 8);
  };
  run.recipe = {.phases = {{1, 1e-5F}, {3, 50}}, .batch = 8};
  run.resume(4, fast());
  const std::string checkpoint = contents(run.resumed / "checkpoint.safetensors");
  const std::string model = contents(run.resumed / "model.safetensors");
  EXPECT_THAT(run.resume({}, fast()), HasSubstr("epoch 2, after 8 of its samples: the output of blowup stopped"));
  EXPECT_TRUE(contents(run.resumed / "checkpoint.safetensors") == checkpoint);
  run.job.checkpoint_seconds = 0;
  EXPECT_THAT(run.resume({}, fast()), HasSubstr("the output of blowup"));
  EXPECT_TRUE(contents(run.resumed / "model.safetensors") == model);
  EXPECT_EQ(tasks::Checkpoint(run.resumed / "checkpoint.safetensors").progress().samples, 8);
}

TEST(Divergence, AGradientThatIsNotFiniteIsTracedToItsLayer) {
  ResumedRun run;
  run.job.architecture.body = [](Layers& layers, Tensor x, const NetworkSettings&) {
    x = layers.conv("first", x, 4, 3, {.stride = 4});
    x = layers.dense("second", flatten(x), 8);
    return layers.dense("third", x + sqrt(x * 0.0F), 8);  // whose slope is infinite
  };
  EXPECT_THAT(run.resume(), HasSubstr("the weights of second stopped"));
  EXPECT_FALSE(fs::exists(run.resumed / "model.safetensors"));
}

TEST(Checkpoint, IsNotReplacedByOneThatIsNotFinite) {
  const Device cpu = Device::open("cpu");
  const Variable first(cpu, {1}, Floats{1}), second(cpu, {1}, Floats{2});
  const tasks::NamedVariables both{{"first", first}, {"second", second}};
  tasks::Checkpoint checkpoint({.samples = 8}, both);
  first.assign(Floats{3});
  second.assign(Floats{NAN});
  EXPECT_THAT(error_of([&] { checkpoint.replace({.samples = 16}, both); }), HasSubstr("second holds values"));
  checkpoint.restore(both);
  EXPECT_EQ(checkpoint.progress().samples, 8);
  EXPECT_EQ(first.item(), 1);
  EXPECT_EQ(second.item(), 2);
}

// The first of two ranks, whose peer says the same as it does but for one word.
class PeerWho final : public kernels::Ranks {
 public:
  PeerWho(std::string_view word, std::string other) : word_(word), other_(std::move(other)) {}

  int count() const override { return 2; }
  void broadcast(std::span<std::byte> bytes, int from) override {
    if (from == 0) said_.emplace_back(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    if (from == 0) return;
    std::string text = said_.at(answered_++);
    if (const auto at = text.find(word_); at != std::string::npos) text.replace(at, other_.size(), other_);
    std::memcpy(bytes.data(), text.data(), bytes.size());
  }

 private:
  std::string word_, other_;
  std::vector<std::string> said_;
  std::size_t answered_ = 0;
};

TEST(Ranks, OfAnotherVersionAreRefusedBeforeTheDataIsRead) {
  SmallRun run;
  run.job.data.sources = {run.folder / "absent"};
  const std::string newer = "9" + std::string(version().substr(1));
  run.job.ranks = std::make_shared<PeerWho>(version(), newer);
  EXPECT_THAT(error_of([&] { run.train(); }), HasSubstr("rank 1 runs Signet " + newer + " on the CPU in fp32"));
}

}  // namespace
}  // namespace signet::testing
