// A narrow layer does too little with each pixel to afford loading it once for each tap. These kernels load a tile of
// one plane once, with its halo, and a tap is only another start address in it: the swizzle depends on the address
// alone, so wgmma may start at any row. A tile is 8 pixels wide, as wgmma takes its rows in groups of 8.
//
// Each function records a product whose tensors TMA can move and returns true, or declines it.
#pragma once

#include "kernels/cuda/hopper/plan.hpp"
#include "kernels/cuda/tensor_map.hpp"

namespace signet::kernels::cuda::hopper {

// 3x3 filters, from up to 64 channels to up to 64.
bool try_record_halo_window(Recorder& recorder, const PixelProduct& product);
// Other filters and more channels, where that beats the plan of the general kernel.
bool try_record_halo_stream(Recorder& recorder, const PixelProduct& product, const Plan& general);
// Filters that are 3 or 4 tall, likewise.
bool try_record_halo_weight_gradient(Recorder& recorder, const WeightProduct& product, const Plan& general);

inline constexpr int kTileWidth = 8;

// Whether neighbouring outputs in a plane see neighbouring pixels. Wide pixels do not count: they overlap, which only
// the tensor maps of im2col are known to allow.
inline bool has_halos(const Patches& patches) {
  const Window& window = patches.window;
  const bool dense = window.stride.h == 1 && window.stride.w == 1 && window.dilation == all(1);
  return dense && patches.source.pitch >= patches.source.channels;
}

// Tiles `height` tall over each plane of each image.
class PlaneTiles {
 public:
  PlaneTiles(const Patches& patches, int height)
      : size_(patches.window.output()),
        height_(height),
        grid_{size_.d, ceil_div(size_.h, height), ceil_div(size_.w, kTileWidth)},
        count_(static_cast<int>(patches.batch * grid_.volume())),
        numbers_(grid_) {}

  SIGNET_HD Dims size() const { return size_; }
  SIGNET_HD int count() const { return count_; }

  // The first pixel of a tile.
  SIGNET_HD Pixel corner(int tile) const {
    const auto [image, at] = numbers_.locate(tile);
    return {image, at * Dims{1, height_, kTileWidth}};
  }

  // In a tensor map, the planes of all images are numbered through.
  SIGNET_HD int plane(Pixel corner) const { return corner.image * size_.d + corner.at.d; }

  // A box is a tile of a tensor with a row for each output pixel.
  TensorMap map(const View& view, int batch) const {
    return encode_tiled({view, {size_.w, size_.h, Index{batch} * size_.d}}, {kTileWidth, height_, 1});
  }

 private:
  Dims size_;
  int height_;
  Dims grid_;
  int count_;
  Numbering numbers_;
};

// A box is a part of one plane of the source.
inline TensorMap map_of_halos(const Patches& patches, int width, int height) {
  const Dims size = patches.window.input;
  return encode_tiled({patches.source, {size.w, size.h, Index{patches.batch} * size.d}}, {width, height, 1});
}

}  // namespace signet::kernels::cuda::hopper
