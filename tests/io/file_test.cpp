#include "io/file.hpp"

#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>

#include "io/csv.hpp"
#include "io/shuffle.hpp"
#include "tests/support/files.hpp"

namespace signet::io {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using testing::error_of;
using ::testing::HasSubstr;
using Table = std::vector<std::vector<std::string>>;

TEST(File, ReadsOnlyRegularFilesWithinTheLimit) {
  const testing::TemporaryFolder folder;
  const fs::path file = folder.write("file", "12345");
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  EXPECT_EQ(read_file(file, 5), "12345");
  EXPECT_EQ(error_of([&] { read_file(file, 4); }), file.string() + ": has 5 bytes, more than the limit of 4");
  EXPECT_THAT(error_of([&] { read_file(folder / "pipe", 9); }), HasSubstr("pipe: is a pipe"));
  EXPECT_THAT(error_of([&] { read_file(folder.path(), 9); }), HasSubstr("is a folder"));
  EXPECT_THAT(error_of([&] { read_file(folder / "absent", 9); }), HasSubstr("absent: cannot be read: No such file"));
}

TEST(File, WritesPartsThroughALinkAndNeverReplacesAPipe) {
  const testing::TemporaryFolder folder;
  fs::create_symlink(folder.write("file", "old"), folder / "link");
  write_file(folder / "link", "one, ", "two"s);
  EXPECT_EQ(testing::contents(folder / "file"), "one, two");

  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  EXPECT_THAT(error_of([&] { write_file(folder / "pipe", "x"); }), HasSubstr("is a pipe"));
  EXPECT_THAT(error_of([&] { write_file(folder / "absent/file", "x"); }), HasSubstr("absent/file: cannot be written"));
}

TEST(File, AFailedWriteLeavesTheOldFileAndNothingElse) {
  const testing::TemporaryFolder folder;
  const fs::path file = folder.write("file", "old");
  // A limit on the size of files fails a write half way, as a full disk does.
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &usual), 0);
  const rlimit small{10, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &small), 0);
  const std::string error = error_of([&] { write_file(file, std::string(100, 'x')); });
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);

  EXPECT_EQ(error, file.string() + ": cannot be written: File too large");
  EXPECT_EQ(testing::contents(file), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 1);
}

Table read_table(std::string_view text) {
  const testing::TemporaryFolder folder;
  Table table;
  for (const CsvRow& row : read_csv(folder.write("a.csv", text), {"path", "label"}, {"signer"})) {
    table.push_back(row.cells);
  }
  return table;
}

TEST(Csv, ReadsATableHoweverItWasSaved) {
  const Table expected = {{"a,1", "x", ""}, {"b", "y z", ""}};
  for (const char* text : {
           "path,label\n\"a,1\",x\nb,y z",
           "\xEF\xBB\xBFpath,label\r\n\"a,1\",x\r\nb,y z\r\n",
           "path,label\r\"a,1\",x\rb,y z\r",
           "path;label\na,1;x\nb;y z\n",
           "\tpath\tlabel\n\ta,1\tx\n1\tb\ty z\n",
           "sep=:\npath:label\na,1:x\nb:y z\n",
           "My 5\" photos, by label\n\n \"Label\" ; note, long; PATH ;\nx;\"two\nlines\";a,1\n;;;\n\n y z ;;b;;;\n",
           "path,label,signer\n\"a,1\",x,\nPath,Label,Signer\nb,y z\n",
       }) {
    EXPECT_EQ(read_table(text), expected) << text;
  }
}

TEST(Csv, ErrorsNameTheLine) {
  const auto error = [](std::string_view text) { return error_of([&] { read_table(text); }); };
  EXPECT_THAT(error("title\r\npath,label\r\n\"a\r\nb\",x\r\na,1,x\r\n"), HasSubstr("a.csv: line 5: has 3 cells"));
  EXPECT_THAT(error("path,label\na,x\n\"b,y\nc,z\n"), HasSubstr("line 3: a quotation mark"));
  EXPECT_THAT(error("path,label\n\"b,y\n\"c\",z\n"), HasSubstr("line 2: a quotation mark"));
  EXPECT_THAT(error("path,label,Label\n"), HasSubstr("line 1: two columns are named label"));
  EXPECT_THAT(error("file,class\na,x\n"), HasSubstr("no header line that names the columns path and label"));
  EXPECT_THAT(error("\xFF\xFEp\0a\0"s), HasSubstr("not UTF-8"));
  EXPECT_THAT(error(std::string(2'000'000, ',')), HasSubstr("line 1: is over"));
}

TEST(Csv, TextStaysTextAndNumbersStayNumbers) {
  EXPECT_EQ(csv_row({"=1+1", "a,\"b\"", "-0.5", "1e-3", "-inf", "@x", "+1", "-2+3", "it's", ""}),
            "'=1+1,\"a,\"\"b\"\"\",-0.5,1e-3,'-inf,'@x,'+1,'-2+3,it's,\n");
}

TEST(Csv, WhatIsWrittenReadsBack) {
  constexpr std::string_view kAlphabet = "'=-+@\",; \t\n1a";
  Random random(1);
  Table table;
  std::string text = csv_row({"path", "label", "signer"});
  for (int row = 0; row < 3000; ++row) {
    std::vector<std::string>& cells = table.emplace_back(std::vector<std::string>{"", "", "x"});
    for (int i = 0; i < row % 8; ++i) cells[random.below(2)] += kAlphabet[random.below(kAlphabet.size())];
    text += csv_row(cells);
  }
  EXPECT_EQ(read_table(text), table);
}

}  // namespace
}  // namespace signet::io
