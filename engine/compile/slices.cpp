#include "engine/compile/slices.hpp"

#include <algorithm>

#include "engine/ops/rearrange.hpp"

namespace signet::compiler {
namespace {

constexpr int kAlignedChannels = 8;  // 16 bytes of bf16, which TMA and the widest loads need
constexpr int kLineChannels = 16;    // a GPU's sector in bf16, and a CPU's cache line in float32

// Values that share their pixels form a family. Its channels have no gaps, and each is written by one instruction.
class Families {
 public:
  explicit Families(Graph& graph) : graph_(graph), movable_(graph.values.size()) {
    for (const Instruction& instruction : graph.instructions) {
      const TensorType& type = graph.values[instruction.outputs[0]].type;
      movable_[instruction.outputs[0]] = instruction.operation->writes_slices() && type.shape.size() > 1 &&
                                         type.channels() % kAlignedChannels == 0 &&
                                         (type.element == DType::kFloat32 || type.element == DType::kBfloat16);
      for (const ValueId input : instruction.inputs) {
        if (input != kAbsent && !instruction.operation->reads_slices()) movable_[input] = false;
      }
    }
    for (const ValueId result : graph.results()) movable_[result] = false;
  }

  // Whether the instruction is a slice that is no longer needed.
  bool view(const Instruction& instruction) {
    const auto* gather = instruction.as<ops::Gather>();
    const auto* slice = gather == nullptr ? nullptr : std::get_if<ops::Gather::Slice>(&gather->kind);
    if (slice == nullptr) return false;
    const ValueId source = instruction.inputs[0];
    const ValueId part = instruction.outputs[0];
    if (!is_last_axis(slice->axis, part) || !can_share(source, part) || slice->begin % kAlignedChannels != 0) {
      return false;
    }
    const Slice place = place_of(source);
    places_[part] = {place.whole, place.first + slice->begin};
    return true;
  }

  // Whether the instruction is a concatenation that is no longer needed, given the copies that are added to `kept`.
  bool gather(const Instruction& instruction, std::vector<Instruction>& kept) {
    const auto* concatenate = instruction.as<ops::Concatenate>();
    const ValueId result = instruction.outputs[0];
    const auto aligned = [&](ValueId part) { return channels(part) % kAlignedChannels == 0; };
    if (concatenate == nullptr || !is_last_axis(concatenate->axis, result) || !movable_[result] ||
        !std::ranges::all_of(instruction.inputs, aligned)) {
      return false;
    }
    int first = place_of(result).first;
    for (const ValueId part : instruction.inputs) {
      if (!can_share(part, result) || !adopt(result, part, first)) {
        kept.push_back(graph_.copy_of(part, graph_.values[result].type.element));
        places_[kept.back().outputs[0]] = {result, first};
      }
      first += channels(part);
    }
    return true;
  }

  // Gives each family its whole. The widest member, which is likely to be moved the most, starts on a line.
  std::map<ValueId, Slice> finish() {
    std::map<ValueId, std::vector<ValueId>> families;
    for (const auto& [member, place] : places_) families[place.whole].push_back(member);
    std::map<ValueId, Slice> slices;
    for (const auto& [head, members] : families) {
      const auto [first, end] = extent_of(head);
      const ValueId widest = std::ranges::max(members, {}, [&](ValueId member) { return channels(member); });
      const int shift = kernels::round_up(places_[widest].first - first, kLineChannels) - places_[widest].first;
      TensorType type = graph_.values[head].type;
      type.shape.back() = end - first == channels(widest) ? end - first : kernels::round_up(end + shift, kLineChannels);
      const ValueId whole = graph_.add_value(type);
      for (const ValueId member : members) slices[member] = {whole, places_[member].first + shift};
    }
    return slices;
  }

 private:
  int channels(ValueId value) const { return graph_.values[value].type.channels(); }
  bool is_last_axis(int axis, ValueId value) const { return axis + 1 == std::ssize(graph_.values[value].type.shape); }

  bool can_share(ValueId a, ValueId b) const {
    return movable_[a] && movable_[b] && graph_.values[a].type.element == graph_.values[b].type.element;
  }

  // Until finish(), a place counts from the head of its family, and may be negative.
  Slice place_of(ValueId value) { return places_.try_emplace(value, Slice{value, 0}).first->second; }

  std::pair<int, int> extent_of(ValueId head) const {
    int first = 0;
    int end = 0;
    for (const auto& [member, place] : places_) {
      if (place.whole != head) continue;
      first = std::min(first, place.first);
      end = std::max(end, place.first + channels(member));
    }
    return {first, end};
  }

  // Moves the family of `part` so that the part lies at channel `at` of `result`. The rest of that family may only
  // stick out at the result's ends, as the other results of merged siblings do.
  bool adopt(ValueId result, ValueId part, int at) {
    const Slice old = place_of(part);
    const auto [first, end] = extent_of(old.whole);
    const bool fits_before = first == old.first || at == 0;
    const bool fits_after = end == old.first + channels(part) || at + channels(part) == channels(result);
    if (old.whole == result || !fits_before || !fits_after) return false;
    for (auto& [member, place] : places_) {
      if (place.whole == old.whole) place = {result, place.first - old.first + at};
    }
    return true;
  }

  Graph& graph_;
  std::vector<bool> movable_;  // whether all that touches the value takes any pitch
  std::map<ValueId, Slice> places_;
};

}  // namespace

std::map<ValueId, Slice> share_channels(Graph& graph) {
  Families families(graph);
  std::vector<Instruction> kept;
  for (const Instruction& instruction : graph.instructions) {
    if (!families.view(instruction) && !families.gather(instruction, kept)) kept.push_back(instruction);
  }
  graph.instructions = std::move(kept);
  return families.finish();
}

}  // namespace signet::compiler
