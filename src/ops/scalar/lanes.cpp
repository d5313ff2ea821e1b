#include "ops/scalar/lanes.h"

#include "ir/constants.h"

namespace pypto {

void bind_scalar_lanes(Call& call, const LaneKernel& kernel) {
  std::array<uint64_t, 3> operands{};
  for (int i = 0; i < kernel.arity; ++i) {
    if (!call[i]->is_constant()) {
      call.instr.lanes = &kernel;
      call.result(Type::scalar(kernel.result));
      return;
    }
    operands[i] = encoded(*call[i]);
  }
  uint64_t result = 0;
  kernel.single(&result, operands.data(), &operands[1], &operands[2], 1);
  Value* folded = decoded(call.builder, result, kernel.result);
  // A recording takes the number that was written for the exact one.
  if (is_float(kernel.result) && kernel.result != kernel.dtype) folded->elements = {call[0]};
  call.yield({folded});
}

void run_scalar_lanes(Exec& x) {
  const LaneKernel& kernel = *x.instr().lanes;
  const size_t last = kernel.arity - 1;
  (x.lanes == 1 ? kernel.single : kernel.loop)(x.result(), x.cell(0), x.cell(last > 0 ? 1 : 0), x.cell(last),
                                               x.lanes);
}

}  // namespace pypto
