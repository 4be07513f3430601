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
  View x;
  int rows;
  int columns = columns_for(x.channels);

  SIGNET_HD Sums<double, 2> operator()(Rows some, int column) const {
    const Lanes<float> pivot = Access::load(x, some.first, column, some.first < some.end);
    Lanes<float> sum{};
    Lanes<float> squares{};
    int count = 0;
    SIGNET_GPU_UNROLL(4)
    for (int row = some.first; row < some.end; row += some.step, ++count) {
      const Lanes<float> values = Access::load(x, row, column);
      sum = each_lane([&](int i) { return sum[i] + (values[i] - pivot[i]); });
      squares = each_lane([&](int i) { return squares[i] + (values[i] - pivot[i]) * (values[i] - pivot[i]); });
    }
    return {{each_lane([&](int i) { return double{pivot[i]} * count + sum[i]; }),
             each_lane([&](int i) { return (double{pivot[i]} * count + 2.0 * sum[i]) * pivot[i] + squares[i]; })}};
  }
};

struct StoreStatistics {
  BatchNormForward call;

  SIGNET_HD void operator()(int column, int lane, const double (&totals)[2]) const {
    const int channel = column * kLanes + lane;
    if (channel >= call.y.channels) return;
    const double share = 1.0 / call.norm.rows;
    const double mean = totals[0] * share;
    const float variance = maximum(static_cast<float>(totals[1] * share - mean * mean), 0);
    call.norm.mean[channel] = static_cast<float>(mean);
    call.norm.inverse_deviation[channel] = 1 / sqrtf(variance + call.settings.epsilon);
    const auto follow = [&](Stepped running, float value) {
      running.after[channel] = running.before[channel] * call.settings.momentum + value * (1 - call.settings.momentum);
    };
    follow(call.running_mean, static_cast<float>(mean));
    follow(call.running_variance, variance);
  }
};

// The forward formula for one column, with its constants.
struct Normalizer {
  SIGNET_HD Normalizer(const Normalization& norm, int column)
      : mean(load_column(norm.mean, column, norm.x.channels)),
        inverse_deviation(load_column(norm.inverse_deviation, column, norm.x.channels)),
        factor(load_column(norm.scale, column, norm.x.channels)),
        shift(load_column(norm.shift, column, norm.x.channels)),
        activation(norm.activation) {
    factor = each_lane([&](int i) { return factor[i] * inverse_deviation[i]; });
  }

  SIGNET_HD float y(float x, int lane) const { return activation((x - mean[lane]) * factor[lane] + shift[lane]); }

  // The gradient before the activation. Computing y again costs less than reading it.
  SIGNET_HD Lanes<float> gate(const Lanes<float>& dy, const Lanes<float>& x) const {
    return each_lane([&](int i) { return dy[i] * activation.derivative(y(x[i], i)); });
  }

  Lanes<float> mean, inverse_deviation, factor, shift;
  Activation activation;
};

template <class Access>
struct Normalize {
  Normalization norm;
  View y;
  int rows = norm.rows;
  int columns = columns_for(y.channels);

  SIGNET_HD void operator()(Rows some, int column) const {
    const Normalizer normalizer(norm, column);
    for (int row = some.first; row < some.end; row += some.step) {
      const Lanes<float> x = Access::load(norm.x, row, column);
      Access::store(y, row, column, each_lane([&](int i) { return normalizer.y(x[i], i); }));
    }
  }
};

// The gradients of the shift and the scale.
template <class Access>
struct GradientSums {
  BatchNormGradient call;
  int rows = call.norm.rows;
  int columns = columns_for(call.dy.channels);

  SIGNET_HD Sums<float, 2> operator()(Rows some, int column) const {
    const Normalizer normalizer(call.norm, column);
    Lanes<float> sum{};
    Lanes<float> products{};
    SIGNET_GPU_UNROLL(2)
    for (int row = some.first; row < some.end; row += some.step) {
      const Lanes<float> x = Access::load(call.norm.x, row, column);
      const Lanes<float> dy = normalizer.gate(Access::load(call.dy, row, column), x);
      sum = each_lane([&](int i) { return sum[i] + dy[i]; });
      products = each_lane([&](int i) { return products[i] + dy[i] * (x[i] - normalizer.mean[i]); });
    }
    return {{sum, each_lane([&](int i) { return products[i] * normalizer.inverse_deviation[i]; })}};
  }
};

struct StoreGradientSums {
  BatchNormGradient call;

  SIGNET_HD void operator()(int column, int lane, const float (&totals)[2]) const {
    const int channel = column * kLanes + lane;
    if (channel >= call.dy.channels) return;
    call.dshift[channel] = totals[0];
    call.dscale[channel] = totals[1];
  }
};

// dx = a dy + b (x - mean) + c, where b and c carry what each x does to the batch's variance and mean.
template <class Access>
struct InputGradient {
  BatchNormGradient call;
  int rows = call.norm.rows;
  int columns = columns_for(call.dy.channels);
  float share = 1 / static_cast<float>(rows);

  SIGNET_HD void operator()(Rows some, int column) const {
    const Normalizer normalizer(call.norm, column);
    const Lanes<float> dscale = load_column(call.dscale, column, call.dy.channels);
    const Lanes<float> dshift = load_column(call.dshift, column, call.dy.channels);
    const Lanes<float>& a = normalizer.factor;
    const Lanes<float> b =
        each_lane([&](int i) { return -a[i] * share * dscale[i] * normalizer.inverse_deviation[i]; });
    const Lanes<float> c = each_lane([&](int i) { return -a[i] * share * dshift[i]; });
    for (int row = some.first; row < some.end; row += some.step) {
      const Lanes<float> x = Access::load(call.norm.x, row, column);
      const Lanes<float> dy = normalizer.gate(Access::load(call.dy, row, column), x);
      Access::store(call.dx, row, column,
                    each_lane([&](int i) { return a[i] * dy[i] + (b[i] * (x[i] - normalizer.mean[i]) + c[i]); }));
    }
  }
};

template <class Launcher>
void launch(Launcher& launcher, const BatchNormForward& call) {
  with_access<Launcher>({call.norm.x, call.y}, [&]<class Access>(Access) {
    launcher.sum("batch_norm_statistics", Moments<Access>{call.norm.x, call.norm.rows}, StoreStatistics{call});
    launcher.run("batch_norm", Normalize<Access>{call.norm, call.y});
  });
}

template <class Launcher>
void launch(Launcher& launcher, const BatchNormGradient& call) {
  with_access<Launcher>({call.norm.x, call.dy, call.dx}, [&]<class Access>(Access) {
    launcher.sum("batch_norm_gradient_sums", GradientSums<Access>{call}, StoreGradientSums{call});
    if (call.dx) launcher.run("batch_norm_gradient", InputGradient<Access>{call});
  });
}

}  // namespace signet::kernels::columns
