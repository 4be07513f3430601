// The files that list a data set's samples, and those that say where a photo's objects are.

#include <algorithm>
#include <cmath>

#include "io/box_labels.hpp"
#include "io/csv.hpp"
#include "io/data_set.hpp"
#include "io/file.hpp"
#include "io/split.hpp"
#include "tests/fuzz/target.hpp"

namespace signet::fuzz {
namespace {

namespace fs = std::filesystem;
using Seeds = std::vector<std::string>;

void index_and_split(const fs::path& file, io::Medium medium) {
  io::DataSet data = io::index_data(std::vector{file}, medium);
  io::naming_the_file(file, [&] { io::split(data, {}); });
  for (const io::Sample& sample : data.samples) {
    require(sample.label >= 0 && sample.label < std::ssize(data.classes), "a label is one of the classes");
    require(sample.part != io::Part::kUnassigned, "a split gives every sample a part");
    require(sample.span.start >= 0 && sample.span.start < sample.span.end, "a span runs forwards");
  }
}

// Each has other bytes, so none is taken for a copy.
void put_samples(const fs::path& folder, const char* extension) {
  io::make_folders(folder);
  for (const std::string name : {"1", "2", "3", "4", "5", "6"}) put(folder / (name + extension), name + extension);
}

void read_csv(const fs::path& file) {
  const std::vector<io::CsvRow> rows = io::read_csv(file, {"path", "label"});
  std::string text = io::csv_row({"path", "label", "row"});
  for (const io::CsvRow& row : rows) text += io::csv_row({row.cells[0], row.cells[1], "1"});
  const fs::path copy = file.parent_path() / "copy.csv";
  put(copy, text);
  const std::vector<io::CsvRow> again = io::read_csv(copy, {"path", "label"});
  require(std::ranges::equal(rows, again, {}, &io::CsvRow::cells, &io::CsvRow::cells), "rows are written as read");
  index_and_split(file, io::Medium::kPhotos);
}

Seeds csv_seeds(const fs::path& folder) {
  put_samples(folder, "");
  return {"path,label\n1,a\n2,a\n3,a\n4,b\n5,b\n6,b\n",
          "\uFEFFsep=;\r\nA title\r\nLabel;Path;Signer\r\na;1;07\r\n\r\n\"=b\"\"\";.\\2;7\r\nA;3;é\r\n'=b;4;7\r\n",
          "path\tlabel\tsplit\n1\t01\ttrain\n2\t\"x\ny\"\tTraining\n3\t01\tval\n4\t1\ttest\n"};
}

void read_clip_list(const fs::path& file) { index_and_split(file, io::Medium::kClips); }

Seeds clip_list_seeds(const fs::path& folder) {
  put_samples(folder, ".avi");
  put(folder / "class.csv", "sClass,sDetail\nc001,one\nc002,two\n");
  return {"path;label;start;end\n1.avi;a;;0,5\n1.avi;b;1:02,5;0:01:03\n2.avi;a;1;\n3.avi;b;;\n",
          "1.avi 6.avi 1\r\n2.avi 6.avi 001\r\n3.avi\t6.avi\t2\r\n4.avi 6.avi 2\r\n5.avi 6.avi 3\r\n"};
}

void read_wlasl_index(const fs::path& file) {
  const fs::path named = file.parent_path() / "index.json";
  fs::rename(file, named);
  index_and_split(named, io::Medium::kClips);
}

Seeds wlasl_seeds(const fs::path& folder) {
  put_samples(folder / "videos", ".mp4");
  put_samples(folder / "raw_videos", "0.mp4");
  put(folder / "wlasl_class_list.txt", "0\tbook\n1\tdrink\n");
  return {R"([{"gloss":"a","instances":[{"video_id":"1","split":"train","signer_id":1},
{"video_id":10,"split":"val","frame_start":2,"frame_end":-1},{"video_id":"9","split":"test","url":"youtube/1234"}]},
{"gloss":"b","instances":[{"video_id":"2","split":"train"}]}])",
          R"({"1":{"subset":"train","action":[0,1,9]},"2":{"subset":"train","action":[1]},
"3":{"subset":"val","action":[1]}})"};
}

void check_boxes(const std::vector<io::TrueBox>& boxes) {
  for (const io::TrueBox& box : boxes) {
    require(std::isfinite(box.left + box.top + box.width * box.height), "a box is finite");
    require(box.label >= 0 && box.label < io::kMaxBoxClasses, "a box has a class");
  }
}

void read_yolo_labels(const fs::path& file) {
  check_boxes(io::naming_the_file(file, [&] { return io::parse_yolo_labels(contents(file)); }));
}

Seeds yolo_seeds(const fs::path& /*folder*/) {
  return {"0 0.5 0.5 .25 1e-1\n# none\n12, 1, 1, 0, 0\n", "\uFEFF1;0,5;0,5;0,1;0,2\r\n;;;;\r\n"};
}

void read_wider_labels(const fs::path& file) {
  for (const auto& record : io::naming_the_file(file, [&] { return io::parse_wider_labels(contents(file)); })) {
    check_boxes(record.boxes);
  }
}

Seeds wider_seeds(const fs::path& /*folder*/) {
  return {"0--Parade/a.jpg\n2\n1 2 3 4 0 0 0 1 0 0 \n-5 6 7 8\nb\\c.jpg\r\n0\r\n0 0 0 0 0 0 0 0 0 0\r\n"};
}

}  // namespace

std::vector<Target> list_targets() {
  return {{"csv", read_csv, csv_seeds},
          {"clip-list", read_clip_list, clip_list_seeds},
          {"wlasl-index", read_wlasl_index, wlasl_seeds},
          {"yolo-labels", read_yolo_labels, yolo_seeds},
          {"wider-labels", read_wider_labels, wider_seeds}};
}

}  // namespace signet::fuzz
