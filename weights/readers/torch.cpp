// What torch.save writes. In both of its forms a pickle describes the tensors as views of numbered storages, whose
// bytes lie outside it: in members of a zip or, before PyTorch 1.6, further on in the same stream.

#include <algorithm>
#include <functional>
#include <map>

#include "io/names.hpp"
#include "weights/readers/pickle.hpp"
#include "weights/readers/readers.hpp"

namespace signet::weights {
namespace {

using Kind = Pickled::Kind;
using ByteSpan = std::span<const std::byte>;

constexpr std::string_view kMagicNumber = "\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19";
constexpr int kMaxDepth = 32;
constexpr std::size_t kMaxRank = 16;

struct ElementType {
  std::string_view torch, dtype;
  int bytes;
};

constexpr ElementType kElementTypes[] = {
    {"Float", "F32", 4}, {"Double", "F64", 8}, {"Half", "F16", 2}, {"BFloat16", "BF16", 2}, {"Long", "I64", 8},
    {"Int", "I32", 4},   {"Short", "I16", 2},  {"Char", "I8", 1},  {"Byte", "U8", 1},       {"Bool", "BOOL", 1}};

// The type that a name such as torch.FloatStorage or torch.cuda.HalfTensor has, or null.
const ElementType* type_in(std::string_view name, std::string_view suffix) {
  const std::string_view prefix = name.starts_with("torch.cuda.") ? "torch.cuda." : "torch.";
  for (const ElementType& type : kElementTypes) {
    if (name == fmt::format("{}{}{}", prefix, type.torch, suffix)) return &type;
  }
  return nullptr;
}

bool rebuilds_tensor(std::string_view name) {
  return name == "torch._utils._rebuild_tensor" || name == "torch._utils._rebuild_tensor_v2";
}

bool wraps_tensor(std::string_view name) {
  return name == "torch._utils._rebuild_parameter" || name == "torch.nn.parameter.Parameter";
}

bool is_allowed(std::string_view name) {
  constexpr std::string_view kPlainData[] = {
      "collections.OrderedDict", "collections.Counter", "__builtin__.set", "builtins.set",
      "_codecs.encode",          "torch.Size",          "torch.device"};
  // What checkpoints note beside their tensors. Nothing looks inside these.
  constexpr std::string_view kMetadata[] = {"argparse.Namespace",
                                            "numpy.dtype",
                                            "numpy.core.multiarray.scalar",
                                            "numpy._core.multiarray.scalar",
                                            "torch.float16",
                                            "torch.bfloat16",
                                            "torch.float32",
                                            "torch.float64",
                                            "torch.int8",
                                            "torch.int16",
                                            "torch.int32",
                                            "torch.int64",
                                            "torch.uint8",
                                            "torch.bool"};
  return std::ranges::contains(kPlainData, name) || std::ranges::contains(kMetadata, name) || rebuilds_tensor(name) ||
         wraps_tensor(name) || type_in(name, "Storage") != nullptr || type_in(name, "Tensor") != nullptr;
}

// A storage is identified by ("storage", type, key, device, count) and, in a stream, by None or (key, first, count).
const ElementType& type_of_storage(const Pickled& storage) {
  const ElementType* type = storage.kind == Kind::kPersistent ? type_in(storage.at(1).text, "Storage") : nullptr;
  if (type != nullptr) return *type;
  throw std::runtime_error(fmt::format("at offset {}, its pickle should have a storage", storage.offset));
}

// (storage, first element, shape, strides, ...) if the value is a tensor, and otherwise null.
const Pickled* view_of(const Pickled& value) {
  const Pickled& inner = value.kind == Kind::kCall && wraps_tensor(value.text) ? value.at(0) : value;
  if (inner.kind != Kind::kCall) return nullptr;
  if (rebuilds_tensor(inner.text)) return &inner;
  return type_in(inner.text, "Tensor") != nullptr ? inner.state : nullptr;  // the oldest files make it, then fill it
}

// Finds the model in what was saved, and gives each of its tensors dense bytes.
class Unpacker {
 public:
  Unpacker(TensorFile& file, Allowance& allowance, std::function<ByteSpan(std::string_view key)> storage_named)
      : file_(file), allowance_(allowance), storage_named_(std::move(storage_named)) {}

  void unpack(const Pickled& root) {
    find_tensors(root, "", 0);
    const std::string prefix = model_prefix();
    for (const auto& [name, view] : views_) {
      if (name.starts_with(prefix)) {
        file_.tensors.push_back(tensor_of(name.empty() ? "tensor" : name.substr(prefix.size()), *view));
      } else {
        file_.skipped.push_back(name);
      }
    }
  }

 private:
  static const Pickled* entry(const Pickled& dictionary, std::string_view key) {
    for (std::size_t i = 0; dictionary.kind == Kind::kDictionary && i < dictionary.items.size(); i += 2) {
      if (dictionary.at(i).text == key) return &dictionary.at(i + 1);
    }
    return nullptr;
  }

  // Names each tensor by the keys that lead to it, joined by dots.
  void find_tensors(const Pickled& value, const std::string& name, int depth) {
    if (depth > kMaxDepth) throw std::runtime_error(fmt::format("is nested more than {} deep", kMaxDepth));
    allowance_.take("its tree of names", name.size() + 16 * (value.items.size() + 1));  // a branch may be shared
    if (const Pickled* view = view_of(value)) {
      views_.emplace_back(name, view);
    } else if (entry(value, "param_groups") != nullptr) {
      file_.skipped.push_back(name + " (an optimizer's state)");
    } else if (value.kind == Kind::kDictionary || value.kind == Kind::kSequence) {
      const bool keyed = value.kind == Kind::kDictionary;
      for (std::size_t i = keyed ? 1 : 0; i < value.items.size(); i += keyed ? 2 : 1) {
        const std::string key = keyed ? spelling(value.at(i - 1)) : std::to_string(i);
        find_tensors(value.at(i), name.empty() ? key : fmt::format("{}.{}", name, key), depth + 1);
      }
      if (keyed && depth == 1 && !views_.empty() && views_.back().first.starts_with(name + ".")) parts_.push_back(name);
    }
  }

  static std::string spelling(const Pickled& key) {
    return key.kind == Kind::kText ? std::string(key.text) : std::to_string(key.integer);
  }

  // A checkpoint keeps the model under one of the customary keys, or else under the only key that leads to tensors.
  std::string model_prefix() const {
    for (const std::string key : {"state_dict", "model_state_dict", "model", "model_state", "net", "network"}) {
      if (std::ranges::contains(parts_, key)) return key + ".";
    }
    if (parts_.size() != 1) return "";
    const std::string prefix = parts_.front() + ".";
    return std::ranges::all_of(views_, [&](const auto& view) { return view.first.starts_with(prefix); }) ? prefix : "";
  }

  NamedTensor tensor_of(const std::string& name, const Pickled& view) {
    const auto fault = [&](const char* what) {
      return std::runtime_error(fmt::format("the tensor {} {}", name, what));
    };
    if (!io::is_utf8(name))
      throw std::runtime_error(fmt::format("the tensor at offset {} has a damaged name", view.offset));
    if (const Pickled* negative = view.items.size() > 6 ? entry(view.at(6), "neg") : nullptr;
        negative != nullptr && negative->integer != 0) {
      throw fault("has PyTorch's negative bit set: save its resolve_neg() instead");
    }
    const Pickled& storage = view.at(0);
    const ElementType& type = type_of_storage(storage);
    NamedTensor tensor{name, std::string(type.dtype)};
    std::vector<std::int64_t> strides;
    if (view.at(2).items.size() > kMaxRank) throw fault("has too many axes");
    for (const Pickled* extent : view.at(2).items) {
      tensor.shape.push_back(extent->as_integer());
      strides.push_back(view.at(3).at(strides.size()).as_integer());
    }
    const std::size_t size = allowance_.take("the tensor " + name, type.bytes, tensor.shape);
    if (size == 0) return tensor;

    const ByteSpan bytes = storage_named_(storage.at(2).as_text());
    const std::int64_t stored = std::ssize(bytes) / type.bytes;
    const auto checked = [&](std::int64_t element) {
      if (element < 0 || element >= stored) throw fault("reaches outside its storage");
      return element;
    };
    const bool in_part = storage.items.size() > 5 && storage.at(5).kind != Kind::kNone;
    const std::int64_t first =
        checked(view.at(1).as_integer()) + checked(in_part ? storage.at(5).at(1).as_integer() : 0);
    std::int64_t last = checked(first);
    bool dense = true;
    std::int64_t inner = 1;
    for (std::size_t axis = strides.size(); axis-- > 0; inner *= tensor.shape[axis]) {
      if (tensor.shape[axis] == 1) strides[axis] = inner;  // whatever it was, it is never used
      std::int64_t reach = 0;
      if (__builtin_mul_overflow(tensor.shape[axis] - 1, strides[axis], &reach)) reach = -1;
      last = checked(last + checked(reach));
      dense = dense && strides[axis] == inner;
    }
    const ByteSpan from = bytes.subspan(first * type.bytes);
    tensor.bytes = dense ? from.first(size) : file_.keep(gather(from, type.bytes, tensor.shape, strides, size));
    return tensor;
  }

  static std::string gather(ByteSpan from, int element_bytes, std::span<const std::int64_t> shape,
                            std::span<const std::int64_t> strides, std::size_t size) {
    std::string dense(size, '\0');
    for (std::int64_t position = 0; position < std::ssize(dense) / element_bytes; ++position) {
      std::int64_t source = 0;
      std::int64_t rest = position;
      for (std::size_t axis = shape.size(); axis-- > 0; rest /= shape[axis])
        source += rest % shape[axis] * strides[axis];
      std::memcpy(&dense[position * element_bytes], &from[source * element_bytes], element_bytes);
    }
    return dense;
  }

  TensorFile& file_;
  Allowance& allowance_;
  std::function<ByteSpan(std::string_view)> storage_named_;
  std::vector<std::pair<std::string, const Pickled*>> views_;
  std::vector<std::string> parts_;  // the top-level keys of dictionaries that hold tensors
};

// After the pickles, each storage of a stream is a count of elements and then the elements.
std::map<std::string_view, ByteSpan> read_storages(Cursor& cursor, const Pickle& object, const Pickle& keys) {
  std::map<std::string_view, int> element_bytes;
  for (const Pickled& value : object.values()) {
    if (value.kind == Kind::kPersistent) element_bytes[value.at(2).as_text()] = type_of_storage(value).bytes;
  }
  std::map<std::string_view, ByteSpan> storages;
  for (const Pickled* key : keys.root().items) {
    const std::size_t offset = cursor.offset();
    const auto count = cursor.take<std::uint64_t>();
    const auto found = element_bytes.find(key->as_text());
    if (found == element_bytes.end() || count > UINT64_MAX / found->second) {
      throw std::runtime_error(fmt::format("the storage at offset {} is damaged", offset));
    }
    storages[key->text] = std::as_bytes(std::span(cursor.take(count * found->second)));
  }
  return storages;
}

}  // namespace

TensorFile read_torch_zip(const Zip& zip, Allowance& allowance) {
  const std::vector<std::string> names = zip.names();
  const auto pickled = std::ranges::find_if(names, [](const std::string& name) { return name.ends_with("/data.pkl"); });
  if (pickled == names.end()) {
    throw std::runtime_error("is a zip of neither PyTorch nor Keras: it holds " + io::some_of(names));
  }
  const std::string folder = pickled->substr(0, pickled->rfind('/') + 1);
  if (zip.has(folder + "byteorder") && zip.read(folder + "byteorder") != "little") {
    throw std::runtime_error("was saved on a big-endian machine");
  }
  const std::string bytes = zip.read(*pickled);
  Cursor cursor(bytes);
  const Pickle object(cursor, is_allowed);

  TensorFile file{.origin = Origin::kTorch};
  std::map<std::string_view, ByteSpan> storages;
  Unpacker(file, allowance, [&](std::string_view key) {
    if (!storages.contains(key)) storages[key] = file.keep(zip.read(fmt::format("{}data/{}", folder, key)));
    return storages[key];
  }).unpack(object.root());
  return file;
}

TensorFile read_torch_stream(std::string bytes, Allowance& allowance) {
  TensorFile file{.origin = Origin::kTorch};
  Cursor cursor(file.keep(std::move(bytes)));
  if (Pickle(cursor, is_allowed).root().text != kMagicNumber) {
    throw std::runtime_error("is a pickle, but offset 0 lacks the number that torch.save begins with");
  }
  const Pickle version(cursor, is_allowed);
  const Pickle machine(cursor, is_allowed);  // which does not matter, as the stream is always little-endian
  const Pickle object(cursor, is_allowed);
  const Pickle keys(cursor, is_allowed);
  std::map<std::string_view, ByteSpan> storages = read_storages(cursor, object, keys);
  Unpacker(file, allowance, [&](std::string_view key) { return storages[key]; }).unpack(object.root());
  return file;
}

}  // namespace signet::weights
