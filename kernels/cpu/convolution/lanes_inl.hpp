// Vectors of floats, for the instruction set being compiled. Highway includes this file once for each.
#if defined(SIGNET_LANES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SIGNET_LANES_INL
#undef SIGNET_LANES_INL
#else
#define SIGNET_LANES_INL
#endif

#include <hwy/highway.h>

#include <algorithm>

#include "kernels/convolution.hpp"

HWY_BEFORE_NAMESPACE();
namespace signet::kernels::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
inline constexpr Floats kFloats;
inline constexpr int kLanes = hn::MaxLanes(kFloats);

// These two touch no more than `count` elements. Lanes beyond them load as zero.
template <class Tag>
HWY_INLINE hn::Vec<Tag> load_first(Tag tag, const hn::TFromD<Tag>* from, int count) {
  if (count >= static_cast<int>(hn::MaxLanes(tag))) return hn::LoadU(tag, from);
#if HWY_MEM_OPS_MIGHT_FAULT
  hn::TFromD<Tag> lanes[hn::MaxLanes(Tag{})] = {};
  std::copy_n(from, count, lanes);
  return hn::LoadU(tag, lanes);
#else
  return hn::MaskedLoad(hn::FirstN(tag, count), tag, from);
#endif
}

template <class Tag>
HWY_INLINE void store_first(hn::Vec<Tag> vector, Tag tag, hn::TFromD<Tag>* to, int count) {
  if (count >= static_cast<int>(hn::MaxLanes(tag))) return hn::StoreU(vector, tag, to);
#if HWY_MEM_OPS_MIGHT_FAULT
  hn::TFromD<Tag> lanes[hn::MaxLanes(Tag{})];
  hn::StoreU(vector, tag, lanes);
  std::copy_n(lanes, count, to);
#else
  hn::BlendedStore(vector, hn::FirstN(tag, count), tag, to);
#endif
}

// Activation's two formulas, on vectors.
class VectorActivation {
 public:
  explicit VectorActivation(Activation activation)
      : slope_(hn::Set(kFloats, activation.slope)), ceiling_(hn::Set(kFloats, activation.ceiling)) {}

  Vector operator()(Vector x) const {
    const Vector y = hn::IfThenElse(hn::Gt(x, hn::Zero(kFloats)), x, hn::Mul(x, slope_));
    return hn::IfThenElse(hn::Gt(y, ceiling_), ceiling_, y);
  }

  Vector gradient(Vector dy, Vector y) const {
    const Vector below_zero = hn::IfThenZeroElse(hn::Eq(slope_, hn::Zero(kFloats)), hn::Mul(dy, slope_));
    return hn::IfThenElse(hn::Gt(y, hn::Zero(kFloats)), hn::IfThenElseZero(hn::Lt(y, ceiling_), dy), below_zero);
  }

 private:
  Vector slope_, ceiling_;
};

HWY_INLINE Vector load_bias(const Epilogue& epilogue, int channel, int count) {
  return epilogue.bias != nullptr ? load_first(kFloats, epilogue.bias + channel, count) : hn::Zero(kFloats);
}

}  // namespace signet::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
