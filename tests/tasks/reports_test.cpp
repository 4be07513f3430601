// What the pages are made of. tests/frameworks/check_pages.py tries the pages themselves in a browser.

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <random>
#include <set>

#include "io/content_hash.hpp"
#include "io/jpeg.hpp"
#include "io/lookalikes.hpp"
#include "io/video_writer.hpp"
#include "tasks/reports/data_check.hpp"
#include "tasks/reports/preview.hpp"
#include "tasks/reports/shell.hpp"
#include "tasks/reports/usual_model.hpp"
#include "tasks/samples/sample_store.hpp"
#include "tasks/training/run_folder.hpp"
#include "tests/tasks/small_run.hpp"

namespace signet::testing {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using tasks::Flaw;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::Pair;

// As a browser finds it: up to the first closing tag.
json data_of(const fs::path& page) {
  const std::string text = contents(page), opening = R"(type="application/json">)";
  const std::size_t start = text.find(opening) + opening.size();
  return json::parse(text.substr(start, text.find('<', start) - start));
}

TEST(Reports, OfARunAgreeWithItsMetricsAndKeepNamesAsText) {
  SmallRun run;
  fs::rename(*fs::directory_iterator(run.photos), run.photos / "<script><!--");
  run.job.command = {"signet", "--out", "here", "it's", "--resume"};
  const tasks::TrainingResult result = run.train();

  const json data = data_of(result.report), &findings = data["findings"];
  EXPECT_EQ(data["epochs"].size(), result.last.epoch);
  EXPECT_EQ(findings["overall"]["hits"].get<double>() / findings["overall"]["count"].get<int>(), result.last.val_score);
  EXPECT_EQ(findings["classes"][0]["name"], "<script><!--");
  EXPECT_THAT(findings["mistakes"].at(0)["picture"].get<std::string>(), HasSubstr("data:image/jpeg"));
  EXPECT_THAT(data["command"].get<std::string>(), ::testing::EndsWith(R"( && signet 'it'\''s')"));
  EXPECT_NEAR(tasks::read_metrics(result.folder).back().val_loss, result.last.val_loss, 1e-4);

  run.job.pictures = false;
  EXPECT_THAT(contents(run.train().report), Not(HasSubstr("data:image")));
}

TEST(Reports, QuoteAnyWordSoThatBashReadsItBack) {
  std::vector<std::string> words{"printf", "%s/", "", "~", "a=b", "$HOME `x` !! *", "é'\"\\"};
  for (int byte = 1; byte < 256; ++byte) words.push_back({'a', static_cast<char>(byte), 'f'});
  std::string expected;
  for (const std::string& word : std::span(words).subspan(2)) expected += word + "/";

  const TemporaryFolder folder;
  const std::string script = folder.write("script", tasks::shell_command(words));
  ASSERT_EQ(std::system(("bash " + script + " >" + script + ".out").c_str()), 0);
  EXPECT_EQ(contents(script + ".out"), expected);
}

TEST(DataCheck, FindsEachPlantedFlawAndNoOther) {
  const TemporaryFolder folder;
  std::mt19937 random(1);
  for (const char* name : {"train/a/ann_1", "train/a/ann_2", "train/a/ann_3", "train/a/bob_1", "train/a/bob_2",
                           "train/b/ann_1", "train/b/bob_1", "train/c/ann_1", "val/a/cy_1", "val/b/cy_1"}) {
    io::Photo coarse{4, 4, std::vector<std::uint8_t>(48)}, photo{32, 32, std::vector<std::uint8_t>(3 * 32 * 32)};
    std::ranges::generate(coarse.rgb, std::ref(random));
    io::resize(coarse, photo.width, photo.height, photo.rgb);
    io::write_png(folder.write(std::string(name) + ".png", ""), photo);
  }
  const auto save_again = [&](const char* from, const char* to) {
    io::write_jpeg(folder / to, {32, 32}, io::read_photo(folder / from).rgb);
  };
  folder.write("train/a/ann_4.png", "no photo");
  fs::copy(folder / "train/a/ann_1.png", folder / "train/a/ann_1 copy.png");
  fs::copy(folder / "val/a/cy_1.png", folder / "train/a/cy_1.png");
  save_again("train/a/ann_2.png", "train/a/ann_2.jpg");
  save_again("train/a/ann_3.png", "train/b/ann_3.jpg");
  save_again("train/a/bob_1.png", "val/a/bob_1.jpg");

  tasks::Observer silent;
  const tasks::DataCheck check = tasks::check_data(
      {.architecture = asl_cnn(), .data = {{folder.path()}, "", "^([a-z]+)_"}}, Device::open("cpu"), silent);
  std::vector<std::pair<Flaw, std::string>> found;
  for (const auto& [flaw, stops_training, problems] : check.flaws) {
    EXPECT_EQ(stops_training, flaw == Flaw::kUnreadable);
    for (const tasks::DataProblem& problem : problems) found.emplace_back(flaw, problem.message);
  }
  EXPECT_THAT(found, ElementsAre(Pair(Flaw::kUnreadable, HasSubstr("ann_4.png")),
                                 Pair(Flaw::kSignerAcrossSplit, "signer bob has 3 in train, 1 in val and 0 in test"),
                                 Pair(Flaw::kDuplicateAcrossSplit, HasSubstr("train/a/cy_1.png (train) is a copy")),
                                 Pair(Flaw::kNearDuplicateAcrossSplit, HasSubstr("bob_1.jpg (val) looks like")),
                                 Pair(Flaw::kConflictingLabels, HasSubstr("ann_3.jpg (b)")),
                                 Pair(Flaw::kClassOnOneSide, HasSubstr("class c")),
                                 Pair(Flaw::kDuplicate, HasSubstr("ann_1 copy.png")),
                                 Pair(Flaw::kNearDuplicate, HasSubstr("ann_2.jpg"))));
  EXPECT_EQ(json::parse(to_json(check))["problems"].size(), found.size());
  EXPECT_EQ(check.samples, 13);
}

TEST(DataCheck, GivesAVideosOwnRateForShortSpansOfIt) {
  const TemporaryFolder folder;
  io::VideoWriter video(folder / "long.mp4", {16, 16}, 10);
  for (int i = 0; i < 20; ++i) video.write(std::vector<std::uint8_t>(3 * 16 * 16, 10 * i));
  video.commit();
  EXPECT_NEAR(io::VideoReader(folder / "long.mp4", {.start = 0.05, .end = 0.3}).rate(), 10, 1e-6);

  const fs::path table = folder.write("clips.csv", "path,label,start,end\nlong.mp4,a,0.05,0.3\nlong.mp4,b,1,1.22\n");
  tasks::Observer silent;
  const tasks::DataCheck check =
      tasks::check_data({.architecture = i3d(), .data = {{table}}}, Device::open("cpu"), silent);
  ASSERT_EQ(check.rates.size(), 1);
  EXPECT_EQ(std::pair(check.rates[0].name, check.rates[0].total()), std::pair(std::string("10"), 2));
}

TEST(DataCheck, KnowsAVideoOnBothSidesByItsContent) {
  const TemporaryFolder folder;
  io::VideoWriter video(folder / "a.mp4", {16, 16}, 10);
  for (int i = 0; i < 20; ++i) video.write(std::vector<std::uint8_t>(3 * 16 * 16, 10 * i));
  video.commit();
  fs::copy(folder / "a.mp4", folder / "b.mp4");
  const fs::path table =
      folder.write("clips.csv", "path,label,start,end,split\na.mp4,a,0,1,train\na.mp4,b,1,2,train\nb.mp4,a,,,val\n");
  tasks::Observer silent;
  const tasks::DataCheck check =
      tasks::check_data({.architecture = i3d(), .data = {{table}}}, Device::open("cpu"), silent);
  const auto found = std::ranges::find(check.flaws, Flaw::kVideoAcrossSplit, &tasks::FlawFound::flaw);
  ASSERT_NE(found, check.flaws.end());
  EXPECT_THAT(found->problems.at(0).message, HasSubstr("a.mp4 has 2 in train, 1 in val"));
}

TEST(UsualModel, OfATableIsADetectorIfItsPhotosHaveBoxes) {
  const TemporaryFolder folder;
  io::write_png(folder.write("images/1.png", ""), {1, 1, {0, 0, 0}});
  const std::array table{folder.write("split.csv", "path,label,signer,split\nimages/1.png,face,,train\n")};
  EXPECT_EQ(tasks::usual_model_for(table), "asl-cnn");
  const fs::path labels = folder.write("labels/1.txt", "0 0.5 0.5 1 1");
  EXPECT_EQ(tasks::usual_model_for(table), "yolo-face");
  fs::remove(labels);
  folder.write("wider_face_train_bbx_gt.txt", "1.png\n1\n0 0 1 1\n");
  EXPECT_EQ(tasks::usual_model_for(table), "yolo-face");
}

TEST(EarlierRun, OfTwoStreamsTrainedOnWhatEitherDid) {
  const TemporaryFolder folder;
  const auto split = [&](const std::string& run, const char* first, const char* second) {
    folder.write(run + "/split.csv",
                 fmt::format("path,split\n{0}/a,{1}\n{0}/b,{2}\n{0}/c,val\n", folder.path().native(), first, second));
    return folder / run / "model.safetensors";
  };
  tasks::EarlierRun both(split("rgb", "train", "val"));
  both.add(split("flow", "val", "train"));
  EXPECT_EQ(both.part_of({.path = folder.write("a", "1")}), io::Part::kTrain);
  EXPECT_EQ(both.part_of({.path = folder.write("b", "2")}), io::Part::kTrain);
  EXPECT_EQ(both.part_of({.path = folder.write("c", "3")}), io::Part::kVal);
}

TEST(EarlierRun, KnowsAClipByAnyStretchThatItShares) {
  const TemporaryFolder folder;
  const fs::path whole = folder.write("whole", "1"), cut = folder.write("cut", "2"), moved = folder.write("moved", "3");
  folder.write("run/split.csv", fmt::format("path,split,start,end\n{0},train,,\n{1},train,1,2.5\n{1},val,4,\n"
                                            "{1} (3),train,,\n",
                                            whole.native(), cut.native()));
  folder.write("run/fingerprints.csv", "split,sample\ntest," + io::to_string(io::hash_content(moved).text(), {0, 2}));
  const tasks::EarlierRun run(folder / "run/model.safetensors");
  EXPECT_EQ(run.part_of({.path = whole, .span = {0, 2}}), io::Part::kTrain);
  EXPECT_EQ(run.part_of({.path = cut}), io::Part::kTrain);
  EXPECT_EQ(run.part_of({.path = cut, .span = {2, 5}}), io::Part::kTrain);
  EXPECT_EQ(run.part_of({.path = cut, .span = {2.5, 5}}), io::Part::kVal);
  EXPECT_EQ(run.part_of({.path = cut, .span = {2.5, 4}}), io::Part::kUnassigned);
  EXPECT_EQ(run.part_of({.path = moved, .span = {1, 3}}), io::Part::kTest);
}

// One room, in which only a hand of four cells differs. A thousand more frames show the room alone.
TEST(DataCheck, PairsLookalikesBeforeOneCamera) {
  constexpr int kPaired = 4000, kEmpty = 1000;
  std::mt19937 random(1);
  io::Sketch room{};
  for (std::uint8_t& cell : room) cell = 64 + random() % 128;
  std::vector<io::Sketch> sketches(kPaired + kEmpty, room);
  for (int i = 0; i < kPaired; ++i) {
    const int pair = i / 2, place = pair % 200, shade = pair / 200;
    for (const int cell : {0, 1, 16, 17}) sketches[i][place + cell] = (shade < 2 ? 4 : 198) + shade % 2 * 25;
    sketches[i][255] = 20 * shade + 4;
    for (std::uint8_t& cell : sketches[i]) cell += random() % 3;
  }
  const std::vector<int> all = tasks::in_order(sketches.size());
  const std::vector<int> found = io::Lookalikes(sketches, 1).find(all, all);
  for (int i = 0; i < kPaired; ++i) ASSERT_EQ(found[i], i ^ 1);
  for (int i = kPaired; i < kPaired + kEmpty; ++i) ASSERT_TRUE(found[i] >= kPaired && found[i] != i);
}

TEST(DataPreview, ShowsEveryClassAndDrawsAnew) {
  SmallRun run;
  EXPECT_EQ(tasks::usual_model_for(run.job.data.sources), "asl-cnn");
  ASSERT_EQ(tasks::write_preview(run.folder / "page.html", run.job, 3, Device::open("cpu"), run.listener), 3);
  const json data = data_of(run.folder / "page.html");
  std::set<std::string> labels, pictures;
  for (const json& sample : data["samples"]) {
    labels.insert(sample["label"].get<std::string>());
    for (const json& view : sample["views"]) pictures.insert(view["picture"].get<std::string>());
  }
  EXPECT_EQ(labels.size(), 3);
  EXPECT_EQ(pictures.size(), 3 * 4);

  run.recipe.augmentation.zoom = 5;  // which training refuses
  EXPECT_THAT(
      error_of([&] { tasks::write_preview(run.folder / "page.html", run.job, 3, Device::open("cpu"), run.listener); }),
      HasSubstr("the zoom must be"));
}

}  // namespace
}  // namespace signet::testing
