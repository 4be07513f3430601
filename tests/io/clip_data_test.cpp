// The layouts of sets of clips, and the cache.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <thread>

#include "io/cache.hpp"
#include "io/content_hash.hpp"
#include "io/data_set.hpp"
#include "io/medium.hpp"
#include "io/selection.hpp"
#include "io/split.hpp"
#include "tests/support/files.hpp"

namespace signet::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::UnorderedElementsAre;

class ClipData : public ::testing::Test {
 protected:
  // Nothing here is decoded, so a file holds its name.
  void make(std::initializer_list<const char*> names) const {
    for (const char* name : names) folder.write(name, name);
  }

  // Each sample as "path label part".
  std::vector<std::string> index(std::initializer_list<const char*> names) {
    std::vector<fs::path> sources;
    for (const char* name : names) sources.push_back(folder / name);
    data = io::index_data(sources, io::Medium::kClips);
    return described();
  }

  std::vector<std::string> described() const {
    std::vector<std::string> lines;
    for (const io::Sample& sample : data.samples) {
      const fs::path path = fs::weakly_canonical(sample.path).lexically_relative(fs::canonical(folder.path()));
      const std::string part = sample.part == io::Part::kUnassigned ? "" : " " + std::string(io::name_of(sample.part));
      lines.push_back(to_string(path, sample.span) + " " + data.classes[sample.label] + part);
    }
    return lines;
  }

  TemporaryFolder folder;
  io::DataSet data;
};

TEST_F(ClipData, ClassFoldersHoldVideosAndFoldersOfFrames) {
  make({"s/a/1.mp4", "s/a/1.jpg", "s/a/1.srt", "s/a/take/f1.png", "s/a/take/f2.png", "s/b/take/f1.png",
        "s/b/take/f2.png"});
  fs::copy(folder / "s/b/take", folder / "s/b/take again");
  EXPECT_THAT(index({"s"}), ElementsAre("s/a/1.mp4 a", "s/a/take a", "s/b/take b"));
  EXPECT_THAT(data.notes, Contains(HasSubstr("exact copies")));

  make({"photos/a/1.jpg", "photos/a/2.jpg", "photos/b/1.jpg"});
  EXPECT_THAT(error_of([&] { index({"photos"}); }), HasSubstr("no class folders with clips"));
}

TEST_F(ClipData, ThumbnailsAreNoFrames) {
  make({"s/a/v.mp4", "s/a/v_1.jpg", "s/a/v_2.jpg", "s/b/1.mp4", "s/b/2.mp4", "s/b/thumb1.jpg", "s/b/thumb2.jpg",
        "s/b/thumb3.jpg", "s/c/1.mp4", "s/c/2.mp4"});
  for (int i = 0; i < 20; ++i) folder.write("s/c/1-" + std::to_string(i) + ".jpg", "x");
  EXPECT_THAT(index({"s"}), ElementsAre("s/a/v.mp4 a", "s/b/1.mp4 b", "s/b/2.mp4 b", "s/c/1.mp4 c", "s/c/2.mp4 c"));
  EXPECT_EQ(io::usual_medium(folder / "s"), io::Medium::kClips);
}

TEST_F(ClipData, TheHashOfFramesFollowsTheOrderInWhichTheyPlay) {
  const auto hash = [&](const fs::path& clip, const char* first, const char* second) {
    folder.write(clip / first, "one");
    folder.write(clip / second, "other");
    return io::hash_content(folder / clip);
  };
  const io::ContentHash padded = hash("a", "02.png", "10.png");
  EXPECT_EQ(hash("b", "2.png", "10.png"), padded);
  EXPECT_EQ(hash("c", "0.04.png", "0.2.png"), padded);
  EXPECT_NE(hash("d", "10.png", "2.png"), padded);
}

TEST_F(ClipData, ATableCutsClipsFromOneVideoAndItsSplitReadsBack) {
  make({"v.mp4"});
  folder.write("t.csv",
               "Path;Label;Start;End;split\nv.mp4;a;;1,5;train\nv.mp4;b;1,500;1:02.5;train\n"
               "v.mp4;a;0:01:02,5;;val\nv.mp4;a;0;1.5;train\n");
  const auto expected =
      ElementsAre("v.mp4 (0 to 1.5 s) a train", "v.mp4 (1.5 to 62.5 s) b train", "v.mp4 (from 62.5 s) a val");
  EXPECT_THAT(index({"t.csv"}), expected);
  io::split(data, {});
  EXPECT_THAT(data.notes, Contains(HasSubstr("both in training and held out, so that new recordings")));
  io::write_split_csv(folder / "again.csv", data);
  EXPECT_THAT(index({"again.csv"}), expected);
}

TEST_F(ClipData, WithoutSignersAVideosClipsStayOnOneSide) {
  std::string table = "path,label,start,end\n";
  for (const std::string video : {"1.mp4", "2.mp4", "3.mp4", "4.mp4", "5.mp4"}) {
    for (const char* row : {",a,0,2\n./", ",b,1,3\n", ",a,,\n"}) table.append(video).append(row);
  }
  folder.write("t.csv", table);
  for (std::uint64_t seed = 0; seed < 5; ++seed) {
    index({"t.csv"});
    EXPECT_EQ(io::split(data, {.seed = seed}), "by video (1 held out)");
    for (std::size_t i = 0; i < data.samples.size(); ++i) EXPECT_EQ(data.samples[i].part, data.samples[i / 3 * 3].part);
  }

  folder.write("t.csv", "path,label,start,end\n1.mp4,a,0,1\n1.mp4,a,1,2\n2.mp4,b,0,1\n2.mp4,b,1,2\n");
  index({"t.csv"});
  EXPECT_THAT(error_of([&] { io::split(data, {}); }), HasSubstr("cannot hold out whole videos"));
  EXPECT_EQ(io::split(data, {io::SplitRule::kRandom}), "at random");
  EXPECT_THAT(data.notes, Contains(HasSubstr("Videos with clips both")));
}

TEST_F(ClipData, AVideoStaysOnOneSideUnderAnyNameAndInAnySet) {
  const auto table = [&](const char* name, const std::string& place, const std::string& times, bool with_val = false) {
    std::string text = "path,label,start,end,split\n";
    for (const std::string video : {"1", "2", "3", "4", "5"}) {
      text += fmt::format("{}{}.mp4,{},{},{}\n", place, video, video < "4" ? "a" : "b", times,
                          with_val && video == "2" ? "val" : "");
    }
    folder.write(name, text);
  };
  make({"v/1.mp4", "v/2.mp4", "v/3.mp4", "v/4.mp4", "v/5.mp4"});
  fs::copy(folder / "v", folder / "copy");
  fs::create_directory_symlink("v", folder / "link");
  for (const bool with_val : {false, true}) {
    table("ann.csv", "v/", "0,1", with_val);
    for (const char* place : {"link/", "copy/"}) {
      table("bob.csv", place, "0.1,1.1");
      for (std::uint64_t seed = 0; seed < 5; ++seed) {
        index({"ann.csv", "bob.csv"});
        EXPECT_THAT(io::split(data, {.seed = seed}), HasSubstr("by video (1 held out)"));
        for (int i = 0; i < 5; ++i) EXPECT_EQ(data.samples.at(i).part, data.samples.at(5 + i).part) << place << i;
      }
    }
  }

  folder.write("t.csv",
               "path,label,start,end,split\nv/1.mp4,a,0,1,train\nv/2.mp4,a,0,1,val\nv/3.mp4,a,0,1,test\n"
               "copy/1.mp4,a,1,2,\ncopy/2.mp4,a,1,2,\ncopy/3.mp4,a,1,2,\n");
  index({"t.csv"});
  io::split(data, {});
  for (int i = 0; i < 3; ++i) EXPECT_EQ(data.samples.at(i).part, data.samples.at(3 + i).part) << i;
}

TEST_F(ClipData, FramesThatWereTakenFromAVideoAreNoSecondClip) {
  make({"s/a/1.mp4", "s/a/1/1.jpg", "s/a/1/2.jpg", "s/a/2.mp4", "s/a/2.mp4_frames/1.jpg", "s/a/3.mp4",
        "s/a/frames/3/1.jpg", "s/a/11/1.jpg", "s/b/1/1.jpg", "s/b/4.mp4"});
  EXPECT_THAT(index({"s"}),
              UnorderedElementsAre("s/a/1.mp4 a", "s/a/2.mp4 a", "s/a/3.mp4 a", "s/a/11 a", "s/b/1 b", "s/b/4.mp4 b"));
  EXPECT_THAT(data.notes, Contains(HasSubstr("the frames of videos")));
}

TEST_F(ClipData, AFolderOfFramesKeepsItsNameBeforeASlash) {
  folder.write("t.csv", "path,label\na/take7/,a\nb\\take8\\,b\n");
  index({"t.csv"});
  io::find_signers(data, "(\\d+)");
  EXPECT_EQ(data.samples.at(0).signer + data.samples.at(1).signer, "78");
}

TEST_F(ClipData, TheFoldersOfAListedSetAreNoClasses) {
  make({"iso/train/001/M_1.avi", "iso/train/001/M_2.avi", "iso/train/002/M_3.avi"});
  folder.write("iso/test_list.txt", "test/001/M_1.avi test/001/K_1.avi\n");
  folder.write("iso/train_list.txt", "train/001/M_1.avi train/001/K_1.avi 1\ntrain/001/M_2.avi train/001/K_2.avi 2\n");
  for (const char* name : {".", "iso", "iso/train/"}) {
    EXPECT_THAT(error_of([&] { index({name}); }), HasSubstr("iso/train_list.txt")) << name;
  }
  make({"iso/sorted/a/M_1.avi", "iso/sorted/b/M_2.avi"});
  EXPECT_THAT(index({"iso/sorted"}), ElementsAre("iso/sorted/a/M_1.avi a", "iso/sorted/b/M_2.avi b"));

  make({"wl/videos/1.mp4", "wl/videos/2.mp4", "wl/raw_videos/3.mp4"});
  folder.write("wl/nslt_100.json", R"({"1": {"subset": "val", "action": [0]}, "2": {"subset": "val", "action": [1]}})");
  EXPECT_THAT(error_of([&] { index({"wl"}); }), HasSubstr("wl/nslt_100.json"));
}

TEST_F(ClipData, ASubsetOfWlaslFindsDownloadsThroughTheFullIndex) {
  make({"raw_videos/abcdefghijk.mkv"});
  folder.write("nslt_100.json", R"({"03": {"subset": "train", "action": [4, 1, 25]}})");
  EXPECT_THAT(error_of([&] { index({"nslt_100.json"}); }), HasSubstr("needs WLASL_v0.3.json"));
  folder.write("WLASL_v0.3.json", R"([{"instances": [
    {"video_id": "03", "frame_start": 26, "frame_end": 50, "url": "https://youtu.be/abcdefghijk"}]}])");
  EXPECT_THAT(index({"nslt_100.json"}), ElementsAre("raw_videos/abcdefghijk.mkv (1 to 2 s) 4 train"));
}

TEST_F(ClipData, ADoubtfulTimeNamesItsLine) {
  for (const auto& [row, cause] : {std::pair{"soon;2", "line 2: the start 'soon'"},
                                   {"-1;2", "the start '-1'"},
                                   {"1;1,250", "the end '1,250'"},
                                   {"1:75;200", "the start '1:75'"},
                                   {"1::2;99", "the start"},
                                   {"2;2", "not after its start"},
                                   {"1;2\nv.mp4;b;1;2", "is labelled 'a'"}}) {
    folder.write("t.csv", std::string("path;label;start;end\nv.mp4;a;") + row);
    EXPECT_THAT(error_of([&] { index({"t.csv"}); }), HasSubstr(cause));
  }
}

TEST_F(ClipData, ChaLearnsListsAndSchorrsFoldersNameClassesAlike) {
  folder.write("train_list.txt",
               "\xEF\xBB\xBFtrain/1/M_1.avi train/1/K_1.avi 21\r\n\r\ntrain\\1\\M_2.avi\ttrain\\1\\K_2.avi  7");
  folder.write("valid_list.txt", "valid/1/M_1.avi valid/1/K_1.avi 021\n");
  EXPECT_THAT(index({"train_list.txt", "valid_list.txt"}),
              ElementsAre("train/1/M_1.avi c021 train", "train/1/M_2.avi c007 train", "valid/1/M_1.avi c021 val"));
  folder.write("test_list.txt", "test/1/M_1.avi test/1/K_1.avi\n");
  EXPECT_THAT(error_of([&] { index({"test_list.txt"}); }), HasSubstr("test_list.txt: line 1"));

  make({"020/train/c021/1.avi", "020/train/c049/2.avi", "020/val/c021/3.avi", "020/val/c100/4.avi"});
  folder.write("020/class.csv", ",sClass,sLong,sCat,sDetail\n0,c049,G/102,G,Thunder\n1,c021,I/B,I,Bellissima\n");
  EXPECT_THAT(index({"020"}), ElementsAre("020/train/c021/1.avi Bellissima train", "020/train/c049/2.avi Thunder train",
                                          "020/val/c021/3.avi Bellissima val"));
  fs::copy(folder / "020/class.csv", folder / "class.csv");
  EXPECT_THAT(index({"train_list.txt"}), ElementsAre("train/1/M_1.avi Bellissima"));
}

TEST_F(ClipData, WlaslsIndexSaysWhatIsAbsentUnlistedAndShared) {
  make({"videos/01.mp4", "videos/02.mp4", "videos/99.mp4", "raw_videos/abcdefghijk.mkv"});
  folder.write("WLASL.json", R"([
    {"gloss": "book", "instances": [
      {"video_id": "01", "split": "train", "signer_id": 5, "frame_start": 2000, "frame_end": 2050},
      {"video_id": "03", "split": "val", "signer_id": 5, "frame_start": 26, "frame_end": 50,
       "url": "https://www.youtube.com/watch?v=abcdefghijk"}]},
    {"gloss": "drink", "instances": [
      {"video_id": "02", "split": "train", "signer_id": 6, "frame_start": 1, "frame_end": -1},
      {"video_id": "04", "split": "test", "signer_id": 7, "frame_start": 1, "frame_end": -1}]}])");
  EXPECT_THAT(index({"WLASL.json"}),
              ElementsAre("videos/01.mp4 book train", "raw_videos/abcdefghijk.mkv (1 to 2 s) book val",
                          "videos/02.mp4 drink train"));
  ASSERT_EQ(data.absent.size(), 1);
  EXPECT_EQ(data.absent[0].part, io::Part::kTest);
  io::split(data, {});
  for (const char* note : {"1 of the 4 videos", "99.mp4", "Signers both in training and held out"}) {
    EXPECT_THAT(data.notes, Contains(HasSubstr(note)));
  }

  folder.write("nslt_100.json",
               R"({"01": {"subset": "train", "action": [0, 1, 9]}, "02": {"subset": "test", "action": [1, 1, 9]}})");
  folder.write("wlasl_class_list.txt", "0\tbook\r\n1\tthank you\r\n");
  EXPECT_THAT(index({"nslt_100.json"}), ElementsAre("videos/01.mp4 book train", "videos/02.mp4 thank you test"));
  for (const char* text : {"[{\"gloss\": 1.5}]", "{\"a\": 3}", "[", "7"}) {
    folder.write("bad.json", text);
    EXPECT_THAT(error_of([&] { index({"bad.json"}); }), HasSubstr("bad.json: is not an index of WLASL"));
  }
  const std::string deep = std::string(100'000, '[') + std::string(100'000, ']');
  folder.write("bad.json", R"([{"gloss":"a","instances":[{"video_id":1,"signer_id":)" + deep + "}]}]");
  EXPECT_THAT(error_of([&] { index({"bad.json"}); }), HasSubstr("bad.json: its JSON is nested more than 128 deep"));
}

std::vector<std::string> keys_in(const io::CacheSettings& settings, std::string_view candidates) {
  std::vector<std::string> found;
  for (const char key : candidates) {
    if (io::Cache(settings).read({&key, 1})) found.emplace_back(1, key);
  }
  return found;
}

TEST(Cache, NeverTrustsAnEntryThatIsCutOffOrChanged) {
  const TemporaryFolder folder;
  io::Cache cache({folder / "cache"});
  cache.write("key", "value");
  EXPECT_EQ(cache.read("key"), "value");
  EXPECT_EQ(cache.read("other"), std::nullopt);
  EXPECT_EQ(fs::status(folder / "cache").permissions(), fs::perms::owner_all);

  const fs::path entry = *fs::directory_iterator(folder / "cache");
  const std::string whole = contents(entry);
  for (std::size_t i = 0; i < whole.size(); ++i) {
    std::string changed = whole;
    changed[i] ^= 1;
    for (const std::string& damaged : {whole.substr(0, i), changed}) {
      folder.write(entry, damaged);
      EXPECT_EQ(cache.read("key"), std::nullopt) << i;
    }
  }
}

TEST(Cache, MakesRoomOfWhatOtherRunsUsedLongestAgoAndOfNothingElse) {
  const TemporaryFolder folder;
  const fs::path foreign = folder.write("thesis.tex", std::string(9000, 'x'));
  const io::CacheSettings settings{folder.path(), 3500};
  const std::string value(1000, 'v');
  io::Cache first(settings);
  for (const char* key : {"a", "b", "c"}) first.write(key, value);
  EXPECT_THAT(error_of([&] { first.write("d", value); }), HasSubstr("is full"));
  first.read("a");

  io::Cache(settings).write("d", value);
  EXPECT_THAT(error_of([&] { io::Cache(settings).write("e", std::string(4000, 'v')); }), HasSubstr("is full"));
  EXPECT_THAT(keys_in(settings, "abcde"), UnorderedElementsAre("a", "c", "d"));
  EXPECT_TRUE(fs::exists(foreign));
}

TEST(Cache, SaysWhyItsFolderCannotBeMade) {
  const TemporaryFolder folder;
  io::Cache cache({folder.write("file", "") / "cache"});
  EXPECT_THAT(error_of([&] { cache.write("key", "value"); }), HasSubstr("cache: cannot be made a folder"));
}

TEST(Cache, IsSharedByWritersThatKnowNothingOfEachOther) {
  const TemporaryFolder folder;
  const auto work = [&] {
    io::Cache cache({folder / "cache"});
    for (int i = 0; i < 20; ++i) {
      const std::string key = std::to_string(i % 3), value(100'000, key[0]);
      cache.write(key, value);
      EXPECT_EQ(cache.read(key), value);
    }
  };
  const std::jthread one(work), two(work), three(work);
}

}  // namespace
}  // namespace signet::testing
