// The choice of kernel for each pass: the best tier that the card has and that takes the shape.

#include "kernels/cuda/convolution.hpp"

#include "kernels/cuda/hopper/convolution.hpp"
#include "kernels/cuda/implicit_gemm.hpp"
#include "kernels/cuda/plain/convolution.hpp"
#include "kernels/cuda/split_sum.hpp"

namespace signet::kernels::cuda {
namespace {

template <class Product>
void record_product(Recorder& recorder, const Product& product) {
  if (recorder.card().tier == Tier::kHopper && hopper::try_record(recorder, product)) return;
  plain::record(recorder, product);
}

}  // namespace

bool fuses_pooling(const Card& /*card*/, ConvPass /*pass*/, const ConvShape& /*shape*/, DType /*operands*/) {
  return false;
}

void record(Recorder& recorder, const ConvForward& call) { record_product(recorder, product_of(call)); }

void record(Recorder& recorder, const ConvDataGradient& call) {
  for (const PixelProduct& product : products_of(call)) {
    recorder.start_branch();
    record_product(recorder, product);
  }
}

void record(Recorder& recorder, const ConvWeightGradient& call) {
  const WeightProduct product = product_of(call);
  record_product(recorder, product);
  if (call.dbias == nullptr) return;
  recorder.start_branch();
  record_column_sums(recorder, call.dy, product.patches.pixels, call.shape.out_channels, call.dbias);
}

}  // namespace signet::kernels::cuda
