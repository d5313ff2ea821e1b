// Where a core stands in its launch.
#include "machine/launch.h"
#include "ops/prelude.h"

namespace pypto {
namespace {

constexpr OpDef position(std::string_view name, std::string_view summary, void (*run)(Exec&)) {
  return {.name = name,
          .summary = summary,
          .traits = kValue,
          .bind = [](Call& call) { call.result(Type::scalar(DType::Int64)); },
          .run = run};
}

constexpr OpDef kOps[] = {
    position("get_block_idx",
             "This core's number. The Vector cores of block `b` of a mixed kernel are `2*b` and `2*b + 1`.",
             [](Exec& x) { x.result_as<int64_t>() = x.core->index; }),
    position("get_block_num", "The number of blocks in the launch.",
             [](Exec& x) { x.result_as<int64_t>() = x.core->launch.options.blocks; }),
    position("get_subblock_idx", "0 or 1 on the Vector cores of a mixed kernel; otherwise 0.",
             [](Exec& x) { x.result_as<int64_t>() = x.core->subblock; }),
    position("get_subblock_num", "2 on the Vector cores of a mixed kernel; otherwise 1.",
             [](Exec& x) {
               x.result_as<int64_t>() = x.core->side == Side::Vector && x.module().is_mixed() ? 2 : 1;
             }),
};

const OpFamily kFamily{"scalar", "System variables", kOps};

}  // namespace
}  // namespace pypto
