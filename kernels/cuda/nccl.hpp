#pragma once

#include "kernels/all_reduce.hpp"

struct CUstream_st;
struct ncclComm;

namespace signet::kernels::cuda {

// Joins the cards of a job's ranks. All ranks make theirs together, each with its own card selected.
class Nccl {
 public:
  explicit Nccl(Ranks& ranks);
  Nccl(const Nccl&) = delete;
  Nccl& operator=(const Nccl&) = delete;
  ~Nccl();

  void enqueue(const AllReduce& call, CUstream_st* stream) const;

 private:
  ncclComm* communicator_ = nullptr;
};

}  // namespace signet::kernels::cuda
