// Data sets' indexes, photos' headers and optical flow.

#include <algorithm>

#include "io/csv.hpp"
#include "io/data_set.hpp"
#include "io/file.hpp"
#include "io/flow_field.hpp"
#include "io/jpeg.hpp"
#include "io/photo_header.hpp"
#include "io/split.hpp"
#include "tests/fuzz/target.hpp"

namespace signet::fuzz {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using Seeds = std::vector<std::string>;

void index_and_split(const fs::path& file) {
  io::DataSet data = io::index_data(std::vector{file});
  io::naming_the_file(file, [&] { io::split(data, {}); });
  for (const io::Sample& sample : data.samples) {
    require(sample.label >= 0 && sample.label < std::ssize(data.classes), "a label is one of the classes");
    require(sample.part != io::Part::kUnassigned, "a split gives every sample a part");
  }
}

void read_csv(const fs::path& file) {
  const std::vector<io::CsvRow> rows = io::read_csv(file, {"path", "label"});
  std::string text = io::csv_row({"path", "label", "row"});
  for (const io::CsvRow& row : rows) text += io::csv_row({row.cells[0], row.cells[1], "1"});
  const fs::path copy = file.parent_path() / "copy.csv";
  put(copy, text);
  const std::vector<io::CsvRow> again = io::read_csv(copy, {"path", "label"});
  require(std::ranges::equal(rows, again, {}, &io::CsvRow::cells, &io::CsvRow::cells), "rows are written as read");
  index_and_split(file);
}

Seeds csv_seeds(const fs::path& folder) {
  for (const char* name : {"1", "2", "3", "4", "5", "6"}) put(folder / name, name);
  return {"path,label\n1,a\n2,a\n3,a\n4,b\n5,b\n6,b\n",
          "\uFEFFsep=;\r\nA title\r\nLabel;Path;Signer\r\na;1;07\r\n\r\n\"=b\"\"\";.\\2;7\r\nA;3;é\r\n'=b;4;7\r\n",
          "path\tlabel\tsplit\n1\t01\ttrain\n2\t\"x\ny\"\tTraining\n3\t01\tval\n4\t1\ttest\n"};
}

void read_photo_header(const fs::path& file) {
  const io::PhotoHeader header = io::read_photo_header(contents(file));
  require(header.width >= 0 && header.height >= 0, "a photo's size is not negative");
  require(header.orientation >= 1 && header.orientation <= 8, "an orientation is one of EXIF's eight");
  if (header.format == io::PhotoFormat::kUnknown || header.cut_off) throw io::FileError(file, "is no whole photo");
}

Seeds photo_seeds(const fs::path& folder) {
  const io::Photo photo{2, 1, {1, 2, 3, 4, 5, 6}};
  io::write_png(folder / "png", photo);
  io::write_jpeg(folder / "jpeg", {photo.width, photo.height}, photo.rgb);
  const std::string turned = "II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0"s;
  return {contents(folder / "png").insert(33, "\0\0\0\x1A"s + "eXIf" + turned + "1234"),
          contents(folder / "jpeg").insert(2, "\xFF\xE1\0\x22"s + "Exif\0\0"s + turned),
          "RIFF\x26\0\0\0WEBPEXIF\x1A\0\0\0"s + turned,
          turned,
          "BM\x06\0\0\0"s,
          "GIF89a\0;"s};
}

void read_flo(const fs::path& file) {
  const io::FlowField flow = io::read_flo(file);
  require(flow.xy.size() == 2 * flow.size.pixels(), "each pixel has two numbers");
  io::endpoint_error(flow.view(), flow.view());
  io::colour_wheel(flow.view(), io::longest_motion(flow.view()));
  io::to_bytes(flow.view(), 1, 20);
}

Seeds flo_seeds(const fs::path& folder) {
  io::write_flo(folder / "seed", io::FlowField{{1, 2}, {0.5F, -3, 1e10F, 0}}.view());
  return {contents(folder / "seed")};
}

}  // namespace

std::vector<Target> data_targets() {
  return {{"csv", read_csv, csv_seeds}, {"photo-header", read_photo_header, photo_seeds}, {"flo", read_flo, flo_seeds}};
}

}  // namespace signet::fuzz
