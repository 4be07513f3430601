#pragma once

#include "engine/compile/schedule.hpp"
#include "engine/program_description.hpp"

namespace signet::compiler {

// `written` is the graph as trace() gave it, from which the passes made the graph of `step`.
ProgramDescription describe(const Graph& written, const Schedule& step);

}  // namespace signet::compiler
