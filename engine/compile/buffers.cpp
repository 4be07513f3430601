#include "engine/compile/buffers.hpp"

#include <algorithm>
#include <numeric>

#include "engine/ops/rearrange.hpp"

namespace signet::compiler {
namespace {

bool lie_alike(const TensorType& a, const TensorType& b) {
  const bool both_dense = a.pitch() == a.channels() && b.pitch() == b.channels();
  return a.element == b.element && (both_dense || a.channels() == b.channels());
}

// Until the end, buffers are named by the value that owns them.
class Assigner {
 public:
  explicit Assigner(Graph& graph) : graph_(graph), slices_(share_slices(graph)), owner_(graph.values.size()) {
    std::iota(owner_.begin(), owner_.end(), 0);
    for (const auto& [value, slice] : slices_) owner_[value] = slice.whole;
  }

  Buffers assign() {
    share_reshapes();
    for (ValueId& output : graph_.outputs) preserve(output);
    for (Assignment& update : graph_.updates) preserve(update.value);
    index_uses();
    for (const Assignment& update : graph_.updates) place(update);
    return number_buffers();
  }

 private:
  void share_reshapes() {
    for (Instruction& instruction : graph_.instructions) {
      if (instruction.as<ops::Reshape>() == nullptr) continue;
      const ValueId input = instruction.inputs[0];
      const ValueId output = instruction.outputs[0];
      if (!lie_alike(type(input), type(output))) continue;
      owner_[output] = owner_[input];
      instruction = {};
    }
    std::erase_if(graph_.instructions, [](const Instruction& instruction) { return !instruction.operation; });
  }

  // A result that is a leaf itself is copied, as the leaf may change before the result is read.
  void preserve(ValueId& result) {
    if (!graph_.values[owner_[result]].leaf) return;
    result = graph_.instructions.emplace_back(graph_.copy_of(result, type(result).element)).outputs[0];
    owner_.push_back(result);
  }

  void index_uses() {
    writer_.assign(owner_.size(), -1);
    last_reader_.assign(owner_.size(), -1);
    for (int place = 0; place < std::ssize(graph_.instructions); ++place) {
      for (const ValueId output : graph_.instructions[place].outputs) writer_[output] = place;
      for (const ValueId input : graph_.instructions[place].inputs) {
        if (input != kAbsent) last_reader_[owner_[input]] = place;
      }
    }
    is_output_.assign(owner_.size(), false);
    for (const ValueId output : graph_.outputs) is_output_[owner_[output]] = true;
  }

  bool can_compute_in_place(const Assignment& update) const {
    const int place = writer_[update.value];
    if (owner_[update.value] != update.value || is_output_[update.value] || last_reader_[update.variable] > place)
      return false;
    const Instruction& writer = graph_.instructions[place];
    const auto output = static_cast<int>(std::ranges::find(writer.outputs, update.value) - writer.outputs.begin());
    for (int i = 0; i < std::ssize(writer.inputs); ++i) {
      const ValueId input = writer.inputs[i];
      if (input == kAbsent || owner_[input] != update.variable) continue;
      if (input != update.variable || !writer.operation->can_overwrite(output, i)) return false;
    }
    return true;
  }

  void place(const Assignment& update) {
    if (can_compute_in_place(update)) {
      std::ranges::replace(owner_, update.value, update.variable);
    } else {
      graph_.instructions.push_back({std::make_shared<ops::Copy>(), {update.value}, {update.variable}});
    }
  }

  Buffers number_buffers() const {
    std::vector<bool> used(owner_.size());
    for (const ValueId value : graph_.inputs) used[value] = true;
    for (const ValueId value : graph_.results()) used[owner_[value]] = true;
    for (const Instruction& instruction : graph_.instructions) {
      for (const ValueId input : instruction.inputs) {
        if (input != kAbsent) used[owner_[input]] = true;
      }
      for (int i = 0; i < std::ssize(instruction.outputs); ++i) {
        if (!instruction.operation->can_skip(i)) used[owner_[instruction.outputs[i]]] = true;
      }
    }
    Buffers buffers{.slices = slices_};
    std::vector<BufferId> by_owner(owner_.size(), kNoBuffer);
    for (ValueId id = 0; id < std::ssize(owner_); ++id) {
      if (!used[id]) continue;
      const Value& value = graph_.values[id];
      Buffer::Home home = value.leaf || is_output_[id] ? Buffer::Home::kOwn : Buffer::Home::kArena;
      if (value.variable() != nullptr) home = Buffer::Home::kVariable;
      by_owner[id] = static_cast<BufferId>(buffers.all.size());
      buffers.all.push_back({home, value.type.bytes(), value.leaf});
    }
    for (const ValueId owner : owner_) buffers.by_value.push_back(by_owner[owner]);
    return buffers;
  }

  const TensorType& type(ValueId value) const { return graph_.values[value].type; }

  Graph& graph_;
  std::map<ValueId, Slice> slices_;
  std::vector<ValueId> owner_;
  std::vector<int> writer_, last_reader_;
  std::vector<bool> is_output_;
};

}  // namespace

Buffers assign_buffers(Graph& graph) { return Assigner(graph).assign(); }

}  // namespace signet::compiler
