// Whole runs on drawn hands, at a size that the emulator can afford.

#include <nlohmann/json.hpp>

#include "io/csv.hpp"
#include "io/file.hpp"
#include "tasks/doctor.hpp"
#include "tasks/evaluate.hpp"
#include "tasks/samples/sample_store.hpp"
#include "tasks/training/training_step.hpp"
#include "tests/support/spy.hpp"
#include "tests/tasks/small_run.hpp"

namespace signet::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

using Training = OnEachDevice;
SIGNET_ON_EACH_TIER(Training);

TEST_P(Training, OneSeedGivesTheSameBitsWhetherPhotosStayOrStream) {
  SmallRun run;
  const std::string first = contents(run.train(fast()).model_file);
  run.job.photo_memory = 0;
  EXPECT_TRUE(contents(run.train(fast()).model_file) == first);
  EXPECT_THAT(run.listener.notes, HasSubstr("each epoch reads them again"));
  run.job.seed = 1;
  EXPECT_FALSE(contents(run.train(fast()).model_file) == first);
}

TEST_P(Training, FollowsTheCpuAndSavesTheModelThatItScored) {
  SmallRun run;
  const tasks::EpochMetrics expected = run.train().last;
  for (const Device& device : {exact(), fast()}) {
    const double share = device.precision() == Precision::kFloat32 ? 1e-4 : 0.02;
    const tasks::TrainingResult result = run.train(device);
    EXPECT_NEAR(result.last.train_loss, expected.train_loss, share * expected.train_loss);
    EXPECT_NEAR(result.last.val_loss, expected.val_loss, share * expected.val_loss);
    const tasks::Score again = run.evaluate(result.model_file, {{result.folder / "split.csv"}}, device).overall;
    EXPECT_EQ(again.samples, 6);
    EXPECT_NEAR(again.loss(), result.last.val_loss, 1e-6);
  }
}

TEST_P(Training, ThePapersStepHasItsPoolingFusedAndFitsInLittleMemory) {
  if (GetParam() == kernels::Tier::kPlainCuda) GTEST_SKIP() << "the plain tier does not fuse pooling";
  const Architecture architecture = asl_cnn();
  Model model(architecture, numbered_classes(13), architecture.input, fast());
  tasks::TrainingStep step(model, architecture.training,
                           Variable(model.parameters().device(), {{32, 200, 200, 3}, DType::kUint8}));
  for (const char* kernel : {"max_pool", "max_pool_gradient", "activate"})
    EXPECT_THAT(step.program(32).kernels(), Not(Contains(kernel)));
  // The first layer's unpooled output and its gradient would alone take 156 MiB in float32.
  EXPECT_LT(step.program(32).arena_bytes(), std::size_t{140} << 20);
}

TEST_P(Training, TheDoctorFindsEveryKernelRight) {
  const std::vector<tasks::KernelCheck> checks = tasks::check_kernels(fast());
  EXPECT_EQ(checks.size(), 4);
  for (const tasks::KernelCheck& check : checks) EXPECT_TRUE(check.right) << check.layer;
}

TEST(RunFolder, HoldsSettingsSplitMetricsAndTheBestModel) {
  SmallRun run;
  run.recipe.phases[0].epochs = 6;
  run.recipe.schedule = RateSchedule::kCosine;
  const tasks::TrainingResult result = run.train();
  const auto settings = nlohmann::json::parse(contents(result.folder / "settings.json"));
  EXPECT_EQ(settings["phases"][0]["rate"], 0.001);
  EXPECT_EQ(settings["schedule"], "cosine");
  const std::vector<io::CsvRow> rows = io::read_csv(result.folder / "metrics.csv", {"epoch", "val_loss"});
  ASSERT_EQ(rows.size(), 6);
  EXPECT_NEAR(std::stod(rows.back().cells[1]), result.last.val_loss, 1e-5);
  EXPECT_LT(result.last.rate, 1e-4);
  for (const tasks::EpochMetrics& epoch : run.listener.epochs) EXPECT_LE(epoch.val_score, result.best.val_score);
  EXPECT_NEAR(run.evaluate(result.best_model_file, {{result.folder / "split.csv"}}).overall.loss(),
              result.best.val_loss, 1e-6);
}

TEST(RunFolder, IsNeverOverwritten) {
  SmallRun run;
  const std::string model = contents(run.train().model_file);
  run.runs = 0;
  run.job.seed = 1;
  EXPECT_THAT(error_of([&] { run.train(); }), HasSubstr("run1: is in use"));
  EXPECT_TRUE(contents(run.job.out / "model.safetensors") == model);
}

TEST(RunFolder, ThatCannotBeMadeIsRefusedBeforeTheDataIsRead) {
  SmallRun run;
  io::write_file(run.folder / "file", "");
  run.job.out = run.folder / "file/runs/night";
  run.job.data.sources = {run.folder / "absent"};
  EXPECT_THAT(error_of([&] { tasks::train(run.job, Device::open("cpu"), run.listener); }),
              HasSubstr("night: cannot be written: Not a directory"));
}

TEST(Flipping, IsLeftOutWhereItWouldTurnOneClassIntoAnother) {
  SmallRun run;
  const std::vector<fs::path> classes(fs::directory_iterator(run.photos), {});
  fs::rename(classes[0], run.photos / "turn_left");
  fs::rename(classes[1], run.photos / "upright");
  EXPECT_EQ(nlohmann::json::parse(contents(run.train().folder / "settings.json"))["flip"], true);

  fs::rename(run.photos / "upright", run.photos / "Turn Right");
  ASSERT_TRUE(run.recipe.augmentation.flip);
  const tasks::TrainingResult by_default = run.train();
  EXPECT_THAT(run.listener.notes, HasSubstr("Nothing is flipped"));
  EXPECT_EQ(nlohmann::json::parse(contents(by_default.folder / "settings.json"))["flip"], false);
  run.recipe.augmentation.flip = false;
  EXPECT_TRUE(contents(run.train().model_file) == contents(by_default.model_file));
}

TEST(RunFolder, NeverHoldsAModelThatDiverged) {
  SmallRun run;
  run.recipe.optimizer = OptimizerKind::kSgd;
  run.recipe.phases[0].rate = 1e5;
  run.recipe.phases[0].epochs = 20;
  EXPECT_THAT(error_of([&] { run.train(); }), HasSubstr("diverged"));
  EXPECT_EQ(fs::exists(run.job.out / "model.safetensors"), !run.listener.epochs.empty());
  if (!run.listener.epochs.empty()) weights::load_model(run.job.out / "model.safetensors", Device::open("cpu"));
}

Floats weight_of(const fs::path& model_file, const std::string& name) {
  return weights::load_model(model_file, Device::open("cpu")).parameters().named().at(name).values();
}

TEST_P(Training, AccumulatedBatchesMakeTheStepOfOneLargeBatch) {
  SmallRun run;
  run.recipe = {.phases = {{2, 0.1F}}, .batch = 24, .optimizer = OptimizerKind::kSgd};
  run.recipe.schedule = RateSchedule::kCosine;
  run.job.architecture.body = [](Layers& layers, Tensor x, const NetworkSettings&) {
    x = relu(layers.conv("conv", x, 4, 3, {.stride = 4}));  // with no dropout
    return flatten(x);
  };
  const tasks::EpochMetrics whole = run.train(exact()).last;
  run.recipe.batch = 10;  // 10, 10 and 4, in a group that the epoch cuts short
  run.recipe.accumulate = 4;
  EXPECT_NEAR(run.train(exact()).last.val_loss, whole.val_loss, 1e-5);
  run.recipe.accumulate = 2;
  EXPECT_GT(std::abs(run.train(exact()).last.val_loss - whole.val_loss), 1e-3);
}

// The rate of the epoch's last step tells how many of the 24 photos came before it.
TEST(LastBatch, SitsOutOnlyIfItIsTinyAndThereIsBatchNorm) {
  SmallRun run;
  run.recipe = {.phases = {{1, 0.01F}}, .batch = 23};
  run.recipe.schedule = RateSchedule::kCosine;
  const auto rate_after = [](int photos) { return 0.01 * rate_factor(RateSchedule::kCosine, photos / 24.0); };
  EXPECT_NEAR(run.train().last.rate, rate_after(23), 1e-8);
  run.job.architecture.body = [](Layers& layers, Tensor x, const NetworkSettings&) {
    x = layers.conv("conv", x, 4, 3, {.stride = 4});
    return flatten(layers.batch_norm("norm", x));
  };
  EXPECT_NEAR(run.train().last.rate, rate_after(0), 1e-8);
  run.recipe.batch = 20;
  EXPECT_NEAR(run.train().last.rate, rate_after(20), 1e-8);
}

TEST(TransferLearning, PutsOnANewHeadAndTrainsOnlyWhatIsNotFrozen) {
  SmallRun run;
  run.job.architecture = mobilenet();
  set_width(run.job.architecture, 0.25);
  run.job.architecture.input.width = run.job.architecture.input.height = 32;
  run.recipe.phases = {{1}};
  const fs::path start = run.train().model_file;

  run.job.architecture = mobilenet();
  run.job.start_from(start);
  EXPECT_EQ(run.job.architecture.settings.width, 0.25);
  EXPECT_GT(run.recipe.augmentation.brightness, 0);
  run.job.data.classes = "fist,open";
  run.recipe.phases = {{1, 1e-2F, kWholeBody}, {2, 1e-3F, "conv_pw_12"}};
  run.recipe.schedule = RateSchedule::kConstant;
  const fs::path tuned = run.train().model_file;
  EXPECT_THAT(run.listener.notes, HasSubstr("with new weights for conv_preds"));
  ASSERT_EQ(run.listener.epochs.size(), 3);
  EXPECT_EQ(run.listener.epochs[0].rate, 1e-2F);
  EXPECT_EQ(run.listener.epochs[2].rate, 1e-3F);
  EXPECT_EQ(weight_of(tuned, "conv_preds.bias").size(), 2);
  for (const char* name : {"conv1.weight", "conv_pw_12_bn.scale", "conv_pw_12_bn.mean"})
    EXPECT_EQ(weight_of(tuned, name), weight_of(start, name)) << name;
  for (const char* name : {"conv_dw_13.weight", "conv_pw_13_bn.mean"})
    EXPECT_NE(weight_of(tuned, name), weight_of(start, name)) << name;

  run.recipe.phases = {{1, 1e-2F, "conv_preds"}};
  EXPECT_THAT(error_of([&] { run.train(); }), HasSubstr("cannot freeze up to 'conv_preds'"));
  run.job.architecture = asl_cnn();
  EXPECT_THAT(error_of([&] { run.job.start_from(start); }), HasSubstr("holds mobilenet, not asl-cnn"));
}

TEST(TransferLearning, NeverValidatesOnWhatTheStartingModelLearnedUnlessToldTo) {
  SmallRun run;
  const tasks::TrainingResult first = run.train();
  Model model = weights::load_model(first.model_file, Device::open("cpu"));
  EXPECT_EQ(
      tasks::evaluate(model, run.job.data, {}, run.listener, tasks::EarlierRun(first.model_file)).trained_on_samples,
      24);

  run.job.start_from(first.best_model_file);
  run.recipe.phases = {{1}};
  run.job.seed = 1;
  EXPECT_EQ(contents(run.train().folder / "split.csv"), contents(first.folder / "split.csv"));
  run.job.split = io::SplitRule::kRandom;
  run.train();
  EXPECT_THAT(run.listener.notes, HasSubstr("of the validation photos"));
}

TEST(TransferLearning, KeepsTheValidationThatWasTakenFromATrainPart) {
  for (const std::string pattern : {"", "(\\d)\\.png"}) {
    SmallRun run;
    tasks::draw_hands(run.folder / "set/train", 5, 24, 1);
    tasks::draw_hands(run.folder / "set/test", 1, 24, 2);
    run.job.data = {.sources = {run.folder / "set"}, .signer_pattern = pattern};
    run.recipe.phases = {{1}};
    const auto val_of = [](const tasks::TrainingResult& result) {
      std::vector<fs::path> photos;
      for (const io::CsvRow& row : io::read_csv(result.folder / "split.csv", {"path", "split"})) {
        if (row.cells[1] == "val") photos.emplace_back(row.cells[0]);
      }
      return photos;
    };
    const tasks::TrainingResult first = run.train();
    std::vector<fs::path> val = val_of(first);
    const fs::path added = val.at(0).parent_path() / ("new" + val[0].filename().string());
    io::write_file(added, contents(val[0]) + " ");
    if (!pattern.empty()) val.push_back(added);  // as its signer is held out

    run.job.start_from(first.model_file);
    run.recipe.phases = {{1}};
    run.job.seed = 1;
    EXPECT_THAT(val_of(run.train()), ::testing::UnorderedElementsAreArray(val));
  }
}

TEST(TransferLearning, KnowsWhatWasLearnedThoughTheDataMovesAndTheModelIsLinked) {
  SmallRun run;
  run.recipe.phases = {{1}};
  const tasks::TrainingResult first = run.train();
  const auto parts_in = [](const tasks::TrainingResult& result) {
    std::string parts;
    for (const io::CsvRow& row : io::read_csv(result.folder / "split.csv", {"split"})) parts += row.cells[0];
    return parts;
  };
  const auto start_from = [&](const fs::path& model_file, const fs::path& data) {
    run.job.start_from(model_file);
    run.recipe.phases = {{1}};
    run.job.data.sources = {data};
    ++run.job.seed;
    return run.train();
  };
  const fs::path moved = run.folder / "moved", link = run.folder / "latest.safetensors";
  fs::rename(run.photos, moved);
  fs::create_symlink(first.best_model_file, link);
  Model model = weights::load_model(link, Device::open("cpu"));
  EXPECT_EQ(tasks::evaluate(model, {{moved}}, {}, run.listener, tasks::EarlierRun(link)).trained_on_samples, 24);
  EXPECT_EQ(parts_in(start_from(link, moved)), parts_in(first));

  // Nor does a run on other photos make the model forget.
  tasks::draw_hands(run.folder / "others", 5, 24, 2);
  EXPECT_EQ(parts_in(start_from(start_from(link, run.folder / "others").model_file, moved)), parts_in(first));
}

TEST(TransferLearning, ComputesNoGradientForWhatIsFrozen) {
  const Architecture architecture = asl_cnn();
  Model model(architecture, numbered_classes(13), architecture.input, Device::open("cpu"));
  const Variable photos(model.parameters().device(), {{1, 200, 200, 3}, DType::kUint8});
  const auto count = [&](const char* word) {
    tasks::TrainingStep step(model, architecture.training, photos);
    return std::ranges::count_if(step.program(1).kernels(),
                                 [&](const std::string& name) { return name.contains(word); });
  };
  EXPECT_EQ(count("data_gradient"), 4);
  for (const char* layer : {"conv1", "conv2", "conv3"}) model.parameters().freeze(layer);
  EXPECT_EQ(count("data_gradient"), 1);
  EXPECT_EQ(count("adam"), 4);
}

TEST(EarlyStopping, EndsAPhaseThatBringsNoNewBest) {
  SmallRun run;
  run.recipe.phases = {{9, 0}, {9, 0}};
  run.recipe.patience = 2;
  const tasks::TrainingResult result = run.train();
  EXPECT_EQ(result.best.epoch, 1);
  EXPECT_EQ(result.last.epoch, 5);
  EXPECT_THAT(run.listener.notes, HasSubstr("Stopping early"));
}

TEST(UnreadableSamples, StopARunBeforeItStartsUnlessSkipped) {
  SmallRun run;
  const tasks::TrainingResult clean = run.train();
  run.folder.write("photos/fist/0-broken.jpg", "<html>");
  EXPECT_THAT(error_of([&] { run.train(); }), HasSubstr("0-broken.jpg"));
  EXPECT_FALSE(fs::exists(run.job.out));
  EXPECT_THAT(error_of([&] { run.evaluate(clean.model_file, run.job.data); }), HasSubstr("0-broken.jpg"));

  run.job.data.skip_bad = true;
  EXPECT_TRUE(contents(run.train().model_file) == contents(clean.model_file));
  EXPECT_THAT(contents(run.job.out / "settings.json"), HasSubstr("0-broken.jpg"));
  EXPECT_EQ(run.evaluate(clean.model_file, run.job.data).overall.samples, 30);
}

TEST(Evaluation, MatchesClassesByNameAndScoresEachSigner) {
  SmallRun run;
  const fs::path model_file = run.train().model_file;
  const tasks::Evaluation whole = run.evaluate(model_file, run.job.data);

  fs::rename(run.photos / "victory", run.photos / "VICTORY");  // which now sorts first
  fs::rename(run.photos / "call", run.photos / "other");
  const tasks::Evaluation renamed =
      run.evaluate(model_file, {.sources = {run.photos}, .signer_pattern = "(\\d)\\.png"});
  EXPECT_EQ(renamed.unknown_class_samples, 5);
  EXPECT_THAT(run.listener.notes, HasSubstr("does not have: other"));
  ASSERT_EQ(renamed.by_class.size(), 5);
  for (const auto& [label, score] : renamed.by_class) EXPECT_NEAR(score.loss(), whole.by_class.at(label).loss(), 1e-6);
  EXPECT_EQ(renamed.by_signer.size(), 5);
  EXPECT_EQ(renamed.by_signer.at("3").samples, 5);
}

TEST(Evaluation, RefusesEachSetThatLacksThePartAskedFor) {
  io::DataSet data{.samples = {{.part = io::Part::kTrain}, {.part = io::Part::kVal}, {.source = 1}}};
  EXPECT_EQ(tasks::keep_scored_parts(data, io::Part::kUnassigned).size(), 2);
  EXPECT_EQ(error_of([&] { tasks::keep_scored_parts(data, io::Part::kVal); }), "set 2 has no val part");
}

TEST(SampleStore, StreamsThroughAWindowInAnyOrder) {
  const TemporaryFolder folder;
  std::vector<fs::path> files;
  for (std::uint8_t grey = 0; grey < 7; ++grey)
    io::write_png(files.emplace_back(folder / std::to_string(grey)), {1, 1, {grey, grey, grey}});
  files[5] = folder / "absent";
  tasks::SampleStore store(Device(cpu_posing_as_gpu()), io::unlabelled(files),
                           tasks::photo_reader({.width = 1600, .height = 1600}), 2, 0);
  EXPECT_EQ(store.samples().size(0), 4);

  std::vector<int> seen;
  store.for_each_batch(std::vector{6, 2, 4, 1, 3, 5, 0}, [&](const tasks::SampleBatch& batch) {
    const Floats corners = slice(flatten(store.samples()), 1, 0, 1).values();
    for (const int pick : batch.picks) seen.push_back(static_cast<int>(corners[pick]));
    for (const io::Problem& problem : batch.problems) seen[seen.size() - batch.picks.size() + problem.index] = -1;
  });
  EXPECT_THAT(seen, ElementsAre(6, 2, 4, 1, 3, -1, 0));
}

}  // namespace
}  // namespace signet::testing
