#include "weights/rejection.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "io/file.hpp"
#include "weights/safetensors.hpp"

namespace signet::weights {
namespace {

std::string name_of(const char* part) { return std::string(kRejectionPrefix) + part; }

}  // namespace

std::optional<Rejection> read_rejection(const std::filesystem::path& model_file, const RejectionSizes& sizes) {
  const auto [classes, traits, patches, width] = sizes;
  const SafetensorsFile file(model_file);
  const NamedTensor* parts = file.find(name_of("parts"));
  if (parts == nullptr) return std::nullopt;
  const auto refuse = [&](const char* part) {
    return io::FileError(model_file, name_of(part) + " is missing, damaged or of another model");
  };
  const auto read = [&](const char* part, const std::vector<std::int64_t>& shape) {
    const NamedTensor* tensor = file.find(name_of(part));
    if (tensor != nullptr && tensor->dtype == "F32" && tensor->shape == shape) {
      std::vector<float> values(tensor->bytes.size() / sizeof(float));
      std::memcpy(values.data(), tensor->bytes.data(), tensor->bytes.size());
      if (std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) return values;
    }
    throw refuse(part);
  };
  const NamedTensor* layouts = file.find(name_of("layouts"));
  if (parts->shape.size() != 3 || parts->shape[0] < classes || parts->shape[1] < 1) throw refuse("parts");
  if (layouts == nullptr || layouts->shape.size() != 3 || layouts->shape[1] < 1) throw refuse("layouts");
  const NamedTensor* empties = file.find(name_of("empties"));
  if (empties == nullptr || empties->shape.size() != 2 || empties->shape[0] < 1) throw refuse("empties");
  const Gaussians gaussians{traits,
                            read("means", {classes, traits}),
                            read("trait_whitening", {traits, traits}),
                            read("distance_limit", {1}).front(),
                            read("empties", {empties->shape[0], traits}),
                            read("emptiness_limits", {empties->shape[0]})};
  const Gestures gestures{classes,
                          patches,
                          width,
                          static_cast<int>(parts->shape[1]),
                          static_cast<int>(layouts->shape[1]),
                          {read("part_centre", {width}), read("part_whitening", {width, width})},
                          {read("layout_centre", {width}), read("layout_whitening", {width, width})},
                          read("parts", {parts->shape[0], parts->shape[1], width}),
                          read("mean_layout", {patches * width}),
                          read("layouts", {classes, layouts->shape[1], patches * width}),
                          read("limits", {parts->shape[0]}),
                          read("usual_lead", {1}).front()};
  if (gaussians.limit <= 0) throw refuse("distance_limit");
  if (std::ranges::min(gaussians.emptiness_limits) <= 0) throw refuse("emptiness_limits");
  if (std::ranges::min(gestures.limits) <= 0) throw refuse("limits");
  if (gestures.usual_lead <= 0) throw refuse("usual_lead");
  return Rejection{gaussians, gestures};
}

void write_rejection(const std::filesystem::path& model_file, const Rejection& rejection) {
  const SafetensorsFile file(model_file);
  std::vector<NamedTensor> tensors = file.tensors();
  std::erase_if(tensors, [](const NamedTensor& tensor) { return tensor.name.starts_with(kRejectionPrefix); });
  const auto add = [&](const char* part, std::vector<std::int64_t> shape, std::span<const float> values) {
    tensors.push_back({name_of(part), "F32", std::move(shape), std::as_bytes(values)});
  };
  const auto& [gaussians, gestures] = rejection;
  add("means", {gestures.classes, gaussians.width}, gaussians.means);
  add("trait_whitening", {gaussians.width, gaussians.width}, gaussians.whitening);
  add("distance_limit", {1}, {&gaussians.limit, 1});
  add("empties", {std::ssize(gaussians.emptiness_limits), gaussians.width}, gaussians.empties);
  add("emptiness_limits", {std::ssize(gaussians.emptiness_limits)}, gaussians.emptiness_limits);
  add("part_centre", {gestures.width}, gestures.for_parts.centre);
  add("part_whitening", {gestures.width, gestures.width}, gestures.for_parts.matrix);
  add("layout_centre", {gestures.width}, gestures.for_layouts.centre);
  add("layout_whitening", {gestures.width, gestures.width}, gestures.for_layouts.matrix);
  add("parts", {gestures.count(), gestures.parts_each, gestures.width}, gestures.parts);
  add("mean_layout", {std::ssize(gestures.mean_layout)}, gestures.mean_layout);
  add("layouts", {gestures.classes, gestures.layouts_each, std::ssize(gestures.mean_layout)}, gestures.layouts);
  add("limits", {gestures.count()}, gestures.limits);
  add("usual_lead", {1}, {&gestures.usual_lead, 1});
  write_safetensors(model_file, tensors, file.metadata());
}

}  // namespace signet::weights
