#include "tests/reference/optical_flow.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <stdexcept>

namespace signet::testing {
namespace {

using kernels::FlowSettings;

// Reads past an edge give the nearest pixel.
struct Plane {
  int width, height;
  std::vector<double> values;

  bool contains(int x, int y) const { return x >= 0 && x < width && y >= 0 && y < height; }
  double operator()(int x, int y) const {
    return values[std::clamp(y, 0, height - 1) * width + std::clamp(x, 0, width - 1)];
  }
};
using Field = std::array<Plane, 2>;

template <class Pixel>
Plane make_plane(int width, int height, const Pixel& pixel) {
  Plane plane{width, height, std::vector<double>(width * height)};
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) plane.values[y * width + x] = pixel(x, y);
  }
  return plane;
}

template <class Pixel>
Plane like(const Plane& other, const Pixel& pixel) {
  return make_plane(other.width, other.height, pixel);
}

double bilinear(const Plane& plane, double x, double y) {
  const auto left = static_cast<int>(std::floor(x));
  const auto top = static_cast<int>(std::floor(y));
  const auto in_row = [&](int row) { return std::lerp(plane(left, row), plane(left + 1, row), x - left); };
  return std::lerp(in_row(top), in_row(top + 1), y - top);
}

double bicubic(const Plane& plane, double x, double y, bool black_outside) {
  if (!black_outside && (x < 0.5 || x > plane.width - 1.5 || y < 0.5 || y > plane.height - 1.5)) return 0;
  const auto keys = [](double d) {
    return d <= 1 ? (1.25 * d - 2.25) * d * d + 1 : -0.75 * (((d - 5) * d + 8) * d - 4);
  };
  const auto left = static_cast<int>(std::floor(x)) - 1;
  const auto top = static_cast<int>(std::floor(y)) - 1;
  double sum = 0;
  for (int row = top; row < top + 4; ++row) {
    for (int column = left; column < left + 4; ++column) {
      if (black_outside && !plane.contains(column, row)) continue;
      sum += keys(std::abs(column - x)) * keys(std::abs(row - y)) * plane(column, row);
    }
  }
  return sum;
}

Plane median_filtered(const Plane& plane, int side) {
  std::vector<double> square(side * side);
  return like(plane, [&](int x, int y) {
    for (int i = 0; i < side * side; ++i) square[i] = plane(x + i % side - side / 2, y + i / side - side / 2);
    std::ranges::nth_element(square, square.begin() + side * side / 2);
    return square[side * side / 2];
  });
}

// Improves a flow between two pictures of one size.
class LevelSolver {
 public:
  LevelSolver(const FlowSettings& settings, Field& flow) : settings_(settings), flow_(flow) {
    const Plane zero = like(flow[0], [](int, int) { return 0; });
    duals_.fill({zero, zero});
  }

  void warp_and_iterate(const Plane& first, const Plane& second) {
    const auto warped = [&](const Plane& plane) {
      return like(plane, [&](int x, int y) {
        return bicubic(plane, x + flow_[0](x, y), y + flow_[1](x, y), settings_.black_outside);
      });
    };
    gradient_ = {warped(like(second, [&](int x, int y) { return (second(x + 1, y) - second(x - 1, y)) / 2; })),
                 warped(like(second, [&](int x, int y) { return (second(x, y + 1) - second(x, y - 1)) / 2; }))};
    const Plane moved = warped(second);
    offset_ = like(first, [&](int x, int y) { return moved(x, y) - first(x, y) - along_gradient(x, y); });

    for (int round = 0; round < settings_.rounds; ++round) {
      for (Plane& component : flow_) component = median_filtered(component, settings_.median);
      for (int done = 1; done <= settings_.iterations; ++done) {
        const double rms_move = update_flow();
        update_duals();
        if ((done % 8 == 0 || done == settings_.iterations) && rms_move < settings_.epsilon) return;
      }
    }
  }

 private:
  double along_gradient(int x, int y) const {
    return gradient_[0](x, y) * flow_[0](x, y) + gradient_[1](x, y) * flow_[1](x, y);
  }

  double update_flow() {
    const double bound = double{settings_.lambda} * settings_.theta;
    const Plane step = like(offset_, [&](int x, int y) {
      const double residual = offset_(x, y) + along_gradient(x, y);
      const double square = std::pow(gradient_[0](x, y), 2) + std::pow(gradient_[1](x, y), 2);
      if (residual < -bound * square) return bound;
      if (residual > bound * square) return -bound;
      return square > 0 ? -residual / square : 0;
    });
    double squares = 0;
    for (int c = 0; c < 2; ++c) {
      const Field& p = duals_[c];
      flow_[c] = like(step, [&](int x, int y) {
        const double divergence = p[0](x, y) - (x > 0 ? p[0](x - 1, y) : 0) + p[1](x, y) - (y > 0 ? p[1](x, y - 1) : 0);
        const double move = step(x, y) * gradient_[c](x, y) + settings_.theta * divergence;
        squares += move * move;
        return flow_[c](x, y) + move;
      });
    }
    return std::sqrt(squares / (step.width * step.height));
  }

  void update_duals() {
    const double rate = double{settings_.tau} / settings_.theta;
    for (int c = 0; c < 2; ++c) {
      const Plane& u = flow_[c];
      for (int axis = 0; axis < 2; ++axis) {
        duals_[c][axis] = like(u, [&](int x, int y) {
          const double slope[] = {u(x + 1, y) - u(x, y), u(x, y + 1) - u(x, y)};
          return (duals_[c][axis](x, y) + rate * slope[axis]) /
                 (1 + rate * std::sqrt(slope[0] * slope[0] + slope[1] * slope[1]));
        });
      }
    }
  }

  const FlowSettings& settings_;
  Field& flow_;
  std::array<Field, 2> duals_;
  Field gradient_;
  Plane offset_{};
};

Field solve(const Plane& first, const Plane& second, const FlowSettings& settings, int scales) {
  const double step = settings.scale_step;
  const auto width = static_cast<int>(std::nearbyint(first.width * step));
  const auto height = static_cast<int>(std::nearbyint(first.height * step));
  Field flow;
  flow.fill(like(first, [](int, int) { return 0; }));
  if (scales > 1 && std::min(width, height) >= settings.least_side) {
    const double far = settings.antialias ? 0.5 / step - 0.25 : 0;
    const auto shrunk = [&](const Plane& plane) {
      return make_plane(width, height, [&](int x, int y) {
        double sum = 0;
        for (const double down : {-far, far}) {
          for (const double right : {-far, far}) {
            sum += bilinear(plane, (x + 0.5) / step - 0.5 + right, (y + 0.5) / step - 0.5 + down);
          }
        }
        return sum / 4;
      });
    };
    const Field coarse = solve(shrunk(first), shrunk(second), settings, scales - 1);
    for (int c = 0; c < 2; ++c) {
      flow[c] = like(first, [&](int x, int y) {
        return bilinear(coarse[c], (x + 0.5) * width / first.width - 0.5, (y + 0.5) * height / first.height - 0.5) /
               step;
      });
    }
  }
  LevelSolver solver(settings, flow);
  for (int warp = 0; warp < settings.warps; ++warp) solver.warp_and_iterate(first, second);
  return flow;
}

std::vector<float> interleaved(const Field& flow) {
  std::vector<float> values(2 * flow[0].values.size());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(flow[i % 2].values[i / 2]);
  return values;
}

// Pixels for each frame.
constexpr std::array<double, 2> kGroundMotion{0.75, -0.5};
constexpr std::array<double, 2> kDiscMotion{-1.5, 1.0};

bool is_on_disc(const DrawnClip& clip, int frame, int x, int y) {
  const double right = x - clip.width / 2.0 - frame * kDiscMotion[0];
  const double down = y - clip.height / 2.0 - frame * kDiscMotion[1];
  return 16 * (right * right + down * down) < clip.width * clip.height;
}

// Checkered waves, from fine to coarse, which have moved for this many frames.
Plane texture(int width, int height, const std::array<double, 2>& motion, int frame) {
  Plane sum = make_plane(width, height, [](int, int) { return 128; });
  for (int wave = 0; wave < 8; ++wave) {
    const double pitch = std::pow(0.6, wave);
    const Plane across =
        make_plane(width, 1, [&](int x, int) { return std::sin((x - frame * motion[0]) * pitch + wave); });
    for (int y = 0; y < height; ++y) {
      const double height_of_row = 15 * std::cos((y - frame * motion[1]) * pitch * 0.8 - wave);
      for (int x = 0; x < width; ++x) sum.values[y * width + x] += height_of_row * across.values[x];
    }
  }
  return sum;
}

}  // namespace

DrawnClip::DrawnClip(int frame_count, int rows, int columns, int channel_count)
    : frames(frame_count), height(rows), width(columns), channels(channel_count) {
  for (int frame = 0; frame < frames; ++frame) {
    const Plane ground = texture(width, height, kGroundMotion, frame);
    const Plane disc = texture(width, height, kDiscMotion, frame);
    for (int y = 0; y < height; ++y) {
      for (int x = 0; x < width; ++x) {
        const double value = is_on_disc(*this, frame, x, y) ? 255 - disc(x, y) : ground(x, y);
        for (int c = 0; c < channels; ++c) bytes.push_back(static_cast<std::uint8_t>(value * (1 - 0.2 * c)));
      }
    }
  }
}

std::span<const std::uint8_t> DrawnClip::from(int first) const {
  return std::span(bytes).subspan(bytes.size() / frames * first);
}

std::vector<float> DrawnClip::true_flow(int pair) const {
  const auto component = [&](int c) {
    return make_plane(width, height,
                      [&](int x, int y) { return is_on_disc(*this, pair, x, y) ? kDiscMotion[c] : kGroundMotion[c]; });
  };
  return interleaved({component(0), component(1)});
}

std::vector<float> DrawnClip::reference_flow(int pair, const FlowSettings& settings) const {
  const auto grey = [&](int frame) {
    return make_plane(width, height, [&](int x, int y) {
      const std::uint8_t* pixel = &from(frame)[(y * width + x) * channels];
      return channels == 1 ? pixel[0] : std::round((299 * pixel[0] + 587 * pixel[1] + 114 * pixel[2]) / 1000.0);
    });
  };
  return interleaved(solve(grey(pair), grey(pair + 1), settings, settings.scales));
}

double mean_distance(std::span<const float> a, std::span<const float> b) {
  if (a.size() != b.size()) throw std::invalid_argument("the flows differ in size");
  double sum = 0;
  for (std::size_t i = 0; i < a.size(); i += 2) sum += std::hypot(a[i] - b[i], a[i + 1] - b[i + 1]);
  return 2 * sum / static_cast<double>(a.size());
}

}  // namespace signet::testing
