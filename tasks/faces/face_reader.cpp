#include "tasks/faces/face_reader.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "io/file.hpp"
#include "io/load_each.hpp"
#include "io/medium.hpp"
#include "tasks/faces/finder.hpp"
#include "tasks/samples/sample_cache.hpp"
#include "tasks/version.hpp"
#include "weights/input_description.hpp"

namespace signet::tasks {
namespace {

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
  // there is decoded as the detector takes it.
  Reading read(std::span<const io::Sample> samples) override {
    std::vector<Entry> entries(samples.size());
    io::load_each(samples.size(), {}, [&](std::size_t i, std::span<std::uint8_t> /*place*/) {
      entries[i].sample = samples[i];
      if (!cache_) return;
      entries[i].key = cache_->key_of(samples[i]);  // if it throws, so will decoding
      entries[i].crops = cache_->read(entries[i].key);
    });
    return {.bytes = std::vector<std::uint8_t>(samples.size() * type().bytes()),
            .finish = [this, entries = std::move(entries)](Reading& reading) mutable { finish(entries, reading); }};
  }

 private:
  struct Entry {
    io::Sample sample;
    std::string key;
    std::optional<std::string> crops;  // one after another
    std::string problem;
  };

  struct Crop {
    std::string rgb;
    float score = 0;
  };

  void finish(std::span<Entry> entries, Reading& reading) {
    cut_out_missing(entries);
    for (std::size_t i = 0; i < entries.size(); ++i) {
      const auto& [sample, key, crops, problem] = entries[i];
      if (crops && !crops->empty()) {
        spread(*crops, std::span(reading.bytes).subspan(i * type().bytes(), type().bytes()));
      } else {
        reading.problems.push_back(
            {i, crops ? io::FileError(to_string(sample.path, sample.span), kNoFace).what() : problem});
      }
    }
  }

  void cut_out_missing(std::span<Entry> entries) {
    std::vector<Entry*> missing;
    std::vector<io::Sample> samples;
    for (Entry& entry : entries) {
      if (!entry.crops) samples.push_back(missing.emplace_back(&entry)->sample);
    }
    std::vector<std::vector<Crop>> seen(samples.size());
    const auto cut_out = [&](const FaceStretch& stretch) {
      for (const FaceFrame& frame : stretch.frames) {
        if (frame.face && !frame.face->is_bridged) seen[stretch.sample].push_back(crop_of(frame));
      }
      if (stretch.is_last) missing[stretch.sample]->crops = credible_among(std::move(seen[stretch.sample]));
    };
    for (const auto& [i, message] : finder_.follow(samples, crops_, cut_out)) missing[i]->problem = message;
    for (const Entry* entry : missing) {
      if (entry->crops && !entry->key.empty()) cache_->write(entry->key, *entry->crops);
    }
  }

  Crop crop_of(const FaceFrame& frame) const {
    std::vector<std::uint8_t> rgb(input_.photo_bytes());
    resize_for(input_, crop_face(frame.photo, *frame.face), rgb);
    return {{rgb.begin(), rgb.end()}, frame.face->score};
  }

  // The tracker cannot look ahead, so until the face appears it follows whatever passes for one.
  static std::string credible_among(std::vector<Crop> crops) {
    std::string kept;
    for (const Crop& crop : without_doubtful(std::move(crops))) kept += crop.rgb;
    return kept;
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

}  // namespace

int crops_for(const InputRecipe& input, std::span<const io::Sample> samples) {
  return !input.faces || std::ranges::all_of(samples, io::is_still, &io::Sample::path) ? 1 : input.faces->frames;
}

std::unique_ptr<SampleReader> face_reader(const InputRecipe& input, int crops, const Device& device,
                                          const io::CacheSettings& cache, Observer& observer) {
  return std::make_unique<FaceReader>(input, crops, device, cache, observer);
}

}  // namespace signet::tasks
