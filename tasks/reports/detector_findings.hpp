#pragma once

#include "tasks/evaluate_detector.hpp"
#include "tasks/reports/findings.hpp"

namespace signet::tasks {

// Curves and average precisions take every box. Counts and mistakes take those that `predict` would give.
Findings findings_of(const DetectorEvaluation& evaluation, const Model& model);

}  // namespace signet::tasks
