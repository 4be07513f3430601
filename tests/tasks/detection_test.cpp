// Detectors, from their .cfg and label files to their scores.

#include <fmt/core.h>
#include <algorithm>

#include "io/class_lists.hpp"
#include "models/anchors.hpp"
#include "tasks/evaluate_detector.hpp"
#include "tasks/train.hpp"
#include "tests/support/tensors.hpp"
#include "weights/convert.hpp"
#include "weights/darknet_cfg.hpp"

namespace signet::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr std::string_view kNet = "[net]\nwidth=32\nheight=32\nchannels=3\n";
constexpr std::string_view kHead =
    "[convolutional]\nfilters=14\nactivation=linear\n[yolo]\nnum=2\nanchors=5,5, 9,9\nclasses=2\n";

std::string tiny_cfg() {
  std::string text(kNet);
  for (const int stride : {2, 2, 1, 2}) {
    text += fmt::format("[conv]\nfilters=16\nsize=3\npad=1\nstride={}\nbatch_normalize=1\nactivation=leaky\n", stride);
  }
  return text + "[upsample]\n[route]\nlayers=-1,2\n" + std::string(kHead);
}

// ---- Networks

TEST(Cfg, ReadsTheSameHoweverItIsSavedAndAfterItIsWritten) {
  const auto layers_of = [](std::string_view text) {
    return weights::write_cfg_layers(weights::parse_cfg(text).settings.darknet);
  };
  std::string untidy = "\xEF\xBB\xBF# A title\r\n";
  for (const char c : tiny_cfg()) {
    untidy += c == '\n' ? "  # why\r\n\r\n" : c == '=' ? " =\t" : std::string(1, static_cast<char>(std::toupper(c)));
  }
  const std::string written = layers_of(tiny_cfg());
  EXPECT_EQ(layers_of(untidy), written);
  EXPECT_EQ(layers_of(std::string(kNet) + written), written);
}

TEST(Cfg, NamesTheLineOfWhatItCannotFollow) {
  const TemporaryFolder folder;
  const std::pair<const char*, const char*> cases[] = {
      {"[connected]\n", "line 5: '[connected]' is no section"},
      {"[conv]\nsway=1\n", "line 6: 'sway=1' is no key of [conv]"},
      {"[conv]\ndilation=2\n", "line 6: 'dilation=2' is not supported"},
      {"[conv]\nactivation=elu\n", "line 6: 'activation=elu' is none of"},
      {"[conv]\nfilters=3*6\n", "line 6: 'filters=3*6' is not"},
      {"[conv]\nfilters\n", "line 6: 'filters' is neither"},
      {"[conv]\n[route]\nlayers=1\n", "line 7: 'layers=1' names no layer before"},
      {"[conv]\n[yolo]\nanchors=1,1\n", "line 6: [yolo] must follow a [convolutional] with filters=25"},
      {"[conv]\n[conv]\nstride=2\n[shortcut]\nfrom=0\n", "the [shortcut] on line 8"},
      {"[upsample]\nstride=64\n[upsample]\nstride=64\n", "on line 7, it makes more than"}};
  for (const auto& [layers, message] : cases) {
    const fs::path file = folder.write("net.cfg", std::string(kNet) + layers + std::string(kHead));
    EXPECT_THAT(error_of([&] { weights::read_cfg(file); }), HasSubstr(message));
  }
}

TEST(YoloFace, HasTheParametersOfItsTable) {
  const Model model(yolo_face(), {"face"}, yolo_face().input, Device::open("cpu"));
  Index trained = 0;
  for (const Variable& parameter : model.parameters().trainable()) trained += parameter.count();
  EXPECT_EQ(trained, 62'079'574);
}

TEST(Anchors, AreTheCentresOfClusters) {
  Floats sides;
  for (const Anchor anchor : fit_anchors({{40, 60}, {9, 10}, {44, 64}, {11, 12}, {10, 11}, {10, 11}, {10, 11}}, 2)) {
    sides.insert(sides.end(), {anchor.width, anchor.height});
  }
  EXPECT_THAT(sides, ElementsAre(10, 11, 42, 62));
}

// ---- Sets

// A red or a green rectangle on noise, in a photo that is wider than the network's input.
void draw_scenes(const TemporaryFolder& folder, int count) {
  constexpr int kWidth = 48, kHeight = 36;
  for (int n = 0; n < count; ++n) {
    const Floats noise = random_floats(kWidth * kHeight * 3, n);
    const auto drawn = [&](int which, int least, int most) {
      return least + static_cast<int>((noise[which] + 1) / 2 * static_cast<float>(most - least));
    };
    const int width = drawn(0, 10, 20), height = drawn(1, 10, 20);
    const int left = drawn(2, 0, kWidth - width), top = drawn(3, 0, kHeight - height);
    io::Photo photo{kWidth, kHeight};
    for (const float value : noise) photo.rgb.push_back(static_cast<std::uint8_t>(60 + 40 * value));
    for (int i = 0; i < width * height; ++i)
      photo.rgb[((top + i / width) * kWidth + left + i % width) * 3 + n % 2] = 255;
    const char* part = n % 5 == 0 ? "val" : "train";
    io::write_png(folder.write(fmt::format("set/images/{}/{}.png", part, n), ""), photo);
    folder.write(fmt::format("set/labels/{}/{}.txt", part, n),
                 fmt::format("{} {} {} {} {}\n", n % 2, (left + width / 2.0) / kWidth, (top + height / 2.0) / kHeight,
                             1.0 * width / kWidth, 1.0 * height / kHeight));
  }
  folder.write("set/classes.txt", "red\ngreen\n");
}

std::string boxes_in(const io::BoxSet& set, const fs::path& photo) {
  std::string text;
  for (const io::TrueBox& box : set.scenes.at(photo).boxes) {
    text += fmt::format("{}{} {:.2f} {:.2f} {:.2f} {:.2f};", set.classes[box.label], box.doubtful ? "?" : "", box.left,
                        box.top, box.width, box.height);
  }
  return text;
}

// Each photo's name and part.
std::string parts_in(const io::BoxSet& set) {
  std::string text;
  for (const io::Sample& photo : set.photos.samples) {
    text += fmt::format("{}:{} ", photo.path.stem().native(), io::name_of(photo.part));
  }
  return text;
}

TEST(BoxSet, ReadsYoloLabelsAsPeopleSaveThem) {
  const TemporaryFolder folder;
  draw_scenes(folder, 4);
  folder.write(
      "set/labels/train/1.txt",
      "\xEF\xBB\xBF"
      "1 0.5 0.5 0.5 0.2\r\n\r\n0 .5 .5 0 .1\r\n0\t1.5\t.5\t.2\t.2\r\n0;0,9;0,5;0,4;1\r\n;;;;\n1.0,.5,.5,.5,.2");
  folder.write("set/labels/train/2.txt", "");
  fs::remove(folder / "set/labels/train/3.txt");
  fs::rename(folder / "set/labels", folder / "set/Labels");
  const auto index = [&] { return io::index_boxes(std::array{folder / "set"}); };
  const io::BoxSet set = index();
  EXPECT_EQ(boxes_in(set, folder / "set/images/train/1.png"), "green 0.25 0.40 0.50 0.20;red 0.70 0.00 0.30 1.00;");
  EXPECT_EQ(boxes_in(set, folder / "set/images/train/2.png"), "");
  EXPECT_EQ(set.photos.samples.back().part, io::Part::kVal);
  EXPECT_THAT(set.photos.notes,
              ElementsAre(HasSubstr("no label file"), ::testing::ContainsRegex("txt:3.*txt:4.*txt:7")));

  const std::pair<const char*, const char*> cases[] = {{"\n0 .5 .5 .5", "line 2: '0 .5 .5 .5' is not five numbers"},
                                                       {"0 20 20 10 10", "line 1: '0 20 20 10 10' looks like pixels"},
                                                       {"0 .5 nan .5 .5", "is not five numbers"},
                                                       {"-1 .5 .5 .5 .5", "does not start with a class"},
                                                       {"2 .5 .5 .5 .5", "class 2 is past those"}};
  for (const auto& [text, message] : cases) {
    folder.write("set/Labels/train/2.txt", text);
    EXPECT_THAT(error_of(index), ::testing::AllOf(HasSubstr("2.txt"), HasSubstr(message)));
  }
}

TEST(BoxSet, ReadsWiderFaceAsItIsPublished) {
  const TemporaryFolder folder;
  draw_scenes(folder, 4);
  fs::create_directories(folder / "wider/WIDER_val/images");
  fs::rename(folder / "set/images/train", folder / "wider/WIDER_val/images/0--Parade");
  const std::string text =
      "0--Parade/1.png\n0\n0 0 0 0 0 0 0 0 0 0 \n0--Parade/2.png\n3\n12 9 24 18 0 0 0 0 0 0 \n5 5 0 9 0 0 0 0 0 0 \n"
      "36 18 24 9 2 0 0 1 0 0 \n0--Parade/3.png\n0\n";
  folder.write("wider/wider_face_split/wider_face_val_bbx_gt.txt", text);
  const io::BoxSet set = io::index_boxes(std::array{folder / "wider"});
  ASSERT_EQ(set.photos.samples.size(), 3);
  EXPECT_EQ(set.photos.samples[1].part, io::Part::kVal);
  EXPECT_EQ(boxes_in(set, set.photos.samples[1].path), "face 0.25 0.25 0.50 0.50;face? 0.75 0.50 0.25 0.25;");
  EXPECT_THAT(set.photos.notes, ElementsAre(HasSubstr("gt.txt:7")));

  const std::string photo = set.photos.samples[1].path;
  const auto index_split = [&] {
    return io::index_boxes(
        std::array{folder.write("split.csv", "path,label,signer,split\n" + photo + ",face,ann,train")});
  };
  const io::BoxSet listed = index_split();
  EXPECT_EQ(parts_in(listed), "2:train ");
  EXPECT_EQ(listed.photos.samples[0].signer, "ann");
  EXPECT_EQ(boxes_in(listed, photo), boxes_in(set, photo));
  fs::remove_all(folder / "wider/wider_face_split");
  EXPECT_THAT(error_of(index_split), HasSubstr("whose boxes are neither"));

  EXPECT_THAT(error_of([&] { io::parse_wider_labels("a.jpg\n2\n1 1 1 1\nb.jpg\n"); }), HasSubstr("line 4"));
  EXPECT_THAT(error_of([&] { io::parse_wider_labels("a.jpg\n2\n1 1 1 1\n"); }), HasSubstr("cut off"));
}

TEST(BoxSet, TakesPartsOnlyFromNamesThatDivideTheSet) {
  struct Case {
    std::string first, second;  // the folders of the two photos
    std::vector<std::string> arguments;
    std::string parts;
  };
  const Case cases[] = {{"s/images/train2017", "s/images/val2017", {"s"}, "1:train 2:val "},
                        {"s/train/images", "s/valid/images", {"s/train/images", "s/valid/images/"}, "1:train 2:val "},
                        {"s/train/driving-test", "s/val/train", {"s"}, "1:train 2:val "},
                        {"s/train_data/train", "s/train_data/val", {"s"}, "1:train 2:val "},
                        {"yolo_test/a", "yolo_test/b", {"yolo_test"}, "1: 2: "}};
  for (const auto& [first, second, arguments, parts] : cases) {
    const TemporaryFolder folder;
    draw_scenes(folder, 3);
    for (const auto& [name, home] : {std::pair("1", first), std::pair("2", second)}) {
      const fs::path labels = folder.write(fmt::format("{}/{}.txt", home, name), "1 .5 .5 .5 .5");
      fs::rename(folder / fmt::format("set/images/train/{}.png", name), fs::path(labels).replace_extension("png"));
    }
    folder.write(first.substr(0, first.find('/')) + "/data.yaml", "names: [red, green]");
    std::vector<fs::path> paths;
    paths.reserve(arguments.size());
    for (const std::string& argument : arguments) paths.push_back(folder / argument);
    const io::BoxSet set = io::index_boxes(paths);
    EXPECT_EQ(parts_in(set), parts) << first;
    EXPECT_THAT(set.classes, ElementsAre("red", "green")) << first;
  }
}

TEST(BoxSet, ReadsEachFormOfUltralyticsNames) {
  for (const char* names :
       {"['cat', \"hot dog\"]", "[ cat,  # first\r\n  hot dog ]", "\n  ['cat',\n 'hot dog',]", "{0: cat, 1: 'hot dog'}",
        " # all\n- cat\n- 'hot dog'", "\n  0: cat  # first\n\n  # second\n  1: hot dog"}) {
    for (const char* after : {"", "\nroboflow:\n  version: 1\n"}) {
      EXPECT_THAT(io::parse_yaml_names(fmt::format("nc: 2\nnames: {}{}", names, after)), ElementsAre("cat", "hot dog"))
          << names;
    }
  }
  EXPECT_THAT(io::parse_yaml_names("lr0: 0.01\n"), ElementsAre());
  for (const char* names : {"\n 1: cat\n 0: dog", "[cat, 'dog]", "['it''s']", "coco.names", "[cat, Cat]", "[[cat]]"}) {
    EXPECT_THAT(error_of([&] { io::parse_yaml_names(std::string("names: ") + names); }), HasSubstr("line ")) << names;
  }
}

TEST(AveragePrecision, IsTheAreaUnderTheEnvelope) {
  const io::Scene scene{
      {100, 10},
      {{0, 0, 0.1F, 1}, {0.2F, 0, 0.1F, 1}, {0.4F, 0, 0.1F, 1}, {0.6F, 0, 0.1F, 1}, {0.8F, 0, 0.1F, 1, 0, true}}};
  tasks::DetectionScore score;
  // Right, doubtful, a repeat, too far off, right, right.
  score.add({{0, 0, 10, 10, 0.9F},
             {80, 0, 10, 10, 0.8F},
             {1, 0, 10, 10, 0.7F},
             {64, 0, 10, 10, 0.6F},
             {23, 0, 10, 10, 0.5F},
             {40, 0, 10, 10, 0.4F}},
            scene);
  EXPECT_DOUBLE_EQ(score.ap50(), (1 + 0.6 + 0.6) / 4);
}

// ---- Training

struct DrawnRun {
  DrawnRun(int photos, int epochs) {
    draw_scenes(folder, photos);
    job.architecture = weights::parse_cfg(tiny_cfg());
    job.architecture.input.letterbox = true;
    job.architecture.training.phases = {{epochs, 1e-2F}};
    job.architecture.training.batch = 8;
    job.architecture.training.fit_anchors = true;
    job.data.sources = {folder / "set"};
  }

  tasks::TrainingResult train(const Device& device) {
    job.out = folder / fmt::format("run{}", ++runs);
    return tasks::train(job, device, silent);
  }

  TemporaryFolder folder;
  tasks::TrainingJob job;
  tasks::Observer silent;
  int runs = 0;
};

using Detection = OnEachDevice;
SIGNET_ON_EACH_TIER(Detection);

TEST_P(Detection, TrainingFollowsTheCpuAndGivesTheSameBitsWhenItStreams) {
  DrawnRun run(12, 1);
  run.job.architecture.training.phases[0].rate = 1e-3F;
  const tasks::EpochMetrics expected = run.train(Device::open("cpu")).last;
  const tasks::TrainingResult result = run.train(fast());
  EXPECT_NEAR(result.last.train_loss, expected.train_loss, 0.01 * expected.train_loss);
  EXPECT_NEAR(result.last.val_loss, expected.val_loss, 0.01 * expected.val_loss);
  run.job.photo_memory = 0;
  EXPECT_TRUE(contents(run.train(fast()).model_file) == contents(result.model_file));
}

TEST_P(Detection, ARunsSplitRepeatsIt) {
  if (GetParam() != kernels::Tier::kCpu) GTEST_SKIP() << "once is enough";
  DrawnRun run(12, 1);
  run.job.split = io::SplitRule::kRandom;
  const fs::path first = run.train(exact()).model_file;
  run.job.split = {};
  run.job.data.sources = {first.parent_path() / "split.csv"};
  EXPECT_TRUE(contents(run.train(exact()).model_file) == contents(first));
}

TEST(DetectorEvaluation, ScoresTheLastPartOfEachSetAndASetWithNoPartsWhole) {
  DrawnRun run(20, 1);
  const auto move = [&](const char* home, std::initializer_list<int> numbers) {
    for (const int n : numbers) {
      const fs::path labels = run.folder.write(fmt::format("{}/{}.txt", home, n), "0 .5 .5 .5 .5");
      fs::rename(run.folder / fmt::format("set/images/train/{}.png", n), fs::path(labels).replace_extension("png"));
    }
    run.folder.write(*fs::path(home).begin() / "classes.txt", "red\ngreen\n");
  };
  move("tested/train", {1});
  move("tested/val", {2, 3});
  move("tested/test", {4});
  move("plain", {6, 7, 8, 9, 11});
  run.job.data.sources = {run.folder / "plain"};
  const fs::path model_file = run.train(Device::open("cpu")).model_file;
  Model model = weights::load_model(model_file, Device::open("cpu"));
  const auto score = [&](std::initializer_list<const char*> sets) {
    tasks::DataChoice data;
    for (const char* set : sets) data.sources.push_back(run.folder / set);
    return tasks::evaluate_detector(model, data, {}, run.silent, tasks::EarlierRun(model_file));
  };
  using Counts = std::map<int, int>;
  EXPECT_EQ(score({"tested", "set"}).photos_by_source, (Counts{{0, 1}, {1, 4}}));
  EXPECT_EQ(score({"plain", "tested"}).photos_by_source, (Counts{{0, 5}, {1, 1}}));
  EXPECT_EQ(score({"run1/split.csv", "set"}).photos_by_source, (Counts{{0, 1}, {1, 4}}));
  EXPECT_EQ(score({"set", "tested/train", "tested/val"}).photos_by_source, (Counts{{0, 4}, {1, 2}}));
  EXPECT_EQ(score({"plain"}).overall.photos(), 5);
  EXPECT_EQ(score({"plain"}).trained_on_photos, 4);
}

TEST(DetectorEvaluation, MatchesNumbersAsNamesOnlyWhereTheSetListsThem) {
  const TemporaryFolder folder;
  draw_scenes(folder, 2);
  const auto match = [&](const char* list, const std::vector<std::string>& of_model) {
    fs::remove(folder / "set/classes.txt");
    if (list != nullptr) folder.write("set/classes.txt", list);
    const tasks::DataChoice data{{folder / "set"}};
    return tasks::match_box_classes(data, tasks::index_chosen_boxes(data).classes, of_model);
  };
  EXPECT_THAT(match("hand\n0\n1\n", {"0", "1"}), ElementsAre(-1, 0, 1));
  EXPECT_THAT(match("1\n0\n", {"0", "1"}), ElementsAre(1, 0));
  EXPECT_THAT(match("0\n1\n", {"hand", "0", "1"}), ElementsAre(1, 2));
  EXPECT_THAT(match("red\n0\n", {"0", "1"}), ElementsAre(0, 1));
  EXPECT_THAT(match(nullptr, {"1", "0"}), ElementsAre(0, 1));
}

TEST_P(Detection, LearnsFromScratchAndKeepsItsHeadsForTheSameClassesInAnyOrder) {
  if (GetParam() != kernels::Tier::kCpu) GTEST_SKIP() << "once is enough";
  DrawnRun run(100, 40);
  const tasks::TrainingResult result = run.train(exact());
  EXPECT_GT(result.last.val_score, 0.9);
  Model model = weights::load_model(result.model_file, exact());
  EXPECT_NEAR(tasks::evaluate_detector(model, run.job.data, {}, run.silent).overall.ap50(), result.last.val_score,
              1e-9);

  // Boxes of a class that is not scored are no mistakes.
  const auto boxes_found = [&](const char* classes) {
    std::map<int, int> by_label;
    const tasks::DataChoice data{.sources = run.job.data.sources, .classes = classes};
    for (const tasks::PhotoResult& one : tasks::evaluate_detector(model, data, {}, run.silent).results) {
      for (const tasks::FoundBox& box : one.found) ++by_label[box.label];
    }
    return by_label;
  };
  const std::map<int, int> of_both = boxes_found("");
  EXPECT_EQ(of_both.size(), 2);
  EXPECT_THAT(boxes_found("green"), ElementsAre(std::pair(1, of_both.at(1))));

  const io::Photo photo = io::read_photo(run.folder / "set/images/val/5.png");
  const tasks::FoundBox found = tasks::Detector(model).detect(photo).at(0);
  EXPECT_EQ(model.classes()[found.label], "green");
  std::vector<std::uint8_t> framed(model.input().photo_bytes());
  tasks::framing_of(model.input()).fill(photo, framed);
  tasks::Detector stored(model, {}, Variable(model.parameters().device(), model.input().batch_shape(1), framed));
  EXPECT_EQ(stored.detect_stored(std::array{0}, std::array{io::FrameSize{48, 36}}).at(0).at(0).left, found.left);

  run.folder.write("set/classes.txt", "Green\nRed\n");
  for (const fs::directory_entry& file : fs::recursive_directory_iterator(run.folder / "set/labels")) {
    if (file.is_directory()) continue;
    const std::string text = contents(file);
    run.folder.write(file, (text[0] == '0' ? "1" : "0") + text.substr(1));
  }
  run.job.architecture = darknet();
  run.job.start_from(result.model_file);
  run.job.architecture.training.phases = {{1, 1e-5F}};
  EXPECT_GT(run.train(exact()).last.val_score, 0.9);
}

TEST(DetectorTuning, FreezingTheBodyLeavesEveryHeadToTrain) {
  const Device cpu = Device::open("cpu");
  DrawnRun run(10, 1);
  run.job.architecture = weights::parse_cfg(tiny_cfg() + "\n[route]\nlayers=-3\n" + std::string(kHead));
  run.job.architecture.training.phases = {{1, 1e-3F}};
  const fs::path start = run.train(cpu).model_file;
  const Model model = weights::load_model(start, cpu);

  run.job.start_from(start);
  run.job.architecture.training.phases = {{1, 1e-3F, kWholeBody}};
  const Model tuned = weights::load_model(run.train(cpu).model_file, cpu);
  const std::vector<std::string> heads = model.architecture().settings.darknet.head_layers();
  ASSERT_EQ(heads.size(), 2);
  for (const auto& [name, weight] : tuned.parameters().named()) {
    const bool moved = weight.values() != model.parameters().named().at(name).values();
    EXPECT_EQ(moved, std::ranges::contains(heads, layer_of(name))) << name;
  }
}

// ---- Published weights

Model published(const std::string& name, const TemporaryFolder& folder, const Device& device) {
  const std::string stem = real_data("weights/darknet/" + name);
  weights::convert({.file = stem + ".weights", .out = folder / "model.safetensors", .model = stem + ".cfg"});
  return weights::load_model(folder / "model.safetensors", device);
}

// For each head, its mean and its first five values, from a computation in float64.
TEST_P(Detection, PublishedWeightsGiveTheKnownHeads) {
  SIGNET_SKIP_WITHOUT(real_data("weights/darknet"));
  std::map<std::string, std::vector<Floats>> cases{
      {"yoloface-50k", {{0.7548, 0.2102, 0.6544, 0.0586, -0.2475, -8.8175}}}};
  if (GetParam() == kernels::Tier::kCpu) {
    cases["yoloface-500k-v2"] = {{-1.0428, -0.1583, -0.3983, 0.4968, 0.1419, -12.8674},
                                 {-0.5952, 0.0124, 0.1271, 0.3038, 0.6078, -18.5885},
                                 {-0.8427, -0.4730, 0.9237, 1.0634, 0.0811, -13.2389}};
  }
  for (const auto& [name, expected] : cases) {
    Model model = published(name, TemporaryFolder(), exact());
    std::vector<std::uint8_t> ramp(model.input().photo_bytes());
    for (int i = 0; i < std::ssize(ramp); ++i) {
      ramp[i] = 3 * (i / 3 % model.input().width) + 5 * (i / 3 / model.input().width) + 85 * (i % 3);
    }
    Layers layers(model.parameters(), Mode::kInference);
    std::vector<Tensor> values;
    for (const YoloHead& head :
         model.yolo_heads(layers, model.prepare(layers, {model.input().batch_shape(1), ramp}, {}))) {
      values.push_back(concatenate({reshape(mean(head.raw), {1}), slice(reshape(head.raw, {-1}), 0, 0, 5)}, 0));
    }
    const std::vector<Floats> found = compute(values, {});
    for (std::size_t head = 0; head < expected.size(); ++head) {
      EXPECT_THAT(found.at(head), ::testing::Pointwise(::testing::FloatNear(1e-3F), expected[head])) << name;
    }
  }
}

TEST_P(Detection, PublishedWeightsFindFacesInPhotosAndSignClips) {
  if (GetParam() != kernels::Tier::kCpu) GTEST_SKIP() << "the emulator would take minutes";
  for (const char* needed : {"weights/darknet", "wider_face", "sign_clips"}) SIGNET_SKIP_WITHOUT(real_data(needed));
  Model model = published("yoloface-500k-v2", TemporaryFolder(), fast());
  tasks::Observer silent;
  EXPECT_GT(tasks::evaluate_detector(model, {{real_data("wider_face")}}, {}, silent).overall.ap50(), 0.75);

  tasks::Detector detector(model);
  int frames = 0, with_face = 0;
  std::vector<std::string> notes;
  for (const fs::path& clip : io::list_clips(real_data("sign_clips"), notes)) {
    io::VideoReader video(clip);
    io::Photo frame{video.size().width, video.size().height, std::vector<std::uint8_t>(3 * video.size().pixels())};
    for (; video.read(frame.rgb); ++frames) {
      const tasks::FoundBoxes found = detector.detect(frame);
      with_face += !found.empty() && found[0].top < 0.5 * frame.height ? 1 : 0;
    }
  }
  RecordProperty("frames_with_face", fmt::format("{} of {}", with_face, frames));
  EXPECT_GE(with_face, 0.95 * frames);
}

}  // namespace
}  // namespace signet::testing
