#pragma once

#include "kernels/columns/job.hpp"
#include "kernels/divisor.hpp"
#include "kernels/space_to_depth.hpp"

namespace signet::kernels::columns {

// A row is a deep pixel. Each lane of a column keeps to one tap and channel, and works out only once where that lies.
struct MoveTaps {
  SpaceToDepth call;
  Numbering numbering{call.window.output()};
  int rows = static_cast<int>(call.batch * call.window.output().volume());
  int columns = ceil_div(call.deep.channels, kLanes);

  struct Source {
    Dims tap;
    Index offset;  // from the window's corner
    bool exists;
  };

  SIGNET_HD Source source_of(int deep_channel) const {
    const int number = deep_channel / call.wide.channels;
    const Dims tap = call.window.filter.position(number) * call.window.dilation;
    return {tap, call.wide.offset(call.window.input.number(tap), deep_channel % call.wide.channels),
            number < call.window.taps()};
  }

  SIGNET_HD void operator()(Rows some, int column) const {
    Source sources[kLanes];
    SIGNET_UNROLL_ALL
    for (int lane = 0; lane < kLanes; ++lane) sources[lane] = source_of(column * kLanes + lane);

    const Dims size = call.window.input;
    for (int i = 0; i < some.count; ++i) {
      const Pixel pixel = numbering.locate(some[i]);
      const Dims corner = call.window.source(pixel.at, all(0));
      const Index start = call.wide.offset(pixel.image * size.volume() + size.number(corner), 0);
      const auto inside = [&](int lane) { return sources[lane].exists && size.contains(corner + sources[lane].tap); };
      Floats deep = Loose::load(call.deep, some[i], column, call.inverse);
      SIGNET_UNROLL_ALL
      for (int lane = 0; lane < kLanes; ++lane) {
        if (!inside(lane)) continue;
        if (call.inverse) {
          call.wide.store(start + sources[lane].offset, deep[lane]);
        } else {
          deep[lane] = call.wide.load(start + sources[lane].offset);
        }
      }
      if (!call.inverse) Loose::store(call.deep, some[i], column, deep);
    }
  }
};

template <class Launcher>
void launch(Launcher& launcher, const SpaceToDepth& call) {
  launcher.run(call.inverse ? "depth_to_space" : "space_to_depth", MoveTaps{call});
}

}  // namespace signet::kernels::columns
