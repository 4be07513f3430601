#include "tasks/faces/face_folder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "io/file.hpp"
#include "io/jpeg.hpp"
#include "io/names.hpp"
#include "io/video_writer.hpp"
#include "tasks/faces/finder.hpp"
#include "tasks/faces/inputs.hpp"

namespace signet::tasks {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

// ---- Names

struct Input {
  fs::path path;
  fs::path name;  // of its outputs: relative, and with no extension
};

// Outputs keep the folders that lie between their input and the one that holds all the arguments.
fs::path common_folder(std::span<const fs::path> arguments) {
  std::optional<fs::path> common;
  for (const fs::path& argument : arguments) {
    std::error_code said_on_opening;
    const fs::path folder =
        fs::is_directory(argument, said_on_opening) ? io::in_full(argument) : io::in_full(argument).parent_path();
    if (!common) common = folder;
    while (*folder.lexically_relative(*common).begin() == "..") common = common->parent_path();
  }
  return common.value();
}

// a.mp4 and a.mov become a and a-2, and so do A.jpg and a.jpg, which some disks take for one name.
void give_names(std::vector<Input>& inputs, const fs::path& base) {
  std::set<std::string> taken;
  for (Input& input : inputs) {
    input.name = io::in_full(input.path).lexically_relative(base).replace_extension();
    for (fs::path folder = input.name.parent_path(); !folder.empty(); folder = folder.parent_path()) {
      taken.insert(io::name_key(folder.native()));
    }
  }
  for (Input& input : inputs) {
    const std::string wanted = input.name;
    for (int number = 2; !taken.insert(io::name_key(input.name.native())).second; ++number) {
      input.name = fmt::format("{}-{}", wanted, number);
    }
  }
}

std::vector<Input> list_inputs(std::span<const fs::path> arguments, Observer& observer) {
  std::vector<Input> inputs;
  std::set<std::string> listed;
  for (fs::path& file : list_photos_and_videos(arguments, observer)) {
    if (listed.insert(io::in_full(file)).second) inputs.push_back({std::move(file)});
  }
  give_names(inputs, common_folder(arguments));
  return inputs;
}

// Of two runs that start at once, only one makes the inner folder.
void claim(const fs::path& out) {
  io::make_folders(out);
  if (io::naming_the_file(out, [&] { return fs::is_empty(out) && fs::create_directory(out / "crops"); })) return;
  throw io::FileError(out, "is not empty, and nothing is ever overwritten: give another --out");
}

// So that the same folder can be given again, once a slip in the inputs is mended.
void release(const fs::path& out) {
  std::error_code was_not_made;
  for (const char* kind : {"annotated", "boxes", "crops"}) fs::remove_all(out / kind, was_not_made);
}

// ---- What is written of a frame

using Colour = std::array<std::uint8_t, 3>;

void outline(io::Photo& photo, int left, int top, int width, int height, int line, Colour colour) {
  const int right = std::min(left + width, photo.width), bottom = std::min(top + height, photo.height);
  left = std::max(left, 0);
  top = std::max(top, 0);
  for (int y = top; y < bottom; ++y) {
    for (int x = left; x < right; ++x) {
      if (std::min({x - left, right - 1 - x, y - top, bottom - 1 - y}) >= line) continue;
      std::ranges::copy(colour, &photo.rgb[3 * (static_cast<std::size_t>(y) * photo.width + x)]);
    }
  }
}

io::Photo annotated(const FaceFrame& frame) {
  constexpr Colour kFound{255, 255, 255}, kFollowed{0, 200, 255}, kBridged{255, 150, 0};
  io::Photo photo = frame.photo;
  const int line = 1 + std::min(photo.width, photo.height) / 400;
  for (const FoundBox& box : frame.found) outline(photo, box.left, box.top, box.width, box.height, line, kFound);
  if (const auto& face = frame.face) {
    outline(photo, face->left, face->top, face->side, face->side, 2 * line, face->is_bridged ? kBridged : kFollowed);
  }
  return photo;
}

double rounded(double value) { return std::round(value * 1000) / 1000; }

Json box_json(double left, double top, double width, double height, double score) {
  return {{"confidence", rounded(score)},
          {"left", rounded(left)},
          {"top", rounded(top)},
          {"width", rounded(width)},
          {"height", rounded(height)}};
}

Json frame_json(const FaceFrame& frame, const fs::path& crop) {
  Json json{{"time", rounded(frame.time)}, {"boxes", Json::array()}, {"face", nullptr}};
  for (const FoundBox& box : frame.found) {
    json["boxes"].push_back(box_json(box.left, box.top, box.width, box.height, box.score));
  }
  if (const auto& face = frame.face) {
    json["face"] = box_json(face->left, face->top, face->side, face->side, face->score);
    json["face"].update({{"bridged", face->is_bridged}, {"crop", crop}});
  }
  return json;
}

std::string text_of(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

// ---- One input

class InputWriter {
 public:
  InputWriter(const FacesJob& job, const Input& input, const io::VideoReader* video)
      : job_(job), input_(input), boxes_(place("boxes", ".json")) {
    if (video == nullptr) return;
    film_.emplace(place("annotated", ".mp4"), video->size(), video->rate(), io::VideoWriter::Timing::kByFrame);
  }

  void add(std::span<const FaceFrame> frames) {
    for (const FaceFrame& frame : frames) add(frame);
  }

  FaceCounts commit() {
    if (film_) film_->commit();
    boxes_.write("\n]}\n");
    boxes_.commit();
    return counts_;
  }

 private:
  fs::path place(const char* kind, const std::string& ending) const {
    const fs::path path = job_.out / kind / (input_.name.native() + ending);
    io::make_folders(path.parent_path());
    return path;
  }

  // A video's crops are a folder of frames. Each bears its name, in which a signer pattern may look.
  fs::path write_crop(const FaceFrame& frame) const {
    const fs::path path =
        place("crops", film_ ? fmt::format("/{}_{:06}.jpg", input_.name.filename().native(), counts_.frames) : ".jpg");
    std::vector<std::uint8_t> rgb(std::size_t{3} * job_.size * job_.size);
    io::resize(crop_face(frame.photo, *frame.face), job_.size, job_.size, rgb);
    io::write_jpeg(path, {job_.size, job_.size}, rgb);
    return path.lexically_relative(job_.out);
  }

  void add(const FaceFrame& frame) {
    const io::Photo picture = annotated(frame);
    if (film_) {
      film_->write(picture.rgb, frame.time);
    } else {
      io::write_jpeg(place("annotated", ".jpg"), {picture.width, picture.height}, picture.rgb);
    }
    boxes_.write(counts_.frames > 0 ? ",\n"
                                    : fmt::format("{{\"input\":{},\"width\":{},\"height\":{},\"frames\":[\n",
                                                  text_of(input_.path), picture.width, picture.height));
    boxes_.write(text_of(frame_json(frame, frame.face ? write_crop(frame) : "")));
    counts_ += {1, frame.face ? 1 : 0, frame.face && frame.face->is_bridged ? 1 : 0, frame.found.size() > 1 ? 1 : 0};
  }

  const FacesJob& job_;
  const Input& input_;
  io::OutputFile boxes_;
  std::optional<io::VideoWriter> film_;
  FaceCounts counts_;
};

void write_together(const FacesJob& job, std::span<const Input> inputs, FaceFinder& finder, FacesResult& result) {
  std::vector<io::Sample> samples(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) samples[i].path = inputs[i].path;
  std::vector<std::optional<InputWriter>> writers(inputs.size());
  std::vector<std::optional<FaceCounts>> counts(inputs.size());
  const auto write = [&](const FaceStretch& stretch) {
    std::optional<InputWriter>& writer = writers[stretch.sample];
    if (!writer) writer.emplace(job, inputs[stretch.sample], stretch.video);
    writer->add(stretch.frames);
    if (!stretch.is_last) return;
    counts[stretch.sample] = writer->commit();
    writer.reset();
  };
  for (const auto& [i, message] : finder.follow(samples, 0, write)) {
    result.problems.push_back(message);
    std::error_code none_were_written;
    fs::remove_all(job.out / "crops" / inputs[i].name, none_were_written);
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!counts[i]) continue;
    result.counts += *counts[i];
    if (counts[i]->with_face == 0) result.faceless.push_back(inputs[i].path);
  }
}

}  // namespace

FaceCounts& FaceCounts::operator+=(const FaceCounts& other) {
  frames += other.frames;
  with_face += other.with_face;
  bridged += other.bridged;
  with_several += other.with_several;
  return *this;
}

FacesResult write_faces(const FacesJob& job, const Device& device, Observer& observer) {
  validate(InputRecipe{.width = job.size, .height = job.size, .faces = job.recipe});
  const std::vector<Input> inputs = list_inputs(job.inputs, observer);
  FaceFinder finder(job.recipe, device);
  claim(job.out);
  FacesResult result{.inputs = static_cast<int>(inputs.size())};
  const int together = 4 * io::codec_threads();
  for (int first = 0; first < result.inputs; first += together) {
    observer.progress("cropping", first, result.inputs);
    write_together(job, std::span(inputs).subspan(first, std::min(together, result.inputs - first)), finder, result);
  }
  observer.progress("cropping", result.inputs, result.inputs);
  if (result.counts.frames == 0) release(job.out);
  return result;
}

}  // namespace signet::tasks
