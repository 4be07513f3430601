#include "io/data_set.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <map>
#include <set>

#include "io/box_set.hpp"
#include "io/box_sources.hpp"
#include "io/names.hpp"
#include "io/selection.hpp"
#include "io/shuffle.hpp"
#include "io/split.hpp"
#include "tests/support/files.hpp"

namespace signet::io {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using ::testing::Contains;
using testing::error_of;
using ::testing::HasSubstr;
using Strings = std::vector<std::string>;

class IndexTest : public ::testing::Test {
 protected:
  // Each file holds its own name, so no two are copies.
  void make(const Strings& names) const {
    for (const std::string& name : names) folder.write(name, name);
  }

  // Five files in each of a, b and c. Every such set has the same bytes.
  void make_set(const fs::path& root, const Strings& classes = {"a", "b", "c"}) const {
    for (const std::string& label : classes) {
      for (const char* name : {"1", "2", "3", "4", "5"}) folder.write(root / label / name, label + name);
    }
  }

  std::string refusal(const Strings& names) const {
    DataSet data = index(names);
    return error_of([&] { split(data, {}); });
  }

  DataSet index(const Strings& names) const {
    std::vector<fs::path> sources;
    for (const std::string& name : names) sources.push_back(folder / name);
    return index_data(sources);
  }

  // "path label signer part" for each sample, less what is empty.
  Strings rows(const DataSet& data) const {
    Strings result;
    for (const Sample& sample : data.samples) {
      std::string row = sample.path.lexically_relative(folder.path());
      for (const std::string& cell : {data.classes[sample.label], sample.signer, std::string(name_of(sample.part))}) {
        if (!cell.empty()) row.append(" ").append(cell);
      }
      result.push_back(row);
    }
    return result;
  }

  testing::TemporaryFolder folder;
};

TEST_F(IndexTest, GathersClassFoldersAndSkipsOnlyClutter) {
  make({"s/b/2.jpg", "s/b/deep/1.heic", "s/b/no extension", "s/a/1.JPG", "s/10/1.png", "s/2/1.png", "s/cover.jpg",
        "s/.git/x/1.jpg", "s/__MACOSX/a/1.jpg", "s/a/._1.JPG", "s/a/Thumbs.db", "s/a/Desktop.ini", "s/docs/notes.TXT",
        "s/.DS_Store", "s/.ipynb_checkpoints/1.png"});
  const DataSet data = index({"s"});
  EXPECT_EQ(data.classes, (Strings{"2", "10", "a", "b"}));
  EXPECT_EQ(rows(data), (Strings{"s/10/1.png 10", "s/2/1.png 2", "s/a/1.JPG a", "s/b/2.jpg b", "s/b/no extension b",
                                 "s/b/deep/1.heic b"}));
  EXPECT_THAT(data.notes, Contains(HasSubstr("in no class folder: cover.jpg")));

  const std::vector<fs::path> inputs = {folder / "s/a", folder / "s/docs/notes.TXT"};
  EXPECT_EQ(list_photos(inputs), (std::vector{folder / "s/a/1.JPG", inputs[1]}));
  EXPECT_THAT(error_of([&] { list_photos(std::vector{folder / "s/docs"}); }), HasSubstr("holds no photos"));
}

TEST_F(IndexTest, LooksThroughWrappers) {
  make({"zip/set/a/1", "zip/set/b/1"});
  EXPECT_EQ(rows(index({"zip"})), (Strings{"zip/set/a/1 a", "zip/set/b/1 b"}));

  make({"k/x_train/x_train/A/1", "k/x_train/x_train/B/1", "k/x_test/x_test/A_test.jpg"});
  EXPECT_EQ(rows(index({"k"})), (Strings{"k/x_train/x_train/A/1 A train", "k/x_train/x_train/B/1 B train"}));
  EXPECT_EQ(index({"k/x_train"}).classes, (Strings{"A", "B"}));
}

TEST_F(IndexTest, LeavesOutASecondCopyWhereverItIs) {
  int sets = 0;
  for (const char* place : {"s/s", "s/backup/s", "s/a/s", "s/a", "s (1)", "0/old"}) {
    const fs::path root = std::to_string(++sets);
    make_set(root / "s");
    folder.write(root / "s/a/own", "own");
    const Strings clean = rows(index({root}));
    make_set(root / place);
    const DataSet data = index({root});
    EXPECT_EQ(rows(data), clean) << place;
    EXPECT_THAT(data.notes, Contains(HasSubstr("second copy"))) << place;
  }
}

TEST_F(IndexTest, RefusesACopyThatIsNotPlainlyOne) {
  for (const char* root : {"renamed", "grown", "grown/backup", "twice/s", "twice/s (1)", "resized"}) make_set(root);
  fs::copy(folder / "renamed/a", folder / "renamed/a copy");
  make({"grown/backup/d/1", "twice/s (1)/d/1", "resized/a/small/b/1", "resized/a/small/c/1"});
  for (const char* root : {"renamed", "grown", "twice"}) {
    EXPECT_THAT(refusal({root}), HasSubstr("are also in another class")) << root;
  }
  EXPECT_THAT(refusal({"resized"}), HasSubstr("is 'a' or is in 'small/b'"));

  DataSet data = index({"renamed"});
  EXPECT_THROW(balance(data, 0), std::invalid_argument);
  keep_classes(data, "a-c");
  EXPECT_EQ(split(data, {}), "at random");
  EXPECT_EQ(data.samples.size(), 15U);
}

TEST_F(IndexTest, AsksWhichFoldersAreSigners) {
  make({"p/ann/a/1", "p/ann/b/1", "p/dev/a/1", "p/dev/b/1", "p/eve/a/1", "p/eve/b/1"});
  make({"c/a/ann/1", "c/a/dev/1", "c/b/ann/1", "c/b/dev/1"});
  const auto split_with = [&](const Strings& names, const std::string& pattern) {
    DataSet data = index(names);
    find_signers(data, pattern);
    EXPECT_EQ(split(data, {.val_signers = {"ann"}}), "by signer (signer ann held out)");
    return data.classes;
  };
  for (const char* root : {"p", "c"}) EXPECT_THAT(refusal({root}), HasSubstr("cannot tell whether the class"));
  EXPECT_EQ(split_with({"c"}, "([^/]+)/[^/]+$"), (Strings{"a", "b"}));
  EXPECT_EQ(split_with({"p/ann", "p/dev", "p/eve"}, "([^/]+)/[^/]+/[^/]+$"), (Strings{"a", "b"}));
  EXPECT_THAT(error_of([&] { split_with({"p"}, "([^/]+)/[^/]+/[^/]+$"); }), HasSubstr("cannot tell"));

  make({"plain/a/images/1", "plain/a/clip1/1", "plain/b/images/1", "plain/b/clip2/1"});
  DataSet plain = index({"plain"});
  EXPECT_EQ(split(plain, {}), "at random");
}

TEST_F(IndexTest, NamesPartsAlikeInArgumentsAndSubfolders) {
  make({"k/asl_dev/a/1", "k/asl_test/a/1", "k/asl_train/a/1", "more/a/1"});
  const Strings parts = {"k/asl_dev/a/1 a val", "k/asl_test/a/1 a test", "k/asl_train/a/1 a train"};
  EXPECT_EQ(rows(index({"k"})), parts);
  EXPECT_EQ(rows(index({"k/asl_dev", "k/asl_test/", "k/asl_train"})), parts);
  EXPECT_EQ(rows(index({"more", "k/asl_test"})), (Strings{"more/a/1 a", parts[1]}));
  folder.write("test.csv", "path,label\nk/asl_test/a/1,a");
  EXPECT_EQ(rows(index({"k/asl_train", "test.csv"})), (Strings{parts[2], parts[1]}));
}

TEST_F(IndexTest, HoldsEachPathOnce) {
  make({"s/a/1", "s/b/1"});
  folder.write("two.csv", "path,label\ns/a/1,a\ns/b/1,b\n./s/a/1,b");
  EXPECT_THAT(error_of([&] { index({"two.csv"}); }), ::testing::ContainsRegex("'a' by line 2 .* 'b' by line 4"));
  folder.write("other.csv", "path,label\ns/a/1,b");
  EXPECT_THAT(error_of([&] { index({"s", "other.csv"}); }), HasSubstr("s and 'b' by line 2"));

  folder.write("empty", "");
  folder.write("same.csv", "path,label\nabsent,a\nempty,a\ns/a/1,a\nabsent,A\nempty,a\ns/a/1,a\nlost,a");
  EXPECT_EQ(rows(index({"same.csv"})), (Strings{"absent a", "empty a", "s/a/1 a", "lost a"}));
}

TEST_F(IndexTest, TellsPartsFromSignedWords) {
  make({"s/Train/a/1", "s/VALID/A/1", "s/test/a/1", "s/plots/loss.png"});
  EXPECT_EQ(rows(index({"s"})), (Strings{"s/Train/a/1 a train", "s/VALID/A/1 a val", "s/test/a/1 a test"}));
  EXPECT_EQ(rows(index({"s/Train/", "s/VALID"})), (Strings{"s/Train/a/1 a train", "s/VALID/A/1 a val"}));
  EXPECT_EQ(rows(index({"s/test"})), (Strings{"s/test/a/1 a"}));

  make({"words/bus/1", "words/test/1", "words/train/1", "unlabelled/train/1", "unlabelled/val/1"});
  EXPECT_EQ(index({"words"}).classes, (Strings{"bus", "test", "train"}));
  EXPECT_THAT(error_of([&] { index({"unlabelled"}); }), HasSubstr("no class folders"));
  EXPECT_THAT(error_of([&] { index({"absent"}); }), HasSubstr("absent: cannot be read"));
}

TEST_F(IndexTest, AClassWithSignersInItIsNoPart) {
  int sets = 0;
  for (const Strings& classes : {Strings{"bus", "train"}, Strings{"bus", "test", "train"},
                                 Strings{"call", "help", "hot", "pain", "train", "valid"}}) {
    const std::string root = std::to_string(++sets);
    for (const std::string& label : classes) {
      for (const char* file : {"ann/1", "bob/1"}) make({fs::path(root) / label / file});
    }
    EXPECT_THAT(refusal({root}), HasSubstr("cannot tell whether the class"));
    DataSet data = index({root});
    find_signers(data, "([^/]+)/[^/]+$");
    EXPECT_EQ(split(data, {.val_signers = {"ann"}}), "by signer (signer ann held out)");
    EXPECT_EQ(data.classes, classes);
  }
  make({"apart/bus/ann/1", "apart/train/bob/1"});
  EXPECT_THAT(refusal({"apart"}), HasSubstr("is 'bus' or is in 'ann'"));

  make({"s/train/a/1", "s/val/a/1", "s/extra/a/1"});
  EXPECT_EQ(rows(index({"s"})), (Strings{"s/train/a/1 a train", "s/val/a/1 a val"}));
}

TEST_F(IndexTest, PeopleAmongTheArgumentsAreNoParts) {
  const auto parts = [&](const Strings& names) {
    for (const std::string& name : names) make({name + "/a/1"});
    std::string text;
    for (const Sample& sample : index(names).samples) text.append(name_of(sample.part)).append(",");
    return text;
  };
  EXPECT_EQ(parts({"Ann", "Cy", "Dev", "test_user"}), ",,,,");
  EXPECT_EQ(parts({"Ann", "Bob", "Test person", "Val"}), ",,,,");
  EXPECT_EQ(parts({"one", "val"}), ",val,");
  EXPECT_EQ(parts({"one", "two", "val", "test"}), ",,val,test,");
  EXPECT_EQ(parts({"one", "two", "train", "dev"}), ",,train,val,");
  EXPECT_EQ(parts({"one", "two", "test_data"}), ",,test,");
  EXPECT_EQ(parts({"one", "two", "elsewhere/val"}), ",,val,");
}

TEST_F(IndexTest, FindsTheSignersOfATableHoweverTheyAreWritten) {
  const auto read = [&](const std::string& columns) {
    folder.write("t.csv", "path,label," + columns + "\nw,a,1\nx,a,1.0\ny,a,1.5\nz,a,10");
    return rows(index({"t.csv"}));
  };
  for (const char* columns : {"signer", "Signer ID", "signer_id,user", "SignerID", "Subject ID", "participant"}) {
    EXPECT_EQ(read(columns), (Strings{"w a 1", "x a 1", "y a 1.5", "z a 10"})) << columns;
  }
  EXPECT_EQ(read("signer_age"), (Strings{"w a", "x a", "y a", "z a"}));
  EXPECT_THAT(error_of([&] { read("subject,user_id"); }), HasSubstr("(subject, user_id): name the right one"));
}

TEST_F(IndexTest, APhotoTakesTheBoxesOfItsExactNameFirst) {
  make({"s/IMG_1.jpg", "s/img_1.jpg", "s/IMG_2.jpg", "s/img_2.png", "s/IMG_3.jpg"});
  for (const char* name : {"s/IMG_1.TXT", "s/img_1.txt", "s/img_2.txt", "s/img_3.txt"}) folder.write(name, "");
  Strings notes, labels;
  const std::vector<BoxSource> sources = read_box_sources(std::vector{folder / "s"}, notes);
  for (const LabelledPhoto& photo : sources.at(0).photos) labels.push_back(photo.labels.filename());
  EXPECT_EQ(labels, (Strings{"IMG_1.TXT", "", "img_3.txt", "img_1.txt", "img_2.txt"}));
}

TEST_F(IndexTest, CaptionsAreNoBoxes) {
  make({"s/a/1.jpg"});
  for (const auto& [text, is_box] : {std::pair{"a hand with 2 fingers up", false},
                                     {"7", false},
                                     {"", true},
                                     {"# a hand\n0 .5 .5 .1 .1", true},
                                     {"hand 20 20 10 10", true}}) {
    folder.write("s/a/1.txt", text);
    EXPECT_EQ(is_box_set(folder / "s"), is_box) << text;
  }
}

TEST_F(IndexTest, FollowsLinksButNotInCircles) {
  make({"s/a/1", "elsewhere/1"});
  fs::create_directory_symlink("../elsewhere", folder / "s/b");
  fs::create_directory_symlink("../s", folder / "elsewhere/back");
  fs::create_directory_symlink("../..", folder / "s/a/up");
  fs::create_symlink("self", folder / "s/a/self");
  EXPECT_EQ(rows(index({"s"})), (Strings{"s/a/1 a", "s/a/self a", "s/b/1 b"}));
}

TEST_F(IndexTest, MergesSetsByTheMeaningOfNames) {
  make({"one/b/1", "one/\u00F1/1", "two/A/1", "two/B /1", "two/N\u0303/1"});
  const DataSet data = index({"one", "two"});
  EXPECT_EQ(data.classes, (Strings{"A", "b", "\u00F1"}));
  EXPECT_EQ(data.samples.back().source, 1);
  EXPECT_EQ(match_names(Strings{"\u00D1", "c", "a"}, data.classes), (std::vector{2, -1, 0}));
}

TEST_F(IndexTest, KeepsOneCopyOfAFile) {
  make({"s/train/a/1", "s/train/a/2", "s/train/a/3"});
  folder.write("s/train/a/0 Copy of 1", "s/train/a/1");
  folder.write("s/val/a/other name", "s/train/a/2");
  const DataSet data = index({"s", "s"});
  EXPECT_EQ(rows(data), (Strings{"s/train/a/1 a train", "s/train/a/3 a train", "s/val/a/other name a val"}));
  EXPECT_THAT(data.notes, Contains(HasSubstr("exact copies")));
}

TEST_F(IndexTest, ACopyInAnotherClassSurvivesFilteringButNeverCrossesTheSplit) {
  for (int i = 0; i < 20; ++i) {
    folder.write(fs::path("s/0") / std::to_string(i), std::to_string(i));
    folder.write(fs::path("s/o") / std::to_string(i), std::to_string(i + 16));
  }
  DataSet letters = index({"s"});
  keep_classes(letters, "a-z");
  EXPECT_EQ(letters.samples.size(), 20U);

  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    DataSet both = index({"s"});
    split(both, {.seed = seed});
    std::map<std::string, Part> parts;
    for (const Sample& sample : both.samples) {
      EXPECT_EQ(parts.try_emplace(testing::contents(sample.path), sample.part).first->second, sample.part);
    }
    EXPECT_EQ(parts.size(), 36U);
  }
}

TEST_F(IndexTest, ReadsACsvAndReadsItsOwnSplitBack) {
  make({"s/x/1", "s/x/2", "s/back\\slash", "s/=a,\"b\""});
  folder.write("s/list.csv",
               "Signer;Path;Label;Split\n07;x\\1;=1+1;Training\n7;x/2;B\xC2\xA0;VAL\n;back\\slash;b;\n"
               "@ann;\"=a,\"\"b\"\"\";-1;test\n");
  const DataSet data = index({"s/list.csv"});
  EXPECT_EQ(rows(data),
            (Strings{"s/x/1 =1+1 07 train", "s/x/2 B 07 val", "s/back\\slash B", "s/=a,\"b\" -1 @ann test"}));

  write_split_csv(folder / "split.csv", data);
  const DataSet again = index({"split.csv"});
  EXPECT_EQ(rows(again), rows(data));
  EXPECT_EQ(again.classes, data.classes);
}

TEST_F(IndexTest, NamesTheBadLineOfACsv) {
  const auto error = [&](const std::string& row) {
    folder.write("a.csv", "path,label,split\n" + row);
    return error_of([&] { index({"a.csv"}); });
  };
  EXPECT_THAT(error("x,,train"), HasSubstr("a.csv: line 2: has no label"));
  EXPECT_THAT(error(",a,train"), HasSubstr("line 2: has no path"));
  EXPECT_THAT(error("x,a,fold1"), HasSubstr("line 2: the split 'fold1'"));
  EXPECT_THAT(error("x,\xF1,val"), HasSubstr("line 2: is not UTF-8"));
  EXPECT_THAT(error(""), HasSubstr("no rows"));
  folder.write("1.jpg", "\xFF\xD8\xFF\xE0\0"s);
  EXPECT_THAT(error_of([&] { index({"1.jpg"}); }), HasSubstr("neither a folder nor a CSV file"));
}

void add(DataSet& data, int count, const Sample& like) {
  while (std::ssize(data.classes) <= like.label) data.classes.push_back(std::to_string(data.classes.size()));
  for (int i = 0; i < count; ++i) {
    data.samples.push_back(like);
    data.samples.back().path = std::to_string(data.samples.size());
  }
}

// Two classes, with this many samples of each by the signers "0", "1" and so on.
DataSet signed_by(const std::vector<int>& counts) {
  DataSet data;
  for (int signer = 0; signer < std::ssize(counts); ++signer) {
    for (const int label : {0, 1}) add(data, counts[signer], {.label = label, .signer = std::to_string(signer)});
  }
  return data;
}

std::vector<int> class_sizes(const DataSet& data, Part part) {
  std::vector<int> sizes(data.classes.size());
  for (const Sample& sample : data.samples) sizes[sample.label] += sample.part == part ? 1 : 0;
  return sizes;
}

std::set<std::string> signers_of(const DataSet& data, Part part) {
  std::set<std::string> signers;
  for (const Sample& sample : data.samples) {
    if (sample.part == part) signers.insert(sample.signer);
  }
  return signers;
}

TEST(Shuffle, IsSplitMix64AndReachesEveryOrder) {
  Random random(0);
  EXPECT_EQ(random.next(), 0xE220A8397B1DCDAF);  // the published first value
  std::map<std::vector<int>, int> orders;
  for (int stream = 0; stream < 6000; ++stream) {
    std::vector items{0, 1, 2};
    Random of_stream(1, stream);
    shuffle(items, of_stream);
    ++orders[items];
  }
  EXPECT_EQ(orders.size(), 6U);
  for (const auto& [order, count] : orders) EXPECT_NEAR(count, 1000, 120);
}

TEST(Selection, KeepsNamesAndRanges) {
  const auto kept = [](std::string_view choice) {
    DataSet data{.classes = {"1", "9", "10", "A", "b", "del", "n", "thank-you", "x-y", "y"}};
    for (int label = 0; label < 10; ++label) add(data, 1, {.label = label});
    keep_classes(data, choice);
    EXPECT_EQ(class_sizes(data, Part::kUnassigned), std::vector(data.classes.size(), 1));
    return data.classes;
  };
  EXPECT_EQ(kept("a-M"), (Strings{"A", "b"}));
  EXPECT_EQ(kept("DEL, 0-9 ,"), (Strings{"1", "9", "del"}));
  EXPECT_EQ(kept("2-10,thank-you,x-y"), (Strings{"9", "10", "thank-you", "x-y"}));
  for (const char* choice : {"space", "m-a", "c-m", "a-del", "a-"}) {
    EXPECT_THAT(error_of([&] { kept("b,"s + choice); }), HasSubstr("'"s + choice + "' matches none"));
  }
  EXPECT_THROW(kept(" "), std::invalid_argument);
}

TEST(Selection, FindsSignersInFileNames) {
  DataSet data{{"a"}, {{"hand9_/hand12_a.jpg"}, {"other.jpg", 0, "ann"}}};
  find_signers(data, R"(hand(\d+)_)");
  EXPECT_EQ(signers_of(data, Part::kUnassigned), (std::set<std::string>{"12", "ann"}));
  data.samples.push_back({.path = "of another set.jpg", .source = 1});
  find_signers(data, R"(hand(\d+)_)");
  EXPECT_EQ(data.samples.back().signer, "");
  EXPECT_THAT(error_of([&] { find_signers(data, "foot(.)"); }), HasSubstr("does not match"));
  data.samples.push_back({"other.jpg"});
  EXPECT_THAT(error_of([&] { find_signers(data, "hand(.)"); }), HasSubstr("other.jpg: its name does not match"));
  EXPECT_THAT(error_of([&] { find_signers(data, "hand."); }), HasSubstr("needs parentheses"));
  EXPECT_THAT(error_of([&] { find_signers(data, "hand(."); }), HasSubstr("not a regular expression"));
}

TEST(Selection, BalancesEachSourceAndSparesGivenValidation) {
  DataSet data;
  add(data, 7, {.label = 0});
  add(data, 5, {.label = 1});
  add(data, 30, {.label = 0, .source = 1, .part = Part::kTrain});
  add(data, 40, {.label = 1, .source = 1, .part = Part::kTrain});
  add(data, 3, {.label = 1, .source = 1, .part = Part::kVal});
  balance(data, 1);
  EXPECT_EQ(class_sizes(data, Part::kUnassigned), (std::vector{5, 5}));
  EXPECT_EQ(class_sizes(data, Part::kTrain), (std::vector{30, 30}));
  EXPECT_EQ(class_sizes(data, Part::kVal), (std::vector{0, 3}));
}

TEST(Split, AtRandomIsStratifiedAndSeeded) {
  const auto held_out = [](std::uint64_t seed) {
    DataSet data;
    for (const int count : {70, 65, 3, 2, 1}) add(data, count, {.label = static_cast<int>(data.classes.size())});
    EXPECT_EQ(split(data, {.seed = seed}), "at random");
    EXPECT_EQ(class_sizes(data, Part::kVal), (std::vector{14, 13, 1, 1, 0}));
    EXPECT_EQ(class_sizes(data, Part::kTrain), (std::vector{56, 52, 2, 1, 1}));
    EXPECT_EQ(data.notes, Strings{"Classes with nothing for validation: 4"});
    std::vector<Part> parts(data.samples.size());
    std::ranges::transform(data.samples, parts.begin(), &Sample::part);
    return parts;
  };
  EXPECT_EQ(held_out(1), held_out(1));
  EXPECT_NE(held_out(1), held_out(2));
}

TEST(Split, BySignerComesNearestToAFifthWithEveryClassInTraining) {
  std::set<std::string> ways;
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    DataSet data = signed_by({25, 25, 5, 5, 10});
    ways.insert(split(data, {.seed = seed}));
    EXPECT_EQ(class_sizes(data, Part::kVal), (std::vector{15, 15}));
  }
  EXPECT_EQ(ways, (std::set<std::string>{"by signer (signers 2, 4 held out)", "by signer (signers 3, 4 held out)"}));

  DataSet data = signed_by({40, 10});
  add(data, 1, {.label = 2, .signer = "1"});
  EXPECT_EQ(split(data, {}), "by signer (signer 0 held out)");
}

TEST(Split, HoldsOutNamedSignersOrSaysWhyNot) {
  DataSet data = signed_by({5, 5, 5}), alone = signed_by({5});
  EXPECT_EQ(split(data, {.val_signers = {"02"}}), "by signer (signer 2 held out)");
  EXPECT_EQ(signers_of(data, Part::kTrain), (std::set<std::string>{"0", "1"}));
  EXPECT_THAT(error_of([&] { split(data, {.val_signers = {"3"}}); }), HasSubstr("'3' is none of the signers: 0, 1, 2"));
  EXPECT_THAT(error_of([&] { split(data, {.val_signers = {"0", "1", "2"}}); }), HasSubstr("nothing for training"));
  EXPECT_THAT(error_of([&] { split(alone, {}); }), HasSubstr("or split at random"));

  EXPECT_EQ(split(alone, {SplitRule::kRandom}), "at random");
  EXPECT_THAT(alone.notes, Contains(HasSubstr("Signers both in training and held out")));
  add(alone, 1, {});
  EXPECT_THAT(error_of([&] { split(alone, {SplitRule::kSigner}); }), HasSubstr("that of 11 is unknown"));
}

TEST(Split, TreatsEachSourceByWhatItKnows) {
  DataSet data;
  add(data, 3, {.label = 0, .signer = "ann", .part = Part::kTrain});
  add(data, 3, {.label = 0, .signer = "bob", .part = Part::kVal});
  add(data, 10, {.label = 1, .source = 1, .part = Part::kTrain});
  add(data, 4, {.label = 1, .source = 1, .part = Part::kTest});
  add(data, 2, {.label = 2, .signer = "ann", .source = 2});
  add(data, 8, {.label = 2, .signer = "bob", .source = 2});
  EXPECT_EQ(split(data, {}), "as given and at random and by signer (signer bob held out)");
  EXPECT_EQ(class_sizes(data, Part::kVal), (std::vector{3, 2, 8}));

  split(data, {SplitRule::kRandom});
  EXPECT_EQ(class_sizes(data, Part::kVal), (std::vector{1, 2, 2}));
  EXPECT_EQ(class_sizes(data, Part::kTest), (std::vector{0, 4, 0}));
}

TEST(Split, SendsASampleWithNoPartToItsSigner) {
  DataSet data;
  add(data, 1, {.signer = "ann", .part = Part::kTrain});
  add(data, 1, {.signer = "bob", .part = Part::kVal});
  add(data, 1, {.signer = "eve", .part = Part::kTest});
  for (const int source : {0, 1}) {
    for (const char* signer : {"ann", "bob", "eve"}) add(data, 2, {.signer = signer, .source = source});
  }
  DataSet anew = data;
  split(data, {});
  EXPECT_EQ(signers_of(data, Part::kTrain), std::set{"ann"s});
  EXPECT_EQ(signers_of(data, Part::kVal), std::set{"bob"s});
  EXPECT_EQ(signers_of(data, Part::kTest), std::set{"eve"s});
  split(anew, {.val_signers = {"ann"}});
  EXPECT_EQ(signers_of(anew, Part::kTrain), std::set{"bob"s});
}

TEST(Split, DropsAClassThatOnlyTheTestPartHas) {
  DataSet data;
  add(data, 1, {.label = 0, .part = Part::kTest});
  add(data, 5, {.label = 1, .part = Part::kTrain});
  DataSet one = data;
  EXPECT_THAT(error_of([&] { split(one, {}); }), HasSubstr("only in the test part: 0"));
  add(data, 5, {.label = 2, .part = Part::kTrain});
  split(data, {});
  EXPECT_EQ(data.classes, (Strings{"1", "2"}));
  EXPECT_EQ(class_sizes(data, Part::kTrain), (std::vector{4, 4}));
}

TEST(RealData, GivesThePapersCounts) {
  const fs::path archive = testing::real_data("asl_archive0");
  SIGNET_SKIP_WITHOUT(archive);
  DataSet data = index_data(std::vector{archive});
  keep_classes(data, "a-z");
  balance(data, 0);
  split(data, {});
  EXPECT_EQ(class_sizes(data, Part::kTrain), std::vector(14, 52));
  EXPECT_EQ(class_sizes(data, Part::kVal), std::vector(14, 13));
}

}  // namespace
}  // namespace signet::io
