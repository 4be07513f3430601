#include "tasks/faces/predict_faces.hpp"

#include "io/file.hpp"
#include "io/medium.hpp"
#include "tasks/faces/inputs.hpp"

namespace signet::tasks {
namespace {

// A video of one window is taken whole, as training takes it.
std::vector<io::Span> spans_in(const std::filesystem::path& file, const Windowing& windowing, Observer& observer) {
  try {
    std::vector<io::Span> windows;
    if (!io::is_still(file)) windows = windows_in(file, 0, windowing, observer);
    return windows.size() > 1 ? windows : std::vector{io::Span{}};
  } catch (const io::FileError&) {
    return {io::Span{}};  // reading it gives the cause
  }
}

}  // namespace

void predict_faces(Model& model, std::span<const std::filesystem::path> inputs, const Windowing& windowing,
                   Features features, Observer& observer,
                   const std::function<void(const io::Sample&, const FilePrediction&)>& report) {
  windows_of(0, 0, windowing);  // a wrong call is refused before any file is read
  std::vector<io::Sample> samples;
  for (const std::filesystem::path& file : list_photos_and_clips(inputs, model.classes(), observer)) {
    for (const io::Span span : spans_in(file, windowing, observer)) samples.push_back({.path = file, .span = span});
  }
  predict_samples(
      model, samples, {}, observer, [&](const FilePrediction& result) { report(samples[result.file], result); },
      features);
}

}  // namespace signet::tasks
