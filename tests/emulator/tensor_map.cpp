// Tensor maps: the limits that the driver's header states, and the rows that a copy visits.

#include "tests/emulator/tensor_map.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "kernels/device.hpp"
#include "tests/emulator/machine.hpp"

namespace signet::emulator {
namespace {

using namespace kernels;
using cuda::TensorMap;

// What the emulator keeps in the 128 opaque bytes of a map.
struct Tiled {
  char kind = 't';
  cuda::TiledTensor tensor;
  std::array<int, 3> box;
};

struct Im2col {
  char kind = 'i';
  View view;
  int batch, pixels;
  Dims input, lower, upper, stride;
};

template <class Description>
TensorMap pack(const Description& description) {
  static_assert(sizeof description <= sizeof(TensorMap));
  TensorMap map{};
  std::memcpy(&map, &description, sizeof description);
  return map;
}

template <class Description>
Description unpack(const TensorMap& map) {
  Description description{};
  const char kind = description.kind;
  std::memcpy(static_cast<void*>(&description), &map, sizeof description);
  if (description.kind != kind) fail("the tensor map was not encoded for this kind of copy");
  return description;
}

void require(bool holds, const char* rule) {
  if (!holds) throw DeviceError(fmt::format("cannot encode a tensor map: {}", rule));
}

bool within(Index value, Index least, Index most) { return least <= value && value <= most; }
bool within(Dims dims, int least, int most) {
  return within(dims.d, least, most) && within(dims.h, least, most) && within(dims.w, least, most);
}

void require_axis(const View& view, Index size, Index row_step) {
  const Index stride = row_step * view.pitch * bytes_of(view.type);
  require(reinterpret_cast<std::uintptr_t>(view.data) % 16 == 0, "the address must be aligned to 16 bytes");
  require(view.channels > 0 && within(size, 1, Index{1} << 32), "sizes go from 1 to 2^32");
  require(stride % 16 == 0 && within(stride, 0, (Index{1} << 40) - 1), "strides are multiples of 16 bytes, below 2^40");
}

// Takes a step along one axis, and tells whether that led back to the start.
bool wraps(int& position, int step, int start, int end) {
  position += step;
  if (position < end) return false;
  position = start;
  return true;
}

BoxRow row_of(const View& view, Index row, int channel) {
  const int element = bytes_of(view.type);
  if (channel < 0 || channel * element % 16 != 0) fail("a box must start at a multiple of 16 bytes into a row");
  const int bytes = std::clamp((view.channels - channel) * element, 0, cuda::kBoxRowBytes);
  if (bytes == 0) return {};
  std::byte* start = view.as<std::byte>() + view.offset(row, channel) * element;
  check_global(start, bytes, 16);
  return {start, bytes};
}

}  // namespace

std::vector<BoxRow> tiled_rows(const TensorMap& map, int channel, std::array<int, 3> start) {
  const auto [kind, tensor, box] = unpack<Tiled>(map);
  std::vector<BoxRow> rows;
  for (int number = 0; number < box[0] * box[1] * box[2]; ++number) {
    Index row = 0;
    bool inside = true;
    for (int axis = 0, rest = number; axis < 3; rest /= box[axis++]) {
      const int at = start[axis] + rest % box[axis];
      inside = inside && within(at, 0, tensor.sizes[axis] - 1);
      row += at * tensor.row_steps[axis];
    }
    rows.push_back(inside ? row_of(tensor.view, row, channel) : BoxRow{});
  }
  return rows;
}

std::vector<BoxRow> im2col_rows(const TensorMap& map, int channel, Pixel origin, Dims offset) {
  const auto [kind, view, batch, pixels, input, lower, upper, stride] = unpack<Im2col>(map);
  const Dims end = input + upper;
  if (!(end - lower).contains(origin.at - lower)) fail("an im2col load must start between the corners");
  if (!within(offset, 0, 31)) fail("the offsets of an im2col load go from 0 to 31");
  std::vector<BoxRow> rows;
  for (auto [image, at] = origin; std::ssize(rows) < pixels;) {
    const bool inside = within(image, 0, batch - 1) && input.contains(at + offset);
    rows.push_back(inside ? row_of(view, image * input.volume() + input.number(at + offset), channel) : BoxRow{});
    if (wraps(at.w, stride.w, lower.w, end.w) && wraps(at.h, stride.h, lower.h, end.h) &&
        wraps(at.d, stride.d, lower.d, end.d)) {
      ++image;
    }
  }
  return rows;
}

}  // namespace signet::emulator

namespace signet::kernels::cuda {

using emulator::require;
using emulator::within;

TensorMap encode_tiled(const TiledTensor& tensor, std::array<int, 3> box) {
  require(tensor.view.pitch >= tensor.view.channels, "the rows of a tiled map are not known to be allowed to overlap");
  for (int axis = 0; axis < 3; ++axis) {
    emulator::require_axis(tensor.view, tensor.sizes[axis], tensor.row_steps[axis]);
    require(within(box[axis], 1, 256), "a box has from 1 to 256 elements on each axis");
  }
  return emulator::pack(emulator::Tiled{.tensor = tensor, .box = box});
}

TensorMap encode_im2col(const View& view, int batch, const Window& window, int pixels) {
  const Dims lower = lower_corner(window);
  const Dims upper = upper_corner(window);
  emulator::require_axis(view, window.input.volume(), 1);
  emulator::require_axis(view, batch, window.input.volume());
  require(within(lower, -16, 15) && within(upper, -16, 15), "corners go from -16 to 15");
  require((window.input + upper - lower).contains(all(0)), "the corners must enclose something");
  require(within(window.stride, 1, 8), "strides go from 1 to 8");
  require(within(pixels, 1, 1024), "a box has from 1 to 1024 pixels");
  return emulator::pack(emulator::Im2col{'i', view, batch, pixels, window.input, lower, upper, window.stride});
}

}  // namespace signet::kernels::cuda
