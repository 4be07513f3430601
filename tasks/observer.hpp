#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace signet::tasks {

struct EpochMetrics {
  int epoch = 0;  // from 1
  // Over the augmented photos, while the weights were changing.
  double train_loss = 0;
  double train_accuracy = 0;
  double val_loss = 0;
  double val_accuracy = 0;
  double rate = 0;  // at the epoch's last step
  double seconds = 0;
};

// Hears how a task is going. By default it does nothing. To stop training, throw: finished epochs are still saved.
class Observer {
 public:
  virtual ~Observer() = default;

  // Something that the user should know, such as which files were left out.
  virtual void note(const std::string& /*text*/) {}
  // Counts photos. A stage starts with `done` at 0, and ends with it at `total`.
  virtual void progress(std::string_view /*stage*/, std::int64_t /*done*/, std::int64_t /*total*/) {}
  virtual void epoch(const EpochMetrics& /*metrics*/, int /*epochs*/) {}
};

}  // namespace signet::tasks
