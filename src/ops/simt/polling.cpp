#include "ops/simt/polling.h"

#include <algorithm>

#include "analysis/loops.h"
#include "analysis/slice.h"
#include "ir/control.h"
#include "ir/operands.h"
#include "ops/simt/instructions.h"

namespace pypto {

bool polls_with_plain_loads(const Instr& loop) {
  if (loop.op != &kLoop || !may_poll(loop)) return false;
  bool writes_or_meets = false;
  walk(loop.regions[0], [&](const Instr& instr) {
    const ThreadOp op = thread_op(instr);
    writes_or_meets |= op == ThreadOp::Store || op == ThreadOp::Atomic || is_barrier(op);
  });
  const Slicer slicer(loop.regions[0]);
  // A variable that is computed from itself, as in a search, moves the loop on.
  const auto is_recurrence = [&](const Instr* assign) {
    if (!is_assignment(*assign)) return false;
    return std::ranges::any_of(
        slicer.slice([&](const Instr& instr) { return &instr == assign; }, Slicer::Dependence::Data),
        [&](const Instr* source) {
          return std::ranges::count(std::span(source->args).subspan(is_assignment(*source) ? 1 : 0),
                                    assign->args[0]) > 0;
        });
  };
  return !writes_or_meets && std::ranges::none_of(slicer.exit_slice(), is_recurrence);
}

}  // namespace pypto
