//              Signet               Keras                   PyTorch
// filters      [out, h, w, in]      [h, w, in, out]         [out, in, h, w]      (for clips, t comes before h)
// depthwise    [h, w, channels]     [h, w, channels, 1]     [channels, 1, h, w]
// dense        [out, in]            [in, out]               [out, in]
// flattening   h, w, channels       h, w, channels          channels, h, w

#include "weights/layouts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "io/file.hpp"
#include "io/names.hpp"
#include "weights/feature_order.hpp"

namespace signet::weights {
namespace {

struct Part {
  const char* ours;
  const char* torch;
};

// In the order in which Keras saves them.
constexpr Part kParts[] = {{".weight", ".weight"}, {".bias", ".bias"},         {".scale", ".weight"},
                           {".shift", ".bias"},    {".mean", ".running_mean"}, {".variance", ".running_var"}};

bool has(const Model& model, const std::string& tensor) { return model.parameters().named().contains(tensor); }

// Wrappers for several GPUs and for torch.compile put their own names in front of whichever part they wrap.
std::string unwrapped(const std::string& name) {
  std::string plain;
  for (std::size_t start = 0, end = 0; start < name.size(); start = end) {
    end = std::min(name.find('.', start), name.size() - 1) + 1;
    const std::string_view part = std::string_view(name).substr(start, end - start);
    if (part != "module." && part != "_orig_mod.") plain += part;
  }
  return plain;
}

using TensorsByName = std::map<std::string, const NamedTensor*>;

// What is in front of every name if the network was a member of another, such as Lightning's "model.".
std::string prefix_before(const std::string& name, const TensorsByName& tensors) {
  std::vector<std::string> prefixes;
  const std::string ending = "." + name;
  for (const auto& [whole, tensor] : tensors) {
    if (whole.ends_with(ending)) prefixes.push_back(whole.substr(0, whole.size() - name.size()));
  }
  return prefixes.size() == 1 && !tensors.contains(name) ? prefixes.front() : "";
}

std::string keras_class_of(const Model& model, const std::string& layer) {
  if (!has(model, layer + ".weight")) return "batch_normalization";
  const int rank = model.parameters().named().at(layer + ".weight").rank();
  if (rank == 5) return "conv3d";
  return rank == 2 ? "dense" : rank == 3 ? "depthwise_conv2d" : "conv2d";
}

// Finds layers by name or, in a file that has no names, by their order within each class.
class KerasIndex {
 public:
  explicit KerasIndex(const TensorFile& file) : layers_(file.keras_layers) {}

  const KerasLayer* next(const std::string& name, const std::string& keras_class) {
    const int number = seen_[keras_class]++;
    const std::string group = number == 0 ? keras_class : fmt::format("{}_{}", keras_class, number);
    const KerasLayer* found = only(
        name, [&](const KerasLayer& layer) { return layer.name.empty() ? layer.group == group : layer.name == name; });
    return found != nullptr ? found : only(name, [&](const KerasLayer& layer) { return layer.inner_name == name; });
  }

 private:
  const KerasLayer* only(const std::string& name, const std::function<bool(const KerasLayer&)>& matches) const {
    if (std::ranges::count_if(layers_, matches) > 1) throw std::runtime_error("has two layers named " + name);
    const auto found = std::ranges::find_if(layers_, matches);
    return found == layers_.end() ? nullptr : &*found;
  }

  const std::vector<KerasLayer>& layers_;
  std::map<std::string, int> seen_;
};

// A classic .h5 lists a layer's trainable tensors first, so freezing one moves it. Its names show the usual order.
std::vector<const NamedTensor*> in_usual_order(const TensorFile& file, const KerasLayer& layer) {
  static constexpr std::array<std::string_view, 7> kNames{"kernel", "depthwise_kernel", "bias",           "gamma",
                                                          "beta",   "moving_mean",      "moving_variance"};
  const auto place = [](const NamedTensor* tensor) {
    const std::string name = tensor->name.substr(tensor->name.rfind('/') + 1);
    return std::ranges::find_if(kNames, [&](std::string_view usual) { return name.starts_with(usual); });
  };
  std::vector<const NamedTensor*> tensors;
  tensors.reserve(layer.tensors.size());
  for (const std::size_t position : layer.tensors) tensors.push_back(&file.tensors.at(position));
  if (!std::ranges::contains(tensors, kNames.end(), place)) std::ranges::stable_sort(tensors, {}, place);
  return tensors;
}

// Axes of size 1 change no element's place.
template <class A, class B>
bool same_but_for_ones(const A& a, const B& b) {
  const auto squeezed = [](const auto& shape) {
    std::vector<std::int64_t> sizes(shape.begin(), shape.end());
    std::erase(sizes, 1);
    return sizes;
  };
  return squeezed(a) == squeezed(b);
}

// Transposes each of a stack of [rows, columns] matrices, in tiles that stay in the cache.
std::vector<float> transposed(const std::vector<float>& stack, Index rows, Index columns) {
  constexpr Index kTile = 16;
  std::vector<float> result(stack.size());
  for (Index start = 0; start < std::ssize(stack); start += rows * columns) {
    for (Index first_row = 0; first_row < rows; first_row += kTile) {
      for (Index column = 0; column < columns; ++column) {
        for (Index row = first_row; row < std::min(first_row + kTile, rows); ++row) {
          result[start + column * rows + row] = stack[start + row * columns + column];
        }
      }
    }
  }
  return result;
}

void reorder_rows(std::vector<float>& rows, const FeatureOrder& order) {
  for (auto row = rows.begin(); row != rows.end(); row += std::ssize(order)) {
    const std::vector<float> theirs(row, row + std::ssize(order));
    std::ranges::transform(order, row, [&](int place) { return theirs[place]; });
  }
}

std::vector<float> rearranged_tensor(Origin origin, const NamedTensor& source, const Model& model,
                                     const std::string& name) {
  const Shape& ours = model.parameters().named().at(name).shape();
  const auto require = [&](const Shape& needed) {
    if (same_but_for_ones(source.shape, needed)) return;
    throw std::runtime_error(fmt::format("the tensor {} is {}, where {} of {} needs {}", source.name,
                                         describe_type(source), name, model.architecture().name, to_string(needed)));
  };
  const bool depthwise = ours.size() == 3;
  if (ours.size() == 1 || (origin == Origin::kKeras && depthwise)) {
    require(ours);
    return floats_of(source);
  }
  if (origin == Origin::kKeras) {
    Shape theirs = ours;
    std::ranges::rotate(theirs, theirs.begin() + 1);
    require(theirs);
    return transposed(floats_of(source), count_of(ours) / ours[0], ours[0]);
  }
  if (ours.size() == 2) {
    std::vector<float> values = floats_of(source);
    // timm keeps VGG's dense layers as filters.
    if (source.shape.size() != 4 || source.shape[0] != ours[0] || std::ssize(values) != count_of(ours)) require(ours);
    return values;
  }
  Shape theirs = ours;
  if (depthwise) theirs.insert(theirs.begin(), 1);
  std::rotate(theirs.begin() + 1, theirs.end() - 1, theirs.end());
  require(theirs);
  return transposed(floats_of(source), theirs[1], count_of(theirs) / theirs[0] / theirs[1]);
}

}  // namespace

Sources find_in_torch(const TensorFile& file, const Model& model, const LayerNames& their_layer) {
  TensorsByName theirs;
  for (const NamedTensor& tensor : file.tensors) theirs[unwrapped(tensor.name)] = &tensor;
  const std::string prefix = prefix_before(their_layer(model.parameters().layers().front()) + ".weight", theirs);
  Sources sources;
  for (const std::string& layer : model.parameters().layers()) {
    const std::string stem = unwrapped(prefix + their_layer(layer));
    if (!theirs.contains(stem + ".weight")) continue;
    for (const Part& part : kParts) {
      if (!has(model, layer + part.ours)) continue;
      const std::string name = stem + part.torch;
      if (!theirs.contains(name)) throw std::runtime_error("the tensor " + name + " is missing");
      sources[layer + part.ours] = theirs[name];
    }
  }
  return sources;
}

Sources find_in_keras(const TensorFile& file, const Model& model, const std::set<std::string>& unsaved,
                      const LayerNames& their_layer) {
  if (file.keras_backend == "theano") throw std::runtime_error("was saved from Theano, whose filters are mirrored");
  KerasIndex index(file);
  Sources sources;
  for (const std::string& layer : model.parameters().layers()) {
    const KerasLayer* theirs = index.next(their_layer(layer), keras_class_of(model, layer));
    if (theirs == nullptr && layer == model.architecture().head) {
      theirs = index.next(their_layer(layer), "conv2d");  // a 1x1 one
    }
    if (theirs == nullptr) continue;
    std::vector<std::string> names;
    for (const Part& part : kParts) {
      if (has(model, layer + part.ours) && !unsaved.contains(layer + part.ours)) names.push_back(layer + part.ours);
    }
    if (names.size() != theirs->tensors.size()) {
      throw std::runtime_error(fmt::format("the layer {} has {} tensors, where {} needs {}", layer,
                                           theirs->tensors.size(), model.architecture().name, fmt::join(names, ", ")));
    }
    const std::vector<const NamedTensor*> tensors = in_usual_order(file, *theirs);
    for (std::size_t i = 0; i < names.size(); ++i) sources[names[i]] = tensors[i];
  }
  return sources;
}

WeightValues rearranged(const TensorFile& file, const Sources& sources, const Model& model) {
  WeightValues values;
  for (const auto& [name, source] : sources) values[name] = rearranged_tensor(file.origin, *source, model, name);
  if (file.origin == Origin::kKeras) return values;
  for (const auto& [name, order] : torch_feature_orders(model)) {
    if (values.contains(name)) reorder_rows(values.at(name), order);
  }
  return values;
}

std::vector<std::string> left_over(const TensorFile& file, const Sources& sources, const Model& model) {
  std::set<const NamedTensor*> used;
  std::set<std::string> used_layers;  // find_in_keras() has counted each layer's tensors already
  for (const auto& [name, source] : sources) {
    used.insert(source);
    if (file.origin != Origin::kKeras) used_layers.insert(layer_of(source->name));
  }
  std::vector<std::string> names;
  for (const NamedTensor& tensor : file.tensors) {
    if (used.contains(&tensor)) continue;
    const bool counter = tensor.dtype.starts_with('I') || tensor.dtype.starts_with('U');
    const bool of_another_top =
        model.classes().empty() && tensor.shape.size() <= 2 && !used_layers.contains(layer_of(tensor.name));
    if (!counter && !of_another_top) {
      throw std::runtime_error(fmt::format("is not {}, which has no place for the tensor {} {}",
                                           model.architecture().name, tensor.name, describe_type(tensor)));
    }
    names.push_back(tensor.name);
  }
  return names;
}

void load_torch_weights(const std::filesystem::path& path, Model& model) {
  const TensorFile file = read_tensors(path);
  io::naming_the_file(path, [&] {
    const Sources sources = find_in_torch(file, model);
    for (const auto& [name, parameter] : model.parameters().named()) {
      if (!sources.contains(name)) throw missing_layer(file, layer_of(name));
    }
    left_over(file, sources, model);
    for (const auto& [name, values] : rearranged(file, sources, model))
      model.parameters().named().at(name).assign(values);
  });
}

std::runtime_error missing_layer(const TensorFile& file, const std::string& layer) {
  constexpr std::size_t kShown = 6;
  std::vector<std::string> held;
  held.reserve(file.tensors.size());
  for (const NamedTensor& tensor : file.tensors) held.push_back(tensor.name + " " + describe_type(tensor));
  return std::runtime_error(
      fmt::format("has no tensors for the layer {}. It holds {}", layer, io::some_of(held, kShown)));
}

}  // namespace signet::weights
