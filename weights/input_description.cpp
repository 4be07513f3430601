#include "weights/input_description.hpp"

#include "io/bounded_json.hpp"
#include "models/face_detector.hpp"
#include "weights/named_choice.hpp"

namespace signet::weights {
namespace {

using nlohmann::json;

constexpr const char* kStretch = "stretch-bilinear";
constexpr const char* kCentreCrop = "centre-crop-bilinear";
constexpr const char* kLetterbox = "letterbox-bilinear";
constexpr std::array kChannelsNames{"rgb", "bgr", "grey"};

// The one list of the flow stream's settings, for writing and for reading. A preset is written out in full, so that a
// model keeps its flow whatever becomes of the preset.
template <class Clip, class Visit>
void for_each_flow_setting(Clip& clip, const Visit& visit) {
  visit("bound", clip.flow_bound);
  visit("channels", clip.flow_channels);
  visit("starts_still", clip.flow_starts_still);
  visit("lambda", clip.flow.lambda);
  visit("theta", clip.flow.theta);
  visit("tau", clip.flow.tau);
  visit("scales", clip.flow.scales);
  visit("scale_step", clip.flow.scale_step);
  visit("least_side", clip.flow.least_side);
  visit("antialias", clip.flow.antialias);
  visit("warps", clip.flow.warps);
  visit("rounds", clip.flow.rounds);
  visit("iterations", clip.flow.iterations);
  visit("epsilon", clip.flow.epsilon);
  visit("median", clip.flow.median);
  visit("black_outside", clip.flow.black_outside);
}

json write_clip(const ClipRecipe& clip) {
  json entry{{"frames", clip.frames},
             {"seconds", clip.seconds},
             {"stream", kStreamNames.at(static_cast<std::size_t>(clip.stream))}};
  for_each_flow_setting(clip, [&](const char* key, auto value) { entry["flow"][key] = value; });
  return entry;
}

ClipRecipe read_clip(const json& entry) {
  ClipRecipe clip{entry.at("frames"), entry.at("seconds"), named<Stream>(kStreamNames, entry.at("stream"))};
  for_each_flow_setting(clip, [&](const char* key, auto& value) { entry.at("flow").at(key).get_to(value); });
  return clip;
}

}  // namespace

std::string describe(const InputRecipe& input) {
  const Colours& colours = input.colours;
  json recipe{{"width", input.width},
              {"height", input.height},
              {"resize", input.crop ? kCentreCrop : kStretch},
              {"channels", kChannelsNames.at(static_cast<std::size_t>(colours.channels))},
              {"scale", std::vector(colours.scale, colours.scale + colours.count())},
              {"offset", std::vector(colours.offset, colours.offset + colours.count())}};
  if (input.letterbox) recipe["resize"] = kLetterbox;
  if (input.crop) recipe["crop"] = *input.crop;
  if (input.clip) recipe["clip"] = write_clip(*input.clip);
  if (const std::optional<FaceRecipe>& faces = input.faces) {
    recipe["faces"] = {{"detector", faces->detector->content},
                       {"threshold", faces->threshold},
                       {"margin", faces->margin},
                       {"frames", faces->frames}};
  }
  return recipe.dump();
}

InputRecipe read_input_recipe(const std::string& text) {
  const json recipe = io::parse_bounded_json(text);
  InputRecipe input{recipe.at("width"), recipe.at("height")};
  const int resize = named<int>(std::array{kStretch, kCentreCrop, kLetterbox}, recipe.at("resize"));
  if (resize == 1) input.crop = recipe.at("crop");
  input.letterbox = resize == 2;
  Colours& colours = input.colours;
  colours.channels = named<Channels>(kChannelsNames, recipe.at("channels"));
  for (int c = 0; c < colours.count(); ++c) {
    colours.scale[c] = recipe.at("scale").at(c);
    colours.offset[c] = recipe.at("offset").at(c);
  }
  if (recipe.contains("clip")) input.clip = read_clip(recipe.at("clip"));
  if (const auto faces = recipe.find("faces"); faces != recipe.end()) {
    input.faces = FaceRecipe{nullptr, faces->at("threshold"), faces->at("margin"), faces->at("frames")};
  }
  return input;
}

}  // namespace signet::weights
