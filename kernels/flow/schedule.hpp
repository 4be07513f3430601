// What every back end does for a pair of frames, in what order, and in what memory.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/optical_flow.hpp"
#include "kernels/scratch.hpp"
#include "kernels/unroll.hpp"

namespace signet::kernels::flow {

// A pass takes the state from memory, iterates this often at most, and puts it back. The stopping test follows it.
inline constexpr int kPassIterations = 8;

// A plane is padded to multiples of these. What the padding holds never reaches a result.
inline constexpr int kColumnMultiple = 16;
inline constexpr int kRowMultiple = 4;

// Texels have a margin on every side, so that warping meets no edge.
inline constexpr int kMargin = 4;

// One size of the pyramid.
struct Level {
  int width = 0, height = 0;
  float* greys = nullptr;  // a plane for each frame

  SIGNET_HD int pitch() const { return round_up(width, kColumnMultiple); }
  SIGNET_HD int plane() const { return pitch() * round_up(height, kRowMultiple); }
  SIGNET_HD int at(int x, int y) const { return y * pitch() + x; }
  SIGNET_HD float* grey(int frame) const { return greys + Index{frame} * plane(); }

  SIGNET_HD int texel_pitch() const { return width + 2 * kMargin; }
  SIGNET_HD int texel_at(int x, int y) const { return (y + kMargin) * texel_pitch() + x + kMargin; }
  SIGNET_HD int texels() const { return texel_pitch() * (height + 2 * kMargin); }
};

// The finest level comes first.
std::vector<Level> take_pyramid(Scratch& scratch, const OpticalFlow& call);

// A pixel of the second frame beside its gradient, so that warping fetches them together.
struct alignas(16) Texel {
  float at[4];  // grey, d/dx, d/dy, unused
};

// A dual vector is never longer than 1, so between passes it is kept in fixed point, in half of the bytes.
struct alignas(4) StoredDual {
  std::int16_t x, y;
};

// A step that reads its neighbours cannot work in place. So flow and duals each have two sides, which take turns.
struct Sides {
  int flow = 0, duals = 0;
};

// The planes of one pair, each large enough for the finest level. Component 0 is u and 1 is v.
class Workspace {
 public:
  // The first of `count`.
  Workspace(Scratch& scratch, const Level& finest, int count)
      : plane_(finest.plane()),
        size_(Index{kPlanes} * plane_ + Index{round_up(finest.texels(), 4)} * 4),
        words_(scratch.take<float>(count * size_)) {}

  SIGNET_HD Workspace operator[](int number) const {
    Workspace other = *this;
    other.words_ += number * size_;
    return other;
  }

  SIGNET_HD float* flow(int side, int component) const { return plane(2 * side + component); }
  SIGNET_HD StoredDual* duals(int side, int component) const {
    return reinterpret_cast<StoredDual*>(plane(4 + 2 * side + component));
  }
  // The three arguments of make_match().
  SIGNET_HD float* match(int term) const { return plane(8 + term); }
  SIGNET_HD Texel* texels() const { return reinterpret_cast<Texel*>(plane(kPlanes)); }

 private:
  static constexpr int kPlanes = 11;

  SIGNET_HD float* plane(int number) const { return words_ + Index{number} * plane_; }

  int plane_;
  Index size_;
  float* words_;
};

enum class Action : std::uint8_t {
  kEnter,    // begin a level: enlarge the flow of the one before, clear the duals, make the texels
  kWarp,     // sample the second frame along the flow, and linearise the difference from the first
  kMedian,   // filter the flow
  kIterate,  // one pass
  kFinish,   // write the result
};

struct Step {
  Action action;
  Level level;
  Level coarser;  // empty at the top of the pyramid
  int iterations = 0;

  // A pair has settled when the last iteration of a pass moved it too little. It then waits for the next warp.
  SIGNET_HD bool is_skipped_once_settled() const { return action == Action::kMedian || action == Action::kIterate; }

  SIGNET_HD Sides sides_after(Sides before) const {
    const bool moves_flow = action != Action::kWarp && action != Action::kFinish;
    return {moves_flow ? 1 - before.flow : before.flow, action == Action::kIterate ? 1 - before.duals : before.duals};
  }
};

std::vector<Step> schedule(const std::vector<Level>& pyramid, const FlowSettings& settings);

// A pair has settled if the squares of its pixels' moves add up to less than this.
float settling_threshold(const Level& level, const FlowSettings& settings);

}  // namespace signet::kernels::flow
