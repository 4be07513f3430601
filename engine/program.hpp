#pragma once

#include <cstddef>
#include <functional>
#include <initializer_list>
#include <list>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "engine/device.hpp"
#include "engine/variable.hpp"

namespace signet {

struct ProgramDescription;

struct CompileOptions {
  std::optional<Device> device;  // by default that of the Variables or, if there are none, the CPU
  bool fuse = true;
  // Gives each buffer an allocation of its own instead of a place in the arena, so that sanitizers see overruns.
  bool separate_buffers = false;
};

// A computation for fixed shapes that is ready to run again and again: on a GPU, as one CUDA graph.
// Everything in a run reads the Variables as they were before it. Only the first run allocates.
class Program {
 public:
  Program(Program&& other) noexcept;
  Program& operator=(Program&& other) noexcept;
  ~Program();

  // An input keeps its value until it is fed again.
  void feed(int input, HostData elements);
  // On a GPU this only queues the work.
  void run();
  // Feeds every input, and runs.
  void run(std::initializer_list<HostData> inputs);

  // An output of the last run. This waits for it.
  std::vector<float> output(int index = 0) const;
  Bytes output_bytes(int index) const;

  // The name of each launch of a run.
  const std::vector<std::string>& kernels() const;
  // The memory that intermediate results take.
  std::size_t arena_bytes() const;
  // The graph before and after fusion, and the memory plan.
  ProgramDescription describe() const;
  // Runs a few times, and gives the seconds that each of kernels() takes alone. A label for each names its NVTX range.
  std::vector<double> time_launches(const std::vector<std::string>& labels);

 private:
  struct State;
  explicit Program(std::unique_ptr<State> state);
  friend Program compile(const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs,
                         const std::vector<Update>& updates, const CompileOptions& options);

  std::unique_ptr<State> state_;
};

class OutOfMemory : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Throws OutOfMemory if the device has too little to run the result.
Program compile(const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs,
                const std::vector<Update>& updates = {}, const CompileOptions& options = {});

// A Program for each input shape, of which the most recently used are kept.
class ProgramCache {
 public:
  explicit ProgramCache(std::function<Program(const Shape&)> make, std::size_t capacity = 8)
      : make_(std::move(make)), capacity_(capacity) {}

  // The reference lasts until `capacity` other shapes have been asked for.
  Program& at(const Shape& shape);

 private:
  std::function<Program(const Shape&)> make_;
  std::size_t capacity_;
  std::list<std::pair<Shape, Program>> programs_;
};

}  // namespace signet
