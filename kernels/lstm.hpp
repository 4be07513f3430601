// One time step of an LSTM, but for its matrix products. An item is one unit of one sequence.
//
//   z = drive + recurrent product, in four blocks of `units`
//   input = g(z0), forget = g(z1), candidate = tanh(z2), output = g(z3)
//   cell = forget * previous cell + input * candidate
//   hidden = output * tanh(cell)
//
// A row of each view is one sequence at this step.
#pragma once

#include <cmath>
#include <string_view>

#include "kernels/view.hpp"

namespace signet::kernels {

struct LstmGate {
  static constexpr float kHardSlope = 0.2F;
  bool hard = false;

  SIGNET_HD float operator()(float z) const {
    if (!hard) return 1 / (1 + expf(-z));
    const float line = kHardSlope * z + 0.5F;
    return line > 1 ? 1 : maximum(line, 0);
  }

  // Read from the gate's value, so that z need not be kept.
  SIGNET_HD float derivative(float y) const {
    if (!hard) return y * (1 - y);
    return y > 0 && y < 1 ? kHardSlope : 0;
  }
};

// Where an item lies in the views.
struct LstmUnit {
  Index row, unit;
  int units;

  SIGNET_HD LstmUnit(Index item, int count) : row(item / count), unit(item % count), units(count) {}

  // A null view is the zero state before the first step, or the zero gradient after the last.
  SIGNET_HD float load(const View& view, int block = 0) const {
    return view ? view.load(view.offset(row, block * units + unit)) : 0;
  }
  SIGNET_HD void store(const View& view, int block, float value) const {
    view.store(view.offset(row, block * units + unit), value);
  }
};

struct LstmCell {
  int batch;
  LstmGate gate;
  View drive, product, previous_cell;
  View gates, cell, hidden;
  View operand;  // `hidden` again, as the next step's product reads it

  std::string_view name() const { return "lstm_cell"; }
  Index items() const { return Index{batch} * cell.channels; }

  SIGNET_HD void operator()(Index item) const {
    const LstmUnit at(item, cell.channels);
    const auto z = [&](int block) { return at.load(drive, block) + at.load(product, block); };
    const float input = gate(z(0)), forget = gate(z(1)), candidate = tanhf(z(2)), output = gate(z(3));
    const float state = forget * at.load(previous_cell) + input * candidate;
    const float shown = output * tanhf(state);
    at.store(gates, 0, input);
    at.store(gates, 1, forget);
    at.store(gates, 2, candidate);
    at.store(gates, 3, output);
    at.store(cell, 0, state);
    at.store(hidden, 0, shown);
    at.store(operand, 0, shown);
  }
};

// The steps run from the last to the first.
struct LstmCellGradient {
  int batch;
  LstmGate gate;
  View gates, cell, previous_cell;
  View dhidden;                     // from the layer above
  View later_dhidden, later_dcell;  // from the next step
  View dz;
  View dcell;    // of the previous cell; it may be `later_dcell`
  View operand;  // `dz` again, as the product for the previous step reads it

  std::string_view name() const { return "lstm_cell_gradient"; }
  Index items() const { return Index{batch} * cell.channels; }

  SIGNET_HD void operator()(Index item) const {
    const LstmUnit at(item, cell.channels);
    const float input = at.load(gates, 0), forget = at.load(gates, 1);
    const float candidate = at.load(gates, 2), output = at.load(gates, 3);
    const float squashed = tanhf(at.load(cell));
    const float dshown = at.load(dhidden) + at.load(later_dhidden);
    const float dstate = dshown * output * (1 - squashed * squashed) + at.load(later_dcell);
    const auto store_dz = [&](int block, float value) {
      at.store(dz, block, value);
      at.store(operand, block, value);
    };
    store_dz(0, dstate * candidate * gate.derivative(input));
    store_dz(1, dstate * at.load(previous_cell) * gate.derivative(forget));
    store_dz(2, dstate * input * (1 - candidate * candidate));
    store_dz(3, dshown * squashed * gate.derivative(output));
    at.store(dcell, 0, dstate * forget);
  }
};

}  // namespace signet::kernels
