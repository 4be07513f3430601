#include "tasks/reports/classifier_findings.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "io/medium.hpp"
#include "io/names.hpp"

namespace signet::tasks {
namespace {

Tally tally_of(std::string name, const Score& score) { return {std::move(name), score.samples, score.correct}; }

// Those that gave the true class least. One common confusion would fill the page, so each has its turn first.
std::vector<Mistake> worst_mistakes(const Evaluation& evaluation, const std::vector<std::string>& classes) {
  constexpr int kOfOneKind = 3;
  std::vector<const SampleResult*> wrong;
  for (const SampleResult& result : evaluation.results) {
    if (result.predicted != result.sample.label) wrong.push_back(&result);
  }
  std::ranges::stable_sort(wrong, {}, &SampleResult::true_probability);

  std::map<std::pair<int, int>, int> seen;
  std::vector<const SampleResult*> chosen, spare;
  for (const SampleResult* result : wrong) {
    (++seen[{result->sample.label, result->predicted}] <= kOfOneKind ? chosen : spare).push_back(result);
  }
  chosen.append_range(spare);
  chosen.resize(std::min<std::size_t>(chosen.size(), kMistakesShown));
  std::ranges::stable_sort(chosen, {}, &SampleResult::true_probability);

  std::vector<Mistake> mistakes;
  mistakes.reserve(chosen.size());
  for (const SampleResult* result : chosen) {
    mistakes.push_back({result->sample,
                        fmt::format("{} taken for {}", classes[result->sample.label], classes[result->predicted]),
                        fmt::format("{:.0f}% sure", 100 * result->confidence)});
  }
  return mistakes;
}

}  // namespace

Findings findings_of(const Evaluation& evaluation, const Model& model, const DataChoice& data) {
  const bool of_faces_in_clips = model.input().faces && !io::is_still(evaluation.results.at(0).sample.path);
  Findings findings{.of_clips = model.input().clip || of_faces_in_clips,
                    .overall = tally_of("", evaluation.overall),
                    .mistakes = worst_mistakes(evaluation, model.classes()),
                    .in_top5 = evaluation.overall.in_top5,
                    .macro_f1 = evaluation.macro_f1()};
  for (const std::string& name : model.classes()) findings.classes.push_back({name});
  for (const auto& [label, score] : evaluation.by_class)
    findings.classes[label] = tally_of(model.classes()[label], score);
  for (const auto& [cell, count] : evaluation.confusion) {
    findings.classes[cell.second].claims += count;
    findings.confusion.push_back({cell.first, cell.second, count});
  }
  for (const auto& [signer, score] : evaluation.by_signer) findings.signers.push_back(tally_of(signer, score));
  std::ranges::sort(findings.signers, io::comes_before, &Tally::name);
  for (const auto& [source, score] : evaluation.by_source) {
    findings.sources.push_back(tally_of(data.sources.at(source), score));
  }
  return findings;
}

}  // namespace signet::tasks
