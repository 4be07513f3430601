#pragma once

#include "kernels/view.hpp"
#include "kernels/window.hpp"

namespace signet::kernels {

// Lays the pixels under each window side by side, as the channels of one pixel. Padding reads as zero, and so do any
// channels of `deep` past the last tap.
//
//   wide   [batch][window.input][channels]
//   deep   [batch][window.output()][window.filter][channels]
struct SpaceToDepth {
  int batch;
  Window window;
  View wide, deep;
  bool inverse = false;  // writes `wide`, each of whose pixels must then lie under just one window
};

}  // namespace signet::kernels
