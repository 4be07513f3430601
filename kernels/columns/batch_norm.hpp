// Each direction of batch norm is one sum over the rows and one pass that writes.
#pragma once

#include <cmath>

#include "kernels/batch_norm.hpp"
#include "kernels/columns/job.hpp"

namespace signet::kernels::columns {

// The sums of x and of its square. Where the mean is large they almost cancel in the variance, so they must be
// doubles; but most GPUs are slow at those. So a thread sums distances from its first value, which are small, in
// float32, and widens once.
template <class Access>
struct Moments {
  using Vector = typename Access::Vector;

  View x;
  int rows;
  int columns = ceil_div(x.channels, Access::kWidth);

  SIGNET_HD auto operator()(Rows some, int column) const {
    const Vector first = Access::load(x, some.first, column);
    Vector sum{};
    Vector squares{};
    SIGNET_UNROLL(4)
    for (int i = 0; i < some.count; ++i) {
      const Vector distance = Access::load(x, some[i], column) - first;
      sum = sum + distance;
      squares = squares + distance * distance;
    }
    const auto near = as_sums<Access::kWidth, Vector>({first, sum, squares});
    Sums<double, 2, Access::kWidth> whole;
    for (int lane = 0; lane < Access::kWidth; ++lane) {
      const double pivot = near.of[0][lane];
      whole.of[0][lane] = some.count * pivot + near.of[1][lane];
      whole.of[1][lane] = (whole.of[0][lane] + near.of[1][lane]) * pivot + near.of[2][lane];
    }
    return whole;
  }
};

struct StoreStatistics {
  MeasureBatch call;

  SIGNET_HD void operator()(int channel, const double (&totals)[2]) const {
    if (channel >= call.x.channels) return;
    const BatchStatistics& to = call.statistics;
    const double share = 1.0 / call.rows;
    const double mean = totals[0] * share;
    const float variance = maximum(static_cast<float>(totals[1] * share - mean * mean), 0);
    to.mean[channel] = static_cast<float>(mean);
    to.inverse_deviation[channel] = 1 / sqrtf(variance + to.settings.epsilon);
    const auto follow = [&](Stepped running, float value) {
      running.after[channel] = running.before[channel] * to.settings.momentum + value * (1 - to.settings.momentum);
    };
    follow(to.running_mean, static_cast<float>(mean));
    follow(to.running_variance, variance);
  }
};

// The forward formula for one column, with its constants.
template <class Access>
struct Normalizer {
  using Vector = typename Access::Vector;

  SIGNET_HD Normalizer(const Normalization& norm, int column)
      : mean(Access::per_channel(norm.mean, norm.x.channels, column)),
        inverse_deviation(Access::per_channel(norm.inverse_deviation, norm.x.channels, column)),
        factor(Access::per_channel(norm.scale, norm.x.channels, column) * inverse_deviation),
        shift(Access::per_channel(norm.shift, norm.x.channels, column)),
        activation(norm.activation) {}

  SIGNET_HD Vector scaled(const Vector& centred) const { return centred * factor + shift; }
  SIGNET_HD Vector activated(const Vector& x) const { return Access::each(activation, x); }

  // The gradient before the activation, whose input tells its derivative as well as y would, and need not be read.
  SIGNET_HD Vector gate(const Vector& dy, const Vector& centred) const {
    return gated<Access>(dy, activation, scaled(centred));
  }

  Vector mean, inverse_deviation, factor, shift;
  Activation activation;
};

template <class Access>
struct Normalize {
  using Vector = typename Access::Vector;

  BatchNormForward call;
  int rows = call.norm.rows;
  int columns = ceil_div(call.y.channels, Access::kWidth);

  SIGNET_HD void operator()(Rows some, int column) const {
    const Normalizer<Access> normalizer(call.norm, column);
    const auto activate = [&](const Vector& x) { return normalizer.activated(x); };
    const auto scaled = [&](int row) {
      return normalizer.scaled(Access::load(call.norm.x, row, column) - normalizer.mean);
    };
    if (call.residual) {
      SIGNET_UNROLL(2)
      for (int i = 0; i < some.count; ++i) {
        const Vector addend = Access::load(call.residual.view, some[i], column);
        Access::store(call.y, some[i], column, call.residual.join(scaled(some[i]), addend, activate));
      }
    } else {
      SIGNET_UNROLL(4)
      for (int i = 0; i < some.count; ++i) Access::store(call.y, some[i], column, activate(scaled(some[i])));
    }
  }
};

// The sums of the gated dy, and of its product with x - mean.
template <class Access>
struct GradientSums {
  using Vector = typename Access::Vector;

  MeasureGradient call;
  int rows = call.norm.rows;
  int columns = ceil_div(call.dy.channels, Access::kWidth);

  SIGNET_HD auto operator()(Rows some, int column) const {
    const Normalizer<Access> normalizer(call.norm, column);
    Vector sum{};
    Vector products{};
    SIGNET_UNROLL(2)
    for (int i = 0; i < some.count; ++i) {
      const Vector centred = Access::load(call.norm.x, some[i], column) - normalizer.mean;
      const Vector dy = normalizer.gate(Access::load(call.dy, some[i], column), centred);
      sum = sum + dy;
      products = products + dy * centred;
    }
    return as_sums<Access::kWidth, Vector>({sum, products});
  }
};

struct StoreGradientSums {
  MeasureGradient call;

  template <class T>
  SIGNET_HD void operator()(int channel, const T (&totals)[2]) const {
    if (channel >= call.dy.channels) return;
    call.dshift[channel] = static_cast<float>(totals[0]);
    call.dscale[channel] = static_cast<float>(totals[1]) * call.norm.inverse_deviation[channel];
  }
};

// dx = a dy + b (x - mean) + c, where b and c carry what each x does to the batch's variance and mean.
template <class Access>
struct InputGradient {
  using Vector = typename Access::Vector;

  MeasureGradient call;
  View dx;
  int rows = call.norm.rows;
  int columns = ceil_div(call.dy.channels, Access::kWidth);
  float share = 1 / static_cast<float>(rows);

  SIGNET_HD void operator()(Rows some, int column) const {
    const Normalizer<Access> normalizer(call.norm, column);
    const Vector a = normalizer.factor;
    const Vector per_row = Access::each([&](float factor) { return -share * factor; }, a);
    const Vector b =
        per_row * Access::per_channel(call.dscale, call.dy.channels, column) * normalizer.inverse_deviation;
    const Vector c = per_row * Access::per_channel(call.dshift, call.dy.channels, column);
    SIGNET_UNROLL(2)
    for (int i = 0; i < some.count; ++i) {
      const Vector centred = Access::load(call.norm.x, some[i], column) - normalizer.mean;
      const Vector dy = normalizer.gate(Access::load(call.dy, some[i], column), centred);
      Access::store(dx, some[i], column, a * dy + (b * centred + c));
    }
  }
};

template <class Launcher>
void launch(Launcher& launcher, const MeasureBatch& call) {
  launcher.with_access({call.x}, [&]<class Access>(Access) {
    launcher.sum("batch_norm_statistics", Moments<Access>{call.x, call.rows}, StoreStatistics{call});
  });
}

template <class Launcher>
void launch(Launcher& launcher, const BatchNormForward& call) {
  launcher.with_access({call.norm.x, call.y, call.residual.view},
                       [&]<class Access>(Access) { launcher.run("batch_norm", Normalize<Access>{call}); });
}

template <class Launcher>
void launch(Launcher& launcher, const MeasureGradient& call) {
  launcher.with_access({call.norm.x, call.dy}, [&]<class Access>(Access) {
    launcher.sum("batch_norm_gradient_sums", GradientSums<Access>{call}, StoreGradientSums{call});
  });
}

template <class Launcher>
void launch(Launcher& launcher, const BatchNormGradient& call) {
  launcher.with_access({call.measured.norm.x, call.measured.dy, call.dx}, [&]<class Access>(Access) {
    launcher.run("batch_norm_gradient", InputGradient<Access>{call.measured, call.dx});
  });
}

}  // namespace signet::kernels::columns
