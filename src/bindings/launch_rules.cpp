#include "bindings/launch_rules.h"

#include "ir/op.h"
#include "ops/simt/instructions.h"

namespace pypto {

Finding describe_host_tensor(const Module& module, size_t index, std::string_view name,
                             std::string_view beside) {
  return {.code = "host-tensor",
          .message = cat({"`", name, "` is in host memory, which the device cannot reach, while `", beside,
                          "` is on the npu"}),
          .help = "move it with .npu(), or make it with device=\"npu\"",
          .parties = {{module.functions().front()->location, cat({"the kernel uses `", name, "`"})}},
          .variant = index + 1};
}

std::optional<Finding> find_dropped_blocks(const Module& module, std::string_view asked, int64_t blocks) {
  static const OpDef& kIndex = required_op("get_block_idx");
  static const OpDef& kCount = required_op("get_block_num");
  const Instr* reads_index = nullptr;
  bool reads_count = false;
  for (const Function* function : module.functions()) {
    walk(function->body, [&](const Instr& instr) {
      if (reads_index == nullptr && (instr.op == &kIndex || thread_op(instr) == ThreadOp::BlockRank))
        reads_index = &instr;
      reads_count |= instr.op == &kCount || thread_op(instr) == ThreadOp::BlockCount;
    });
  }
  if (reads_index == nullptr || reads_count) return std::nullopt;
  return Finding{
      .code = "dropped-blocks",
      .message = cat(
          {"only ", blocks, " of the ", asked, " blocks run, and the kernel never asks how many there are"}),
      .help =
          "block_dim is lowered to the count of cores: loop over "
          "pl.range(pl.get_block_idx(), count, pl.get_block_num())",
      .parties = {{reads_index->location, cat({"the blocks from ", blocks, " on never get here"})}}};
}

}  // namespace pypto
