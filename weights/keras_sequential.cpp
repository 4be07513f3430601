#include "weights/keras_sequential.hpp"
#include "io/bounded_json.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

namespace signet::weights {
namespace {

using nlohmann::json;
using Pair = SequentialLayer::Pair;

constexpr int kMaxNesting = 16;

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::contains(names, name);
}

// Keras writes null for a setting that is not in use.
template <class T>
T setting(const json& config, const char* key, const T& otherwise) {
  const auto found = config.find(key);
  return found == config.end() || found->is_null() ? otherwise : found->get<T>();
}

bool acts_only_in_training(std::string_view keras_class) {
  return is_one_of(keras_class, {"GaussianNoise", "RandomFlip", "RandomRotation", "RandomZoom", "RandomTranslation",
                                 "RandomContrast", "RandomBrightness"});
}

const json& layers_of(const json& model, int nesting) {
  if (nesting > kMaxNesting) throw UnsupportedModel("its models are nested too deep");
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): either way it is a part of `model`
  return model.is_array() ? model : model.at("layers");  // a bare list before Keras 2.2.3
}

bool is_model(std::string_view keras_class) { return is_one_of(keras_class, {"Sequential", "Functional", "Model"}); }

// A subclassed model does not.
bool lists_layers(const json& model) { return model.is_array() || model.contains("layers"); }

bool has_last_axis(const json& softmax, int rank) {
  const json axis = setting<json>(softmax, "axis", -1);
  const json& only = axis.is_array() && axis.size() == 1 ? axis.at(0) : axis;
  return only == -1 || only == rank - 1;
}

// Of a model or a layer. It is null if that states none.
const json& input_shape_of(const json& config) {
  static const json none;
  for (const char* key : {"build_input_shape", "batch_input_shape", "batch_shape"}) {
    if (config.contains(key)) return config.at(key);
  }
  return none;
}

void read_rescaling(const json& config, Colours& colours) {
  if (!config.at("scale").is_number() || !config.at("offset").is_number()) {
    throw UnsupportedModel("its Rescaling layer has more than one scale or offset");
  }
  std::ranges::fill(colours.scale, config.at("scale").get<float>());
  std::ranges::fill(colours.offset, config.at("offset").get<float>());
}

// Goes through a model, and those nested in it, as far as the first convolution.
struct InputReader {
  InputRecipe* input;
  bool sized = false, rescales = false, done = false;

  void read_model(const json& model, int nesting) {
    read_size(input_shape_of(model));
    for (const json& layer : layers_of(model, nesting)) {
      if (done) return;
      const std::string kind = layer.at("class_name");
      const json& config = layer.at("config");
      is_model(kind) ? read_model(config, nesting + 1) : read_layer(kind, config);
    }
  }

  void read_layer(const std::string& kind, const json& config) {
    read_size(input_shape_of(config));
    if (is_one_of(kind, {"Conv2D", "Convolution2D"})) {
      done = true;
    } else if (kind == "Rescaling" && !rescales) {
      input->colours.channels = Channels::kRgb;  // a model that prepares its own photos is given them as they are
      read_rescaling(config, input->colours);
      rescales = true;
    } else if (!acts_only_in_training(kind) && !is_one_of(kind, {"InputLayer", "ZeroPadding2D"})) {
      throw UnsupportedModel(fmt::format(
          "its {} layer prepares photos in a way that Signet cannot follow. Save the model without it, and give --size "
          "and --input-range if they are needed",
          kind));
    }
  }

  void read_size(const json& shape) {
    if (sized || shape.is_null()) return;
    if (shape.size() != 4 || shape.at(3) != 3)
      throw UnsupportedModel("its input is no colour photo with channels last");
    if (shape.at(1).is_null() || shape.at(2).is_null()) return;
    input->height = shape.at(1);
    input->width = shape.at(2);
    sized = true;
  }
};

std::string window_in_words(const json& config) {
  const json ones{1, 1};
  const json dilation = setting(config, "dilation_rate", ones);
  // The second name of each is that of Keras 1.
  return fmt::format("with strides {}{} and {} padding",
                     setting(config, "strides", setting(config, "subsample", ones)).dump(),
                     dilation == ones ? "" : ", dilation " + dilation.dump(),
                     setting(config, "padding", setting<std::string>(config, "border_mode", "valid")));
}

std::string relu_in_words(const json& config) {
  json ceiling = setting(config, "max_value", json());
  if (ceiling.is_object()) ceiling = setting(ceiling, "value", json(0));  // an array of NumPy, in Keras 2.2
  const bool plain = setting(config, "negative_slope", 0.0) == 0 && setting(config, "threshold", 0.0) == 0;
  if (plain && (ceiling.is_null() || ceiling == 6)) return ceiling.is_null() ? "relu" : "relu6";
  return "ReLU with a slope, threshold or ceiling of its own";
}

// Without its activation. It is empty for a layer that changes no value in inference.
std::string layer_in_words(const std::string& kind, const json& config) {
  if (acts_only_in_training(kind) ||
      is_one_of(kind, {"InputLayer", "Dropout", "SpatialDropout2D", "Flatten", "Reshape", "Activation"})) {
    return "";
  }
  const json ones{1, 1};
  const bool pointwise =
      kind == "Conv2D" && setting(config, "kernel_size", json()) == ones && setting(config, "strides", ones) == ones;
  if (kind == "Dense" || pointwise) return "Dense or 1x1 Conv2D";
  if (is_one_of(kind, {"Conv2D", "Convolution2D"})) return "Conv2D " + window_in_words(config);
  if (kind == "DepthwiseConv2D") return fmt::format("{} {}", kind, window_in_words(config));
  if (kind == "MaxPooling2D")
    return fmt::format("{} of {} {}", kind, config.at("pool_size").dump(), window_in_words(config));
  if (kind == "ZeroPadding2D") return fmt::format("{} by {}", kind, config.at("padding").dump());
  if (kind == "BatchNormalization") return fmt::format("{} with epsilon {}", kind, config.at("epsilon").get<float>());
  if (kind == "Softmax") return has_last_axis(config, 2) ? "softmax" : "Softmax over another axis";
  return kind == "ReLU" ? relu_in_words(config) : kind;
}

void add_steps(const json& model, int nesting, std::vector<KerasStep>& steps) {
  for (const json& layer : layers_of(model, nesting)) {
    const std::string kind = layer.at("class_name");
    const json& config = layer.at("config");
    if (is_model(kind)) {
      add_steps(config, nesting + 1, steps);
    } else if (kind != "Rescaling" || !steps.empty()) {
      const json activation = setting<json>(config, "activation", "linear");
      for (const std::string& does :
           {layer_in_words(kind, config),
            activation.is_string() ? activation.get<std::string>() : "an activation of its own"}) {
        if (!does.empty() && does != "linear") steps.push_back({setting(config, "name", kind), does});
      }
    }
  }
}

template <class Read>
auto read_config(const std::string& config, const Read& read) {
  try {
    return read(io::parse_bounded_json(config));
  } catch (const json::exception& error) {
    throw std::runtime_error(fmt::format("its model's configuration is damaged: {}", error.what()));
  }
}

// Takes Keras's layers one by one. An activation that Keras keeps inside a layer becomes a layer of its own.
class Translator {
 public:
  explicit Translator(std::optional<int> size) : size_(size) {}

  void add_model(const json& config, int nesting) {
    set_input(input_shape_of(config));
    for (const json& layer : layers_of(config, nesting)) {
      class_ = layer.at("class_name");
      class_ == "Sequential" ? add_model(layer.at("config"), nesting + 1) : add_layer(layer.at("config"));
    }
  }

  KerasSequential finish() && {
    if (rank_ == 0) throw UnsupportedModel("it does not give the shape of its input");
    if (padding_) throw UnsupportedModel("it ends in zero padding");
    const bool ends_in_sigmoid = !layers().empty() && layers().back().kind == LayerKind::kSigmoid;
    if (ends_in_sigmoid) layers().pop_back();
    model_.has_head = !layers().empty() && layers().back().kind == LayerKind::kDense && rank_ == 2;
    const int outputs = model_.has_head ? layers().back().channels : 0;
    model_.binary = ends_in_sigmoid && outputs == 1 && !ended_;
    if (outputs == 1 && !ends_in_sigmoid) {
      throw UnsupportedModel("its one output has no sigmoid, and may be a quantity. If it is a logit, add a sigmoid");
    }
    if (!model_.binary && (ends_in_sigmoid || (ended_ && !model_.has_head))) {
      throw UnsupportedModel("it ends neither in a Dense layer with a logit for each class, nor in a single sigmoid");
    }
    if (model_.has_head) {
      model_.architecture.head = layers().back().name;
      if (!layers().back().bias) model_.unsaved[layers().back().name + ".bias"] = 0;
      layers().pop_back();
    }
    if (layers().empty()) throw UnsupportedModel("it has no layers");
    return std::move(model_);
  }

 private:
  std::vector<SequentialLayer>& layers() { return model_.architecture.settings.layers; }

  void require(bool holds, std::string_view otherwise) const {
    if (!holds) throw UnsupportedModel(fmt::format("its {} layer {} {}", class_, name_, otherwise));
  }

  void set_input(const json& shape) {
    if (rank_ != 0 || shape.is_null()) return;
    rank_ = static_cast<int>(shape.size());
    const int channels = rank_ == 4 && shape.at(3).is_number() ? shape.at(3).get<int>() : 1;
    if ((rank_ != 3 && rank_ != 4) || (channels != 1 && channels != 3)) {
      throw UnsupportedModel("its input is no grey or colour photo with its channels last");
    }
    if (!size_ && (shape.at(1).is_null() || shape.at(2).is_null())) {
      throw UnsupportedModel("it takes photos of any size; give one with --size");
    }
    InputRecipe& input = model_.architecture.input;
    input.height = size_ ? *size_ : shape.at(1).get<int>();
    input.width = size_ ? *size_ : shape.at(2).get<int>();
    input.colours.channels = channels == 1 ? Channels::kGrey : Channels::kRgb;
  }

  void add_layer(const json& config) {
    name_ = config.at("name");
    set_input(input_shape_of(config));
    if (class_ == "InputLayer" || acts_only_in_training(class_)) return;
    require(!ended_, "follows a softmax");
    require(names_.insert(name_).second, "has the name of another");
    require(setting<std::string>(config, "data_format", "") != "channels_first", "has its channels first");
    require(!padding_ || is_one_of(class_, {"Conv2D", "DepthwiseConv2D"}), "follows zero padding");

    if (is_one_of(class_, {"Conv2D", "DepthwiseConv2D"})) return add_convolution(config);
    if (is_one_of(class_, {"MaxPooling2D", "AveragePooling2D"})) return add_pool(config);
    if (is_one_of(class_, {"GlobalMaxPooling2D", "GlobalAveragePooling2D", "Flatten"})) return add_flattening(config);
    if (is_one_of(class_, {"ReLU", "LeakyReLU"})) return add_relu(config);
    if (class_ == "Dense") return add_dense(config);
    if (class_ == "BatchNormalization") return add_batch_norm(config);
    if (class_ == "Activation") return add_activation(config);
    if (class_ == "Rescaling") return add_rescaling(config);
    if (is_one_of(class_, {"Dropout", "SpatialDropout2D"})) {
      add(LayerKind::kDropout).rate = config.at("rate");
    } else if (class_ == "ZeroPadding2D") {
      padding_ = config.at("padding").get<std::array<Pair, 2>>();
    } else {
      require(class_ == "Softmax", "is of a kind that Signet lacks");
      require(has_last_axis(config, rank_), "does not work on the last axis");
      ended_ = true;
    }
  }

  SequentialLayer& add(LayerKind kind) { return layers().emplace_back(SequentialLayer{kind, name_}); }

  void read_window(const json& config, const char* size, SequentialLayer& layer) const {
    layer.window = config.at(size).get<Pair>();
    layer.stride = setting(config, "strides", layer.window);
    layer.dilation = setting(config, "dilation_rate", layer.dilation);
    layer.same = config.at("padding") == "same";
    require(layer.same || config.at("padding") == "valid", "has a padding that Signet lacks");
  }

  void add_convolution(const json& config) {
    const bool depthwise = class_ != "Conv2D";
    require(setting(config, depthwise ? "depth_multiplier" : "groups", 1) == 1, "has groups or a depth multiplier");
    SequentialLayer& layer = add(depthwise ? LayerKind::kDepthwise : LayerKind::kConv);
    if (!depthwise) layer.channels = config.at("filters");
    layer.bias = setting(config, "use_bias", true);
    read_window(config, "kernel_size", layer);
    if (padding_) {
      require(!layer.same, "pads what is padded already");
      const auto [rows, columns] = *std::exchange(padding_, std::nullopt);
      layer.pad_before = {rows[0], columns[0]};
      layer.pad_after = {rows[1], columns[1]};
    }
    add_activation(config);
  }

  void add_pool(const json& config) {
    read_window(config, "pool_size", add(class_ == "MaxPooling2D" ? LayerKind::kMaxPool : LayerKind::kAveragePool));
  }

  void add_flattening(const json& config) {
    require(!setting(config, "keepdims", false), "keeps its axes");
    add(class_ == "Flatten"              ? LayerKind::kFlatten
        : class_ == "GlobalMaxPooling2D" ? LayerKind::kGlobalMaxPool
                                         : LayerKind::kGlobalAveragePool);
    rank_ = 2;
  }

  void add_dense(const json& config) {
    require(rank_ != 3, "works on the rows of a photo");
    SequentialLayer& layer = add(LayerKind::kDense);
    layer.channels = config.at("units");
    layer.bias = setting(config, "use_bias", true);
    add_activation(config);
  }

  void add_batch_norm(const json& config) {
    const json& axes = config.at("axis");
    const int axis = axes.is_array() && axes.size() == 1 ? axes.at(0).get<int>() : axes.get<int>();
    require(rank_ != 3 && (axis == -1 || axis == rank_ - 1), "does not work on channels");
    add(LayerKind::kBatchNorm).epsilon = config.at("epsilon");
    if (!setting(config, "scale", true)) model_.unsaved[name_ + ".scale"] = 1;
    if (!setting(config, "center", true)) model_.unsaved[name_ + ".shift"] = 0;
  }

  void add_relu(const json& config) {
    SequentialLayer& layer = add(LayerKind::kRelu);
    layer.slope = setting(config, "negative_slope", setting(config, "alpha", 0.0F));
    layer.ceiling = setting(config, "max_value", 0.0F);
    require(setting(config, "max_value", 1.0F) > 0, "has a max_value that is not above 0");
    require(setting(config, "threshold", 0.0F) == 0 && layer.slope >= 0, "has a threshold or a negative slope");
  }

  void add_activation(const json& config) {
    require(config.at("activation").is_string(), "has an activation that is an object");
    const std::string activation = config.at("activation");
    if (is_one_of(activation, {"relu", "relu6", "leaky_relu"})) {
      SequentialLayer& layer = add(LayerKind::kRelu);
      layer.slope = activation == "leaky_relu" ? 0.2F : 0;
      layer.ceiling = activation == "relu6" ? 6 : 0;
    } else if (is_one_of(activation, {"sigmoid", "tanh", "silu", "swish"})) {
      add(activation == "sigmoid" ? LayerKind::kSigmoid : activation == "tanh" ? LayerKind::kTanh : LayerKind::kSilu);
    } else {
      ended_ = activation == "softmax";
      require(ended_ || activation == "linear", fmt::format("has the activation {}, which Signet lacks", activation));
    }
  }

  void add_rescaling(const json& config) {
    require(layers().empty() && !model_.rescales, "is not the first");
    read_rescaling(config, model_.architecture.input.colours);
    model_.rescales = true;
  }

  std::optional<int> size_;
  KerasSequential model_;
  std::string class_, name_;  // of the layer at hand
  std::set<std::string> names_;
  int rank_ = 0;                                // of its input, once that is known
  std::optional<std::array<Pair, 2>> padding_;  // of a ZeroPadding2D, which the next convolution takes on
  bool ended_ = false;                          // by a softmax
};

}  // namespace

KerasSequential read_keras_sequential(const std::string& config, std::optional<int> size) {
  if (config.empty()) throw UnsupportedModel("it holds weights but no architecture");
  return read_config(config, [&](const json& model) {
    if (model.at("class_name") != "Sequential") throw UnsupportedModel("its model is not a Sequential one");
    Translator translator(size);
    translator.add_model(model.at("config"), 0);
    return std::move(translator).finish();
  });
}

bool read_keras_input(const std::string& config, InputRecipe& input) {
  if (config.empty()) return false;
  return read_config(config, [&](const json& model) {
    InputReader reader{&input};
    if (lists_layers(model.at("config"))) reader.read_model(model.at("config"), 0);
    return reader.rescales;
  });
}

std::vector<KerasStep> read_keras_steps(const std::string& config) {
  if (config.empty()) return {};
  return read_config(config, [](const json& model) {
    std::vector<KerasStep> steps;
    if (lists_layers(model.at("config"))) add_steps(model.at("config"), 0, steps);
    return steps;
  });
}

}  // namespace signet::weights
