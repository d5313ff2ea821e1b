// What only a kernel for the AI CPU has. The frontend keeps it out of other kernels.
#include "machine/launch.h"
#include "ops/prelude.h"

namespace pypto {
namespace {

void bind_numel(Call& call) {
  Builder& builder = call.builder;
  Value* count = builder.integer(1);
  for (int64_t axis = 0; axis < call.type(0).rank(); ++axis)
    count = builder.call("scalar.mul", {count, builder.call("dim", {call[0], builder.integer(axis)})});
  call.yield({count});
}

// No fault, because the launch itself succeeds.
void run_return(Exec& x) {
  if (x.integer(0) == 0) return;
  const Finding failure{"trap",
                        Severity::Error,
                        cat({"the AI CPU kernel `", x.module().name, "` returned ", x.integer(0),
                             ", which says that its arguments are bad"}),
                        "its outputs may be incomplete",
                        {{x.instr().location, "returned here"}}};
  if (x.checking()) x.listener->found(failure);
  x.core->launch.add_warning(failure);
}

constexpr OpDef kOps[] = {
    {.name = "numel",
     .summary = "The product of a Tensor's shape. Only a kernel for the AI CPU has it.",
     .params = {ignores("tensor", Takes::Tensor).positional()},
     .traits = kValue,
     .bind = bind_numel},
    {.name = "aicpu.return", .params = {integer("status")}, .traits = Trait::Internal, .run = run_return},
};

const OpFamily kFamily{"scalar", "On the AI CPU", kOps};

}  // namespace
}  // namespace pypto
