#include "tasks/faces/face_reader.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "io/class_folders.hpp"
#include "io/file.hpp"
#include "io/listing.hpp"
#include "io/load_each.hpp"
#include "tasks/clip_frames.hpp"
#include "tasks/faces/finder.hpp"
#include "tasks/sample_cache.hpp"
#include "tasks/version.hpp"
#include "weights/input_description.hpp"

namespace signet::tasks {
namespace {

namespace fs = std::filesystem;

class FaceReader final : public SampleReader {
 public:
  FaceReader(const InputRecipe& input, int crops, const Device& device, const io::CacheSettings& cache,
             Observer& observer)
      : input_(input), crops_(crops), finder_(*input.faces, device) {
    if (!cache.is_on()) return;
    cache_.emplace(cache, fmt::format("{} {} {} {}", version(), weights::describe(input), crops, arithmetic_of(device)),
                   observer);
  }

  TensorType type() const override { return {{1, crops_ * input_.height, input_.width, 3}, DType::kUint8}; }
  int appetite() const override { return static_cast<int>(std::min<Index>((32 << 20) / type().bytes(), 64)); }

  // Whole frames are too large to wait for the device in numbers, so the cores only look in the cache, and what is not
  // there is decoded frame by frame as the detector takes it.
  Reading read(std::span<const io::Sample> samples) override {
    std::vector<Entry> entries(samples.size());
    Reading reading{std::vector<std::uint8_t>(samples.size() * type().bytes())};
    io::load_each(samples.size(), {}, [&](std::size_t i, std::span<std::uint8_t> /*place*/) {
      entries[i].sample = samples[i];
      if (!cache_) return;
      entries[i].key = cache_->key_of(samples[i]);  // if it throws, so will decoding
      entries[i].crops = cache_->read(entries[i].key);
    });
    reading.finish = [this, entries = std::move(entries)](Reading& unfinished) {
      for (std::size_t i = 0; i < entries.size(); ++i) {
        try {
          spread(crops_of(entries[i]), std::span(unfinished.bytes).subspan(i * type().bytes(), type().bytes()));
        } catch (const io::FileError& error) {
          unfinished.problems.push_back({i, error.what()});
        }
      }
    };
    return reading;
  }

 private:
  struct Entry {
    io::Sample sample;
    std::string key;
    std::optional<std::string> crops;  // if the cache had them
  };

  // One or more.
  std::string crops_of(const Entry& entry) {
    std::string crops = entry.crops ? *entry.crops : cut_out(entry.sample);
    if (!entry.crops && !entry.key.empty()) cache_->write(entry.key, crops);
    if (crops.empty()) throw io::FileError(to_string(entry.sample.path, entry.sample.span), kNoFace);
    return crops;
  }

  std::string cut_out(const io::Sample& sample) {
    FaceFrames frames(finder_, sample.path, {.frames = crops_, .start = sample.span.start, .end = sample.span.end});
    if (const io::VideoReader* video = frames.video()) check_span(sample, crops_ / video->rate());
    std::string crops;
    std::vector<std::uint8_t> crop(input_.photo_bytes());
    while (const FaceFrame* frame = frames.next()) {
      if (!frame->face || frame->face->is_bridged) continue;
      resize_for(input_, crop_face(frame->photo, *frame->face), crop);
      crops.append(reinterpret_cast<const char*>(crop.data()), crop.size());
    }
    return crops;
  }

  void spread(std::string_view crops, std::span<std::uint8_t> place) const {
    const std::size_t each = input_.photo_bytes(), count = crops.size() / each;
    for (int i = 0; i < crops_; ++i) std::ranges::copy(crops.substr(i * count / crops_ * each, each), &place[i * each]);
  }

  InputRecipe input_;
  int crops_;
  FaceFinder finder_;
  std::optional<SampleCache> cache_;
};

bool holds_mostly_photos(const fs::path& source) {
  std::vector<std::string> said_when_indexed;
  std::vector<fs::path> entries;
  if (std::error_code said_on_opening; fs::is_directory(source, said_on_opening)) {
    const io::Folder tree = io::read_folder_tree(source, said_when_indexed);
    for (const io::ClassFolder& found : io::find_class_folders(tree, said_when_indexed)) {
      entries.insert(entries.end(), found.folder->files.begin(), found.folder->files.end());
      for (const io::Folder& inner : found.folder->folders) entries.push_back(inner.path);
    }
  } else {
    for (const io::Listed& entry : io::read_listing(source, io::Medium::kClips, said_when_indexed)) {
      entries.push_back(entry.path);
    }
  }
  return 2 * std::ranges::count_if(entries, io::is_named_as_photo) > std::ssize(entries);
}

}  // namespace

int crops_for(const InputRecipe& input, std::span<const io::Sample> samples) {
  return !input.faces || std::ranges::all_of(samples, io::is_named_as_photo, &io::Sample::path) ? 1
                                                                                                : input.faces->frames;
}

std::unique_ptr<SampleReader> face_reader(const InputRecipe& input, int crops, const Device& device,
                                          const io::CacheSettings& cache, Observer& observer) {
  return std::make_unique<FaceReader>(input, crops, device, cache, observer);
}

io::Medium medium_in(std::span<const fs::path> sources) {
  const auto of_photos = std::ranges::count_if(sources, holds_mostly_photos);
  if (of_photos == 0) return io::Medium::kClips;
  if (of_photos == std::ssize(sources)) return io::Medium::kPhotos;
  throw std::invalid_argument("some of the data is photos and some is clips: give one kind, or list both in one CSV");
}

std::vector<fs::path> list_photos_and_videos(std::span<const fs::path> inputs, Observer& observer) {
  std::vector<fs::path> all;
  for (const fs::path& input : inputs) {
    std::vector<std::string> notes;
    std::error_code said_on_opening;
    const std::vector<fs::path> files =
        fs::is_directory(input, said_on_opening) ? io::read_folder_tree(input, notes).all_files() : std::vector{input};
    for (const std::string& note : notes) observer.note(note);
    if (files.empty()) throw io::FileError(input, "holds no photos or videos");
    all.insert(all.end(), files.begin(), files.end());
  }
  return all;
}

}  // namespace signet::tasks
