#include "io/flow_writer.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "io/file.hpp"
#include "io/flow_field.hpp"
#include "io/jpeg.hpp"
#include "io/load_each.hpp"
#include "io/names.hpp"
#include "io/npy.hpp"
#include "io/video_writer.hpp"

namespace signet::io {
namespace {

namespace fs = std::filesystem;

std::vector<FlowView> split(std::span<const float> fields, FrameSize size) {
  std::vector<FlowView> views;
  for (; !fields.empty(); fields = fields.subspan(2 * size.pixels()))
    views.push_back({size, fields.first(2 * size.pixels())});
  return views;
}

class ArrayWriter final : public FlowWriter {
 public:
  ArrayWriter(const fs::path& path, FrameSize size) : array_(path, {size.height, size.width, 2}) {}

  void write(std::span<const float> fields) override { array_.append(fields); }
  void commit() override { array_.commit(); }

 private:
  NpyWriter array_;
};

class PreviewWriter final : public FlowWriter {
 public:
  PreviewWriter(const FlowOutput& output, FrameSize size, double rate)
      : video_(output.path, size, rate), size_(size), bound_(output.bound.value_or(kUsualFlowBound)) {}

  void write(std::span<const float> fields) override {
    for (const FlowView flow : split(fields, size_)) video_.write(colour_wheel(flow, bound_).rgb);
  }
  void commit() override { video_.commit(); }

 private:
  VideoWriter video_;
  FrameSize size_;
  float bound_;
};

class PairWriter final : public FlowWriter {
 public:
  PairWriter(FlowOutput output, FrameSize size) : output_(std::move(output)), flow_{size} {}

  void write(std::span<const float> fields) override { flow_.xy.assign(fields.begin(), fields.end()); }

  void commit() override {
    constexpr float kFaintest = 0.01F;  // so that rounding noise in a still scene is not blown up
    if (output_.format == FlowFormat::kFlo) return write_flo(output_.path, flow_.view());
    const float bound = output_.bound.value_or(std::max(longest_motion(flow_.view()), kFaintest));
    const Photo picture = colour_wheel(flow_.view(), bound);
    if (name_key(output_.path.extension().native()) == ".png") return write_png(output_.path, picture);
    write_jpeg(output_.path, flow_.size, picture.rgb);
  }

 private:
  FlowOutput output_;
  FlowField flow_;
};

// Fills a temporary folder, which then takes the place of the old one, so that two runs' files never mix.
class NumberedWriter final : public FlowWriter {
 public:
  NumberedWriter(const FlowOutput& output, FrameSize size)
      : folder_(real_path(output.path)),
        temporary_(temporary_beside(folder_)),
        format_(output.format),
        size_(size),
        bound_(output.bound.value_or(kUsualFlowBound)) {
    old_files();
    std::error_code error;
    if (!fs::create_directory(temporary_, error)) throw FileError(folder_, "cannot be written: " + error.message());
  }
  ~NumberedWriter() override {
    std::error_code ignored;
    fs::remove_all(temporary_, ignored);
  }

  void write(std::span<const float> fields) override {
    const std::vector<FlowView> flows = split(fields, size_);
    const auto problems = load_each(flows.size(), {}, [&](std::size_t i, auto) { write_pair(written_ + i, flows[i]); });
    if (!problems.empty()) throw FileError(folder_, problems.front().message);
    written_ += flows.size();
  }

  void commit() override {
    for (const fs::path& file : old_files()) fs::remove(file);
    fs::rename(temporary_, folder_);
  }

 private:
  static bool is_numbered_file(const fs::directory_entry& entry) {
    const std::string stem = entry.path().stem(), extension = entry.path().extension();
    const auto is_named = [&](std::string_view prefix, std::string_view suffix) {
      return stem.starts_with(prefix) && is_whole_number(stem.substr(prefix.size())) && extension == suffix;
    };
    return entry.is_regular_file() && (is_named("flow_x_", ".jpg") || is_named("flow_y_", ".jpg") ||
                                       is_named("flow_", ".flo") || is_named("flow_", ".png"));
  }

  // Throws if anything else would be lost with them.
  std::vector<fs::path> old_files() const {
    std::vector<fs::path> files;
    if (!fs::exists(folder_)) return files;
    if (!fs::is_directory(folder_)) throw FileError(folder_, "is a file, and this format needs a folder");
    for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
      if (!is_numbered_file(entry)) {
        throw FileError(folder_, fmt::format("holds {}, which is not flow: name a folder for the flow alone",
                                             entry.path().filename().native()));
      }
      files.push_back(entry.path());
    }
    return files;
  }

  void write_pair(std::size_t number, FlowView flow) const {
    const auto named = [&](const char* prefix, const char* suffix) {
      return temporary_ / fmt::format("{}{:05}{}", prefix, number, suffix);
    };
    if (format_ == FlowFormat::kFlo) return write_flo(named("flow_", ".flo"), flow);
    if (format_ == FlowFormat::kPicture) return write_png(named("flow_", ".png"), colour_wheel(flow, bound_));
    write_jpeg(named("flow_x_", ".jpg"), size_, to_bytes(flow, 0, bound_));
    write_jpeg(named("flow_y_", ".jpg"), size_, to_bytes(flow, 1, bound_));
  }

  fs::path folder_, temporary_;
  FlowFormat format_;
  FrameSize size_;
  float bound_;
  std::size_t written_ = 0;
};

}  // namespace

std::optional<FlowFormat> flow_format_of(const fs::path& path) {
  const std::string extension = name_key(path.extension().native());
  if (extension == ".npy") return FlowFormat::kNpy;
  if (extension == ".flo") return FlowFormat::kFlo;
  if (extension == ".png" || extension == ".jpg" || extension == ".jpeg") return FlowFormat::kPicture;
  if (can_write_video(path)) return FlowFormat::kVideo;
  return std::nullopt;
}

std::unique_ptr<FlowWriter> open_flow_writer(const FlowOutput& output, FrameSize size, int pairs, double rate) {
  if (output.format == FlowFormat::kNpy) return std::make_unique<ArrayWriter>(output.path, size);
  if (output.format == FlowFormat::kVideo) return std::make_unique<PreviewWriter>(output, size, rate);
  if (flow_format_of(output.path) != output.format) return std::make_unique<NumberedWriter>(output, size);
  if (pairs > 1) {
    throw std::invalid_argument(fmt::format(
        "{} can hold one pair, not {}: write .npy or .mp4, or a folder of such files", output.path.native(), pairs));
  }
  return std::make_unique<PairWriter>(output, size);
}

}  // namespace signet::io
