// Where a core stands in its launch, and calls of VF functions.
#include "interp/registers.h"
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

void bind_register_call(Call& call) {
  call.instr.callee = call.builder.last_body();
  call.args.clear();
  for (const Value* parameter : call.instr.callee->parameters) {
    if (parameter->is(Kind::Tile) && parameter->type.space != MemorySpace::Vec) {
      reject(Older::Syntax, Newer::InvalidType, {"a vector function cannot take ", describe(*parameter)},
             {"registers are loaded from and stored to Vec tiles only"});
    }
    call.args.push_back(parameter->source);
  }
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
    // Calls the body that was built last, with the values that its parameters came from.
    {.name = "call",
     .domain = Domain::Vector,
     .pipe = PipeType::V,
     .params = {ignores("arguments", Takes::Anything).variadic()},
     .traits = Trait::Internal,
     .bind = bind_register_call,
     .run = run_register_function},
};

const OpFamily kFamily{"scalar", "System variables", kOps};

}  // namespace
}  // namespace pypto
