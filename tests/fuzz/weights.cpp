// Model files, other tools' weights, and the files of class names that go with them.

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "io/file.hpp"
#include "io/names.hpp"
#include "tests/fuzz/target.hpp"
#include "weights/container.hpp"
#include "weights/convert.hpp"
#include "weights/darknet_cfg.hpp"
#include "weights/keras_sequential.hpp"
#include "weights/labels.hpp"
#include "weights/model_file.hpp"
#include "weights/tensor_file.hpp"

namespace signet::fuzz {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using Seeds = std::vector<std::string>;

constexpr const char* kKerasConfig = R"({"class_name":"Sequential","config":{"layers":[
{"class_name":"InputLayer","config":{"name":"i","batch_shape":[null,12,12,3]}},
{"class_name":"Rescaling","config":{"name":"s","scale":0.5,"offset":-1}},
{"class_name":"ZeroPadding2D","config":{"name":"z","padding":[[0,1],[1,0]]}},
{"class_name":"Conv2D","config":{"name":"c","filters":2,"kernel_size":[3,2],"strides":[1,2],"dilation_rate":[2,1],
"padding":"valid","activation":"relu"}},
{"class_name":"BatchNormalization","config":{"name":"n","axis":-1,"epsilon":0.001}},
{"class_name":"DepthwiseConv2D","config":{"name":"d","kernel_size":[3,3],"padding":"same","activation":"relu6"}},
{"class_name":"MaxPooling2D","config":{"name":"m","pool_size":[2,2],"strides":[2,2],"padding":"same"}},
{"class_name":"AveragePooling2D","config":{"name":"a","pool_size":[2,1],"strides":[1,1],"padding":"valid"}},
{"class_name":"Dropout","config":{"name":"o","rate":0.25}},
{"class_name":"Flatten","config":{"name":"f"}},
{"class_name":"Dense","config":{"name":"e","units":3,"activation":"tanh"}},
{"class_name":"Dense","config":{"name":"h","units":2,"activation":"softmax"}}]}})";

constexpr const char* kCfg = R"([net]
width=8
height=8
channels=3
[convolutional] # a comment
batch_normalize=1
filters=4
size=3
pad=1
activation=mish
[maxpool]
size=2
stride=2
[conv]
filters=4
groups=2
[avgpool]
[scale_channels]
from=-2
[shortcut]
from=1
[upsample]
[route]
layers=-1, 0
groups=2
group_id=1
[dropout]
[convolutional]
filters=7
activation=linear
[yolo]
mask=1
anchors=1,2, 3,4.5
num=2
classes=2
nms_kind=diounms
)";

const Device& cpu() {
  static const Device device = Device::open("cpu");
  return device;
}

// Its weights are declared, and not made until they are asked for.
Model outline(const Architecture& architecture, const std::vector<std::string>& classes = {"a", "b"}) {
  return {architecture, classes, architecture.input, cpu()};
}

Model tiny_model() { return outline(weights::read_keras_sequential(kKerasConfig, {}).architecture); }

void read_model_file(const fs::path& file) { weights::load_model(file, cpu()); }

Seeds model_file_seeds(const fs::path& folder) {
  weights::ModelSnapshot(tiny_model()).write(folder / "seed");
  return {contents(folder / "seed")};
}

// A line for each key and each value. In a whole file, few changes to the metadata keep the header's length right.
void read_metadata(const fs::path& file) {
  std::istringstream lines(contents(file));
  weights::Metadata metadata;
  for (std::string key, value; std::getline(lines, key) && std::getline(lines, value);) metadata[key] = value;
  io::naming_the_file(file, [&] {
    const weights::ModelDescription description = weights::read_description(metadata);
    outline(description.architecture, description.classes);
  });
}

Seeds metadata_seeds(const fs::path& /*folder*/) {
  Seeds seeds;
  for (const Model& model :
       {tiny_model(), outline(weights::parse_cfg(kCfg)), outline(architecture_named("mobilenet-lstm"))}) {
    std::string& lines = seeds.emplace_back();
    for (const auto& [key, value] : weights::describe(model)) lines += fmt::format("{}\n{}\n", key, value);
  }
  return seeds;
}

void read_keras_config(const fs::path& file) {
  io::naming_the_file(file, [&] {
    InputRecipe input;
    weights::read_keras_input(contents(file), input);
    outline(weights::read_keras_sequential(contents(file), {}).architecture);
  });
}

void read_tensors(const fs::path& file) {
  if (weights::container_of(file) == weights::Container::kHdf5) return;  // libhdf5's, and read in a child process
  io::naming_the_file(file, [&] {
    for (const weights::NamedTensor& tensor : weights::read_tensors(file).tensors) {
      std::uint64_t count = 1;
      for (const std::int64_t extent : tensor.shape) count *= extent;
      require(weights::floats_of(tensor).size() == count, "a tensor has the elements that its shape says");
    }
  });
}

Seeds safetensors_seeds(const fs::path& folder) {
  const std::vector<std::byte> bytes(8, std::byte{60});
  const std::vector<weights::NamedTensor> tensors{
      {"a", "F32", {2, 1}, bytes}, {"b", "F16", {4}, bytes}, {"c", "F64", {}, bytes}, {"d", "BF16", {0}, {}}};
  weights::write_safetensors(folder / "seed", tensors, {{"format", "pt"}});
  return {contents(folder / "seed")};
}

// torch.save's older form, whose pickle is the newer form's too but is not behind a zip's checksums.
Seeds torch_seeds(const fs::path& /*folder*/) {
  const auto text = [](const std::string& letters) { return "U"s + static_cast<char>(letters.size()) + letters; };
  const auto stream = [&](const std::string& object) {
    return "\x80\x02\x8A\x0A\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19.\x80\x02M\xE9\x03.\x80\x02}.\x80\x02" + object +
           ".\x80\x02]" + text("0") + "a.\x06\0\0\0\0\0\0\0"s + std::string(24, '<');
  };
  const std::string storage = "(" + text("storage") + "ctorch\nFloatStorage\n" + text("0") + text("cpu") + "K\x06NtQ";
  const std::string turned = "(" + storage + "K\0K\x03K\x02\x86K\x01K\x03\x86t"s;
  const std::string rebuilt = "ctorch._utils\n_rebuild_tensor_v2\nq\x01" + turned + "R\x94";
  return {stream("}(" + text("model") + "}" + text("w") + rebuilt + "s" + text("tied") + "]h\x01" + "a" + text("rate") +
                 "G12345678u"),
          stream("ccollections\nOrderedDict\n](](" + text("old") + text("torch.nn.parameter") + text("Parameter") +
                 "\x93" + "ctorch\nFloatTensor\n)R" + turned + "b\x85Ree\x85R")};
}

void read_cfg(const fs::path& file) {
  const std::string layers = weights::write_cfg_layers(weights::read_cfg(file).settings.darknet);
  require(weights::write_cfg_layers(weights::parse_cfg_layers(layers)) == layers, "a model file keeps a .cfg's layers");
}

void convert_darknet(const fs::path& file) {
  if (weights::container_of(file) != weights::Container::kDarknet) throw io::FileError(file, "is not Darknet's");
  weights::convert({file, file.parent_path() / "out.safetensors", file.parent_path() / "net.cfg"});
}

Seeds darknet_seeds(const fs::path& folder) {
  put(folder / "net.cfg", kCfg);
  const Model model = outline(weights::parse_cfg(kCfg));
  std::string floats;
  for (const auto& [name, parameter] : model.parameters().named()) floats.append(4 * parameter.count(), '<');
  return {"\0\0\0\0\x02\0\0\0\x05\0\0\0"s + "12345678" + floats, "\0\0\0\0\x01\0\0\0\0\0\0\0"s + "1234" + floats};
}

void read_class_names(const fs::path& file) {
  constexpr int kOutputs = 3;
  const std::vector<std::string> names = weights::read_labels(file, kOutputs);
  require(io::match_names(names, names) == std::vector{0, 1, 2}, "each output has a name of its own");
  require(std::ranges::all_of(names, io::is_utf8), "names are UTF-8");
  require(std::ranges::none_of(names, [](const std::string& name) { return io::trimmed(name).empty(); }),
          "no name is blank");
}

Seeds class_name_seeds(const fs::path& /*folder*/) {
  return {"\uFEFFA\r\nthumbs up \r\n\r\né\r\n", "0 A\n1 B\n2 a\n", "2,7\n0,A\n1,\"b c\"", "a; b; c",
          "Class 1\nClass 2\nClass 3"};
}

}  // namespace

std::vector<Target> weights_targets() {
  return {{"model-file", read_model_file, model_file_seeds},
          {"model-metadata", read_metadata, metadata_seeds},
          {"keras-config", read_keras_config, [](const fs::path&) { return Seeds{kKerasConfig}; }},
          {"safetensors", read_tensors, safetensors_seeds},
          {"torch", read_tensors, torch_seeds},
          {"cfg", read_cfg, [](const fs::path&) { return Seeds{kCfg}; }},
          {"darknet-weights", convert_darknet, darknet_seeds},
          {"class-names", read_class_names, class_name_seeds}};
}

}  // namespace signet::fuzz
