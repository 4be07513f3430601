// A page cannot hold all of a large network's values, so each stage gets an excerpt within a share of a fixed budget.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <span>

#include "tasks/inspect/pass.hpp"

namespace signet::tasks {

enum class Bits : std::uint8_t { k8, k16 };

// {scale, bits, data}: signed integers in base64, which times `scale` are the values. See unpack() in the page.
nlohmann::json packed(std::span<const float> values, Bits bits);

// For each stage of a pass that has run: its facts, its maps, its Grad-CAM, and what it takes to redo its sums.
nlohmann::json describe_stages(const Pass& pass);

}  // namespace signet::tasks
