#include "tasks/predict.hpp"

#include <algorithm>
#include <cmath>

#include "tasks/photo_store.hpp"

namespace signet::tasks {

int Prediction::label() const {
  return static_cast<int>(std::ranges::max_element(log_probabilities) - log_probabilities.begin());
}

double Prediction::probability(int of_label) const { return std::exp(log_probabilities.at(of_label)); }

Predictor::Predictor(Model& model, const Tensor& photos)
    : programs_([&model, photos](const Shape& batch) {
        const Tensor picks = Tensor::input(batch, DType::kInt32);
        Layers layers(model.parameters(), Mode::kInference);
        return compile({picks}, {log_softmax(model.logits(layers, photos, picks))});
      }) {}

std::vector<Prediction> Predictor::predict(std::span<const std::int32_t> picks) {
  Program& forward = program(static_cast<int>(picks.size()));
  forward.run({picks});
  const std::vector<float> rows = forward.output();
  const Index classes = std::ssize(rows) / std::ssize(picks);
  std::vector<Prediction> predictions;
  for (auto row = rows.begin(); row != rows.end(); row += classes) predictions.push_back({{row, row + classes}});
  return predictions;
}

void predict_files(Model& model, const std::vector<std::filesystem::path>& files,
                   const std::function<void(const FilePrediction&)>& report) {
  if (files.empty()) return;
  PhotoStore store(model.parameters().device(), files, model.input(), model.architecture().training.batch, 0);
  Predictor predictor(model, store.photos());
  store.for_each_batch(in_order(files.size()), [&](const PhotoBatch& batch) {
    std::vector<FilePrediction> results;
    for (Prediction& prediction : predictor.predict(batch.picks)) {
      results.push_back({static_cast<std::size_t>(batch.files[results.size()]), std::move(prediction)});
    }
    for (const auto& [index, message] : batch.problems) results[index] = {results[index].file, {}, message};
    std::ranges::for_each(results, report);
  });
}

}  // namespace signet::tasks
