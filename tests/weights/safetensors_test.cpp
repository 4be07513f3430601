#include "weights/safetensors.hpp"

#include <gmock/gmock.h>

#include <algorithm>

#include "tests/support/files.hpp"

namespace signet::weights {
namespace {

using namespace std::string_literals;
using testing::error_of;
using ::testing::HasSubstr;

std::string file_of(const std::string& header, const std::string& data = "") {
  std::string bytes;
  for (int i = 0; i < 8; ++i) bytes += static_cast<char>(header.size() >> 8 * i);
  return bytes + header + data;
}

std::span<const std::byte> bytes_of(std::string_view text) { return std::as_bytes(std::span(text)); }

class SafetensorsTest : public ::testing::Test {
 protected:
  SafetensorsFile read(std::string_view bytes) const { return SafetensorsFile(folder.write("model", bytes)); }
  std::string refusal(std::string_view bytes) const {
    const std::string message = error_of([&] { read(bytes); });
    EXPECT_THAT(message, ::testing::StartsWith(folder / "model"));
    return message;
  }

  testing::TemporaryFolder folder;
};

TEST_F(SafetensorsTest, WritesTheSameAlignedBytesInAnyOrder) {
  std::vector<NamedTensor> tensors = {{"a", "U8", {3}, bytes_of("xyz")}, {"b", "F32", {}, bytes_of("1234")}};
  const std::string header = R"({"__metadata__":{"k":"v"},"a":{"data_offsets":[4,7],"dtype":"U8","shape":[3]},)"
                             R"("b":{"data_offsets":[0,4],"dtype":"F32","shape":[]}})";
  for (int order = 0; order < 2; ++order) {
    write_safetensors(folder / "out", tensors, {{"k", "v"}});
    EXPECT_EQ(testing::contents(folder / "out"), file_of(header + std::string(-header.size() % 8, ' '), "1234xyz"));
    std::ranges::reverse(tensors);
  }
}

TEST_F(SafetensorsTest, ReadsWhatTheFormatAllows) {
  const SafetensorsFile file = read(file_of(R"({"z": {"dtype": "BF16", "shape": [1, 2], "data_offsets": [1, 5]},
      "empty": {"shape": [0, 9], "dtype": "F64", "data_offsets": [1, 1]}, "__metadata__": {"shape": "\u00e9"},
      "scalar": {"dtype": "BOOL", "shape": [], "data_offsets": [0, 1]}}   )",
                                            "\1abcd"));
  EXPECT_EQ(file.metadata(), (Metadata{{"shape", "\u00e9"}}));
  ASSERT_EQ(file.tensors().size(), 3U);
  EXPECT_EQ(file.tensors()[0].name, "empty");
  ASSERT_NE(file.find("z"), nullptr);
  EXPECT_EQ(file.find("z")->dtype, "BF16");
  EXPECT_EQ(file.find("z")->shape, (std::vector<std::int64_t>{1, 2}));
  EXPECT_TRUE(std::ranges::equal(file.find("z")->bytes, bytes_of("\x61\x62\x63\x64")));
  EXPECT_EQ(file.find("y"), nullptr);
  EXPECT_TRUE(read(file_of(R"({"__metadata__":null})")).tensors().empty());
}

TEST_F(SafetensorsTest, RefusesATensorThatBreaksTheFormat) {
  const std::pair<std::string, const char*> cases[] = {
      {R"("dtype":"F31","shape":[1],"data_offsets":[0,4])", "tensor 't' has the unknown dtype 'F31'"},
      {R"("dtype":"F32","shape":[2],"data_offsets":[0,4])", "tensor 't' has 4 bytes, which is not the size of F32 [2]"},
      {R"("dtype":"F32","shape":[4611686018427387905],"data_offsets":[0,4])", "not the size"},
      {R"("dtype":"U8","shape":[3],"data_offsets":[1,4])", "tensor 't' lies at offsets 1 to 4"},
      {R"("dtype":"U8","shape":[3],"data_offsets":[0,3])", "from offset 3 belongs to no tensor"},
      {R"("dtype":"U8","shape":[999999999999],"data_offsets":[0,999999999999])", "is cut off: tensor 't'"},
      {R"("dtype":"U8","shape":[4],"data_offsets":[0,4]},"u":{"dtype":"U8","shape":[1],"data_offsets":[3,4])",
       "tensor 'u' lies at offsets 3 to 4"},
      {R"("dtype":"U8","shape":[4],"data_offsets":[0,4]},"t":{)", "names 't' twice"},
      {R"("dtype":"U8","dtype":"U8")", "names 'dtype' twice"},
      {R"("dtype":"U8","data_offsets":[0,4])", "does not give tensor 't'"},
      {R"("dtype":"U8","shape":[4],"data_offsets":[4])", "does not give tensor 't'"},
      {R"("shape":[-4])", "a negative number where the format allows none, in 't' at 'shape'"},
      {R"("shape":[4.0])", "a fraction"},
      {R"("shape":[9223372036854775808])", "too large a number"},
      {R"("shape":"4")", "has text"},
      {R"("shape":)" + std::string(1'000'000, '['), "has a list"},
      {R"("shape":{})", "has an object"},
  };
  for (const auto& [fields, cause] : cases) {
    EXPECT_THAT(refusal(file_of(R"({"t":{)" + fields + "}}", "1234")), HasSubstr(cause));
  }
}

TEST_F(SafetensorsTest, RefusesAFileThatBreaksTheFormat) {
  EXPECT_THAT(refusal("PK\3\4 and so on"), HasSubstr("is not a safetensors file"));
  EXPECT_THAT(refusal(std::string(8, '\xFF') + "{}"), HasSubstr("more than the limit"));
  EXPECT_THAT(refusal(file_of("{} x")), HasSubstr("not valid JSON at byte 4"));
  EXPECT_THAT(refusal(file_of("{}\0x"s)), HasSubstr("zero byte"));
  EXPECT_THAT(refusal(file_of(R"({"t":[1]})")), HasSubstr("has a list"));
  EXPECT_THAT(refusal(file_of(R"({"__metadata__":{"k":1}})")), HasSubstr("in '__metadata__' at 'k'"));

  const std::string whole = file_of(R"({"t":{"dtype":"U8","shape":[4],"data_offsets":[0,4]}})", "1234");
  for (std::size_t size = 0; size < whole.size(); ++size) {
    EXPECT_THAT(refusal(whole.substr(0, size)), HasSubstr(size > 8 ? "is cut off" : "is not a safetensors file"));
  }
}

TEST_F(SafetensorsTest, WritesNothingThatItCouldNotRead) {
  const auto error = [&](const std::vector<NamedTensor>& tensors) {
    return error_of([&] { write_safetensors(folder / "out", tensors); });
  };
  EXPECT_THAT(error({{"t", "F32", {2}, bytes_of("1234")}}), HasSubstr("tensor 't' has 4 bytes"));
  EXPECT_THAT(error({{"t", "U8", {0}}, {"t", "F32", {0}}}), HasSubstr("the name 't' is taken"));
  EXPECT_THAT(error({{"__metadata__", "U8", {0}}}), HasSubstr("is taken"));
  EXPECT_THAT(error({{"\xFF", "U8", {0}}}), HasSubstr("not UTF-8"));
  EXPECT_FALSE(std::filesystem::exists(folder / "out"));
}

}  // namespace
}  // namespace signet::weights
