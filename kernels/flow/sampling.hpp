// The steps that sample pictures, each for one pixel. Positions and filters are those of OpenCV's DualTVL1.
#pragma once

#include "kernels/flow/update.hpp"

namespace signet::kernels::flow {

// The nearest position on an axis of this size.
SIGNET_HD int within(int position, int size) {
  const int not_before = position > 0 ? position : 0;
  return not_before < size - 1 ? not_before : size - 1;
}

// Where the centre of a pixel lies in a picture of another size, if the pixel is `size` of that picture's wide.
SIGNET_HD float centre_of(int pixel, float size) { return (static_cast<float>(pixel) + 0.5F) * size - 0.5F; }

// Neither coordinate is below -1.
SIGNET_HD float bilinear(const float* plane, const Level& level, float x, float y) {
  const float at_x = x + 1;  // so that truncation rounds down
  const float at_y = y + 1;
  const auto right = static_cast<int>(at_x);
  const auto below = static_cast<int>(at_y);
  const auto mix = [](float a, float b, float share) { return a + (b - a) * share; };
  const auto in_row = [&](int row) {
    const float* start = plane + level.at(0, within(row, level.height));
    return mix(start[within(right - 1, level.width)], start[within(right, level.width)],
               at_x - static_cast<float>(right));
  };
  return mix(in_row(below - 1), in_row(below), at_y - static_cast<float>(below));
}

// Makes one level of the pyramid: the finest from the frames, and any other from the level before it.
struct MakeLevel {
  OpticalFlow call;
  Level level;
  Level finer;

  SIGNET_HD void operator()(int frame, int x, int y) const {
    level.grey(frame)[level.at(x, y)] = finer.width > 0 ? shrunk(frame, x, y) : static_cast<float>(luma(frame, x, y));
  }

 private:
  // At half the size, the four samples of the blur add up to the binomial filter 1 3 3 1.
  SIGNET_HD float shrunk(int frame, int x, int y) const {
    const float size = 1 / call.settings.scale_step;
    const auto sample = [&](float right, float down) {
      return bilinear(finer.grey(frame), finer, centre_of(x, size) + right, centre_of(y, size) + down);
    };
    if (!call.settings.antialias) return sample(0, 0);
    const float far = size / 2 - 0.25F;
    return (sample(-far, -far) + sample(far, -far) + sample(-far, far) + sample(far, far)) / 4;
  }

  // BT.601, rounded to a byte as the published pipelines do.
  SIGNET_HD int luma(int frame, int x, int y) const {
    const std::uint8_t* pixel = call.frames + ((Index{frame} * call.height + y) * call.width + x) * call.channels;
    return call.channels == 1 ? pixel[0] : (299 * pixel[0] + 587 * pixel[1] + 114 * pixel[2] + 500) / 1000;
  }
};

// The weights of four neighbours for a position `t` past the second (Keys' cubic, with a = -0.75).
SIGNET_HD float cubic_weight(int neighbour, float t) {
  constexpr float kA = -0.75F;
  const float near = neighbour < 2 ? t : 1 - t;
  return neighbour == 0 || neighbour == 3 ? kA * near * (1 - near) * (1 - near)
                                          : ((kA + 2) * near - (kA + 3)) * near * near + 1;
}

// The square of texels that a bicubic sample reads, and the weights of its columns and rows.
struct Footprint {
  static constexpr int kSide = 4;

  int corner;
  float across[kSide], down[kSide];
};

// One step of one pair.
struct PairStep {
  OpticalFlow call;
  Step step;
  int pair;
  Workspace work;
  Sides sides;

  SIGNET_HD void enter(int x, int y) const {
    const Level& level = step.level;
    const Level& coarser = step.coarser;
    const int at = level.at(x, y);
    const float at_x = centre_of(x, static_cast<float>(coarser.width) / static_cast<float>(level.width));
    const float at_y = centre_of(y, static_cast<float>(coarser.height) / static_cast<float>(level.height));
    for (int component = 0; component < 2; ++component) {
      const float motion = coarser.width > 0 ? bilinear(work.flow(sides.flow, component), coarser, at_x, at_y) : 0;
      work.flow(1 - sides.flow, component)[at] = motion * (1 / call.settings.scale_step);
      work.duals(sides.duals, component)[at] = {};
    }
    make_texel(x, y);
  }

  // Warping a pixel is linearize(sample(locate())). The CPU vectorises the three in different ways.
  template <class Math>
  SIGNET_HD Footprint locate(int x, int y) const {
    const Level& level = step.level;
    const float at_x = static_cast<float>(x) + flow_at(x, y).u;
    const float at_y = static_cast<float>(y) + flow_at(x, y).v;
    // Two pixels out, a sample lies wholly in the margin. Counting from there makes truncation round down.
    const auto from_outside = [](float at, int size) {
      return Math::min(Math::max(at + 2, 0), static_cast<float>(size + 3));
    };
    const float from_left = from_outside(at_x, level.width);
    const float from_top = from_outside(at_y, level.height);
    const auto column = static_cast<int>(from_left);
    const auto row = static_cast<int>(from_top);
    // A pixel that lands on the frame's outermost pixels or beyond may have left, and would match the wrong thing.
    // With no gradient, it follows its neighbours.
    const float beyond = Math::max(Math::max(-at_x, at_x - static_cast<float>(level.width - 1)),
                                   Math::max(-at_y, at_y - static_cast<float>(level.height - 1)));
    const float weight = beyond > (call.settings.black_outside ? kMargin : -0.5F) ? 0 : 1;
    Footprint footprint{level.texel_at(column - 3, row - 3)};
    SIGNET_UNROLL_ALL
    for (int i = 0; i < Footprint::kSide; ++i) {
      footprint.across[i] = cubic_weight(i, from_left - static_cast<float>(column));
      footprint.down[i] = cubic_weight(i, from_top - static_cast<float>(row)) * weight;
    }
    return footprint;
  }

  template <class Math>
  SIGNET_HD Texel sample(const Footprint& footprint) const {
    Texel sum{};
    SIGNET_UNROLL_ALL
    for (int row = 0; row < Footprint::kSide; ++row) {
      const Texel* texels = work.texels() + footprint.corner + row * step.level.texel_pitch();
      Texel in_row{};
      SIGNET_UNROLL_ALL
      for (int i = 0; i < Footprint::kSide; ++i) in_row = Math::multiply_add(footprint.across[i], texels[i], in_row);
      sum = Math::multiply_add(footprint.down[row], in_row, sum);
    }
    return sum;
  }

  SIGNET_HD void linearize(int x, int y, const Texel& warped) const {
    const int at = step.level.at(x, y);
    const Motion flow = flow_at(x, y);
    const float difference = warped.at[0] - step.level.grey(pair)[at];
    work.match(0)[at] = warped.at[1];
    work.match(1)[at] = warped.at[2];
    work.match(2)[at] = difference - warped.at[1] * flow.u - warped.at[2] * flow.v;
  }

  SIGNET_HD void finish(int x, int y) const {
    float* result = call.flow + ((Index{pair} * call.height + y) * call.width + x) * 2;
    const Motion flow = flow_at(x, y);
    result[0] = flow.u;
    result[1] = flow.v;
  }

 private:
  SIGNET_HD Motion flow_at(int x, int y) const {
    const int at = step.level.at(x, y);
    return {work.flow(sides.flow, 0)[at], work.flow(sides.flow, 1)[at]};
  }

  // A pixel on the edge also fills the margin beside it.
  SIGNET_HD void make_texel(int x, int y) const {
    const Level& level = step.level;
    const auto grey = [&](int column, int row) {
      return level.grey(pair + 1)[level.at(within(column, level.width), within(row, level.height))];
    };
    const Texel texel{{grey(x, y), (grey(x + 1, y) - grey(x - 1, y)) / 2, (grey(x, y + 1) - grey(x, y - 1)) / 2, 0}};
    if (x == 0 || y == 0 || x == level.width - 1 || y == level.height - 1) {
      const auto first = [](int at) { return at == 0 ? -kMargin : at; };
      const auto last = [](int at, int size) { return at == size - 1 ? at + kMargin : at; };
      for (int row = first(y); row <= last(y, level.height); ++row) {
        for (int column = first(x); column <= last(x, level.width); ++column) {
          work.texels()[level.texel_at(column, row)] = call.settings.black_outside ? Texel{} : texel;
        }
      }
    }
    work.texels()[level.texel_at(x, y)] = texel;
  }
};

}  // namespace signet::kernels::flow
