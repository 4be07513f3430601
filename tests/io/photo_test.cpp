#include "io/photo.hpp"

#include <gmock/gmock.h>
#include <stb/stb_image_write.h>

#include <algorithm>
#include <cmath>

#include "io/shuffle.hpp"
#include "tests/support/files.hpp"

namespace signet::io {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using testing::error_of;
using ::testing::HasSubstr;
using ::testing::StartsWith;

// Saved by Pillow: 16x8 pixels of grey 200 as a progressive JPEG, and 2x1 pixels, red and blue, as a lossless WebP.
constexpr std::string_view kProgressiveJpeg =
    "ffd8ffe000104a46494600010100000100010000ffdb004300080606070605080707070909080a0c140d0c0b0b0c1912130f141d1a1f1e1d"
    "1a1c1c20242e2720222c231c1c2837292c30313434341f27393d38323c2e333432ffc2000b080008001001011100ffc40015000101000000"
    "00000000000000000000000006ffda0008010100000001a47fffc40014100100000000000000000000000000000010ffda00080101000105"
    "023fffc40014100100000000000000000000000000000010ffda0008010100063f023fffc400141001000000000000000000000000000000"
    "10ffda0008010100013f213fffda00080101000000103fffc40014100100000000000000000000000000000010ffda0008010100013f103f"
    "ffd9";
constexpr std::string_view kWebp = "524946461e000000574542505650384c110000002f010000000f10f3bffff31f0e32a2ff0100";
// And 8x8 pixels of RGB 200, 100, 50 as a CMYK JPEG.
constexpr std::string_view kCmykJpeg =
    "ffd8ffee000e41646f626500640000000000ffdb004300010101010101010101010101010101010101010101010101010101010101010101"
    "01010101010101010101010101010101010101010101010101010101010101ffc000140800080008044311004d11005911004b1100ffc400"
    "1500010100000000000000000000000000000a08ffc40014100100000000000000000000000000000000ffda000e0443004d0059004b0000"
    "3f0048087c63cfe1ffd9";

std::string from_hex(std::string_view hex) {
  std::string bytes;
  for (std::size_t i = 0; i < hex.size(); i += 2) {
    bytes += static_cast<char>(std::stoi(std::string(hex.substr(i, 2)), nullptr, 16));
  }
  return bytes;
}

std::string little_endian(std::size_t value, int size) {
  std::string bytes;
  for (int i = 0; i < size; ++i) bytes += static_cast<char>(value >> 8 * i);
  return bytes;
}

std::string big_endian(std::size_t value, int size) {
  std::string bytes = little_endian(value, size);
  std::ranges::reverse(bytes);
  return bytes;
}

std::string tiff(const std::vector<std::pair<int, int>>& tags, const std::string& data = "") {
  std::string bytes = "II*\0"s + little_endian(8 + data.size(), 4) + data + little_endian(tags.size(), 2);
  for (const auto& [tag, value] : tags) {
    bytes += little_endian(tag, 2) + little_endian(3, 2) + little_endian(1, 4) + little_endian(value, 4);
  }
  return bytes + little_endian(0, 4);
}

std::string exif(int orientation) { return tiff({{0x112, orientation}}); }

Photo noise(int width, int height) {
  Photo photo{width, height, std::vector<std::uint8_t>(std::size_t{3} * width * height)};
  Random random(width, height);
  for (std::uint8_t& value : photo.rgb) value = random.below(256);
  return photo;
}

Photo gradient() {
  Photo photo{45, 31};
  for (int y = 0; y < photo.height; ++y) {
    for (int x = 0; x < photo.width; ++x) {
      for (const int value : {5 * x, 8 * y, 90}) photo.rgb.push_back(value);
    }
  }
  return photo;
}

void append(void* text, void* bytes, int count) {
  static_cast<std::string*>(text)->append(static_cast<const char*>(bytes), count);
}

std::string jpeg(const Photo& photo) {
  std::string bytes;
  stbi_write_jpg_to_func(append, &bytes, photo.width, photo.height, 3, photo.rgb.data(), 95);
  return bytes;
}

std::string png(const Photo& photo) {
  std::string bytes;
  stbi_write_png_to_func(append, &bytes, photo.width, photo.height, 3, photo.rgb.data(), 0);
  return bytes;
}

std::string bmp(const Photo& photo) {
  std::string bytes;
  stbi_write_bmp_to_func(append, &bytes, photo.width, photo.height, 3, photo.rgb.data());
  return bytes;
}

std::string ppm(const Photo& photo) {
  return (::testing::Message() << "P6 " << photo.width << ' ' << photo.height << " 255\n").GetString() +
         std::string(photo.rgb.begin(), photo.rgb.end());
}

std::string with_jpeg_exif(std::string bytes, const std::string& block) {
  return bytes.insert(2, "\xFF\xE1"s + big_endian(block.size() + 8, 2) + "Exif\0\0"s + block);
}

double mean_difference(const Photo& a, const Photo& b) {
  if (a.width != b.width || a.height != b.height) return INFINITY;
  double sum = 0;
  for (std::size_t i = 0; i < a.rgb.size(); ++i) sum += std::abs(a.rgb[i] - b.rgb[i]);
  return sum / static_cast<double>(a.rgb.size());
}

class PhotoTest : public ::testing::Test {
 protected:
  // The name misleads, and would be a pattern or a protocol to FFmpeg.
  Photo read(std::string_view bytes) const { return read_photo(folder.write("concat:%d.mp4", bytes)); }
  std::string refusal(std::string_view bytes) const {
    return error_of([&] { read(bytes); });
  }

  testing::TemporaryFolder folder;
};

TEST_F(PhotoTest, LosslessFormatsReadBackExactly) {
  const Photo photo = noise(37, 21);
  write_png(folder / "a.png", photo);
  EXPECT_EQ(mean_difference(read_photo(folder / "a.png"), photo), 0);
  EXPECT_EQ(mean_difference(read(bmp(photo)), photo), 0);
  EXPECT_EQ(mean_difference(read(ppm(photo)), photo), 0);
  EXPECT_EQ(mean_difference(read(from_hex(kWebp)), {2, 1, {255, 0, 0, 0, 0, 255}}), 0);
}

TEST_F(PhotoTest, ReadsTheJpegsThatCamerasWrite) {
  const std::string plain = jpeg(gradient());
  std::string without_tables = plain;  // stb_image_write uses the standard ones
  const std::size_t tables = plain.find("\xFF\xC4");
  without_tables.erase(tables, plain.find("\xFF\xDA") - tables);
  std::string stray = plain;
  stray.insert(stray.size() - 2, "\xFF\x01\x00\x07"s);

  for (const std::string& bytes : {plain, without_tables, stray, plain + "an appended video"}) {
    EXPECT_LT(mean_difference(read(bytes), gradient()), 1.5);
  }
  EXPECT_THAT(read(from_hex(kProgressiveJpeg)).rgb, ::testing::Each(200));
}

TEST_F(PhotoTest, ReadsCmykOnlyWhereTheFileSaysThatItIs) {
  std::string bytes = from_hex(kCmykJpeg);
  const Photo photo = read(bytes);
  EXPECT_THAT(std::vector(photo.rgb.begin(), photo.rgb.begin() + 3), ::testing::ElementsAre(200, 100, 50));
  bytes.erase(bytes.find("\xFF\xEE"), 16);  // Adobe's segment
  EXPECT_THAT(refusal(bytes), HasSubstr("four channels"));
}

TEST_F(PhotoTest, AppliesEveryOrientation) {
  // Stored as "abc/def". These follow the EXIF standard's table of where the first row and column belong.
  const std::string expected[] = {"abcdef", "cbafed", "fedcba", "defabc", "adbecf", "daebfc", "fcebda", "cfbead"};
  const auto grey = [](int width, const std::string& letters) {
    Photo photo{width, 6 / width};
    for (const char letter : letters) photo.rgb.insert(photo.rgb.end(), 3, letter);
    return photo;
  };
  for (int orientation = 1; orientation <= 8; ++orientation) {
    SCOPED_TRACE(orientation);
    const Photo upright = grey(orientation < 5 ? 3 : 2, expected[orientation - 1]);
    std::string in_png = png(grey(3, "abcdef"));
    in_png.insert(33, big_endian(exif(orientation).size(), 4) + "eXIf" + exif(orientation) + "CRC!");
    EXPECT_EQ(mean_difference(read(in_png), upright), 0);

    const std::string in_tiff =
        tiff({{0x100, 3}, {0x101, 2}, {0x102, 8}, {0x106, 1}, {0x111, 8}, {0x112, orientation}, {0x117, 6}},
             "abcdef" + std::string(70'000, '\0'));
    EXPECT_EQ(mean_difference(read(in_tiff), upright), 0);
  }
}

TEST_F(PhotoTest, FindsTheOrientationInJpegAndWebp) {
  EXPECT_EQ(read(with_jpeg_exif(jpeg(gradient()), exif(6))).width, gradient().height);
  EXPECT_EQ(read(with_jpeg_exif(jpeg(gradient()), exif(9))).width, gradient().width);
  EXPECT_EQ(read(with_jpeg_exif(jpeg(gradient()), "II*")).width, gradient().width);

  std::string webp = from_hex(kWebp) + "EXIF" + little_endian(exif(8).size(), 4) + exif(8);
  webp.replace(4, 4, little_endian(webp.size() - 8, 4));
  EXPECT_EQ(mean_difference(read(webp), {1, 2, {0, 0, 255, 255, 0, 0}}), 0);
}

TEST_F(PhotoTest, RefusesAPhotoCutOffAnywhere) {
  const Photo photo = noise(5, 4);
  const std::string with_thumbnail = with_jpeg_exif(jpeg(photo), exif(1) + from_hex(kProgressiveJpeg));
  for (const std::string& bytes :
       {with_thumbnail, from_hex(kProgressiveJpeg), png(photo), bmp(photo), ppm(photo), from_hex(kWebp)}) {
    ASSERT_EQ(refusal(bytes), "");
    for (std::size_t size = 0; size + 4 < bytes.size(); ++size) {
      ASSERT_THAT(refusal(bytes.substr(0, size)), StartsWith(folder.path())) << size << " of " << bytes.size();
    }
  }
}

TEST_F(PhotoTest, SaysWhyAFileIsRefusedAndPrintsNothing) {
  std::string huge_png = png(noise(1, 1)), huge_jpeg = jpeg(noise(1, 1));
  huge_png.replace(16, 8, 8, '\xFF');
  huge_jpeg.replace(huge_jpeg.find("\xFF\xC0") + 5, 4, big_endian(60'000, 2) + big_endian(50'000, 2));

  ::testing::internal::CaptureStderr();
  EXPECT_THAT(refusal(huge_png), HasSubstr("4294967295x4294967295 pixels"));
  EXPECT_THAT(refusal(huge_jpeg), HasSubstr("50000x60000 pixels"));
  EXPECT_THAT(refusal("P6 16000 16000 255\nabc"), HasSubstr("more than the limit"));
  EXPECT_THAT(refusal(""), HasSubstr("is empty"));
  EXPECT_THAT(refusal("\n<!DOCTYPE html><html>Not found</html>"), HasSubstr("web page"));
  EXPECT_THAT(refusal("\0\0\0\x18"s + "ftypheic" + std::string(12, '\0')), HasSubstr("HEIC"));
  EXPECT_THAT(refusal("RIFF\x24\0\0\0WAVEfmt "s + std::string(40, '\0')), HasSubstr("video or sound"));
  EXPECT_THAT(refusal("ffconcat version 1.0\nfile other.png\n"), HasSubstr("not a photo"));
  EXPECT_THAT(refusal(tiff({{0x100, 1}, {0x101, 1}, {0x103, 7}, {0x111, 8}}, "jpeg")), HasSubstr("save it as JPEG"));
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
}

// The triangle filter by its definition, in float64.
std::vector<double> exact_weights(int inputs, int outputs, int output) {
  const double scale = static_cast<double>(inputs) / outputs;
  std::vector<double> weights(inputs);
  double sum = 0;
  for (int i = 0; i < inputs; ++i) {
    sum += weights[i] = std::max(0.0, 1 - std::abs(i + 0.5 - (output + 0.5) * scale) / std::max(scale, 1.0));
  }
  for (double& weight : weights) weight /= sum;
  return weights;
}

TEST(Resize, RoundsTheExactTriangleFilter) {
  Random random(1);
  const auto extent = [&](int most) { return 1 + static_cast<int>(random.below(most)); };
  for (int round = 0; round < 60; ++round) {
    const Photo photo = noise(extent(round % 4 == 0 ? 300 : 20), extent(20));
    const int width = extent(16), height = extent(16);
    std::vector<std::uint8_t> out(std::size_t{3} * width * height);
    resize(photo, width, height, out);
    for (int i = 0; i < std::ssize(out); ++i) {
      const std::vector<double> across = exact_weights(photo.width, width, i / 3 % width);
      const std::vector<double> down = exact_weights(photo.height, height, i / 3 / width);
      double exact = 0;
      for (int pixel = 0; pixel < photo.width * photo.height; ++pixel) {
        exact += across[pixel % photo.width] * down[pixel / photo.width] * photo.rgb[3 * pixel + i % 3];
      }
      ASSERT_NEAR(out[i], exact, 0.6) << photo.width << 'x' << photo.height << " to " << width << 'x' << height;
    }
  }
}

TEST(Resize, CropsTheCentreOfThePhotoAtItsShortSide) {
  const Photo photo = noise(50, 21);  // 19x8 at a short side of 8, whose margins of 7.5 and 1.5 round to 8 and 2
  std::vector<std::uint8_t> whole(std::size_t{3} * 19 * 8), centre(std::size_t{3} * 4 * 5);
  resize(photo, 19, 8, whole);
  resize(photo, 4, 5, centre, 8);
  for (int i = 0; i < std::ssize(centre); ++i) ASSERT_EQ(centre[i], whole[((i / 12 + 2) * 19 + 8) * 3 + i % 12]);
  EXPECT_THROW(resize(photo, 4, 5, centre, 4), std::invalid_argument);
}

TEST(Resize, KeepsWhiteWhiteAndRefusesWrongBuffers) {
  const Photo white{4001, 3, std::vector<std::uint8_t>(std::size_t{3} * 4001 * 3, 255)};
  std::vector<std::uint8_t> out(std::size_t{3} * 3 * 7);
  resize(white, 3, 7, out);
  EXPECT_THAT(out, ::testing::Each(255));
  EXPECT_THROW(resize(white, 3, 8, out), std::invalid_argument);
}

TEST_F(PhotoTest, LoadsManyAndNamesTheBadOnes) {
  constexpr std::size_t kBytes = std::size_t{3} * 6 * 4;
  std::vector<fs::path> paths;
  std::vector<std::uint8_t> expected(40 * kBytes), out(40 * kBytes, 1);
  for (int i = 0; i < 40; ++i) {
    const Photo photo = noise(1 + i, 9);
    const bool bad = i == 7 || i == 31;
    paths.push_back(folder.write(std::to_string(i), bad ? "" : i % 2 == 0 ? png(photo) : bmp(photo)));
    if (!bad) resize(photo, 6, 4, std::span(expected).subspan(i * kBytes, kBytes));
  }
  for (const std::span<std::uint8_t> place : {std::span(out), std::span<std::uint8_t>()}) {
    const std::vector<Problem> problems = load_photos(paths, 6, 4, place);
    ASSERT_EQ(problems.size(), 2U);
    EXPECT_EQ(problems[0].index, 7U);
    EXPECT_EQ(problems[1].message, paths[31].string() + ": is empty");
  }
  EXPECT_EQ(out, expected);
}

TEST(AwkwardPhotos, DecodeToTheReferenceOrAreRefusedByName) {
  const fs::path root = testing::real_data("awkward");
  SIGNET_SKIP_WITHOUT(root);
  const Photo reference = read_photo(root / "photos/reference.png");
  for (const fs::path& path : fs::directory_iterator(root / "photos")) {
    EXPECT_LT(mean_difference(read_photo(path), reference), 3) << path;
  }
  for (const char* kind : {"refuse", "clips"}) {
    for (const fs::path& path : fs::directory_iterator(root / kind)) {
      EXPECT_THAT(error_of([&] { read_photo(path); }), StartsWith(path.string() + ": "));
    }
  }
}

}  // namespace
}  // namespace signet::io
