// The program as a user runs it: exit statuses, and what goes to which stream.

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <nlohmann/json.hpp>
#include <sstream>

#include "tasks/drawn_hands.hpp"
#include "tests/support/files.hpp"

namespace signet::testing {
namespace {

using nlohmann::json;
using ::testing::HasSubstr;
using ::testing::Not;

struct Outcome {
  int status;
  std::string out, err;

  json parsed() const { return json::parse(out); }
};

class Program : public ::testing::Test {
 protected:
  Outcome signet(const std::string& arguments, const char* environment = "") const {
    const std::string command = fmt::format("cd '{}'; exec >out 2>err; {} '{}' {}", folder.path().string(), environment,
                                            SIGNET_PROGRAM, arguments);
    const int status = std::system(command.c_str());
    return {WEXITSTATUS(status), contents(folder / "out"), contents(folder / "err")};
  }

  TemporaryFolder folder;
};

TEST_F(Program, SummaryCountsThePapersParameters) {
  EXPECT_EQ(signet("summary asl-cnn --json").parsed()["parameters"], 5'145'389);
  EXPECT_THAT(signet("summary asl-cnn").out, HasSubstr("5,145,389"));
  EXPECT_EQ(signet("summary mobilenet-lstm --json").parsed()["parameters"], 16'805'908);  // its MobileNet is frozen
}

TEST_F(Program, CompletesVerbsFlagsAndChoices) {
  const auto offers = [&](const std::string& words) { return signet("--complete " + words + " | cut -f1").out; };
  EXPECT_EQ(offers("exp"), "export\n");
  EXPECT_EQ(offers("train asl-cnn --epo"), "--epochs\n");
  EXPECT_EQ(offers("train --json --seed 3 asl"), "asl-cnn\n");
  EXPECT_EQ(offers("eval --precision ''"), "bf16\nfp32\nfp8\n");
  EXPECT_EQ(offers("train asl-cnn ''") + offers("train --out ''"), "");  // the shell then offers files
}

TEST_F(Program, ProfileListsEachLaunchByTimeLostAndWritesATrace) {
  const json profile =
      signet("profile asl-cnn --size 16 --batch 3 --infer --peaks 1,100 --trace t.json --json --device cpu").parsed();
  double flops = 0, least_lost = INFINITY;
  for (const json& launch : profile["launches"]) {
    const double floor = launch["floor_seconds"];
    EXPECT_DOUBLE_EQ(floor, std::max(launch["flops"].get<double>() / 1e12, launch["bytes"].get<double>() / 1e11));
    const double lost = std::max(launch["seconds"].get<double>() - floor, 0.0);
    EXPECT_LE(lost, std::exchange(least_lost, lost));
    flops += launch["flops"].get<double>();
  }
  EXPECT_EQ(flops, 3 * signet("summary asl-cnn --size 16 --json").parsed()["flops"].get<double>());
  EXPECT_THAT(profile.dump(), HasSubstr("conv2"));
  EXPECT_EQ(json::parse(contents(folder / "t.json"))["traceEvents"].size(), profile["launches"].size());
  EXPECT_THAT(signet("profile asl-cnn --size 16 --peaks 1,100 --most 999 --device cpu").out,
              ::testing::ContainsRegex("conv_forward_pooled +conv1, pool1"));
}

TEST_F(Program, DoctorNamesTheDevice) {
  const Outcome doctor = signet("doctor --device cpu --json");
  EXPECT_EQ(doctor.status, 0);
  EXPECT_EQ(doctor.parsed()["device"], "cpu");
}

TEST_F(Program, AWrongCallExitsWith2AndAFailureWith1) {
  const std::vector<std::tuple<const char*, int, const char*>> calls{
      {"", 2, "Usage"},
      {"fly", 2, "fly"},
      {"summary resnet", 2, "the models are: asl-cnn"},
      {"summary asl-cnn --size 4", 2, "asl-cnn cannot take 4x4 photos"},
      {"train asl-cnn", 2, "DATA is required"},
      {"train asl-cnn nowhere --batch 0", 2, "the batch must be at least 1"},
      {"train asl-cnn nowhere --optimizer lion", 2, "lion"},
      {"train asl-cnn nowhere --device tpu", 2, "unknown device 'tpu'"},
      {"train asl-cnn nowhere --precision fp8", 2, "fp8 is only for inference"},
      {"profile asl-cnn --precision fp8", 2, "add --infer"},
      {"eval model.safetensors photos --out new.safetensors", 2, "with --precision fp8"},
      {"train asl-cnn nowhere --phase 3", 2, "'3' is not EPOCHS,RATE"},
      {"predict model.safetensors --features a.jpg b.jpg", 2, "a.jpg does not end in .npy"},
      {"train asl-cnn nowhere --freeze body", 2, "only when starting from weights"},
      {"train asl-cnn nowhere --seed -1", 2, "'-1' is not a whole number"},
      {"train mobilenet-lstm nowhere --flip on", 2, "cannot augment"},
      {"train i3d nowhere --stream flow --noise 2", 2, "not for flow"},
      {"train asl-cnn nowhere --fit-anchors on", 2, "are for detectors"},
      {"train asl-cnn --loss-weights 1,1,1,1 nowhere", 2, "are for detectors"},
      {"data check nowhere --model asl-cnn --size 1", 2, "asl-cnn cannot take 1x1 photos"},
      {"profile --peaks 1,100 resnet", 2, "the models are: asl-cnn"},
      {"profile asl-cnn --trace net.cfg", 2, "does not end in .json"},
      {"convert --input-range -1,1 absent.h5 --out a.safetensors", 1, "absent.h5"},
      {"train asl-cnn nowhere --weights ''", 1, "cannot be read"},
      {"predict model.safetensors a.jpg --features ./a.npy --probabilities a.npy", 2, "a file each"},
      {"train asl-cnn nowhere", 1, "nowhere"},
      {"doctor --device cuda:99", 1, "signet: "},
      {"predict absent.safetensors photo.jpg", 1, "absent.safetensors"},
  };
  for (const auto& [arguments, status, message] : calls) {
    const Outcome outcome = signet(arguments);
    EXPECT_EQ(outcome.status, status) << arguments;
    EXPECT_THAT(outcome.err, HasSubstr(message)) << arguments;
    EXPECT_EQ(outcome.out, "") << arguments;
  }
  EXPECT_FALSE(std::filesystem::exists(folder / "runs"));
}

TEST_F(Program, TheDemoLearnsAndItsFilesServeTheOtherVerbs) {
  const Outcome demo = signet("demo --json");
  ASSERT_EQ(demo.status, 0) << demo.err;
  EXPECT_THAT(demo.err, HasSubstr("synthetic"));
  EXPECT_THAT(demo.err, Not(HasSubstr("\r")));  // no bar in a pipe
  EXPECT_GT(demo.parsed()["val_accuracy"], 0.8);
  const std::string model = demo.parsed()["model_file"];

  const json scores = signet("eval " + model + " runs/demo-1/unseen --json").parsed();
  EXPECT_EQ(scores["accuracy"], demo.parsed()["unseen_accuracy"]);
  EXPECT_EQ(scores["classes"].size(), 6);

  folder.write("empty.jpg", "");
  const Outcome predicted =
      signet("predict " + model + " empty.jpg runs/demo-1/unseen/fist --json --features f.npy --probabilities p.npy");
  EXPECT_EQ(predicted.status, 1);
  EXPECT_THAT(predicted.err, HasSubstr("empty.jpg"));
  int fists = 0;
  std::istringstream lines(predicted.out);
  for (std::string line; std::getline(lines, line);) fists += json::parse(line).value("label", "") == "fist" ? 1 : 0;
  EXPECT_EQ(fists, scores["classes"][1]["correct"]);
  EXPECT_THAT(contents(folder / "f.npy"), HasSubstr(" 21, 128)"));
  const std::string array = contents(folder / "p.npy");
  std::array<std::array<float, 6>, 21> rows{};
  std::memcpy(rows.data(), &array.at(array.size() - sizeof rows), sizeof rows);
  EXPECT_TRUE(std::isnan(rows[0][0]));  // which keeps the rows in step with the lines
  EXPECT_EQ(std::ranges::count_if(rows, [](const auto& row) { return row[1] == std::ranges::max(row); }), fists);

  const Outcome trained =
      signet("train asl-cnn runs/demo-1/unseen --classes FIST,open --weights " + model +
             " --phase 1,1e-2,body --phase 1,1e-3 --optimizer sgd --schedule one-cycle --flip off --seed 010 --json");
  ASSERT_EQ(trained.status, 0) << trained.err;
  const json settings = json::parse(contents(folder / "runs/asl-cnn-1/settings.json"));
  EXPECT_EQ(settings["classes"], json({"fist", "open"}));
  EXPECT_EQ(settings["optimizer"], "sgd");
  EXPECT_EQ(settings["schedule"], "one-cycle");
  EXPECT_EQ(settings["flip"], false);
  EXPECT_EQ(settings["input"]["width"], 64);
  EXPECT_EQ(settings["seed"], 10);
  EXPECT_EQ(settings["phases"][0], json({{"epochs", 1}, {"rate", 0.01}, {"freeze", "body"}}));
  EXPECT_EQ(settings["phases"][1], json({{"epochs", 1}, {"rate", 0.001}, {"freeze", ""}}));
}

TEST_F(Program, Fp8IsCalibratedByEvalAndThenServesPredict) {
  tasks::draw_hands(folder / "photos", 3, 32, 1);
  const std::string train = "train mobilenet photos --width 0.5625 --size 32 --epochs 1 --out run";
  ASSERT_EQ(signet(train).status, 0);
  const std::string fp8 = " --device cpu --json --precision fp8";
  const Outcome uncalibrated = signet("predict run/model.safetensors photos" + fp8);
  EXPECT_EQ(uncalibrated.status, 1);
  EXPECT_THAT(uncalibrated.err, HasSubstr("signet eval run/model.safetensors DATA --precision fp8 --out"));

  const json usual = signet("eval run/model.safetensors photos --device cpu --json").parsed();
  const Outcome calibrated = signet("eval run/model.safetensors photos --out fp8.safetensors" + fp8);
  ASSERT_EQ(calibrated.status, 0) << calibrated.err;
  for (const char* words : {"on 18 photos", "FP8 in 2 layers", "simulated"})
    EXPECT_THAT(calibrated.err, HasSubstr(words));
  EXPECT_EQ(calibrated.parsed()["fp8"]["usual_accuracy"], usual["accuracy"]);
  EXPECT_NE(calibrated.parsed()["loss"], usual["loss"]);
  EXPECT_NEAR(calibrated.parsed()["loss"], usual["loss"], 0.05);

  // The saved ranges are used when asked for, and only then.
  const Outcome saved = signet("eval fp8.safetensors photos" + fp8);
  EXPECT_THAT(saved.err, Not(HasSubstr("Calibrated")));
  EXPECT_EQ(saved.parsed()["loss"], calibrated.parsed()["loss"]);
  EXPECT_EQ(signet("eval fp8.safetensors photos --device cpu --json").parsed()["loss"], usual["loss"]);
  const std::string fists = signet("predict fp8.safetensors photos/fist" + fp8).out;
  EXPECT_THAT(signet("predict fp8.safetensors photos/fist photos/open" + fp8).out, ::testing::StartsWith(fists));
  EXPECT_NE(signet("predict fp8.safetensors photos/fist --device cpu --json").out, fists);

  // A run can be resumed after its file was calibrated in place, and the file keeps its ranges.
  ASSERT_EQ(signet("eval run/model.safetensors photos --out run/model.safetensors" + fp8).status, 0);
  const Outcome resumed = signet(train + " --resume");
  EXPECT_EQ(resumed.status, 0) << resumed.err;
  EXPECT_EQ(signet("predict run/model.safetensors photos/fist" + fp8).out, fists);
}

TEST_F(Program, NoOutputReplacesAFileOfARunOrAPicture) {
  tasks::draw_hands(folder / "photos", 3, 16, 1);
  ASSERT_EQ(signet("train asl-cnn photos --size 16 --epochs 1 --out run").status, 0);
  std::filesystem::create_symlink("run/best.safetensors", folder / "latest.safetensors");
  folder.write("mine.mp4", "a film");
  const std::string flow = "flow photos/fist/1.png photos/fist/2.png --out";
  for (const auto& [verb, file] : std::vector<std::pair<std::string, std::string>>{
           {"convert other.h5 --out", "run/model.safetensors"},
           {"convert other.h5 --out", "latest.safetensors"},
           {"eval run/model.safetensors photos --precision fp8 --out", "run/best.safetensors"},
           {"eval run/model.safetensors photos --report", "run/report.html"},
           {"inspect run/model.safetensors photos/fist/1.png --out", "run/report.html"},
           {"profile asl-cnn --trace", "run/settings.json"},
           {flow, "photos/open/1.png"},
           {flow, "mine.mp4"}}) {
    const std::string before = contents(folder / file);
    EXPECT_THAT(signet(fmt::format("{} {}", verb, file)).err, HasSubstr("never replaced")) << verb;
    EXPECT_TRUE(contents(folder / file) == before) << verb;
  }
  folder.write("run/eval.html", "an earlier page");
  EXPECT_EQ(signet("eval run/model.safetensors photos --report run/eval.html").status, 0);

  EXPECT_THAT(signet("export run/checkpoint.safetensors --out a.onnx").err, HasSubstr("is run/model.safetensors"));
  EXPECT_THAT(signet("predict run/model.safetensors photos --threshold 0.5").err, HasSubstr("for a detector's boxes"));
  EXPECT_THAT(signet("flow mine.mp4 --folder-fps 3 --out a.npy").err, HasSubstr("is for folders of frames"));
}

TEST_F(Program, FlowTakesPhotosFramesAndFolders) {
  for (const int shift : {0, 1, 2}) {
    std::string photo = "P5 32 24 255\n";
    for (int i = 0; i < 32 * 24; ++i) photo += static_cast<char>(64 + 60 * std::sin((i % 32 - shift) / 3.0));
    folder.write(fmt::format("clips/slide/{}.pgm", shift), photo);
  }
  const std::string pair = "flow clips/slide/0.pgm clips/slide/1.pgm --json ";
  EXPECT_EQ(signet(pair + "--preset fast --out a.flo").parsed()["pairs"], 1);
  EXPECT_EQ(signet(pair + "--preset fast --truth a.flo").parsed()["endpoint_error"], 0);
  EXPECT_GT(signet(pair + "--iterations 1 --preset fast --truth a.flo").parsed()["endpoint_error"], 0);
  EXPECT_EQ(signet("flow clips/slide/ --frames 5 --size 20x16 --out a.NPY --json").parsed()["pairs"], 4);
  EXPECT_THAT(contents(folder / "a.NPY"), HasSubstr(" 4, 16, 20, 2)"));
  for (const char* wrong : {"", "--out a.txt", "--out a.npy --bound 20", "--out a.npy --format flo",
                            "--out a.npy --size 0", "--out a.npy --warps 0", "--out clips/slide/1.png"}) {
    EXPECT_EQ(signet(std::string("flow clips/slide ") + wrong).status, 2) << wrong;
  }

  EXPECT_EQ(signet(pair + "--frames 3 --out a.flo").status, 2);
  EXPECT_THAT(signet("flow typo --out o").err, HasSubstr("typo: cannot be read"));

  folder.write("clips/bad.mp4", "");
  const Outcome all = signet("flow clips --out frames --bound 20 --json");
  EXPECT_EQ(all.status, 1);
  EXPECT_EQ(all.parsed()["pairs"], 2);
  EXPECT_THAT(all.err, HasSubstr("signet: clips/bad.mp4: is empty"));
  EXPECT_TRUE(std::filesystem::exists(folder / "frames/slide/flow_y_00001.jpg"));
}

TEST_F(Program, ADetectorsScoreCountsSkippedPhotosAndHasNoApForASignerWithNoBoxes) {
  folder.write("net.cfg",
               "[net]\nwidth=8\nheight=8\nchannels=3\n[convolutional]\nfilters=6\nactivation=linear\n"
               "[yolo]\nanchors=4,4\nclasses=1\n");
  for (const std::string name : {"ann1", "ann2", "ann3", "bob4"}) {
    folder.write("set/" + name + ".pgm", "P5 1 1 255 " + name.substr(3));
    folder.write("set/" + name + ".txt", name == "bob4" ? "" : "0 .5 .5 .5 .5");
  }
  ASSERT_EQ(signet("train net.cfg set --epochs 1 --out run").status, 0);
  folder.write("set/ann1.pgm", "<html>");
  const std::string eval = "eval run/model.safetensors set --signer-pattern '^(...)' --skip-bad";
  const json scores = signet(eval + " --json").parsed();
  EXPECT_EQ(scores["photos"], 3);
  EXPECT_EQ(scores["missing_photos"], 1);
  EXPECT_TRUE(scores["signers"][0]["ap50"].is_number());
  EXPECT_EQ(scores["signers"][1], json({{"name", "bob"}, {"photos", 1}, {"ap50", nullptr}}));
  EXPECT_THAT(signet(eval).out, HasSubstr("-        1  bob"));
}

TEST_F(Program, AStopSignalSavesTheFinishedEpochs) {
  for (const char* grey : {"1", "2", "3", "7", "8", "9"}) {
    folder.write(fmt::format("photos/{}/{}.pgm", *grey < '5' ? "dark" : "light", grey),
                 fmt::format("P5 1 1 255 {}", grey));
  }
  const Outcome stopped = signet(
      "train asl-cnn photos --size 8 --epochs 999999 --out run & "
      "for i in $(seq 600); do grep -qs Epoch err && break; sleep 0.05; done; kill $!; wait $!");
  EXPECT_EQ(stopped.status, 1);
  EXPECT_THAT(stopped.err, HasSubstr("and saved"));
  EXPECT_EQ(signet("predict run/model.safetensors photos").status, 0);
}

// Two classes of three folders of frames, each of which lasts 0.4 s.
class ProgramOnClips : public Program {
 protected:
  ProgramOnClips() {
    for (int clip = 0; clip < 6; ++clip) {
      for (int frame = 0; frame < 10; ++frame) {
        const int shift = clip < 3 ? -frame : frame;
        std::string photo = "P5 32 24 255\n";
        for (int i = 0; i < 32 * 24; ++i)
          photo += static_cast<char>(64 + 60 * std::sin((i % 32 - shift) / 3.0 + 0.9 * clip));
        folder.write(fmt::format("clips/{}/{}/{}.pgm", clip < 3 ? "left" : "right", clip, frame), photo);
      }
    }
  }

  // On the frames of three clips, as photos.
  Outcome train_mobilenet(const std::string& flags) const {
    return signet("train mobilenet clips/left --width 0.125 --size 32 --epochs 1 --json " + flags);
  }

  std::ptrdiff_t cached() const { return std::distance(std::filesystem::directory_iterator(folder / "cache"), {}); }
};

TEST_F(ProgramOnClips, CompareResumesAndItsModelsPredictAndScore) {
  ASSERT_EQ(train_mobilenet("--out frames").status, 0);
  const std::string compare =
      "compare clips --mobilenet frames/model.safetensors --size 32 --frames 4 --epochs 1 --cache cache --split random "
      "--seed 010 --resume --json";
  const Outcome compared = signet(compare);
  ASSERT_EQ(compared.status, 0) << compared.err;
  const json systems = compared.parsed()["systems"];
  ASSERT_EQ(systems.size(), 3);
  const auto of_run = [&](const char* file) { return contents(folder / "runs/compare-1" / file); };
  EXPECT_EQ(of_run("flow-i3d/split.csv"), of_run("frames-lstm/split.csv"));
  EXPECT_EQ(json::parse(of_run("flow-i3d/settings.json"))["seed"], 10);

  const std::ptrdiff_t entries = cached();
  EXPECT_THAT(signet(compare).err, ::testing::AllOf(HasSubstr("already finished"), Not(HasSubstr("Epoch"))));
  const std::string model = systems[1]["model_file"];
  for (const char* threads : {"OMP_NUM_THREADS=1", "OMP_NUM_THREADS=2"}) {
    EXPECT_EQ(signet("eval " + model + " clips --cache cache", threads).status, 0);
  }
  EXPECT_EQ(cached(), entries);

  const std::string both = model + " " + systems[0]["model_file"].get<std::string>();
  const Outcome predicted = signet("predict " + both + " absent.mp4 clips/left/0 --window 0.2 --stride 0.2");
  EXPECT_EQ(predicted.status, 1);
  EXPECT_THAT(predicted.err, HasSubstr("absent.mp4"));
  EXPECT_THAT(predicted.out, ::testing::MatchesRegex("clips/left/0\t.*\t0.00\t0.20\nclips/left/0\t.*\t0.20\t0.40\n"));

  folder.write("p.npy", "earlier results");
  EXPECT_EQ(signet("predict " + model + " absent.mp4 --probabilities p.npy").status, 1);
  EXPECT_THAT(contents(folder / "p.npy"), HasSubstr(" 0, 2)"));

  folder.write("frames.csv", "path,label,start,end\nclips/left/0,left,0,1\nclips/right/3,right,0,10\n");
  for (const std::string& verb : {"eval " + model, std::string("data check --model i3d")}) {
    const Outcome refused = signet(verb + " frames.csv --cache cache");
    EXPECT_THAT(refused.out + refused.err, HasSubstr("clips/right/3: ends at 0.400 s, well before")) << verb;
    EXPECT_THAT(refused.out + refused.err, Not(HasSubstr("left/0: ends"))) << verb;
  }
}

TEST_F(ProgramOnClips, ResumeTakesTheLatestRunThoughOlderOnesWereDeleted) {
  for (const char* other : {"mobilenet-2", "mobilenet-7-old", "mobilenet-20270102", "mobilenet-lstm-9"}) {
    folder.write(fmt::format("runs/{}/notes.txt", other), "");
  }
  EXPECT_EQ(train_mobilenet("").parsed()["run_folder"], "runs/mobilenet-3");
  EXPECT_THAT(train_mobilenet("--resume").err, HasSubstr("already finished"));
}

}  // namespace
}  // namespace signet::testing
