#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "engine/batch_norm.hpp"
#include "engine/lstm.hpp"
#include "engine/ops.hpp"
#include "layers/parameters.hpp"

namespace signet {

enum class Mode : std::uint8_t { kTraining, kInference };
enum class Bias : std::uint8_t { kWith, kWithout };
enum class Scale : std::uint8_t { kWith, kWithout };

struct LstmSettings {
  GateFunction gate = GateFunction::kSigmoid;
  float input_dropout = 0;  // in training, this share of a sequence's input features is dropped at all of its steps
};

struct LayerSummary {
  std::string name;
  Shape output;
  Index parameters = 0;  // without statistics, which are not trained
  double flops = 0;      // two for each multiply-add of the forward pass
};

// Builds one pass through a network. A network is a plain function of this and its input, in which layers and
// ordinary operations mix freely. A layer finds its parameters by its name, and their shapes from its input.
class Layers {
 public:
  // For `skipped`, see RandomStream.
  Layers(Parameters& parameters, Mode mode, int skipped = 0)
      : parameters_(parameters), mode_(mode), skipped_(skipped) {}

  // These make the parameters NAME.weight and NAME.bias.
  Tensor conv(const std::string& name, const Tensor& x, int channels, const PerAxis& filter,
              const ConvOptions& options = {}, Bias bias = Bias::kWith);
  Tensor depthwise(const std::string& name, const Tensor& x, const PerAxis& filter, const ConvOptions& options = {},
                   Bias bias = Bias::kWith);
  Tensor dense(const std::string& name, const Tensor& x, int features, Bias bias = Bias::kWith);

  // Makes the parameters NAME.scale and NAME.shift, and the statistics NAME.mean and NAME.variance. Training uses the
  // batch's own statistics and updates the stored ones, unless the layer is frozen.
  Tensor batch_norm(const std::string& name, const Tensor& x, const BatchNormSettings& settings = {},
                    Scale scale = Scale::kWith);

  // From [batch, steps, features] to the hidden state after each step, [batch, steps, units]. Makes NAME.weight,
  // NAME.recurrent and NAME.bias, each of which has the input, forget, candidate and output gates' rows in turn.
  Tensor lstm(const std::string& name, const Tensor& x, int units, const LstmSettings& settings = {});

  // Does nothing in inference.
  Tensor dropout(const std::string& name, const Tensor& x, float rate);

  // Lists the result of ordinary operations in the summary.
  Tensor named(const std::string& name, const Tensor& y);

  Parameters& parameters() const { return parameters_; }
  // A new stream each time. In inference it has no key.
  RandomStream random();

  // What a step must update besides the weights. Ask after the pass is built.
  std::vector<Update> updates() const;
  const std::vector<LayerSummary>& summary() const { return summary_; }
  // The result of each layer of the summary.
  const std::vector<Tensor>& outputs() const { return outputs_; }

 private:
  Tensor list(const std::string& name, const Tensor& y, Index parameters = 0, double flops = 0);
  Tensor finish_product(const std::string& name, const Tensor& product, const Tensor& weight, Bias bias);

  Parameters& parameters_;
  Mode mode_;
  int skipped_;
  int streams_ = 0;
  std::map<std::string, Statistics> running_;  // after this pass, for each batch norm that moves them
  std::vector<LayerSummary> summary_;
  std::vector<Tensor> outputs_;
};

}  // namespace signet
