#include "engine/compile/slices.hpp"

#include <algorithm>
#include <set>

#include "engine/ops/rearrange.hpp"
#include "kernels/scratch.hpp"

namespace signet::compiler {
namespace {

constexpr int kAlignedChannels = 8;  // 16 bytes of bf16, which TMA and the widest loads need
constexpr int kLineChannels = 16;    // a GPU's sector in bf16, and a CPU's cache line in float32

const ops::Gather::Slice* as_slice(const Instruction& instruction) {
  const auto* gather = instruction.as<ops::Gather>();
  return gather == nullptr ? nullptr : std::get_if<ops::Gather::Slice>(&gather->kind);
}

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
    const ops::Gather::Slice* slice = as_slice(instruction);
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
    places_[result] = {result, 0};
    int first = 0;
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

// A slice along the first axis is a dense tensor, which any operation can read where it lies, unless one of the two
// has its place in memory for another reason.
void view_first_axis(Graph& graph, std::map<ValueId, Slice>& slices) {
  const std::vector<ValueId> results = graph.results();
  std::set<ValueId> placed(results.begin(), results.end());
  for (const Instruction& instruction : graph.instructions) {
    if (instruction.as<ops::Reshape>() != nullptr) placed.insert({instruction.inputs[0], instruction.outputs[0]});
  }
  const auto is_free = [&](ValueId id) {
    return !graph.values[id].leaf && !placed.contains(id) && !slices.contains(id);
  };
  std::erase_if(graph.instructions, [&](const Instruction& instruction) {
    const ops::Gather::Slice* slice = as_slice(instruction);
    if (slice == nullptr || slice->axis != 0) return false;
    const ValueId source = instruction.inputs[0];
    const ValueId part = instruction.outputs[0];
    const TensorType& type = graph.values[source].type;
    const std::size_t offset = type.bytes() / type.shape[0] * slice->begin;
    if (!is_free(source) || !is_free(part) || type.shape.size() < 2 ||
        type.element != graph.values[part].type.element || offset % kernels::kAlignment != 0) {
      return false;
    }
    slices[part] = {source, 0, offset};
    return true;
  });
}

}  // namespace

std::map<ValueId, Slice> share_slices(Graph& graph) {
  Families families(graph);
  std::vector<Instruction> kept;
  for (const Instruction& instruction : graph.instructions) {
    if (!families.view(instruction) && !families.gather(instruction, kept)) kept.push_back(instruction);
  }
  graph.instructions = std::move(kept);
  std::map<ValueId, Slice> slices = families.finish();
  view_first_axis(graph, slices);
  return slices;
}

}  // namespace signet::compiler
