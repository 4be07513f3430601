// One pass forwards and one backwards through a network, which keep all that inspect shows.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/program.hpp"
#include "models/model.hpp"
#include "tasks/inspect/stages.hpp"

namespace signet::tasks {

// All gradients are those of one score: a class's logit, or a detector's largest objectness logit.
class Pass {
 public:
  // Only builds the graph. `sample` is what Model::prepare takes. By default the score is the likeliest class's.
  Pass(Model& model, const Tensor& sample, std::optional<int> label);

  // What is known of each stage besides its values. A stage may lack any of them.
  struct Measures {
    Tensor gradient_size;         // the root of the mean square
    Tensor weight_gradient_size;  // the same
    Tensor grad_cam;              // [..., height, width, 1]
  };

  const std::vector<Stage>& stages() const { return stages_; }
  const std::vector<Measures>& measures() const { return measures_; }
  const Tensor& logits() const { return logits_; }
  const std::vector<YoloHead>& heads() const { return heads_; }

  // A tensor by the name that docs/inspect.md gives it. Throws std::invalid_argument, which says what names there are.
  Tensor named(const std::string& name) const;

  // Computes the stages, their measures and recipes, and these.
  void run(const std::vector<Tensor>& more);
  std::vector<float> values(const Tensor& tensor) const;

 private:
  void add_gradients(const Tensor& score, const Parameters& parameters);

  Tensor logits_;
  std::vector<YoloHead> heads_;
  std::vector<Stage> stages_;
  std::vector<Measures> measures_;
  std::map<std::string, Tensor> named_;
  std::map<std::pair<const Node*, int>, int> outputs_;
  std::optional<Program> program_;
};

}  // namespace signet::tasks
