// A long short-term memory over whole sequences, as Keras defines it.
#pragma once

#include <cstdint>

#include "engine/tensor.hpp"

namespace signet {

// The hard sigmoid is clip(0.2 z + 0.5, 0, 1), Keras's default before version 2.3.
enum class GateFunction : std::uint8_t { kSigmoid, kHardSigmoid };

// Each is [batch, steps, ...]. Gradients flow only through `hidden`.
struct LstmStates {
  Tensor hidden;  // [..., units]
  Tensor gates;   // [..., 4 * units], in four blocks: input, forget, candidate and output
  Tensor cells;   // [..., units]
};

// `drive` is [batch, steps, 4 * units]: what the input adds to the gates, bias included. It does not depend on the
// state, so one product makes it for all steps. `recurrent` is [4 * units, units]. The state starts at zero.
LstmStates lstm(const Tensor& drive, const Tensor& recurrent, GateFunction function = GateFunction::kSigmoid);

}  // namespace signet
