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

struct Use {
  int place;
  Region region;
  bool writes;

  bool meets(const Use& other) const { return region.first < other.region.end && other.region.first < region.end; }
};

using Uses = std::vector<Use>;

// For each buffer, in order.
std::vector<Uses> uses_of(std::size_t buffers, std::span<const Access> instructions) {
  std::vector<Uses> uses(buffers);
  for (int place = 0; place < std::ssize(instructions); ++place) {
    for (const Region& region : instructions[place].reads) uses[region.buffer].push_back({place, region, false});
    for (const Region& region : instructions[place].writes) uses[region.buffer].push_back({place, region, true});
  }
  return uses;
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

// Of two instructions that touch the same channels, the later waits if either writes.
void order_by_data(const Uses& uses, std::vector<std::vector<int>>& after) {
  for (const Use& write : uses) {
    if (!write.writes) continue;
    for (const Use& other : uses) {
      if (other.place == write.place || !write.meets(other)) continue;
      after[std::max(write.place, other.place)].push_back(std::min(write.place, other.place));
    }
  }
}

// Whatever writes a buffer waits for all uses of one that had its memory before.
void order_by_memory(const Uses& former, const Uses& next, std::vector<std::vector<int>>& after) {
  for (const Use& use : next) {
    if (use.writes) std::ranges::transform(former, std::back_inserter(after[use.place]), &Use::place);
  }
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
  const std::vector<Uses> uses = uses_of(buffers.size(), instructions);
  MemoryPlan plan{0, std::vector<std::size_t>(buffers.size()), std::vector<std::vector<int>>(instructions.size())};
  for (const Uses& of_buffer : uses) order_by_data(of_buffer, plan.after);

  std::vector<Tenant> sharing;
  for (BufferId id = 0; id < std::ssize(buffers); ++id) {
    if (buffers[id].home != Buffer::Home::kArena) continue;
    const std::size_t bytes = kernels::round_up(buffers[id].bytes, kernels::kAlignment);
    if (bytes > kTooSmallToShare) {
      sharing.push_back({id, bytes, uses[id].front().place, uses[id].back().place});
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
        order_by_memory(uses[former.buffer], uses[tenant.buffer], plan.after);
      }
    }
  }
  drop_implied_edges(plan.after);
  return plan;
}

}  // namespace signet::compiler
