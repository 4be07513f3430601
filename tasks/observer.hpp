#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace signet::tasks {

// What a model is judged by: a classifier by its accuracy, and a detector by its average precision at an IoU of 0.5.
enum class Measure : std::uint8_t { kAccuracy, kAp50 };
inline const char* name_of(Measure measure) { return measure == Measure::kAccuracy ? "accuracy" : "ap50"; }

struct EpochMetrics {
  int epoch = 0;  // from 1
  // Over the augmented samples, while the weights were changing. A detector has no accuracy.
  double train_loss = 0;
  double train_accuracy = 0;
  double val_loss = 0;
  double val_score = 0;
  double rate = 0;  // at the epoch's last step
  double seconds = 0;
  double waiting_seconds = 0;  // the part of them in which training waited for its next batch
  Measure measure = Measure::kAccuracy;
};

// Hears how a task is going. By default it does nothing.
class Observer {
 public:
  virtual ~Observer() = default;

  // Something that the user should know, such as which files were left out.
  virtual void note(const std::string& /*text*/) {}
  // Counts samples. A stage ends with `done` at `total`.
  virtual void progress(std::string_view /*stage*/, std::int64_t /*done*/, std::int64_t /*total*/) {}
  virtual void epoch(const EpochMetrics& /*metrics*/, int /*epochs*/) {}
  // Training asks between steps. On a yes it saves a checkpoint, and throws Interrupted.
  virtual bool wants_to_stop() { return false; }
};

}  // namespace signet::tasks
