// The layouts are those of the PTX ISA, in its terms: a lane's group is lane / 4, and its place in it is lane % 4.
#include "kernels/cuda/ptx/ampere.cuh"

#include <algorithm>
#include <cstring>
#include <vector>

namespace signet::emulator {
namespace {

struct PendingCopy {
  std::byte* destination;
  const void* source;
  int bytes, source_bytes;
  int group;
};

struct CopyQueue {
  std::vector<PendingCopy> copies;
  int committed_groups = 0;
};

struct MultiplyLane {
  float* sums;
  const std::uint32_t* a;
  std::uint32_t b[2];
};

float element(const std::uint32_t* pairs, int i) {
  return kernels::to_float({static_cast<std::uint16_t>(pairs[i / 2] >> i % 2 * 16)});
}

void multiply(MultiplyLane* const* lanes) {
  float a[16][16];
  float b[16][8];
  for (int lane = 0; lane < kWarp; ++lane) {
    const int group = lane / 4;
    const int first = lane % 4 * 2;
    for (int i = 0; i < 8; ++i) a[group + i / 2 % 2 * 8][first + i % 2 + i / 4 * 8] = element(lanes[lane]->a, i);
    for (int i = 0; i < 4; ++i) b[first + i % 2 + i / 2 * 8][group] = element(lanes[lane]->b, i);
  }
  float product[16][8] = {};
  for (int row = 0; row < 16; ++row) {
    for (int k = 0; k < 16; ++k) {
      for (int column = 0; column < 8; ++column) product[row][column] += a[row][k] * b[k][column];
    }
  }
  for (int lane = 0; lane < kWarp; ++lane) {
    for (int i = 0; i < 4; ++i) lanes[lane]->sums[i] += product[lane / 4 + i / 2 * 8][lane % 4 * 2 + i % 2];
  }
}

}  // namespace

void load_matrices(std::uint32_t (&pairs)[4], std::uint32_t line, bool transposed) {
  struct Lane {
    std::uint32_t* pairs;
    const std::uint16_t* line;
  } mine{pairs, reinterpret_cast<const std::uint16_t*>(shared_bytes(line, 16, 16))};
  collective(transposed ? "ldmatrix.trans" : "ldmatrix", kWarp, mine, [&](Lane* const* lanes) {
    for (int matrix = 0; matrix < 4; ++matrix) {
      const auto at = [&](int row, int column) -> std::uint32_t {
        return transposed ? lanes[8 * matrix + column]->line[row] : lanes[8 * matrix + row]->line[column];
      };
      for (int lane = 0; lane < kWarp; ++lane) {
        lanes[lane]->pairs[matrix] = at(lane / 4, lane % 4 * 2) | at(lane / 4, lane % 4 * 2 + 1) << 16;
      }
    }
  });
}

// The copy spoils its destination at once, and lands only when a wait forces it to.
void copy_async(std::uint32_t destination, const void* source, int bytes, int source_bytes) {
  if (source_bytes < 0 || source_bytes > bytes) fail("cp.async is told to read more than it writes, or less than none");
  if (reinterpret_cast<std::uintptr_t>(source) % bytes != 0) fail("the source of cp.async is misaligned");
  if (source_bytes > 0) check_global(source, source_bytes, bytes);
  std::byte* target = shared_bytes(destination, bytes, bytes);
  std::memset(target, kPoison, bytes);
  auto& queue = thread_state<CopyQueue>();
  queue.copies.push_back({target, source, bytes, source_bytes, queue.committed_groups});
}

void wait_for_copies(int pending) {
  auto& queue = thread_state<CopyQueue>();
  auto copy = queue.copies.begin();
  for (; copy != queue.copies.end() && copy->group < queue.committed_groups - pending; ++copy) {
    std::memset(copy->destination, 0, copy->bytes);
    std::copy_n(static_cast<const std::byte*>(copy->source), copy->source_bytes, copy->destination);
  }
  queue.copies.erase(queue.copies.begin(), copy);
}

}  // namespace signet::emulator

namespace signet::kernels::cuda {

void multiply_add(float (&sums)[4], const std::uint32_t (&a)[4], std::uint32_t b0, std::uint32_t b1) {
  emulator::MultiplyLane mine{sums, a, {b0, b1}};
  emulator::collective("mma.sync", emulator::kWarp, mine, emulator::multiply);
}

void commit_copies() { ++emulator::thread_state<emulator::CopyQueue>().committed_groups; }

std::uint32_t permute_bytes(std::uint32_t low, std::uint32_t high, std::uint32_t selector) {
  const std::uint64_t bytes = std::uint64_t{high} << 32 | low;
  std::uint32_t result = 0;
  for (int i = 0; i < 4; ++i) {
    const std::uint32_t digit = selector >> 4 * i & 15;
    const std::uint32_t picked = bytes >> 8 * (digit & 7) & 255;
    result |= (digit < 8 ? picked : (picked >> 7) * 255) << 8 * i;
  }
  return result;
}

}  // namespace signet::kernels::cuda
