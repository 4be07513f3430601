// One iteration of TV-L1 at one pixel: descend() on the flow, and once its neighbours have too, ascend() on the duals.
//
// Here and in the other formulas, `Math` supplies a few operations in the form that is quickest on the device.
#pragma once

#include "kernels/flow/schedule.hpp"

namespace signet::kernels::flow {

struct Motion {
  float u, v;
};

// Each component of the flow has a dual vector, which tends to the direction of that component's gradient.
struct Duals {
  Motion x, y;
};

// Near the flow of the last warp, the frames differ by offset + dx u + dy v.
struct Match {
  float dx, dy, offset;
  float inverse_square;  // 1 / (dx^2 + dy^2)
};

template <class Math>
SIGNET_HD Match make_match(float dx, float dy, float offset) {
  constexpr float kFlat = 1e-10F;
  return {dx, dy, offset, Math::reciprocal(dx * dx + dy * dy + kFlat)};
}

struct Rates {
  explicit Rates(const FlowSettings& settings)
      : longest_step(settings.lambda * settings.theta), theta(settings.theta), dual(settings.tau / settings.theta) {}

  float longest_step, theta, dual;
};

// Steps along the image's gradient toward equal brightness, and then along the divergence of the duals, which
// smooths. `left` is the x part of the duals to the left and `above` the y part of those above; zero past an edge.
template <class Math>
SIGNET_HD Motion descend(Motion flow, Match match, Duals duals, Motion left, Motion above, Rates rates) {
  const float difference = match.offset + match.dx * flow.u + match.dy * flow.v;
  const float step = Math::min(Math::max(difference * match.inverse_square, -rates.longest_step), rates.longest_step);
  return {flow.u - step * match.dx + rates.theta * ((duals.x.u - left.u) + (duals.y.u - above.u)),
          flow.v - step * match.dy + rates.theta * ((duals.x.v - left.v) + (duals.y.v - above.v))};
}

// p = (p + rate grad) / (1 + rate |grad|), for each component. Past an edge, `right` and `below` repeat `flow`.
template <class Math>
SIGNET_HD Duals ascend(Duals duals, Motion flow, Motion right, Motion below, Rates rates) {
  const Motion dx{right.u - flow.u, right.v - flow.v};
  const Motion dy{below.u - flow.u, below.v - flow.v};
  const float divisor_u = 1 + rates.dual * Math::sqrt(dx.u * dx.u + dy.u * dy.u);
  const float divisor_v = 1 + rates.dual * Math::sqrt(dx.v * dx.v + dy.v * dy.v);
  const float inverse_of_both = Math::reciprocal(divisor_u * divisor_v);  // one reciprocal is cheaper than two
  const Motion shrink{inverse_of_both * divisor_v, inverse_of_both * divisor_u};
  return {{(duals.x.u + rates.dual * dx.u) * shrink.u, (duals.x.v + rates.dual * dx.v) * shrink.v},
          {(duals.y.u + rates.dual * dy.u) * shrink.u, (duals.y.v + rates.dual * dy.v) * shrink.v}};
}

SIGNET_HD float squared_distance(Motion a, Motion b) { return (a.u - b.u) * (a.u - b.u) + (a.v - b.v) * (a.v - b.v); }

inline constexpr float kStoredOne = 32767;

SIGNET_HD StoredDual to_stored(float x, float y) {
  const auto rounded = [](float part) { return static_cast<std::int16_t>(part * kStoredOne + copysignf(0.5F, part)); };
  return {rounded(x), rounded(y)};
}

SIGNET_HD Duals from_stored(StoredDual of_u, StoredDual of_v) {
  const auto scaled = [](std::int16_t part) { return static_cast<float>(part) * (1 / kStoredOne); };
  return {{scaled(of_u.x), scaled(of_v.x)}, {scaled(of_u.y), scaled(of_v.y)}};
}

}  // namespace signet::kernels::flow
