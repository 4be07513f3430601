// The first step of a conversion: which of a file's tensors is which weight of which architecture.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "weights/layouts.hpp"

namespace signet::weights {

// The architecture has the input recipe of the file's origin.
struct Match {
  Architecture architecture;
  Sources sources;
  std::map<std::string, float> unsaved;
  bool binary = false;
  bool rescales = false;           // the file says how its input is scaled
  std::vector<std::string> notes;  // for the user, on what was assumed
};

// It has every name and shape, and as its weights are never read they take no memory.
inline Model outline(const Architecture& architecture, std::vector<std::string> classes = {"any"}) {
  return {architecture, std::move(classes), architecture.input, Device::open("cpu")};
}

// For VGG16 and MobileNet. Throws if the configuration lists layers that do something else with the matched weights.
void check_keras_steps(const std::string& config, const Match& match);

// The names that `convert --as` has for I3D. The first leaves it to the file to show which port it comes from.
inline constexpr std::string_view kAnyI3d = "i3d", kPytorchI3d = "pytorch-i3d", kWlasl = "wlasl";

Match match_i3d(const TensorFile& file, std::string_view port);

}  // namespace signet::weights
