// Reading other tools' files, and making models of them. tests/frameworks/check_convert.py compares with those tools.

#include "weights/convert.hpp"

#include <numeric>

#include "io/photo.hpp"
#include "tests/support/tensors.hpp"
#include "weights/darknet_cfg.hpp"
#include "weights/keras_sequential.hpp"
#include "weights/labels.hpp"
#include "weights/match.hpp"

namespace signet::weights {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using ::testing::AllOf;
using ::testing::ElementsAre;
using testing::error_of;
using testing::Floats;
using ::testing::HasSubstr;
using testing::real_data;

template <class T>
std::string bytes_of(const std::vector<T>& numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(T)};
}

// ---- Pickles by hand, in the forms of 2017 that no present PyTorch writes

std::string text(const std::string& letters) { return "U"s + static_cast<char>(letters.size()) + letters; }

std::string tuple(const std::vector<int>& numbers) {
  std::string pickled = "(";
  for (const int number : numbers) pickled += "J" + bytes_of(std::vector{number});
  return pickled + "t";
}

// The arguments that make a tensor of the one storage.
std::string view(char first, const std::vector<int>& shape, const std::vector<int>& strides) {
  return "((" + text("storage") + "ctorch\nFloatStorage\n" + text("0") + text("cuda:0") + "K\x06NtQK" + first +
         tuple(shape) + tuple(strides) + "t";
}

std::string rebuilt(const std::string& arguments) { return "ctorch._utils\n_rebuild_tensor\n" + arguments + "R"; }

// Its storage holds the floats 0 to 5.
std::string torch_stream(const std::string& object) {
  return "\x80\x02\x8A\x0A\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19.\x80\x02M\xE9\x03.\x80\x02}.\x80\x02" + object +
         ".\x80\x02]" + text("0") + "a." + bytes_of<std::int64_t>({6}) + bytes_of<float>({0, 1, 2, 3, 4, 5});
}

class ConvertTest : public ::testing::Test {
 protected:
  TensorFile read(std::string_view bytes) const { return read_tensors(folder.write("weights", bytes)); }

  std::string refusal(std::string_view bytes) const {
    const std::string message = error_of([&] { read(bytes); });
    EXPECT_THAT(message, ::testing::StartsWith(folder / "weights"));
    return message;
  }

  std::vector<std::string> labels(std::string_view bytes, int count) const {
    return read_labels(folder.write("labels", bytes), count);
  }

  static bool lacks_hdf5(const fs::path& file) {
    return error_of([&] { read_tensors(file); }).contains("libhdf5-dev");
  }

  testing::TemporaryFolder folder;
  fs::path out = folder / "out.safetensors";
  Device cpu = Device::open("cpu");
};

TEST_F(ConvertTest, ReadsThePicklesOfPython2AndTheOldestTensors) {
  const std::string built = "ctorch\nFloatTensor\n)R" + view(1, {2}, {3}) + "b";
  const TensorFile file =
      read(torch_stream("ccollections\nOrderedDict\n](](" + text("turned") + rebuilt(view(0, {3, 2}, {1, 3})) + "e](" +
                        text("old") + "ctorch.nn.parameter\nParameter\n" + built + "\x85Ree\x85R"));
  ASSERT_EQ(file.tensors.size(), 2U);
  EXPECT_EQ(file.tensors[0].name + " " + describe_type(file.tensors[0]), "turned F32 [3, 2]");
  EXPECT_THAT(floats_of(file.tensors[0]), ElementsAre(0, 3, 1, 4, 2, 5));
  EXPECT_THAT(floats_of(file.tensors[1]), ElementsAre(1, 4));
}

TEST_F(ConvertTest, RefusesPicklesThatNameCodeOrClaimTooMuch) {
  const auto with = [&](const std::string& value) {
    return refusal(torch_stream("}" + text("w") + value + "s" + text("sound") + rebuilt(view(0, {6}, {1})) + "s"));
  };
  EXPECT_THAT(with("cos\ngetcwd\n)R"), AllOf(HasSubstr("os.getcwd"), HasSubstr("allow-list"), HasSubstr("offset 31")));
  EXPECT_THAT(with(text("builtins") + text("print") + "\x93"), HasSubstr("builtins.print"));
  EXPECT_THAT(with("(ios\ngetcwd\n"), HasSubstr("instruction 0x69"));
  EXPECT_THAT(with(rebuilt(view(1, {2, 3}, {3, 1}))), HasSubstr("w reaches outside its storage"));
  EXPECT_THAT(with(rebuilt(view(5, {2}, {-1}))), HasSubstr("w reaches outside its storage"));
  EXPECT_THAT(with(rebuilt(view(0, {1 << 30, 1 << 30}, {0, 0}))), HasSubstr("w claims far more bytes"));
  EXPECT_THAT(with("]qXhXa"), HasSubstr("nested"));  // a list that holds itself
  std::string doubling = "N";
  for (int i = 0; i < 30; ++i) doubling += "q\x01h\x01\x86";
  EXPECT_THAT(with(doubling), HasSubstr("claims far more bytes"));
}

TEST_F(ConvertTest, RefusesATensorThatIsNegatedLazily) {
  const auto with_bit = [](const std::string& name) {
    std::string arguments = view(0, {6}, {1});
    arguments.insert(arguments.size() - 1, "\x89}}" + text(name) + "\x88s");
    return torch_stream("ctorch._utils\n_rebuild_tensor_v2\n" + arguments + "R");
  };
  EXPECT_THAT(refusal(with_bit("neg")), HasSubstr("negative bit"));
  EXPECT_THAT(floats_of(read(with_bit("conj")).tensors.at(0)), ElementsAre(0, 1, 2, 3, 4, 5));
}

TEST_F(ConvertTest, PassesOverACheckpointsMetadata) {
  for (const std::string& value :
       {"ctorch\nfloat16\n"s, "cargparse\nNamespace\n)\x81}" + text("rate") + "K\x01sb",
        "cnumpy._core.multiarray\nscalar\ncnumpy\ndtype\n" + text("f8") + "\x85R" + text("12345678") + "\x86R"}) {
    const std::string pickled = "}" + text("note") + value + "s" + text("w") + rebuilt(view(0, {6}, {1})) + "s";
    EXPECT_EQ(read(torch_stream(pickled)).tensors.size(), 1U);
  }
}

TEST_F(ConvertTest, RefusesEveryCutOfAStream) {
  const std::string whole = torch_stream(rebuilt(view(0, {6}, {1})));
  for (std::size_t size = 1; size < whole.size(); ++size)
    EXPECT_THAT(refusal(whole.substr(0, size)), HasSubstr("offset"));
}

TEST_F(ConvertTest, ReadsBothHeadersOfDarknet) {
  const std::string values = bytes_of<float>({1.5F, -2});
  EXPECT_THAT(floats_of(read(bytes_of<int>({0, 1, 0, 99}) + values).tensors.at(0)), ElementsAre(1.5F, -2));
  EXPECT_THAT(floats_of(read(bytes_of<int>({0, 2, 5, 99, 0}) + values).tensors.at(0)), ElementsAre(1.5F, -2));
  EXPECT_THAT(refusal(bytes_of<int>({0, 2, 5, 99, 0}) + "12345"), HasSubstr("cut off at offset 25"));
  EXPECT_THAT(convert({folder.write("net.weights", bytes_of<int>({0, 1, 0, 99}) + values), out}).notes,
              ::testing::Contains(HasSubstr("may be cut off")));
}

TEST_F(ConvertTest, SaysWhatAFailedDownloadIs) {
  EXPECT_THAT(refusal("\n<!DOCTYPE html>"), HasSubstr("web page"));
  EXPECT_THAT(refusal("version https://git-lfs.github.com/spec/v1\n"), HasSubstr("git lfs pull"));
  EXPECT_THAT(refusal(std::string(100, '\0')), HasSubstr("holds no weights"));
}

TEST_F(ConvertTest, WidensHalvesExactly) {
  const std::vector<std::uint16_t> bits{0x3C00, 0xC500, 0x7BFF, 0x0001, 0x0400, 0xFC00};
  EXPECT_THAT(floats_of({"", "F16", {6}, std::as_bytes(std::span(bits))}),
              ElementsAre(1, -5, 65504, 0x1p-24F, 0x1p-14F, -INFINITY));
}

TEST_F(ConvertTest, ReadsLabelsAsPeopleSaveThem) {
  for (const char* bytes :
       {"A\nthumbs up\n7", "\uFEFFA\r\nthumbs up \r\n\r\n7\r\n\r\n", "A\rthumbs up\r7\r", "0 A\n1 thumbs up\n2 7\n",
        "1\tA\n2\t\"thumbs up\"\n3\t7\n", "A, thumbs up, 7\n", "A,\nthumbs up,\n7,\n,\n", "2,7\n0,A\n1,thumbs up",
        "1. A\n2. thumbs up\n3. 7", "01) A\n02) thumbs up\n03) 7", "0 - A\n1 - thumbs up\n2 - 7"}) {
    EXPECT_THAT(labels(bytes, 3), ElementsAre("A", "thumbs up", "7")) << bytes;
  }
  EXPECT_THAT(error_of([&] { labels("a,yes\nb,no", 2); }), HasSubstr("several columns"));
  EXPECT_THAT(error_of([&] { labels("a\n\"  \"", 2); }), HasSubstr("a blank name for output 1"));
  EXPECT_THAT(labels("1 up\n7 up", 2), ElementsAre("1 up", "7 up"));
  EXPECT_THAT(labels("crane\ntench, Tinca\nCrane", 3), ElementsAre("crane", "tench, Tinca", "Crane (2)"));
  EXPECT_THAT(error_of([&] { labels("label\na\nb", 2); }), HasSubstr("3 names (label, a, b), but the model has 2"));
}

TEST_F(ConvertTest, NeverGuessesWhatTheNumbersInLabelsMean) {
  for (const char* bytes : {"1 finger\n2 fingers\n3 fingers", "2 hands\n1 hand\n0 hands", "0 hands\n1 hand\n2 hands",
                            "A 2\nB 0\nC 1", "A: 0\nB: 1\nC: 2"}) {
    EXPECT_THAT(error_of([&] { labels(bytes, 3); }), HasSubstr("part of the names")) << bytes;
  }
  EXPECT_THAT(error_of([&] { labels("1. A\n3. B", 2); }), HasSubstr("left out"));
  EXPECT_THAT(labels("\"2 hands\"\n\"1 hand\"", 2), ElementsAre("2 hands", "1 hand"));
  EXPECT_THAT(labels("Class 2\nClass 1", 2), ElementsAre("Class 2", "Class 1"));
  EXPECT_THAT(labels("2.5 l\n1.5 l", 2), ElementsAre("2.5 l", "1.5 l"));
  EXPECT_THAT(labels("[blank]\nA", 2), ElementsAre("[blank]", "A"));
  for (const char* bytes : {R"(["A", "B"])", "[\nA,\nB]", "{0: A, 1: B}"}) {
    EXPECT_THAT(error_of([&] { labels(bytes, 2); }), HasSubstr("JSON"));
  }
}

// ---- Models

TEST_F(ConvertTest, TakesTheSizeAndScalingThatKerasStates) {
  InputRecipe input = mobilenet().input;
  const auto read_with = [&](const std::string& kind) {
    return read_keras_input(R"({"config": {"layers": [
        {"class_name": "InputLayer", "config": {"batch_shape": [null, null, null, 3]}},
        {"class_name": ")" + kind +
                                R"(", "config": {"scale": 0.5, "offset": 2}},
        {"class_name": "Functional", "config": {"layers": [
          {"class_name": "InputLayer", "config": {"batch_input_shape": [null, 32, 48, 3]}},
          {"class_name": "Conv2D", "config": {}}]}},
        {"class_name": "Flatten", "config": {}}]}})",
                            input);
  };
  EXPECT_FALSE(read_with("RandomFlip"));
  EXPECT_EQ(input.batch_shape(1), (Shape{1, 32, 48, 3}));
  EXPECT_THAT(input.colours.offset, ElementsAre(-1, -1, -1));
  EXPECT_TRUE(read_with("Rescaling"));
  EXPECT_THAT(input.colours.scale, ElementsAre(0.5F, 0.5F, 0.5F));
  EXPECT_THAT(input.colours.offset, ElementsAre(2, 2, 2));
  EXPECT_THAT(error_of([&] { read_with("Normalization"); }), HasSubstr("Normalization layer prepares photos"));
}

TEST_F(ConvertTest, AWrappedVgg16WithAnotherTopHasNoHead) {
  const std::vector<std::byte> zeros(std::size_t{512} * 512 * 9 * 2);
  std::vector<NamedTensor> tensors;
  const auto add = [&](const std::string& layer, const Shape& shape) {
    tensors.push_back(
        {layer + ".weight", "BF16", {shape.begin(), shape.end()}, std::span(zeros).first(2 * count_of(shape))});
    tensors.push_back({layer + ".bias", "BF16", {shape[0]}, std::span(zeros).first(std::size_t{2} * shape[0])});
  };
  for (int in = 3; const int number : {0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28}) {
    const int channels = number < 5 ? 64 : number < 10 ? 128 : number < 17 ? 256 : 512;
    add("model.features.module." + std::to_string(number), {channels, in, 3, 3});
    in = channels;
  }
  add("model.classifier.0", {16, 25088});
  add("model.classifier.6", {3, 16});
  write_safetensors(folder / "theirs", tensors);
  const Conversion result = convert({folder / "theirs", out, "vgg16"});
  EXPECT_EQ(result.loaded.size(), 26U);
  EXPECT_THAT(result.left_new, ElementsAre("fc1", "fc2", "predictions"));
  EXPECT_THAT(result.input, ::testing::StartsWith("224x224, RGB from -2.118 to 2.249, "));
}

Tensor tiny_body(Layers& layers, Tensor x, const NetworkSettings& /*settings*/) {
  x = layers.depthwise("depthwise", layers.conv("conv", x, 2, {1, 2}, {}, Bias::kWithout), {1, 2}, {}, Bias::kWithout);
  return flatten(x);
}

TEST_F(ConvertTest, PutsPyTorchsAxesAndFlatteningInOurOrder) {
  const Floats count{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
  const auto tensor = [&](const char* name, const Shape& shape) {
    return NamedTensor{name, "F32", {shape.begin(), shape.end()}, HostData(count).bytes.first(4 * count_of(shape))};
  };
  std::vector tensors{tensor("module.conv.weight", {2, 3, 1, 2}), tensor("module.depthwise.weight", {2, 1, 1, 2}),
                      tensor("module.fc.weight", {2, 6}), tensor("module.fc.bias", {2})};
  Model model({.name = "tiny", .body = tiny_body, .head = "fc"}, {"a", "b"}, {5, 1}, cpu);
  const auto load = [&] {
    write_safetensors(out, tensors);
    load_torch_weights(out, model);
  };
  load();
  const std::map<std::string, Variable>& ours = model.parameters().named();
  EXPECT_THAT(ours.at("conv.weight").values(), ElementsAre(0, 2, 4, 1, 3, 5, 6, 8, 10, 7, 9, 11));
  EXPECT_THAT(ours.at("depthwise.weight").values(), ElementsAre(0, 2, 1, 3));
  EXPECT_THAT(ours.at("fc.weight").values(), ElementsAre(0, 3, 1, 4, 2, 5, 6, 9, 7, 10, 8, 11));

  tensors[2].shape = {6, 2};
  EXPECT_THAT(error_of(load), HasSubstr("module.fc.weight is F32 [6, 2], where fc.weight of tiny needs [2, 6]"));
  tensors.pop_back();
  EXPECT_THAT(error_of(load), HasSubstr("fc.bias is missing"));
  EXPECT_THAT(error_of([&] { convert({out, folder / "other.safetensors", "vgg16"}); }),
              HasSubstr("layer block1_conv1"));
  EXPECT_THAT(error_of([&] { convert({out, folder / "other.h5"}); }), HasSubstr("must end in .safetensors"));
  EXPECT_THAT(error_of([&] { convert({out, folder / "." / out.filename()}); }), HasSubstr("never overwrites"));
  EXPECT_THAT(error_of([&] { load_model(out, cpu); }), HasSubstr("signet convert"));
}

// Each tensor of the file counts from 0.
class TorchWeights : public ConvertTest {
 protected:
  Model load(decltype(Architecture::body) body, const std::map<std::string, Shape>& shapes, int classes = 1) {
    std::ranges::iota(count_, 0);
    std::vector<NamedTensor> tensors;
    tensors.reserve(shapes.size());
    for (const auto& [name, shape] : shapes) {
      tensors.push_back({name, "F32", {shape.begin(), shape.end()}, HostData(count_).bytes.first(4 * count_of(shape))});
    }
    write_safetensors(out, tensors);
    Model model({.name = "tiny", .body = body, .head = "fc"}, numbered_classes(classes), {4, 2}, cpu);
    load_torch_weights(out, model);
    return model;
  }

  Floats head_after(decltype(Architecture::body) body, int features = 6) {
    return load(body, {{"fc.weight", {1, features}}, {"fc.bias", {1}}}).parameters().named().at("fc.weight").values();
  }

 private:
  Floats count_ = Floats(24);
};

// Two pixels of three channels.
Tensor pooled(const Tensor& x) { return max_pool(x, 2); }

// NOLINTBEGIN(performance-unnecessary-value-param): a body takes its input by value
TEST_F(TorchWeights, FollowTheGraphToTheFlattenedPicture) {
  const auto reordered = ElementsAre(0, 2, 4, 1, 3, 5), unchanged = ElementsAre(0, 1, 2, 3, 4, 5);
  EXPECT_THAT(head_after([](Layers&, Tensor x, auto&) { return flatten(pooled(x)); }), reordered);
  EXPECT_THAT(head_after([](Layers&, Tensor x, auto&) { return softmax(relu(flatten(pooled(x)))); }), reordered);
  EXPECT_THAT(head_after([](Layers&, Tensor x, auto&) { return flatten(reshape(pooled(x), {1, 2, 1, 1, 3})); }),
              reordered);
  EXPECT_THAT(head_after([](Layers&, Tensor x, auto&) { return flatten(relu(transpose(pooled(x), {0, 3, 1, 2}))); }),
              unchanged);
  EXPECT_THAT(head_after([](Layers& layers, Tensor x, auto&) {
                layers.named("as_many_values", pooled(x));
                return concatenate({mean(x, {1, 2}), max(x, {1, 2})}, 1);
              }),
              unchanged);
  EXPECT_THAT(
      head_after([](Layers&, Tensor x, auto&) { return concatenate({mean(x, {1, 2}), flatten(pooled(x))}, 1); }, 9),
      ElementsAre(0, 1, 2, 3, 5, 7, 4, 6, 8));
}

TEST_F(TorchWeights, OfABatchNormAfterFlatteningAreReorderedToo) {
  const Model model = load([](Layers& layers, Tensor x, auto&) { return layers.batch_norm("bn", flatten(pooled(x))); },
                           {{"bn.weight", {6}},
                            {"bn.bias", {6}},
                            {"bn.running_mean", {6}},
                            {"bn.running_var", {6}},
                            {"fc.weight", {1, 6}},
                            {"fc.bias", {1}}});
  for (const char* name : {"bn.scale", "bn.shift", "bn.mean", "bn.variance", "fc.weight"}) {
    EXPECT_THAT(model.parameters().named().at(name).values(), ElementsAre(0, 2, 4, 1, 3, 5)) << name;
  }
}

TEST_F(TorchWeights, AreRefusedWhereTheirOrderIsUnknown) {
  EXPECT_THAT(error_of([&] { head_after([](Layers&, Tensor x, auto&) { return slice(flatten(x), 1, 0, 6); }); }),
              HasSubstr("not known after the slice of [1, 24] to [1, 6]"));
  EXPECT_THAT(error_of([&] { head_after([](Layers&, Tensor x, auto&) { return flatten(mean(x, {2})); }); }),
              HasSubstr("not known after the reshape of [1, 2, 3] to [1, 6]"));
}

TEST_F(TorchWeights, MayLeaveOverOnlyAnotherTop) {
  const auto with = [&](const char* extra, int classes) {
    const auto body = [](Layers& layers, Tensor x, auto&) {
      return mean(layers.conv("conv", x, 2, 1, {}, Bias::kWithout), {1, 2});
    };
    return error_of([&] {
      load(body, {{"conv.weight", {2, 3, 1, 1}}, {"fc.weight", {1, 2}}, {"fc.bias", {1}}, {extra, {2}}}, classes);
    });
  };
  EXPECT_THAT(with("deeper.weight", 1), HasSubstr("is not tiny, which has no place for the tensor deeper.weight"));
  EXPECT_EQ(with("deeper.weight", 0), "");
  for (const int classes : {0, 1})
    EXPECT_THAT(with("conv.bias", classes), HasSubstr("no place for the tensor conv.bias"));
}
// NOLINTEND(performance-unnecessary-value-param)

TEST_F(ConvertTest, FindsKerasTensorsByTheirNamesWhereTheyHaveThem) {
  Architecture chain = sequential();
  chain.settings.layers = {{.kind = LayerKind::kBatchNorm, .name = "n", .epsilon = 0.25F}};
  const auto scale_among = [&](const std::vector<std::string>& names) {
    TensorFile file{.origin = Origin::kKeras, .keras_layers = {{.name = "n", .tensors = {0, 1, 2, 3}}}};
    for (const std::string& name : names) file.tensors.push_back({"n/" + name});
    return find_in_keras(file, outline(chain, {})).at("n.scale")->name;
  };
  EXPECT_EQ(scale_among({"beta:0", "gamma:0", "moving_mean:0", "moving_variance:0"}), "n/gamma:0");
  EXPECT_EQ(scale_among({"0", "1", "2", "3"}), "n/0");
}

std::string keras_layer(const std::string& kind, const std::string& settings = "") {
  return R"(, {"class_name": ")" + kind + R"(", "config": {"name": "the_)" + kind + '"' +
         (settings.empty() ? "" : ", ") + settings + "}}";
}

std::string keras_model(const std::string& layers) {
  return R"({"class_name": "Sequential", "config": [{"class_name": "InputLayer", "config": {"name": "in", "batch_shape": [null, 4, 4, 3]}})" +
         layers + "]}";
}

TEST_F(ConvertTest, RefusesKerasSettingsThatItWouldLose) {
  const auto with = [](const std::string& layers) {
    return error_of([&] { read_keras_sequential(keras_model(layers), {}); });
  };
  const std::string logits = keras_layer("Flatten") + keras_layer("Dense", R"("units": 3, "activation": "linear")");
  EXPECT_EQ(with(keras_layer("ReLU", R"("max_value": null)") + logits + keras_layer("Softmax", R"("axis": 1)")), "");
  EXPECT_THAT(with(keras_layer("ReLU", R"("max_value": 0.0)") + logits), HasSubstr("max_value"));
  EXPECT_THAT(with(logits + keras_layer("Softmax", R"("axis": 0)")), HasSubstr("last axis"));
  EXPECT_THAT(with(keras_layer("ReLU") + keras_layer("ZeroPadding2D", R"("padding": [[1, 1], [1, 1]])")),
              HasSubstr("ends in zero padding"));
}

TEST_F(ConvertTest, AWholeKerasModelMustComputeWhatOursDoes) {
  std::string body;
  for (const int convolutions : {2, 2, 3, 3, 3}) {
    if (!body.empty()) body += keras_layer("MaxPooling2D", R"("pool_size": [2, 2], "strides": [2, 2])");
    for (int i = 0; i < convolutions; ++i) body += keras_layer("Conv2D", R"("padding": "same", "activation": "relu")");
  }
  const std::string hidden = keras_layer("Dense", R"("activation": "relu")") + keras_layer("Dropout");
  const std::string top = keras_layer("Flatten") + hidden + hidden + keras_layer("Dense");
  const std::string pool = keras_layer("MaxPooling2D", R"("pool_size": [2, 2], "strides": [2, 2])");
  Match match{vgg16()};
  const auto with = [&](const std::string& layers) {
    return error_of([&] { check_keras_steps(keras_model(layers), match); });
  };
  const std::string averaging = body + keras_layer("AveragePooling2D") + top;
  EXPECT_EQ(with(averaging), "");  // no weights come from its top
  EXPECT_THAT(with(keras_layer("Conv2D", R"("padding": "same", "dilation_rate": [2, 2])")),
              HasSubstr("dilation [2,2]"));

  for (const char* weight : {"fc1.weight", "fc2.weight", "predictions.weight"}) match.sources[weight] = nullptr;
  EXPECT_EQ(with(body + pool + top), "");
  EXPECT_EQ(with(body + pool + top + keras_layer("Softmax")), "");
  EXPECT_THAT(with(averaging),
              HasSubstr("the_AveragePooling2D computes AveragePooling2D, where vgg16 has MaxPooling2D"));
  EXPECT_THAT(with(body + pool + top + keras_layer("Activation", R"("activation": "sigmoid")")),
              HasSubstr("computes sigmoid, where vgg16 has softmax"));
}

TEST(Cfg, RefusesALayerThatReadsAHead) {
  const auto after_a_head = [](const std::string& layer) {
    return error_of([&] { parse_cfg_layers("[conv]\nfilters=6\n[yolo]\nanchors=4,4\nclasses=1\n" + layer); });
  };
  EXPECT_EQ(after_a_head("[route]\nlayers=0\n[conv]\n"), "");
  EXPECT_THAT(after_a_head("[conv]\n"), HasSubstr("line 6: [conv] reads the output of the [yolo] on line 3"));
  EXPECT_THAT(after_a_head("[route]\nlayers=0,-1\n"), HasSubstr("line 6: [route] reads"));
  EXPECT_THAT(after_a_head("[route]\nlayers=0\n[shortcut]\nfrom=1\n"), HasSubstr("line 8: [shortcut] reads"));
}

TEST_F(ConvertTest, ModelsHaveTheirPublishedSizes) {
  const auto values_in = [&](const Architecture& architecture, int classes) {
    const Model model(architecture, numbered_classes(classes), architecture.input, cpu);
    Index count = 0;
    for (const auto& [name, parameter] : model.parameters().named()) count += parameter.count();
    return count;
  };
  EXPECT_EQ(values_in(vgg16(), 1000), 138'357'544);
  EXPECT_EQ(values_in(mobilenet(), 1000), 4'253'864);
  EXPECT_EQ(values_in(mobilenet(), 0), 3'228'864);
}

TEST_F(ConvertTest, AModelFileKeepsItsLayersAndRecipe) {
  Architecture chain = sequential();
  chain.head = "last";
  chain.settings.layers = {
      {.kind = LayerKind::kConv, .name = "c", .channels = 2, .window = {3, 2}, .pad_after = {1, 0}},
      {.kind = LayerKind::kBatchNorm, .name = "n", .epsilon = 0.25F},
      {.kind = LayerKind::kRelu, .slope = 0.1F, .ceiling = 0.5F}};
  Model model(chain, {"a", "b", "c"}, {6, 4, 0.875, {Channels::kBgr, {0.01F, 0.02F, 0.03F}, {-1, -2, -3}}}, cpu, 7);
  ModelSnapshot(model).write(out);
  Model loaded = load_model(out, cpu);
  std::vector<std::uint8_t> bytes(model.input().photo_bytes());
  for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = i * 37;
  const auto logits_of = [&](Model& one) {
    Layers layers(one.parameters(), Mode::kInference);
    return one.logits(layers, Tensor(one.input().batch_shape(1), bytes), {}).values();
  };
  EXPECT_EQ(logits_of(loaded), logits_of(model));
  EXPECT_EQ(loaded.input().crop, 0.875);
  EXPECT_EQ(loaded.classes(), model.classes());
}

TEST_F(ConvertTest, JsonCannotOverflowAnIntOrTheStack) {
  Metadata metadata = describe(Model(asl_cnn(), {"a"}, asl_cnn().input, cpu));
  const std::string input = metadata["input"];
  for (const char* width : {"4294967496", "1e30"}) {  // the first is 2^32 + 200
    metadata["input"] = input.substr(0, input.find("\"width\":")) + "\"width\":" + width + "}";
    EXPECT_THAT(error_of([&] { read_description(metadata); }), HasSubstr("'input' in its metadata is damaged"));
  }
  const std::string deep = std::string(100'000, '[') + std::string(100'000, ']');
  EXPECT_THAT(error_of([&] { read_keras_sequential(deep, {}); }), HasSubstr("nested more than 128 deep"));
}

// ---- Real files

TEST_F(ConvertTest, AKerasSequentialModelKnowsItsLetters) {
  const fs::path file = real_data("weights/keras/asl_model.h5");
  SIGNET_SKIP_WITHOUT(file);
  if (lacks_hdf5(file)) GTEST_SKIP();
  EXPECT_EQ(convert({file, out}).classes, 29);
  Model model = load_model(out, cpu);
  std::vector<fs::path> photos;
  for (char letter = 'A'; letter <= 'M'; ++letter) {
    for (const fs::path& photo : fs::directory_iterator(real_data("asl_archive1") / std::string{letter})) {
      photos.push_back(photo);
    }
  }
  std::vector<std::uint8_t> bytes(photos.size() * model.input().photo_bytes());
  ASSERT_TRUE(io::load_photos(photos, 28, 28, bytes).empty());
  Layers layers(model.parameters(), Mode::kInference);
  const Floats found = argmax(model.logits(layers, Tensor(model.input().batch_shape(780), bytes), {})).values();
  int right = 0;
  for (int i = 0; i < 780; ++i) right += static_cast<int>(found[i]) == i / 60 ? 1 : 0;
  EXPECT_NEAR(right, 717, 5);  // NumPy's count, on photos that Pillow decoded and resized
}

TEST_F(ConvertTest, AFileWithNoTopLoadsOnlyForTraining) {
  const fs::path file = real_data("weights/keras/mobilenet_2_5_224_tf_no_top.h5");
  SIGNET_SKIP_WITHOUT(file);
  if (lacks_hdf5(file)) GTEST_SKIP();
  const Conversion result = convert({file, out, "mobilenet"});
  EXPECT_EQ(result.loaded.size(), 135U);
  EXPECT_THAT(result.left_new, ElementsAre("conv_preds"));
  EXPECT_THAT(error_of([&] { load_model(out, cpu); }), HasSubstr("must be trained first"));
  EXPECT_THAT(error_of([&] { load_model(file, cpu); }), HasSubstr("signet convert " + file.string()));

  const ModelFile stored(out);
  EXPECT_EQ(stored.architecture().settings.width, 0.25);
  Model model(stored.architecture(), {"a", "b"}, {64, 64}, cpu);
  EXPECT_THAT(stored.load_body(model), ElementsAre("conv_preds"));
  EXPECT_THAT(model.parameters().named().at("conv1_bn.variance").values(), ::testing::Each(::testing::Ne(1)));
}

TEST_F(ConvertTest, DamagedRealFilesAreReadOrRefusedButNeverCrash) {
  SIGNET_SKIP_WITHOUT(real_data("weights"));
  ::testing::internal::CaptureStderr();
  for (const char* name : {"keras/asl_model.h5", "torch/version-slim-320.pth", "torch/yunet_s.pth"}) {
    const std::string whole = testing::contents(real_data("weights") / name);
    if (lacks_hdf5(real_data("weights") / name)) continue;
    for (int round = 1; round <= 20; ++round) {
      EXPECT_THAT(refusal(whole.substr(0, whole.size() * round / 21)),
                  ::testing::ContainsRegex("cut off.*(offset|eof)"));
      std::string damaged = whole;
      for (int i = 0; i < 4; ++i) damaged[(round * 7919 + i * 1009) % 20'000] ^= static_cast<char>(round * 13);
      const std::string message = error_of([&] { convert({folder.write("weights", damaged), out}); });
      EXPECT_TRUE(message.empty() || message.starts_with((folder / "weights").string())) << message;
    }
  }
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
}

}  // namespace
}  // namespace signet::weights
