#include "ir/thread_ops.h"

#include <algorithm>

#include "ir/op.h"

namespace pypto {

ThreadOp thread_op(const Instr& instr) {
  // In the order of the enum.
  static const std::array kRecords{&required_op("simt.linear_thread_idx"),
                                   &required_op("simt.block_rank"),
                                   &required_op("simt.block_count"),
                                   &required_op("simt.load"),
                                   &required_op("simt.store"),
                                   &required_op("simt.atomic"),
                                   &required_op("simt.ballot"),
                                   &required_op("simt.shuffle"),
                                   &required_op("simt.reduce"),
                                   &required_op("simt.bitcast"),
                                   &required_op("simt.directed_cast"),
                                   &required_op("simt.syncthreads"),
                                   &required_op("simt.grid_sync"),
                                   &required_op("simt.group_sync"),
                                   &required_op("simt.threadfence_block"),
                                   &required_op("simt.threadfence"),
                                   &required_op("pick"),
                                   &required_op("valid_extent")};
  static_assert(kRecords.size() == static_cast<size_t>(ThreadOp::ValidExtent));
  if (instr.lanes != nullptr) return ThreadOp::Other;
  const auto found = std::ranges::find(kRecords, instr.op);
  return found == kRecords.end() ? ThreadOp::Other : static_cast<ThreadOp>(found - kRecords.begin() + 1);
}

int64_t declared_elements(const Type& type) {
  int64_t count = 1;
  for (const int64_t size : type.shape) count = far_mul(count, size);
  return count;
}

const BlockShape& block_shape(const Function& body) {
  const auto found = std::ranges::find(body.body, ThreadOp::LinearThreadIdx,
                                       [](const Instr* instr) { return thread_op(*instr); });
  ensure(found != body.body.end(), {"a SIMT function has no block shape"});
  return *static_cast<const BlockShape*>((*found)->plan.get());
}

}  // namespace pypto
