#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "kernels/scratch.hpp"

namespace signet::kernels::cpu {

struct Launch {
  std::string name;
  std::function<void()> work;
};

// Collects the work of one call. Choices and tables are made once, while recording; the work runs at every step,
// allocates nothing, and gives the same bits on any number of threads.
class Recorder {
 public:
  Recorder(void* scratch, int threads) : scratch_(scratch), threads_(threads) {}

  Scratch& scratch() { return scratch_; }
  int threads() const { return threads_; }

  void launch(std::string name, std::function<void()> work) { launches_.push_back({std::move(name), std::move(work)}); }
  std::vector<Launch>& launches() { return launches_; }

 private:
  Scratch scratch_;
  int threads_;
  std::vector<Launch> launches_;
};

}  // namespace signet::kernels::cpu
