// libhdf5 believes what a file says of itself: one wrong byte can crash it, hang it or make it ask for gigabytes.
// So it runs in a child process, which walks the file and sends each object's contents to the parent.

#include "weights/readers/hdf5.hpp"

#include <hdf5.h>
#include <hdf5_hl.h>

#include <cstring>

#include "weights/readers/child_process.hpp"
#include "weights/readers/cursor.hpp"

namespace signet::weights {
namespace {

using Send = ChildProcess::Send;

// Each is a message of its own, followed by those that its comment lists.
constexpr std::string_view kObject = "object";  // the path
constexpr std::string_view kText = "text";      // the attribute's name, and one of its strings
constexpr std::string_view kTensor = "tensor";  // dtype, shape, bytes
constexpr std::string_view kFault = "fault";    // the cause
constexpr std::string_view kDone = "done";

// ---- The child

std::string last_cause = "libhdf5 gives no cause";

// libhdf5 calls this in place of printing. Asking later would not do, as its own clean-up forgets the cause.
herr_t note_cause(hid_t errors, void* /*unused*/) {
  const auto take_innermost = [](unsigned depth, const H5E_error2_t* error, void* /*unused*/) -> herr_t {
    if (depth == 0 && error->desc != nullptr) last_cause = error->desc;
    return 0;
  };
  return H5Ewalk2(errors, H5E_WALK_UPWARD, take_innermost, nullptr);
}

template <class Status>
Status checked(Status status) {
  if (status < 0) throw std::runtime_error("is cut off or damaged: " + last_cause);
  return status;
}

// A reference to anything that libhdf5 has opened.
class Handle {
 public:
  explicit Handle(hid_t id) : id_(checked(id)) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() { H5Idec_ref(id_); }

  hid_t operator*() const { return id_; }

 private:
  hid_t id_;
};

void send_text_attribute(hid_t object, const std::string& name, const Send& send) {
  const Handle attribute(H5Aopen(object, name.c_str(), H5P_DEFAULT));
  const Handle type(H5Aget_type(*attribute));
  if (checked(H5Tget_class(*type)) != H5T_STRING) return;
  const std::size_t count = checked(H5Sget_simple_extent_npoints(*Handle(H5Aget_space(*attribute))));
  if (count == 0) return;
  const auto send_one = [&](std::string_view text) {
    for (const std::string_view message : {kText, std::string_view(name), text}) send(message);
  };
  if (checked(H5Tis_variable_str(*type)) > 0) {
    std::vector<char*> texts(count);
    checked(H5Aread(*attribute, *type, static_cast<void*>(texts.data())));
    for (const char* text : texts) send_one(text != nullptr ? text : "");
  } else {
    const std::size_t width = H5Tget_size(*type);
    std::string texts(count * width, '\0');
    checked(H5Aread(*attribute, *type, texts.data()));
    for (std::size_t i = 0; i < count; ++i) send_one({&texts[i * width], strnlen(&texts[i * width], width)});
  }
}

void send_dataset(hid_t dataset, Allowance& allowance, const Send& send) {
  const Handle creation(H5Dget_create_plist(dataset));
  if (checked(H5Pget_layout(*creation)) == H5D_VIRTUAL || checked(H5Pget_external_count(*creation)) > 0) {
    throw std::runtime_error("keeps its data in another file, which Signet does not open");
  }
  const Handle type(H5Dget_type(dataset));
  const H5T_class_t kind = checked(H5Tget_class(*type));
  if (kind != H5T_FLOAT && kind != H5T_INTEGER) return;
  // libhdf5 widens narrower numbers, which loses nothing.
  const auto [dtype, wanted] = kind == H5T_INTEGER      ? std::pair("I64", H5T_STD_I64LE)
                               : H5Tget_size(*type) > 4 ? std::pair("F64", H5T_IEEE_F64LE)
                                                        : std::pair("F32", H5T_IEEE_F32LE);
  hsize_t extents[H5S_MAX_RANK];
  const int rank = checked(H5Sget_simple_extent_dims(*Handle(H5Dget_space(dataset)), extents, nullptr));
  const std::vector<std::int64_t> shape(extents, extents + rank);
  std::string bytes(allowance.take("the tensor", H5Tget_size(wanted), shape), '\0');
  if (!bytes.empty() && H5Dget_storage_size(dataset) == 0) throw std::runtime_error("the tensor was never written");
  checked(H5Dread(dataset, wanted, H5S_ALL, H5S_ALL, H5P_DEFAULT, bytes.data()));
  send(kTensor);
  send(dtype);
  send({reinterpret_cast<const char*>(extents), rank * sizeof(hsize_t)});
  send(bytes);
}

void send_file(std::string_view bytes, Allowance& allowance, const Send& send) {
  checked(H5Eset_auto2(H5E_DEFAULT, note_cause, nullptr));
  checked(H5PLset_loading_state(0));
  const Handle file(H5LTopen_file_image(const_cast<char*>(bytes.data()), bytes.size(),
                                        H5LT_FILE_IMAGE_DONT_COPY | H5LT_FILE_IMAGE_DONT_RELEASE));
  using Links = std::vector<std::pair<std::string, H5L_type_t>>;
  Links links{{"", H5L_TYPE_HARD}};
  const auto list_link = [](hid_t /*group*/, const char* name, const H5L_info_t* link, void* list) -> herr_t {
    static_cast<Links*>(list)->emplace_back(std::string("/") + name, link->type);
    return 0;
  };
  checked(H5Lvisit(*file, H5_INDEX_NAME, H5_ITER_INC, list_link, &links));  // which follows only hard links

  for (const auto& [path, link_type] : links) {
    send(kObject);
    send(path);
    if (link_type != H5L_TYPE_HARD) throw std::runtime_error("is a link, which Signet does not follow");
    const Handle object(H5Oopen(*file, path.empty() ? "/" : path.c_str(), H5P_DEFAULT));
    std::vector<std::string> attributes;
    const auto list_attribute = [](hid_t /*object*/, const char* name, const H5A_info_t* /*info*/, void* list) {
      static_cast<std::vector<std::string>*>(list)->emplace_back(name);
      return herr_t{0};
    };
    checked(H5Aiterate2(*object, H5_INDEX_NAME, H5_ITER_INC, nullptr, list_attribute, &attributes));
    for (const std::string& name : attributes) send_text_attribute(*object, name, send);
    if (H5Iget_type(*object) == H5I_DATASET) send_dataset(*object, allowance, send);
  }
}

}  // namespace

// ---- The parent

Hdf5Objects read_hdf5(std::string_view bytes, Allowance& allowance, TensorFile& owner) {
  const auto work = [&](const Send& send) {
    try {
      send_file(bytes, allowance, send);
      send(kDone);
    } catch (const std::runtime_error& error) {
      send(kFault);
      send(error.what());
    }
  };
  constexpr std::uint64_t kLeastBytesPerSecond = 10 << 20;
  ChildProcess child(work, 2 * allowance.left(), 3 + bytes.size() / kLeastBytesPerSecond);

  constexpr std::size_t kBytesToKeepOne = 32;  // so that empty messages are not free
  std::string path;
  const auto fault = [&](const std::string& cause) {
    return std::runtime_error(path.empty() ? cause : fmt::format("{}: {}", path, cause));
  };
  const auto receive = [&] {
    std::optional<std::string> message = child.receive(allowance.left());
    if (!message) throw fault("is so damaged that libhdf5 cannot read on");
    allowance.take(path, message->size() + kBytesToKeepOne);
    return std::move(*message);
  };
  Hdf5Objects objects;
  for (std::string message = receive(); message != kDone; message = receive()) {
    if (message == kObject) {
      path = receive();
      objects[path].tensor.name = path;
    } else if (message == kText) {
      std::vector<std::string>& texts = objects[path].texts[receive()];
      texts.push_back(receive());
    } else if (message == kTensor) {
      NamedTensor& tensor = objects[path].tensor;
      tensor.dtype = receive();
      const std::string shape = receive();
      for (Cursor extents(shape); extents.left() > 0;) tensor.shape.push_back(extents.take<std::int64_t>());
      tensor.bytes = owner.keep(receive());
    } else {
      throw fault(receive());
    }
  }
  return objects;
}

}  // namespace signet::weights
