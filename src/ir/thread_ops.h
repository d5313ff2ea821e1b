// The instructions of a SIMT function, as analyses tell them apart. ops/simt/instructions.h says what they
// do.
#pragma once

#include "ir/module.h"
#include "support/bytes.h"

namespace pypto {

constexpr int64_t kMaxThreads = 2048;
constexpr int64_t kMaxBlocks = 65535;

struct BlockShape {
  std::array<int64_t, 3> extents{1, 1, 1};

  int64_t threads() const { return extents[0] * extents[1] * extents[2]; }
  int64_t warps() const { return ceil_div(threads(), kWarpSize); }
};

// Each launch in the source has a body of its own, so a body has one shape.
const BlockShape& block_shape(const Function& body);

// Of a parameter.
int64_t declared_elements(const Type& type);

// Which of them this is.
enum class ThreadOp : uint8_t {
  Other,
  LinearThreadIdx,
  BlockRank,
  BlockCount,
  Load,
  Store,
  Atomic,
  Ballot,
  Shuffle,
  Reduce,
  Bitcast,
  Round,
  SyncThreads,
  GridSync,
  GroupSync,
  FenceBlock,
  Fence,
  Pick,
  ValidExtent,
};
ThreadOp thread_op(const Instr& instr);
inline bool accesses_memory(const Instr& instr) {
  const ThreadOp op = thread_op(instr);
  return op == ThreadOp::Load || op == ThreadOp::Store || op == ThreadOp::Atomic;
}
constexpr bool is_barrier(ThreadOp op) { return op == ThreadOp::SyncThreads || op == ThreadOp::GridSync; }
// Whether it matters which lanes execute it together.
constexpr bool is_collective(ThreadOp op) {
  return is_barrier(op) || op == ThreadOp::Ballot || op == ThreadOp::Shuffle || op == ThreadOp::Reduce ||
         op == ThreadOp::GroupSync || op == ThreadOp::FenceBlock || op == ThreadOp::Fence;
}

}  // namespace pypto
