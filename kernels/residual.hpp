#pragma once

#include "kernels/view.hpp"

namespace signet::kernels {

// A tensor of the result's shape that a kernel adds on its way out: a shortcut around some layers, or in the backward
// pass the gradient that has come by another branch.
struct Residual {
  View view;
  bool before_activation = false;  // as in ResNet; Darknet adds after it

  SIGNET_HD explicit operator bool() const { return static_cast<bool>(view); }

  // T is a float or a vector of them, and `addend` is what the view holds at its place.
  template <class T, class Activate>
  SIGNET_HD T join(const T& x, const T& addend, const Activate& activate) const {
    return before_activation ? activate(x + addend) : activate(x) + addend;
  }
};

}  // namespace signet::kernels
