#include "engine/compile/memory_plan.hpp"

#include <algorithm>
#include <cstdint>
#include <functional>

#include "kernels/scratch.hpp"

namespace signet::compiler {
namespace {

// Sharing memory makes unrelated instructions wait for each other, which a buffer this small is not worth.
constexpr std::size_t kTooSmallToShare = 4096;

struct Tenant {
  BufferId buffer;
  std::size_t bytes;
  int first, last;  // the instructions between which it is alive
  std::size_t offset = 0;

  std::size_t end() const { return offset + bytes; }
  bool lives_beside(const Tenant& other) const { return first <= other.last && other.first <= last; }
  bool overlaps(const Tenant& other) const { return offset < other.end() && other.offset < end(); }
};

// For each buffer, the instructions that touch it, in order.
std::vector<std::vector<int>> users_of(std::size_t buffers, std::span<const Access> instructions) {
  std::vector<std::vector<int>> users(buffers);
  for (int place = 0; place < std::ssize(instructions); ++place) {
    for (const BufferId buffer : instructions[place].reads) users[buffer].push_back(place);
    for (const BufferId buffer : instructions[place].writes) users[buffer].push_back(place);
  }
  return users;
}

// The largest goes first, each into the lowest gap that is free for all of its life. Returns them by offset.
std::vector<Tenant> pack(std::vector<Tenant> waiting) {
  std::ranges::stable_sort(waiting, std::greater(), &Tenant::bytes);
  std::vector<Tenant> placed;
  for (Tenant& tenant : waiting) {
    for (const Tenant& other : placed) {
      if (tenant.lives_beside(other) && tenant.overlaps(other)) tenant.offset = other.end();
    }
    placed.insert(std::ranges::upper_bound(placed, tenant.offset, {}, &Tenant::offset), tenant);
  }
  return placed;
}

// A read waits for the write before it, and a write for every use before it.
std::vector<std::vector<int>> order_by_data(std::size_t buffers, std::span<const Access> instructions) {
  std::vector<std::vector<int>> after(instructions.size());
  std::vector<std::vector<int>> writer(buffers);
  std::vector<std::vector<int>> users(buffers);
  for (int place = 0; place < std::ssize(instructions); ++place) {
    const auto& [reads, writes] = instructions[place];
    for (const BufferId buffer : reads) std::ranges::copy(writer[buffer], std::back_inserter(after[place]));
    for (const BufferId buffer : writes) std::ranges::copy(users[buffer], std::back_inserter(after[place]));
    for (const BufferId buffer : reads) users[buffer].push_back(place);
    for (const BufferId buffer : writes) writer[buffer] = users[buffer] = {place};
  }
  return after;
}

void drop_implied_edges(std::vector<std::vector<int>>& after) {
  std::vector<std::vector<std::uint64_t>> ancestors(after.size());  // a bit for each earlier instruction
  for (std::size_t place = 0; place < after.size(); ++place) {
    std::vector<std::uint64_t>& reached = ancestors[place];
    reached.resize(place / 64 + 1);
    std::ranges::sort(after[place], std::greater());
    std::vector<int> direct;
    for (const int earlier : after[place]) {
      const std::uint64_t bit = std::uint64_t{1} << earlier % 64;
      if ((reached[earlier / 64] & bit) != 0) continue;
      direct.push_back(earlier);
      reached[earlier / 64] |= bit;
      std::transform(ancestors[earlier].begin(), ancestors[earlier].end(), reached.begin(), reached.begin(),
                     std::bit_or());
    }
    after[place] = std::move(direct);
  }
}

}  // namespace

MemoryPlan plan_memory(std::span<const Buffer> buffers, std::span<const Access> instructions) {
  const std::vector<std::vector<int>> users = users_of(buffers.size(), instructions);
  MemoryPlan plan{0, std::vector<std::size_t>(buffers.size()), order_by_data(buffers.size(), instructions)};

  std::vector<Tenant> sharing;
  for (BufferId id = 0; id < std::ssize(buffers); ++id) {
    if (buffers[id].home != Buffer::Home::kArena) continue;
    const std::size_t bytes = kernels::round_up(buffers[id].bytes, kernels::kAlignment);
    if (bytes > kTooSmallToShare) {
      sharing.push_back({id, bytes, users[id].front(), users[id].back()});
    } else {
      plan.offsets[id] = plan.arena_bytes;
      plan.arena_bytes += bytes;
    }
  }

  const std::size_t shared_start = plan.arena_bytes;
  const std::vector<Tenant> tenants = pack(std::move(sharing));
  for (const Tenant& tenant : tenants) {
    plan.offsets[tenant.buffer] = shared_start + tenant.offset;
    plan.arena_bytes = std::max(plan.arena_bytes, shared_start + tenant.end());
    for (const Tenant& former : tenants) {
      if (former.last < tenant.first && tenant.overlaps(former)) {
        std::ranges::copy(users[former.buffer], std::back_inserter(plan.after[tenant.first]));
      }
    }
  }
  drop_implied_edges(plan.after);
  return plan;
}

}  // namespace signet::compiler
