#include "tasks/predict.hpp"

#include <algorithm>
#include <cmath>

#include "tasks/photo_store.hpp"

namespace signet::tasks {

int Prediction::label() const {
  return static_cast<int>(std::ranges::max_element(log_probabilities) - log_probabilities.begin());
}

double Prediction::probability(int of_label) const { return std::exp(log_probabilities.at(of_label)); }

std::vector<float> Prediction::probabilities() const {
  std::vector<float> all = log_probabilities;
  for (float& value : all) value = std::exp(value);
  return all;
}

Predictor::Predictor(Model& model, const Tensor& photos, Features features)
    : features_(features), programs_([&model, photos, features](const Shape& batch) {
        const Tensor picks = Tensor::input(batch, DType::kInt32);
        Layers layers(model.parameters(), Mode::kInference);
        const Tensor found = model.features(layers, model.prepare(layers, photos, picks));
        std::vector outputs{log_softmax(model.head(layers, found))};
        if (features == Features::kInclude) outputs.push_back(found);
        return compile({picks}, outputs);
      }) {}

std::vector<Prediction> Predictor::predict(std::span<const std::int32_t> picks) {
  Program& forward = program(static_cast<int>(picks.size()));
  forward.run({picks});
  std::vector<Prediction> predictions(picks.size());
  const auto deal_rows = [&](const std::vector<float>& rows, std::vector<float> Prediction::* part) {
    const Index width = std::ssize(rows) / std::ssize(picks);
    for (Index i = 0; i < std::ssize(picks); ++i)
      (predictions[i].*part).assign(rows.begin() + i * width, rows.begin() + (i + 1) * width);
  };
  deal_rows(forward.output(0), &Prediction::log_probabilities);
  if (features_ == Features::kInclude) deal_rows(forward.output(1), &Prediction::features);
  return predictions;
}

void predict_files(Model& model, const std::vector<std::filesystem::path>& files,
                   const std::function<void(const FilePrediction&)>& report, Features features) {
  if (files.empty()) return;
  PhotoStore store(model.parameters().device(), files, model.input(), model.architecture().training.batch, 0);
  Predictor predictor(model, store.photos(), features);
  store.for_each_batch(in_order(files.size()), [&](const PhotoBatch& batch) {
    std::vector<FilePrediction> results;
    for (Prediction& prediction : predictor.predict(batch.picks)) {
      results.push_back({static_cast<std::size_t>(batch.files[results.size()]), std::move(prediction)});
    }
    for (const auto& [index, message] : batch.problems) {
      results[index].problem = message;
      std::ranges::fill(results[index].prediction.log_probabilities, NAN);
      std::ranges::fill(results[index].prediction.features, NAN);
    }
    std::ranges::for_each(results, report);
  });
}

}  // namespace signet::tasks
