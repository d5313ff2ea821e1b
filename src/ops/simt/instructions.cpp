#include "ops/simt/instructions.h"

#include <algorithm>

namespace pypto {

ThreadOp thread_op(const Instr& instr) {
  // In the order of the enum.
  static const std::array kRecords{find_op("simt.linear_thread_idx"),
                                   find_op("simt.block_rank"),
                                   find_op("simt.block_count"),
                                   find_op("simt.load"),
                                   find_op("simt.store"),
                                   find_op("simt.atomic"),
                                   find_op("simt.ballot"),
                                   find_op("simt.shuffle"),
                                   find_op("simt.reduce"),
                                   find_op("simt.bitcast"),
                                   find_op("simt.directed_cast"),
                                   find_op("simt.syncthreads"),
                                   find_op("simt.grid_sync"),
                                   find_op("simt.group_sync"),
                                   find_op("simt.threadfence_block"),
                                   find_op("simt.threadfence")};
  static_assert(kRecords.size() == static_cast<size_t>(ThreadOp::Fence));
  if (instr.op->domain != Domain::Threads) return ThreadOp::Other;
  const auto found = std::ranges::find(kRecords, instr.op);
  return found == kRecords.end() ? ThreadOp::Other : static_cast<ThreadOp>(found - kRecords.begin() + 1);
}

const BlockShape& block_shape(const Function& body) {
  const auto found = std::ranges::find(body.body, ThreadOp::LinearThreadIdx,
                                       [](const Instr* instr) { return thread_op(*instr); });
  ensure(found != body.body.end(), {"a SIMT function has no block shape"});
  return *static_cast<const BlockShape*>((*found)->plan.get());
}

}  // namespace pypto
