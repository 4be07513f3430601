#include <gmock/gmock.h>

#include <cmath>

#include "io/flow_field.hpp"
#include "io/flow_writer.hpp"
#include "io/npy.hpp"
#include "tests/support/files.hpp"

namespace signet::io {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using ::testing::ElementsAre;
using testing::error_of;
using ::testing::HasSubstr;

TEST(Npy, HeaderCountsTheRowsThatCame) {
  const testing::TemporaryFolder folder;
  NpyWriter writer(folder / "a.npy", {2});
  writer.append(std::vector<float>{1, 2});
  writer.append(std::vector<float>{3, 4, 5, 6});
  EXPECT_THROW(writer.append(std::vector<float>{7}), std::invalid_argument);
  EXPECT_FALSE(fs::exists(folder / "a.npy"));
  writer.commit();

  std::string bytes = testing::contents(folder / "a.npy");
  ASSERT_EQ(bytes.size(), 128 + 24);
  EXPECT_EQ(bytes.substr(0, 10), "\x93NUMPY\x01\x00\x76\x00"s);
  EXPECT_EQ(bytes.substr(148), "\0\0\xC0\x40"s);
  bytes = bytes.substr(10, 118);
  std::erase(bytes, ' ');
  EXPECT_EQ(bytes, "{'descr':'<f4','fortran_order':False,'shape':(3,2)}\n");
}

TEST(FlowField, FloFilesHaveMiddleburysLayout) {
  const testing::TemporaryFolder folder;
  const FlowField flow{{2, 1}, {1, 0, 0, -2}};
  const std::string bytes = "PIEH\2\0\0\0\1\0\0\0\0\0\x80\x3F\0\0\0\0\0\0\0\0\0\0\0\xC0"s;
  write_flo(folder / "a.flo", flow.view());
  EXPECT_EQ(testing::contents(folder / "a.flo"), bytes);
  EXPECT_EQ(read_flo(folder / "a.flo").xy, flow.xy);

  const auto error = [&](const std::string& text) { return error_of([&] { read_flo(folder.write("b.flo", text)); }); };
  EXPECT_THAT(error(bytes.substr(0, 27)), HasSubstr("b.flo: is cut off"));
  EXPECT_THAT(error("PIEH\xFF\xFF\xFF\x7F\xFF\xFF\xFF\x7F"), HasSubstr("b.flo: is cut off"));
  EXPECT_THAT(error("PIE"), HasSubstr("b.flo: is not a .flo file"));
}

TEST(FlowField, EndpointErrorLeavesOutUnknownPixels) {
  const FlowField flow{{4, 1}, {3, 4, 0, 0, 0, 0, 1, 1}}, truth{{4, 1}, {0, 0, 1.67e9F, 0, 0, NAN, 1, 2}};
  EXPECT_DOUBLE_EQ(endpoint_error(flow.view(), truth.view()), 3);
}

TEST(FlowField, EightBitForms) {
  const FlowField flow{{6, 1}, {0, 0, 20, 0, -20, 0, 0, 20, 0, -10, 50, 0}};
  EXPECT_THAT(to_bytes(flow.view(), 0, 20), ElementsAre(128, 255, 0, 128, 128, 255));
  EXPECT_THAT(to_bytes(flow.view(), 1, 20), ElementsAre(128, 128, 128, 255, 64, 128));
  // Still is white, right red, left blue-green, down yellow and up violet.
  const std::vector<int> colours = {255, 255, 255, 255, 0, 0, 0, 209, 255, 255, 229, 0, 171, 127, 255, 191, 0, 0};
  EXPECT_THAT(colour_wheel(flow.view(), 20).rgb, ::testing::Pointwise(::testing::DoubleNear(1), colours));
}

TEST(FlowWriter, FillsAFolderOfFlowAndNoOtherFolder) {
  const testing::TemporaryFolder folder;
  const auto write = [&](int pairs) {
    const auto writer = open_flow_writer({folder / "out/", FlowFormat::kDenseflow, 10}, {8, 8}, pairs, 25);
    for (int i = 0; i < pairs; ++i) writer->write(std::vector<float>(128, 5));
    writer->commit();
  };
  write(3);
  fs::permissions(folder / "out", fs::perms::owner_all);
  folder.write("out/.DS_Store", "x");
  write(2);
  EXPECT_EQ(fs::status(folder / "out").permissions(), fs::perms::owner_all);
  EXPECT_TRUE(fs::remove(folder / "out/.DS_Store"));
  EXPECT_EQ(std::distance(fs::recursive_directory_iterator(folder.path()), {}), 5);
  EXPECT_THAT(read_photo(folder / "out/flow_y_00001.jpg").rgb, ::testing::Each(191));
  EXPECT_THAT(testing::contents(folder / "out/flow_x_00000.jpg"), HasSubstr("\xFF\xC0\0\x0B\x08\0\x08\0\x08\x01"s))
      << "the frame header should name one channel";

  for (const std::string mine : {"img_00000.jpg", "flow_0001.flo", "flow_00000.flo", "flow_x_00007.jpg"}) {
    const fs::path path = folder.write("out/" + mine, "mine");
    EXPECT_THAT(error_of([&] { write(1); }), HasSubstr("holds " + mine));
    EXPECT_EQ(std::distance(fs::recursive_directory_iterator(folder.path()), {}), 6);
    fs::remove(path);
  }
}

}  // namespace
}  // namespace signet::io
