// The forward pass and the data gradient: the choice of method, and the direct one.

#include <algorithm>

#include "kernels/columns.hpp"
#include "kernels/convolution.hpp"
#include "kernels/cpu/convolution/pooled_gradients.hpp"
#include "kernels/cpu/convolution/product.hpp"
#include "kernels/cpu/convolution/winograd.hpp"
#include "kernels/cpu/convolution/winograd_cells.hpp"

namespace signet::kernels::cpu {
namespace {

constexpr int kBlockPixels = 1024;
// How many weights are packed at a time.
constexpr int kPackedFloats = 32 * 1024;
// How many pixels are stored at a time: few enough for their sums to be still in the first-level cache.
constexpr int kStoredPixels = 4 * kMostTileRows;
// Up to this many samples, a dense layer is bound by reading its weights, and packing them would cost more.
constexpr int kFewSamples = 4;

class ProductTasks {
 public:
  ProductTasks(Scratch& scratch, int threads, Product product)
      : product_(std::move(product)),
        lines_(product_.geometry.window, product_.batch, product_.pooling ? fused_pool_window({}).filter : all(1)),
        shares_(lines_, kBlockPixels, product_.result.channels, threads),
        patches_(scratch, threads, product_.input, product_.geometry.window, lines_, shares_.most_lines()) {
    const Index most_pixels = round_up(static_cast<Index>(shares_.most_lines()) * lines_.pixels, kMostTileRows);
    weights_ = {scratch, threads, kPackedFloats};
    sums_ = {scratch, threads, most_pixels * kMostTileVectors * simd_.lanes};
    pixels_ = {scratch, threads, most_pixels};
  }

  int count() const { return shares_.count(); }

  void operator()(int task, int thread) const {
    const Range lines = shares_.lines(task);
    const Patches::Block block = patches_.stage(lines, thread);
    if (!product_.pooling) list_result_pixels(lines, pixels_[thread]);
    const Range channels = shares_.channels(task);
    // Where the weights of several panels fit together, the pixels are passed over that much less often.
    const int together = std::clamp(kPackedFloats / std::max(product_.depth(), 1) / simd_.lanes, kMostTileVectors,
                                    Panels::kMost * kMostTileVectors);
    const int passes = ceil_div(simd_.vectors(channels.count), together);
    for (int pass = 0; pass < passes; ++pass) {
      compute(block, lines, part_in_vectors(simd_, channels, pass, passes), thread);
    }
  }

 private:
  void list_result_pixels(Range lines, Index* pixels) const {
    const Index step = product_.geometry.pixel_step.w;
    for (int line = lines.first; line < lines.end(); ++line) {
      const Index first = product_.result_pixel(lines_.sample(line), lines_.first_pixel(line));
      for (int i = 0; i < lines_.pixels; ++i) *pixels++ = first + i * step;
    }
  }

  // For products that pass over their pixels once, and so are the ones that wait for memory.
  Lookaheads look_ahead(Range lines, int panels) const {
    const Index first = lines.first * lines_.pixels;
    const int pixels = lines.count * lines_.pixels;
    const int tiles = panels * ceil_div(pixels, simd_.tile_rows);
    // A copied input is needed by the next task, which is likely to be this thread's too.
    const Index lead = patches_.in_place() ? kStoredPixels : pixels + lines_.pixels;
    Lookaheads ahead{patches_.input_under(first + lead, pixels, tiles)};
    if (product_.geometry.pixel_step == all(1)) {
      const Index cell = lines_.cell.volume();
      ahead[1] = {product_.result, (first + kStoredPixels) / cell, (first + pixels) / cell, tiles};
    }
    return ahead;
  }

  // A reduction too deep for one packing is done in slabs, and then the channels are a single panel.
  void compute(Patches::Block block, Range lines, Range channels, int thread) const {
    const Panels panels(simd_, channels);
    const int pixels = lines.count * lines_.pixels;
    const int slabs = std::max(ceil_div(product_.depth(), kPackedFloats / round_up(channels.count, simd_.lanes)), 1);
    Lookaheads ahead{};
    if (slabs == 1 && channels.count == product_.result.channels) ahead = look_ahead(lines, panels.count());
    for (int slab = 0; slab < slabs; ++slab) {
      const Range k = part_of({0, product_.depth()}, slab, slabs);
      const auto weights_of = [&](const Panels::Span& panel) {
        return Panel{weights_[thread] + (panel.first - channels.first) * k.count, k.count, panel.count, panel.pitch};
      };
      for (const Panels::Span& panel : panels) product_.pack_weights(simd_, k.first, panel.first, weights_of(panel));
      for (int first = 0; first < pixels; first += kStoredPixels) {
        const Gathered patches{block.data, block.rows + first, patches_.columns() + k.first};
        for (const Panels::Span& panel : panels) {
          // Sums that no later slab adds to can all use the same few cache lines.
          float* place = sums_[thread] + (slabs > 1 ? static_cast<Index>(first) * panel.pitch : 0);
          const Panel sums{place, std::min(kStoredPixels, pixels - first), panel.count, panel.pitch};
          const Destination to{product_.epilogue, product_.result, pixels_[thread] + first, panel.first};
          if (slabs == 1 && !product_.pooling) {
            simd_.multiply_and_store(patches, weights_of(panel), sums, to, ahead);
            continue;
          }
          simd_.multiply(patches, weights_of(panel), sums, slab > 0, ahead);
          if (slab + 1 < slabs) continue;
          if (product_.pooling) {
            simd_.store_pooled(sums, *product_.pooling, lines.first * lines_.cells.w + first / 4, panel.first);
          } else {
            simd_.store_pixels(sums, to);
          }
        }
      }
    }
  }

  const VectorKernels& simd_ = vector_kernels();
  Product product_;
  Lines lines_;
  ProductShares shares_;
  Patches patches_;
  PerThread<float> weights_, sums_;
  PerThread<Index> pixels_;
};

// The products run one after another, so they share their scratch memory.
void record_in_turn(Recorder& recorder, const char* name, std::vector<Product> products) {
  Scratch largest = recorder.scratch();
  for (Product& product : products) {
    Scratch scratch = recorder.scratch();
    if (suits_cells({product.batch, product.input.channels, product.result.channels, product.geometry.window})) {
      record_cells(recorder, scratch, name, product);
    } else {
      ProductTasks tasks(scratch, recorder.threads(), std::move(product));
      const int count = tasks.count();
      launch_tasks(recorder, name, count, std::move(tasks));
    }
    if (scratch.bytes() > largest.bytes()) largest = scratch;
  }
  recorder.scratch() = largest;
}

void record_dot_products(Recorder& recorder, const ConvForward& call) {
  constexpr int kFilters = 4;
  const int tasks = ceil_div(call.shape.out_channels, kFilters);
  launch_tasks(recorder, "dense_dot_products", tasks, [call, dot_rows = vector_kernels().dot_rows](int task, int) {
    const int first = task * kFilters;
    const int count = std::min(first + kFilters, call.shape.out_channels) - first;
    for (int sample = 0; sample < call.shape.batch; ++sample) {
      float sums[kFilters];
      dot_rows(call.x.as<float>() + call.x.offset(sample, 0), call.w.as<float>() + call.w.offset(first, 0),
               call.w.pitch, call.shape.in_channels, count, sums);
      for (int i = 0; i < count; ++i) {
        call.y.store(call.y.offset(sample, first + i), call.epilogue(sums[i], sample, first + i));
      }
    }
  });
}

}  // namespace

void record_products(Recorder& recorder, const ConvForward& call) {
  const Window& window = call.shape.window;
  if (window == Window{} && call.shape.batch <= kFewSamples) return record_dot_products(recorder, call);

  Product product{.batch = call.shape.batch,
                  .input = call.x,
                  .geometry = {.window = window, .pixel_step = all(1)},
                  .result_size = window.output(),
                  .result = call.y,
                  .epilogue = call.epilogue,
                  .w = call.w.as<float>(),
                  .weight_pitch = window.taps() * call.w.pitch};
  if (call.pooled) product.pooling = call;
  for (int tap = 0; tap < window.taps(); ++tap) {
    for (int channel = 0; channel < call.w.channels; ++channel) {
      product.weight_rows.push_back(call.w.offset(tap, channel));
    }
  }
  record_in_turn(recorder, call.pooled ? "conv_forward_pooled" : "conv_forward", {std::move(product)});
}

void record_products(Recorder& recorder, const ConvDataGradient& call) {
  const Window& window = call.shape.window;
  std::vector<Product> products;
  for (const StrideClass& part : stride_classes(window)) {
    Product& product = products.emplace_back(Product{.batch = call.shape.batch,
                                                     .input = call.dy,
                                                     .geometry = part,
                                                     .result_size = window.input,
                                                     .result = call.dx,
                                                     .epilogue = call.epilogue,
                                                     .w = call.w.as<float>(),
                                                     .weight_pitch = 1});
    for (int t = 0; t < part.window.taps(); ++t) {
      const Index tap = window.filter.number(part.weight_tap(part.window.filter.position(t)));
      for (Index filter = 0; filter < call.shape.out_channels; ++filter) {
        product.weight_rows.push_back(call.w.offset(filter * window.taps() + tap, 0));
      }
    }
  }
  record_in_turn(recorder, "conv_data_gradient", std::move(products));
}

// Where both of Winograd's forms suit a layer, cells save little more, and their terms outgrow a cache of 1 MiB.
void record(Recorder& recorder, const ConvForward& call) {
  if (!call.pooled && suits_winograd(call.shape)) {
    record_winograd(recorder, call);
  } else {
    record_products(recorder, call);
  }
  if (call.statistics) record(recorder, ColumnCall{call.measure_result()});
}

void record(Recorder& recorder, const ConvDataGradient& call) {
  if (call.winners != nullptr) {
    record_pooled(recorder, call);
  } else if (suits_winograd(call.shape)) {
    record_winograd(recorder, call);
  } else {
    record_products(recorder, call);
  }
  if (call.measure) record(recorder, ColumnCall{call.measure});
}

}  // namespace signet::kernels::cpu
