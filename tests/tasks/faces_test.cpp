// Following a face, cropping it, and classifying clips by it.

#include <fcntl.h>
#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <sstream>

#include "io/file.hpp"
#include "io/video_writer.hpp"
#include "tasks/faces/face_folder.hpp"
#include "tasks/faces/face_reader.hpp"
#include "tasks/faces/inputs.hpp"
#include "tasks/faces/predict_faces.hpp"
#include "tasks/faces/tracker.hpp"
#include "tasks/live/live.hpp"
#include "tasks/reports/data_check.hpp"
#include "tasks/reports/preview.hpp"
#include "tests/tasks/small_run.hpp"
#include "weights/darknet_cfg.hpp"
#include "weights/face_detector.hpp"

namespace signet::testing {
namespace {

namespace fs = std::filesystem;
using tasks::FoundBox;
using tasks::FoundBoxes;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

// ---- The tracker

FoundBox face_at(float x, float size = 40, float score = 0.9F) {
  return {x - size / 2, 100 - size / 2, size, size, score};
}
double middle(const tasks::TrackedFace& face) { return face.left + face.side / 2.0; }

TEST(FaceTracker, SquaresTheBoxAndAddsTheMargin) {
  const auto face = tasks::FaceTracker(0.25).follow(FoundBoxes{{10, 20, 30, 40, 0.75F}}, 0).value();
  EXPECT_EQ(std::tuple(face.left, face.top, face.side, face.score), std::tuple(-5, 10, 60, 0.75F));
}

TEST(FaceTracker, CalmsJitterAndKeepsUpWithMotionAtAnyFrameRate) {
  for (const int rate : {25, 60}) {
    tasks::FaceTracker still(0), moving(0);
    for (int i = 0; i < rate; ++i) {
      const double time = 1.0 * i / rate;
      const double calm = middle(still.follow(FoundBoxes{face_at(i % 2 == 0 ? 102 : 98)}, time).value());
      EXPECT_NEAR(calm, 100, time > 0.5 ? 0.5 : 2);
      EXPECT_NEAR(middle(moving.follow(FoundBoxes{face_at(200 * time)}, time).value()), 200 * time, 4);
    }
  }
}

TEST(FaceTracker, BridgesASecondWithoutJumpingToABystander) {
  tasks::FaceTracker tracker(0);
  EXPECT_FALSE(tracker.follow({}, 0));
  EXPECT_EQ(middle(tracker.follow(FoundBoxes{face_at(400, 36), face_at(100)}, 1).value()), 100);
  const auto hidden = tracker.follow(FoundBoxes{face_at(400, 36)}, 1.9).value();
  EXPECT_EQ(std::pair(middle(hidden), hidden.is_bridged), std::pair(100.0, true));
  const auto back = tracker.follow(FoundBoxes{face_at(400, 50), face_at(110)}, 2).value();
  EXPECT_EQ(std::pair(middle(back), back.is_bridged), std::pair(110.0, false));
  EXPECT_FALSE(tracker.follow({}, 3.1));
  EXPECT_EQ(middle(tracker.follow(FoundBoxes{face_at(400)}, 3.2).value()), 400);
}

TEST(FaceTracker, GivesWayToAMuchLargerFaceThatStays) {
  tasks::FaceTracker tracker(0);
  const FoundBoxes one{face_at(400)}, both{face_at(400), face_at(100, 80)};
  std::vector<double> followed;
  for (const FoundBoxes& boxes : {one, both, one, both, both, both}) {
    followed.push_back(middle(tracker.follow(boxes, 0.3 * static_cast<double>(followed.size())).value()));
  }
  EXPECT_THAT(followed, ElementsAre(400, 400, 400, 400, 400, 100));
}

TEST(FaceTracker, IsNotMisledByDoubtfulBoxes) {
  const FoundBox hand = face_at(400, 90, 0.3F);
  const std::vector<FoundBoxes> frames{{hand},                                         // nothing better yet
                                       {hand, face_at(100)},                           // gives way at once
                                       {hand, face_at(100, 40, 0.4F)},                 // half covered
                                       {hand},                                         // covered
                                       {hand, face_at(101, 60, 0.3F), face_at(106)}};  // a nearer, but poor, box
  tasks::FaceTracker tracker(0);
  std::vector<double> followed;
  followed.reserve(frames.size());
  for (const FoundBoxes& boxes : frames) {
    followed.push_back(middle(tracker.follow(boxes, 0.45 * static_cast<double>(followed.size())).value()));
  }
  EXPECT_THAT(followed, ElementsAre(400, 100, 100, 100, 106));
}

TEST(CropFace, RepeatsTheFramesEdge) {
  const io::Photo crop = tasks::crop_face({2, 1, {1, 1, 1, 2, 2, 2}}, {-1, -1, 3});
  for (std::size_t i = 0; i < 27; ++i) EXPECT_EQ(crop.rgb.at(i), i % 9 < 6 ? 1 : 2);
}

// ---- The pipeline. A face is a cell of a 4x4 grid that is full of blue, and its expression is its red or green.

constexpr int kSide = 64, kCell = 16, kFrames = 12;

io::Photo scene(std::optional<int> column, int expression = 0, int shade = 0, std::uint8_t blue = 255) {
  io::Photo photo{kSide, kSide, std::vector<std::uint8_t>(3 * kSide * kSide, 20 + shade)};
  for (int i = 0; column && i < kCell * kCell; ++i) {
    std::uint8_t* pixel = &photo.rgb[3 * ((kCell + i / kCell) * kSide + *column * kCell + i % kCell)];
    pixel[expression] = 200;
    pixel[2] = blue;
  }
  return photo;
}

// The face is hidden in the frames from `hidden` on.
void film(const fs::path& path, int column, int expression = 0, int shade = 0, int hidden = kFrames) {
  fs::create_directories(path.parent_path());
  io::VideoWriter video(path, {kSide, kSide}, 5);
  for (int i = 0; i < kFrames; ++i)
    video.write(scene(i < hidden ? std::optional(column) : std::nullopt, expression, shade).rgb);
  video.commit();
}

struct FaceRun : SmallRun {
  FaceRun() {
    const Architecture network = weights::parse_cfg(
        "[net]\nwidth=64\nheight=64\nchannels=3\n[convolutional]\nfilters=6\nsize=16\nstride=16\nactivation=linear\n"
        "[yolo]\nanchors=16,16\nclasses=1\n");
    Model model(network, {"face"}, network.input, Device::open("cpu"));
    for (const auto& [name, parameter] : model.parameters().named()) {
      constexpr int kFilter = 3 * kCell * kCell, kObjectness = 4;
      Floats values = name.ends_with(".bias") ? Floats{0, 0, 0, 0, -20, 20} : Floats(6 * kFilter);
      for (int i = 2; name.ends_with(".weight") && i < kFilter; i += 3) values[kObjectness * kFilter + i] = 0.15F;
      parameter.assign(values);
    }
    weights::ModelSnapshot(model).write(detector);
    faces.detector = weights::load_face_detector(detector);
  }

  tasks::FacesResult crop(std::vector<fs::path> inputs) {
    return tasks::write_faces({faces, std::move(inputs), folder / "out", 8}, Device::open("cpu"), listener);
  }

  // Four signers, each with a clip or a photo of each class.
  void prepare(const std::string& extension) {
    for (int n = 0; n < 8; ++n) {
      const fs::path path =
          folder.write(fmt::format("set/{}/s{}.{}", n % 2 == 0 ? "red" : "green", n / 2, extension), "");
      extension == "png" ? io::write_png(path, scene(n / 2, n % 2, n)) : film(path, n / 2, n % 2, 3 * n, 5 + n);
    }
    job.data = {.sources = {folder / "set"}, .signer_pattern = "s([0-9])", .cache = {folder / "cache"}};
    faces.frames = 4;
    job.follow_faces(faces);
    recipe.phases[0].epochs = 8;
    recipe.batch = 5;
  }

  fs::path detector = folder / "detector.safetensors";
  FaceRecipe faces;
};

TEST(Faces, WritesCropsAndBoxesAndBridgesAHiddenFace) {
  FaceRun run;
  film(run.folder / "in/happy/a.mp4", 2, 0, 0, 3);
  const tasks::FacesResult result = run.crop({run.folder / "in"});
  EXPECT_EQ(std::tuple(result.counts.frames, result.counts.with_face, result.counts.bridged), std::tuple(12, 8, 5));

  const auto frames = nlohmann::json::parse(contents(run.folder / "out/boxes/happy/a.json"))["frames"];
  ASSERT_EQ(frames.size(), kFrames);
  EXPECT_EQ(frames[0]["boxes"][0]["left"], 2 * kCell);
  EXPECT_EQ(frames[3]["face"]["bridged"], true);
  EXPECT_TRUE(frames[8]["face"].is_null());
  EXPECT_EQ(frames[2]["face"]["crop"], "crops/happy/a/a_000002.jpg");
  EXPECT_NEAR(io::read_photo(run.folder / "out/crops/happy/a/a_000002.jpg").rgb[3 * (4 * 8 + 4)], 200, 25);
  EXPECT_EQ(io::VideoReader(run.folder / "out/annotated/happy/a.mp4").count(), kFrames);
}

TEST(Faces, KeepTheirTimesInTheAnnotatedVideo) {
  FaceRun run;
  constexpr std::array kTimes{0.0, 0.1, 0.2, 0.3, 2.0, 2.04, 5.0};
  io::Photo photo = scene(1);
  io::VideoWriter video(run.folder / "a.mp4", {kSide, kSide}, 10, io::VideoWriter::Timing::kByFrame);
  for (const double time : kTimes) video.write(photo.rgb, time);
  video.commit();
  run.crop({run.folder / "a.mp4"});
  io::VideoReader annotated(run.folder / "out/annotated/a.mp4");
  for (const double time : kTimes) EXPECT_NEAR(annotated.read(photo.rgb).value_or(-1), time, 1e-4);
}

TEST(Faces, AreFoundInPhotosThatAreNotNamedAsSuch) {
  FaceRun run;
  for (const char* name : {"set/a/1.gif", "set/b/2"}) io::write_png(run.folder.write(name, ""), scene(1));
  EXPECT_EQ(tasks::medium_in(std::array{run.folder / "set"}), io::Medium::kPhotos);
  EXPECT_EQ(tasks::crops_for({.faces = run.faces}, std::array{io::Sample{run.folder / "set/a/1.gif"}}), 1);
  EXPECT_EQ(run.crop({run.folder / "set"}).counts.with_face, 2);
  EXPECT_TRUE(fs::exists(run.folder / "out/crops/a/1.jpg"));
}

TEST(Faces, KeepsNamesakesApartAndOverwritesNothing) {
  FaceRun run;
  for (const char* name : {"x/a.png", "x/A.PNG", "y/a.png"}) io::write_png(run.folder.write(name, ""), scene(1));
  io::write_png(run.folder / "y/empty.png", scene({}));
  run.folder.write("y/broken.mp4", "no video");
  EXPECT_EQ(run.crop({run.folder / "y/mistyped.mp4"}).problems.size(), 1);  // which leaves the folder free
  const tasks::FacesResult result = run.crop({run.folder / "x", run.folder / "y", run.folder / "x/a.png"});
  EXPECT_EQ(result.counts.with_face, 3);
  EXPECT_THAT(result.faceless, ElementsAre(HasSubstr("empty.png")));
  EXPECT_THAT(result.problems, ElementsAre(HasSubstr("broken.mp4")));
  for (const char* name : {"x/A.jpg", "x/a-2.jpg", "y/a.jpg"}) EXPECT_TRUE(fs::exists(run.folder / "out/crops" / name));
  EXPECT_THAT(error_of([&] { run.crop({run.folder / "x"}); }), HasSubstr("is not empty"));
}

TEST(Faces, AreCroppedWhereTheyAreClearInEachOfManyClips) {
  constexpr int kClips = 20, kCrops = 10, kSize = 4;  // more than are decoded, and searched, at a time
  constexpr std::uint8_t kFaint = 129;                // scores 0.36
  FaceRun run;
  std::vector<io::Sample> clips;
  for (int n = 0; n < kClips; ++n) {
    clips.push_back({.path = run.folder / std::to_string(n)});
    for (int i = 0; i < 3 + n; ++i) {
      io::write_png(run.folder.write(fmt::format("{}/{}.png", n, i), ""),
                    i < 2 ? scene(3, 1 - n % 2, 0, kFaint) : scene(0, n % 2));
    }
  }
  run.folder.write("7/9.png", "no photo");
  run.faces.margin = 0;
  const auto reader = tasks::face_reader({.width = kSize, .height = kSize, .faces = run.faces}, kCrops,
                                         Device::open("cpu"), {}, run.listener);
  tasks::Reading reading = reader->read(clips);
  reading.finish(reading);
  ASSERT_EQ(reading.problems.size(), 1);
  EXPECT_EQ(reading.problems[0].index, 7);
  for (std::size_t i = 0; i < reading.bytes.size(); i += 3) {
    const std::size_t n = i / (3 * kCrops * kSize * kSize);
    ASSERT_EQ(reading.bytes[i + n % 2], n == 7 ? 0 : 200) << "in clip " << n;
  }
}

TEST(Expressions, AreCheckedAndPreviewedAsTheyWouldBeTrained) {
  FaceRun run;
  run.prepare("mp4");
  film(run.folder / "set/red/s0-empty.mp4", 0, 0, 0, 0);
  const tasks::DataCheck check = tasks::check_data(run.job, Device::open("cpu"), run.listener);
  EXPECT_EQ(check.samples, 8);
  const auto faceless = std::ranges::find(check.flaws, tasks::Flaw::kFaceless, &tasks::FlawFound::flaw);
  ASSERT_NE(faceless, check.flaws.end());
  EXPECT_FALSE(faceless->stops_training);
  EXPECT_THAT(faceless->problems.at(0).message, HasSubstr("s0-empty.mp4"));

  // Its face is not in its first frame.
  for (int i = 0; i < 4; ++i) {
    io::write_png(run.folder.write(fmt::format("set/red/s1-late/{}.png", i), ""), i < 2 ? scene({}) : scene(1));
  }
  EXPECT_EQ(tasks::write_preview(run.folder / "page.html", run.job, 10, Device::open("cpu"), run.listener), 9);
  EXPECT_THAT(contents(run.folder / "page.html"), HasSubstr(R"("frames":4)"));
}

TEST(Expressions, AreLearnedFromClipsAndPhotosByAModelThatCarriesItsDetector) {
  for (const char* extension : {"mp4", "png"}) {
    FaceRun run;
    run.prepare(extension);
    const fs::path empty = run.folder / "set/red/s0-empty.png";
    extension[0] == 'p' ? io::write_png(empty, scene({})) : film(fs::path(empty).replace_extension("mp4"), 0, 0, 0, 0);
    run.job.architecture.settings.l2_softmax = true;
    const tasks::TrainingResult result = run.train();
    EXPECT_EQ(result.last.val_score, 1);
    EXPECT_THAT(run.listener.notes, HasSubstr(fmt::format("s0-empty.{}: no face", extension)));
    EXPECT_THAT(run.listener.notes, HasSubstr("6 samples for training and 2 for validation, split by signer"));

    fs::remove(run.detector);
    const tasks::Evaluation held_out = run.evaluate(result.model_file, {{result.folder / "split.csv"}});
    EXPECT_NEAR(held_out.overall.loss(), result.last.val_loss, 1e-5);
    const tasks::Evaluation all = run.evaluate(result.model_file, run.job.data);
    EXPECT_EQ(std::pair(all.overall.samples, all.missing_samples), std::pair(8, 1));
    EXPECT_EQ(weights::load_face_detector(result.model_file)->content, run.faces.detector->content);
  }
}

TEST(Expressions, HaveOneAnswerForAFolderOfFrames) {
  FaceRun run;
  run.prepare("png");
  Model model = weights::load_model(run.train().model_file, Device::open("cpu"));
  for (int i = 0; i < 4; ++i)
    io::write_png(run.folder.write(fmt::format("new/red/take/{}.png", i), ""), scene(1, 0, i));
  for (const char* name : {"new/album/ann.png", "new/album/bob.png", "new/green/1.png", "new/green/2.png"}) {
    io::write_png(run.folder.write(name, ""), scene(2, 1));
  }
  std::vector<std::string> answers;
  const std::array inputs{run.folder / "new", run.folder / "new/red/take/", run.folder / "new/red/take/0.png"};
  tasks::predict_faces(model, inputs, {}, tasks::Features::kLeaveOut, run.listener,
                       [&](const io::Sample& sample, const tasks::FilePrediction& result) {
                         answers.push_back(sample.path.filename().native() + " " +
                                           model.classes()[result.prediction.label()] + result.problem);
                       });
  EXPECT_THAT(answers, ElementsAre("ann.png green", "bob.png green", "1.png green", "2.png green", "take red",
                                   "take red", "0.png red"));
}

TEST(Expressions, TrainAlikeFromTheCacheAsAStreamAndAfterAStop) {
  FaceRun run;
  run.prepare("mp4");
  run.recipe.phases[0].epochs = 2;
  const std::string first = contents(run.train().model_file);

  run.job.photo_memory = 0;
  run.job.out = run.folder / "stopped";
  run.job.resume = true;
  run.listener.steps_to_stop = 7;
  const auto go_on = [&] { return tasks::train(run.job, Device::open("cpu"), run.listener); };
  EXPECT_THROW(go_on(), tasks::Interrupted);
  run.job.architecture.settings.l2_softmax = true;
  EXPECT_THAT(error_of(go_on), HasSubstr("l2_softmax"));
  run.job.architecture.settings.l2_softmax = false;
  EXPECT_TRUE(contents(go_on().model_file) == first);
}

TEST(Expressions, AreNamedLiveByTheVoteOfTheLastSecond) {
  FaceRun run;
  run.prepare("png");
  run.job.architecture.settings.l2_softmax = true;
  run.recipe.phases[0].epochs = 20;
  tasks::live::LiveJob job{.model_file = run.train().model_file, .source = {run.folder / "live.mp4"}};
  io::VideoWriter video(run.folder / "live.mp4", {kSide, kSide}, 5);
  // Two seconds each of red, green, and no face.
  for (int i = 0; i < 30; ++i) video.write(scene(i < 20 ? std::optional(1) : std::nullopt, i / 10, i % 2 * 6).rgb);
  video.commit();
  const io::Descriptor events(creat((run.folder / "events").c_str(), 0600));
  job.events = events.number();
  tasks::live::run_live(job, Device::open("cpu"), run.listener);

  std::string story;
  std::istringstream lines(contents(run.folder / "events"));
  for (std::string line; std::getline(lines, line);) {
    const auto event = nlohmann::json::parse(line);
    if (event["event"] == "face") story += event["label"].get<std::string>().front();
    if (event["event"] != "face" && event["event"] != "heartbeat") story += " " + event.value("event", "") + " ";
  }
  EXPECT_THAT(story, ::testing::MatchesRegex(" start r{11,15}g{5,9} face_lost  end "));
}

TEST(Vote, IsTheMeanOfTheProbabilities) {
  const tasks::Prediction vote =
      tasks::vote(std::array{tasks::Prediction{{std::log(0.9F), std::log(0.1F), -900}, {2}},
                             tasks::Prediction{{std::log(0.3F), std::log(0.7F), -900}, {4}}});
  EXPECT_NEAR(vote.probability(0), 0.6, 1e-6);
  EXPECT_EQ(vote.log_probabilities[2], -900);
  EXPECT_THAT(vote.features, ElementsAre(3));
}

}  // namespace
}  // namespace signet::testing
