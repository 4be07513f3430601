#pragma once

#include "tasks/evaluate.hpp"
#include "tasks/reports/findings.hpp"

namespace signet::tasks {

Findings findings_of(const Evaluation& evaluation, const Model& model, const DataChoice& data);

}  // namespace signet::tasks
