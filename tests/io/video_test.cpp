#include "io/video.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmath>
#include <numeric>

#include "io/camera.hpp"
#include "io/file.hpp"
#include "io/lines.hpp"
#include "io/medium.hpp"
#include "io/shuffle.hpp"
#include "io/video/frame_order.hpp"
#include "io/video_writer.hpp"
#include "tests/support/files.hpp"

namespace signet::io {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using testing::error_of;
using ::testing::HasSubstr;
using Pixels = std::vector<std::uint8_t>;

constexpr FrameSize kSize{64, 48};
constexpr int kFrames = 60;
constexpr std::array<int, 3> kBackground{200, 100, 50};

// The top left quarter is a grey that tells the frame's number.
Photo numbered_frame(int number, FrameSize size = kSize) {
  Photo photo{size.width, size.height, {}};
  for (int y = 0; y < size.height; ++y) {
    for (int x = 0; x < size.width; ++x) {
      for (const int level : kBackground)
        photo.rgb.push_back(2 * x < size.width && 2 * y < size.height ? 8 + 4 * number : level);
    }
  }
  return photo;
}

struct Clip {
  FrameSize size;
  std::vector<Pixels> frames;
  std::vector<double> times;

  const std::uint8_t* pixel(int frame, double x, double y) const {
    return &frames[frame][3 * (static_cast<int>(y * size.height) * size.width + static_cast<int>(x * size.width))];
  }

  std::vector<int> numbers() const {
    std::vector<int> numbers(frames.size());
    for (int i = 0; i < std::ssize(frames); ++i)
      numbers[i] = static_cast<int>(std::lround((pixel(i, 0.2, 0.2)[1] - 7.5) / 4));
    return numbers;
  }
};

Clip read_clip(const fs::path& path, const Sampling& sampling = {}, const Sizing& sizing = {}, int threads = 0) {
  VideoReader reader(path, sampling, sizing, threads);
  Clip clip{reader.size()};
  Pixels rgb(3 * clip.size.pixels());
  while (const auto time = reader.read(rgb)) {
    clip.frames.push_back(rgb);
    clip.times.push_back(*time);
  }
  return clip;
}

// floor(first + i * step)
std::vector<int> steps(int count, double step = 1, double first = 0) {
  std::vector<int> numbers(count);
  for (int i = 0; i < count; ++i) numbers[i] = static_cast<int>(first + i * step);
  return numbers;
}

void expect_colour(const std::uint8_t* pixel, std::array<int, 3> colour) {
  for (int c = 0; c < 3; ++c) EXPECT_NEAR(pixel[c], colour[c], 4) << "channel " << c;
}

double mean_difference(const Pixels& a, const Pixels& b) {
  const auto apart = [](int x, int y) { return std::abs(x - y); };
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0, std::plus(), apart) / static_cast<double>(a.size());
}

void write_numbered(const fs::path& path, FrameSize size = kSize) {
  VideoWriter writer(path, size, 25);
  for (int i = 0; i < kFrames; ++i) writer.write(numbered_frame(i, size).rgb);
  writer.commit();
}

// Makes its clips with the ffmpeg command, from 60 numbered frames at 25 a second.
class MadeVideo : public ::testing::Test {
 protected:
  void SetUp() override {
    static const bool has_command = std::system("ffmpeg -encoders 2>&1 | grep -q libx264") == 0;
    if (!has_command) GTEST_SKIP() << "no ffmpeg command with libx264";
    std::string frames;
    for (int i = 0; i < kFrames; ++i) std::ranges::copy(numbered_frame(i).rgb, std::back_inserter(frames));
    folder.write("frames.rgb", frames);
  }

  void ffmpeg(const std::string& arguments) const {
    const std::string command =
        fmt::format("cd '{}' && ffmpeg -nostdin -v error {}", folder.path().native(), arguments);
    ASSERT_EQ(std::system(command.c_str()), 0) << command;
  }

  // Each output is its options, and last its name. One command makes them all.
  std::vector<fs::path> make(const std::vector<std::string>& outputs) const {
    std::string arguments = "-f rawvideo -pix_fmt rgb24 -s 64x48 -r 25 -i frames.rgb";
    std::vector<fs::path> paths;
    for (const std::string& output : outputs) {
      arguments += " -sws_flags accurate_rnd -threads 1 " + output;
      paths.push_back(folder / output.substr(output.rfind(' ') + 1));
    }
    ffmpeg(arguments);
    return paths;
  }

  testing::TemporaryFolder folder;
};

TEST_F(MadeVideo, EveryCodingGivesTheSameFramesAtTheSameTimes) {
  const std::string h264 = "-c:v libx264 -qp 4 -pix_fmt yuv420p -x264-params keyint=12:b-adapt=0:scenecut=0";
  for (const fs::path& path : make({
           h264 + " plain.mp4",
           h264 + ":open-gop=1 open-groups.mkv",
           h264 + ":intra-refresh=1 no-clean-starts.mp4",
           h264 + ":tff=1 interlaced.mp4",
           h264 + " -output_ts_offset 7.5 late.mkv",
           h264 + " -output_ts_offset 7.5 late.mp4",
           h264 + " -output_ts_offset 95441 clock-wraps.ts",
           h264 + " -movflags frag_keyframe+empty_moov fragments.mp4",
           h264 + " -live 1 no-index.mkv",
           h264 + " no-shown-times.avi",
           h264 + " no-times.h264",
           h264 + " flash.flv",
           "-c:v libx265 -pix_fmt yuv420p -x265-params qp=4:keyint=12:log-level=none hevc.mp4",
           "-c:v mpeg4 -q 1 -bf 2 xvid.avi",
           "-c:v mpeg2video -qmin 1 -q 1 -bf 2 dvd.mpg",
           "-c:v mjpeg -q 1 webcam.avi",
           "-c:v ffv1 -pix_fmt bgr0 rgb.mkv",
       })) {
    SCOPED_TRACE(path.filename());
    const Clip all = read_clip(path);
    ASSERT_EQ(all.numbers(), steps(kFrames));
    for (int i = 0; i < kFrames; ++i) EXPECT_NEAR(all.times[i], i * 0.04, 1e-4);

    const std::pair<Sampling, std::vector<int>> cases[] = {
        {{.frames = 40}, steps(40, 1.5)},
        {{.frames = 3}, {0, 20, 40}},
        {{.frames = 120}, steps(120, 0.5)},
        {{.rate = 10}, steps(24, 2.5)},
        {{.start = 1.8, .end = 2}, steps(5, 1, 45)},
        {{.frames = 4, .start = 1.88, .end = 99}, {47, 50, 53, 56}},
    };
    for (const auto& [sampling, numbers] : cases) {
      for (const int threads : {1, 3}) {
        const Clip some = read_clip(path, sampling, {}, threads);
        ASSERT_EQ(some.numbers(), numbers);
        for (std::size_t i = 0; i < numbers.size(); ++i) EXPECT_TRUE(some.frames[i] == all.frames[numbers[i]]) << i;
      }
    }
  }
}

TEST_F(MadeVideo, FollowsTimestampsThroughGapsEditsAndJoins) {
  const auto paths = make({"-qp 4 -vf 'select=lt(n\\,40)+not(mod(n\\,5))+eq(n\\,59)' -fps_mode vfr gaps.mkv",
                           "-qp 4 -vf setpts=N*1001/30000/TB -r 30000/1001 ntsc.mkv", "-qp 4 whole.mp4",
                           "-c:v libx264 -qp 4 -frames 20 large.ts", "-c:v libx264 -qp 4 -ss 0.8 -s 32x32 small.ts"});
  EXPECT_THAT(read_clip(paths[0], {.frames = 10}).numbers(), ElementsAre(0, 6, 12, 18, 24, 30, 36, 40, 45, 50));
  EXPECT_EQ(read_clip(paths[1], {.frames = 40}).numbers(), steps(40, 1.5));

  ffmpeg("-ss 0.4 -i whole.mp4 -c copy trimmed.mp4");
  EXPECT_EQ(read_clip(folder / "trimmed.mp4").numbers(), steps(50, 1, 10));
  EXPECT_EQ(read_clip(folder / "trimmed.mp4", {.frames = 5}).numbers(), steps(5, 10, 10));

  const fs::path joined = folder.write("joined.ts", testing::contents(paths[3]) + testing::contents(paths[4]));
  EXPECT_EQ(read_clip(joined).size, kSize);
  EXPECT_EQ(read_clip(joined).numbers(), steps(kFrames));
  EXPECT_THAT(error_of([&] { read_clip(paths[2], {.start = 2.4}); }), HasSubstr("whole.mp4: ends at 2.400 s"));
}

TEST_F(MadeVideo, BelievesItsFramesAndNotItsHeader) {
  const auto paths = make({"-c:v libvpx -b:v 2M -vf settb=1/1000 -r 1000 -fps_mode vfr browser.webm",
                           "-qp 4 -vf setpts=N*1001/30000/TB -r 30000/1001 ntsc.mp4", "-qp 4 plain.mkv",
                           "-frames 2 -pix_fmt yuv420p10le -color_trc smpte2084 hdr.mp4"});
  EXPECT_NEAR(VideoReader(paths[0]).rate(), 25, 0.01);  // where the header says 1000
  EXPECT_EQ(read_clip(paths[0], {.rate = 10}).numbers(), steps(24, 2.5));
  EXPECT_NEAR(VideoReader(paths[1]).rate(), 29.97, 0.001);

  std::string bytes = testing::contents(paths[2]);
  bytes.replace(bytes.find("\x44\x89\x88") + 3, 3, "\x40\xA3\x10");  // a duration of 2440 ms: one frame too many
  EXPECT_EQ(read_clip(folder.write("long.mkv", bytes)).numbers(), steps(kFrames));
  EXPECT_EQ(read_clip(folder / "long.mkv", {.frames = 40}).numbers(), steps(40, 1.5));

  EXPECT_TRUE(VideoReader(paths[3]).is_hdr());
  EXPECT_FALSE(VideoReader(paths[2]).is_hdr());
}

TEST_F(MadeVideo, ColoursAndShapesComeOutAsTheyWentIn) {
  const std::pair<std::string, FrameSize> kinds[] = {
      {"-pix_fmt yuv422p 422.mp4", kSize},
      {"-pix_fmt yuv444p10le 10-bit.mp4", kSize},
      {"-pix_fmt yuv420p -vf scale=out_color_matrix=bt709 -colorspace bt709 709.mp4", kSize},
      {"-pix_fmt yuv420p10le -vf scale=out_color_matrix=bt2020 -colorspace bt2020nc 2020.mp4", kSize},
      {"-c:v ffv1 -pix_fmt yuv420p -vf scale=out_range=pc -color_range pc full.mkv", kSize},
      {"-c:v ffv1 -pix_fmt yuv420p -vf scale=61:47,setsar=1 odd.mkv", {61, 47}},
      {"-c:v ffv1 -pix_fmt yuv420p -vf scale=61:48,setsar=1 odd-width.mkv", {61, 48}},
      {"-pix_fmt yuv420p -vf scale=70:48,setsar=1 ragged.mp4", {70, 48}},
      {"-pix_fmt yuv420p -vf scale=960:720:out_color_matrix=bt709:out_range=pc -colorspace bt709 -color_range pc "
       "big.mp4",
       {960, 720}},
      {"-pix_fmt yuv420p -vf scale=32:48,setsar=2 wide-pixels.mp4", kSize},
  };
  std::vector<std::string> outputs;
  for (const auto& kind : kinds) outputs.push_back("-qp 0 -frames 3 " + kind.first);
  const std::vector<fs::path> paths = make(outputs);
  for (std::size_t i = 0; i < paths.size(); ++i) {
    SCOPED_TRACE(paths[i].filename());
    EXPECT_EQ(read_clip(paths[i]).size, kinds[i].second);
    for (const Sizing sizing : {Sizing{}, Sizing{.exact = {33, 21}}, Sizing{.short_side = 100}}) {
      const Clip clip = read_clip(paths[i], {}, sizing, 3);
      EXPECT_TRUE(clip.frames == read_clip(paths[i], {}, sizing, 1).frames);
      EXPECT_EQ(clip.numbers(), steps(3));
      expect_colour(clip.pixel(2, 0.999, 0.999), kBackground);
    }
  }
  EXPECT_EQ(read_clip(paths.back(), {}, {.short_side = 24}).size, (FrameSize{32, 24}));
}

TEST_F(MadeVideo, AllEightOrientationsAreSetUpright) {
  // The display matrix's a, b, c and d, and what a recorder must have done for it to give the original back.
  const std::pair<std::array<int, 4>, std::string> turns[] = {{{1, 0, 0, 1}, "null"},
                                                              {{-1, 0, 0, 1}, "hflip"},
                                                              {{1, 0, 0, -1}, "vflip"},
                                                              {{-1, 0, 0, -1}, "hflip,vflip"},
                                                              {{0, 1, -1, 0}, "transpose=cclock"},
                                                              {{0, -1, 1, 0}, "transpose=clock"},
                                                              {{0, 1, 1, 0}, "transpose=cclock_flip"},
                                                              {{0, -1, -1, 0}, "transpose=clock_flip"}};
  std::vector<std::string> outputs;
  for (const auto& turn : turns)
    outputs.push_back(fmt::format("-qp 0 -frames 2 -vf {} {}.mp4", turn.second, outputs.size()));
  const std::vector<fs::path> paths = make(outputs);
  for (std::size_t i = 0; i < paths.size(); ++i) {
    std::string bytes = testing::contents(paths[i]);
    const std::size_t matrix = bytes.find("tkhd") + 44;
    for (int entry = 0; entry < 4; ++entry) {
      const int value = turns[i].first[entry];  // big-endian, with 16 bits after the point
      bytes.replace(matrix + 4 * (entry + entry / 2), 2, {static_cast<char>(value >> 8), static_cast<char>(value)});
    }
    const Clip clip = read_clip(folder.write("turned.mp4", bytes));
    ASSERT_EQ(clip.size, kSize) << turns[i].second;
    EXPECT_LT(mean_difference(clip.frames[1], numbered_frame(1).rgb), 1) << turns[i].second;
    EXPECT_EQ(read_clip(folder / "turned.mp4", {}, {.exact = {20, 30}}).numbers(), steps(2)) << turns[i].second;
  }
}

TEST_F(MadeVideo, BadFilesAreNamedWithTheirCause) {
  const auto error = [](const fs::path& path) { return error_of([&] { read_clip(path); }); };
  for (const fs::path& path :
       make({"-vf noise=alls=30:allf=t -movflags faststart a.mp4", "-vf noise=alls=30:allf=t b.mp4",
             "-vf noise=alls=30:allf=t c.mkv", "-vf noise=alls=30:allf=t -c:v mjpeg d.avi"})) {
    std::string bytes = testing::contents(path);
    const fs::path cut = folder.write("cut", bytes.substr(0, bytes.size() * 3 / 4));
    EXPECT_THAT(error(cut), ::testing::ContainsRegex("cut: .*cut off")) << path;
    bytes.replace(bytes.size() / 2, bytes.size() / 8, bytes.size() / 8, '\0');
    EXPECT_THAT(error(folder.write("holed", bytes)), HasSubstr("holed: is damaged")) << path;
  }

  make({"-frames 1 one.mp4", "-frames 1 photo.png"});
  ffmpeg("-f lavfi -i sine=d=0.2 -i photo.png -map 0 -map 1 -c:v copy -disposition:v attached_pic song.mp4");
  ASSERT_EQ(mkfifo((folder / "pipe.mp4").c_str(), 0600), 0);
  EXPECT_THAT(error(folder / "one.mp4"), HasSubstr("one.mp4: has only one frame"));
  EXPECT_THAT(error(folder / "photo.png"), HasSubstr("photo.png: is a photo"));
  EXPECT_THAT(error(folder / "song.mp4"), HasSubstr("song.mp4: has sound but no video"));
  EXPECT_THAT(error(folder / "pipe.mp4"), HasSubstr("pipe.mp4: is a pipe"));
  EXPECT_THAT(error(folder.write("empty.mp4", "")), HasSubstr("empty.mp4: is empty"));
  EXPECT_THAT(error(folder.write("page.mp4", "<html>Not found</html>")), HasSubstr("page.mp4: is not a video"));
  EXPECT_THAT(error(folder.write("vast.mp4", "YUV4MPEG2 W16000 H16000 F25:1\nFRAME\n")), HasSubstr("vast.mp4: "));
}

TEST_F(MadeVideo, RandomDamageGivesFramesOrAMessage) {
  Random random(1);
  for (const fs::path& path : make({"-g 9 a.mp4", "-g 9 b.mkv", "-bf 2 c.avi", "d.ts"})) {
    for (int trial = 0; trial < 25; ++trial) {
      std::string bytes = testing::contents(path);
      for (int i = 0; i < 8; ++i) bytes[random.below(bytes.size())] = static_cast<char>(random.below(256));
      const fs::path damaged = folder.write("damaged", bytes);
      const std::string error =
          error_of([&] { EXPECT_EQ(read_clip(damaged, {.frames = 5}, {kSize}).frames.size(), 5); });
      EXPECT_TRUE(error.empty() || error.starts_with(damaged.native() + ": ")) << error;
    }
  }
}

TEST(Video, APlaylistOpensNothingElse) {
  const testing::TemporaryFolder folder;
  const fs::path other = folder / "other.mp4";
  write_numbered(other);
  const Descriptor watcher(inotify_init1(IN_NONBLOCK));
  ASSERT_GE(inotify_add_watch(watcher.number(), other.c_str(), IN_OPEN), 0);
  const auto was_opened = [&] {
    std::array<char, 4096> events{};
    return read(watcher.number(), events.data(), events.size()) > 0;
  };

  for (const std::string& text : {
           fmt::format("#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:2.4,\n{}\n#EXT-X-ENDLIST\n", other.native()),
           std::string("ffconcat version 1.0\nfile other.mp4\n"),
           fmt::format(
               "<MPD profiles=\"urn:mpeg:dash:profile:isoff-on-demand:2011\"><Period><AdaptationSet mimeType="
               "\"video/mp4\"><Representation><BaseURL>{}</BaseURL></Representation></AdaptationSet></Period></MPD>",
               other.native()),
       }) {
    const fs::path list = folder.write("list.mp4", text);
    EXPECT_THAT(error_of([&] { read_clip(list); }), ::testing::ContainsRegex("list.mp4: is .*not a video"));
    EXPECT_FALSE(was_opened()) << text;
  }
  read_clip(other);
  EXPECT_TRUE(was_opened());
}

TEST(Video, WhatIsWrittenReadsBackUnderAnyName) {
  const testing::TemporaryFolder folder;
  const fs::path usual = fs::current_path();
  fs::current_path(folder.path());
  for (const char* name : {"-a.mp4", "take%d.MKV", "concat:b.mov", "file:c 12:30.avi"}) {
    SCOPED_TRACE(name);
    write_numbered(name, {63, 47});
    const Clip clip = read_clip(name);
    EXPECT_EQ(clip.size, kSize);
    EXPECT_THAT(clip.numbers(), ::testing::Pointwise(::testing::DoubleNear(1), steps(kFrames)));
    EXPECT_NEAR(clip.times.back(), 2.36, 1e-3);
    expect_colour(clip.pixel(0, 0.8, 0.8), kBackground);
  }
  VideoWriter("unfinished.mp4", kSize, 25).write(numbered_frame(0).rgb);
  fs::current_path(usual);
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 4);
}

TEST(Video, FoldersOfFramesAreClipsInNaturalOrder) {
  const testing::TemporaryFolder folder;
  folder.write("a/frames/.DS_Store", "x");
  for (int i = 0; i < 12; ++i)
    write_png(folder / fmt::format("a/frames/{}rame{}.png", "fF"[i % 2], i), numbered_frame(i));
  EXPECT_EQ(read_clip(folder / "a/frames").numbers(), steps(12));
  EXPECT_EQ(read_clip(folder / "a/frames", {.rate = 2, .folder_rate = 6}, {.short_side = 24}).numbers(), steps(4, 3));

  write_numbered(folder / "a/video.mp4");
  folder.write("a/video.jpg", "a thumbnail");
  folder.write("b/bad.mp4", "x");
  std::vector<std::string> notes;
  const std::vector<fs::path> clips = list_clips(folder.path(), notes);
  ASSERT_THAT(clips, ElementsAre(folder / "a/frames", folder / "a/video.mp4", folder / "b/bad.mp4"));
  EXPECT_THAT(notes.back(), HasSubstr("video.jpg"));
}

TEST(Video, DigitsAfterAPointAreAFractionOrACounter) {
  const auto names_in = [](std::string_view stems) {
    std::vector<std::string> names;
    for (const std::string_view stem : split(stems, " ")) names.push_back(fmt::format("{}.png", stem));
    return names;
  };
  for (const char* stems :
       {"t_0.0 t_0.04 t_0.08 t_0.12 t_0.2 t_0.24 t_1.0", "0.0 0.25 0.5 0.75 1.0 1.25", "0,04 0,1 0,12",
        "0.1 0.2 0.30000000000000004 0.4", "1700000000.912345 1700000000.95231 1700000000.9923456",
        "v1.2_0.08 v1.2_0.1 v1.10_0.08 v1.10_0.1", "c1.1 c1.2 c1.9 c1.10 c1.11 c2.1", "c1.1 c1.5 c1.9 c1.13",
        "c1.01 c1.99 c1.100 c1.101", "f.2 f.11", "0.00 0.04 0.10"}) {
    const std::vector<std::string> names = names_in(stems);
    EXPECT_EQ(in_playing_order({names.rbegin(), names.rend()}), names);
  }
  EXPECT_THAT(error_of([&] { in_playing_order(names_in("1.5 1.25")); }), HasSubstr("1.5.png comes before 1.25.png if"));

  const testing::TemporaryFolder folder;
  for (int i = 0; i < 12; ++i) write_png(folder / fmt::format("t_{}.png", (i + 1) / 25.0), numbered_frame(i));
  EXPECT_EQ(read_clip(folder.path()).numbers(), steps(12));
}

TEST_F(MadeVideo, TheContentTellsWhetherGifsAreClips) {
  for (const char* set : {"still/a", "moving/a", "bare/a"}) fs::create_directories(folder / set);
  make({"-frames:v 1 still/a/1.gif", "-frames:v 3 moving/a/1.gif"});
  write_png(folder / "bare/a/1", numbered_frame(0));
  EXPECT_EQ(usual_medium(folder / "still"), Medium::kPhotos);
  EXPECT_EQ(usual_medium(folder / "moving"), Medium::kClips);
  EXPECT_EQ(usual_medium(folder / "bare"), Medium::kPhotos);
}

TEST(Video, AwkwardClipsAllPlayAlike) {
  const fs::path clips = testing::real_data("awkward/clips");
  SIGNET_SKIP_WITHOUT(clips);
  const Clip reference = read_clip(clips / "reference.mp4");
  for (const fs::directory_entry& entry : fs::directory_iterator(clips)) {
    SCOPED_TRACE(entry.path().filename());
    const bool has_gaps = entry.path().stem() == "variable-rate";
    EXPECT_EQ(read_clip(entry.path()).frames.size(), has_gaps ? 34 : 50);
    const Clip clip = read_clip(entry.path(), {.frames = 40});
    ASSERT_EQ(clip.size, (FrameSize{320, 240}));
    for (int i = 0; i < 40; ++i) {
      const int number = static_cast<int>(std::lround(clip.times.at(i) * 25));
      EXPECT_NEAR(number, steps(40, 1.25)[i], has_gaps ? 2 : 0);
      EXPECT_LT(mean_difference(clip.frames[i], reference.frames[number]), 3);
      expect_colour(clip.pixel(i, 0.5, 0.03), {32, 96, 192});
    }
  }
  EXPECT_THAT(error_of([&] { read_clip(clips / "../refuse/cut-off.mp4"); }),
              HasSubstr("cut-off.mp4: is damaged or cut"));
  EXPECT_THAT(error_of([&] { read_clip(clips / "../refuse/sound-only.mp4"); }),
              HasSubstr("only.mp4: has sound but no"));
}

TEST(Camera, SaysWhatIsNoCamera) {
  const testing::TemporaryFolder folder;
  EXPECT_THAT(error_of([&] { Camera(folder / "video0").size(); }), HasSubstr("video0: is not a camera"));
  // This gets as far as the driver's first question.
  EXPECT_EQ(error_of([] { Camera("/dev/null").size(); }),
            "/dev/null: cannot be used as a camera: Inappropriate ioctl for device");
}

}  // namespace
}  // namespace signet::io
