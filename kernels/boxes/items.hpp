// All calls on boxes but suppression are made of independent items, as those of kernels/items.hpp are.
#pragma once

#include "kernels/boxes/augment.hpp"
#include "kernels/boxes/decode.hpp"
#include "kernels/boxes/loss.hpp"

namespace signet::kernels {

inline DecodeItems items_of(const DecodeBoxes& call) { return {call}; }
inline YoloLossItems items_of(const YoloLoss& call) { return {call}; }
inline MoveItems items_of(const MoveBoxes& call) { return {call}; }
inline BlankItems items_of(const BlankBeyond& call) { return {call}; }

}  // namespace signet::kernels
