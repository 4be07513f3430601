#include "kernels/convolution.hpp"

#include <algorithm>

#include "kernels/cpu/recorder.hpp"

namespace signet::kernels::cpu {
namespace {

// Calls visit(input pixel, output pixel, tap) for each tap of one output pixel that is not padding.
template <class Visit>
void for_each_tap(const Window& window, Index output, Visit visit) {
  const Dims size = window.output();
  for (int tap = 0; tap < window.taps(); ++tap) {
    const Dims source = window.source(size.position(output % size.volume()), window.filter.position(tap));
    if (window.input.contains(source))
      visit(output / size.volume() * window.input.volume() + window.input.number(source), tap);
  }
}

float* row(const View& view, Index index) { return view.as<float>() + view.offset(index, 0); }

}  // namespace

bool fuses_pooling(ConvPass /*pass*/, const ConvShape& /*shape*/) { return false; }

void record(Recorder& recorder, const ConvForward& call) {
  recorder.launch("conv_forward", [call] {
    const ConvShape& shape = call.shape;
    for (Index pixel = 0; pixel < shape.output_pixels(); ++pixel) {
      for (int k = 0; k < shape.out_channels; ++k) {
        float sum = 0;
        for_each_tap(shape.window, pixel, [&](Index input, int tap) {
          for (int c = 0; c < shape.in_channels; ++c)
            sum += row(call.x, input)[c] * row(call.w, k * shape.window.taps() + tap)[c];
        });
        row(call.y, pixel)[k] = call.epilogue(sum, pixel, k);
      }
    }
  });
}

void record(Recorder& recorder, const ConvDataGradient& call) {
  recorder.launch("conv_data_gradient", [call] {
    const ConvShape& shape = call.shape;
    for (Index pixel = 0; pixel < shape.input_pixels(); ++pixel) std::fill_n(row(call.dx, pixel), shape.in_channels, 0);
    for (Index pixel = 0; pixel < shape.output_pixels(); ++pixel) {
      for_each_tap(shape.window, pixel, [&](Index input, int tap) {
        for (int k = 0; k < shape.out_channels; ++k) {
          for (int c = 0; c < shape.in_channels; ++c)
            row(call.dx, input)[c] += row(call.dy, pixel)[k] * row(call.w, k * shape.window.taps() + tap)[c];
        }
      });
    }
    for (Index pixel = 0; pixel < shape.input_pixels(); ++pixel) {
      for (int c = 0; c < shape.in_channels; ++c)
        row(call.dx, pixel)[c] = call.epilogue(row(call.dx, pixel)[c], pixel, c);
    }
  });
}

void record(Recorder& recorder, const ConvWeightGradient& call) {
  recorder.launch("conv_weight_gradient", [call] {
    const ConvShape& shape = call.shape;
    std::fill_n(call.dw, shape.weight_rows() * shape.in_channels, 0);
    if (call.dbias != nullptr) std::fill_n(call.dbias, shape.out_channels, 0);
    for (Index pixel = 0; pixel < shape.output_pixels(); ++pixel) {
      for (int k = 0; k < shape.out_channels; ++k) {
        const float dy = row(call.dy, pixel)[k];
        if (call.dbias != nullptr) call.dbias[k] += dy;
        for_each_tap(shape.window, pixel, [&](Index input, int tap) {
          float* dw = call.dw + (static_cast<Index>(k) * shape.window.taps() + tap) * shape.in_channels;
          for (int c = 0; c < shape.in_channels; ++c) dw[c] += dy * row(call.x, input)[c];
        });
      }
    }
  });
}

}  // namespace signet::kernels::cpu
