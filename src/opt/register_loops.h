#pragma once

#include <algorithm>

#include "analysis/nesting.h"
#include "opt/writer.h"

namespace pypto::opt {

// A loop inside a `compute` that counts 0, 1, 2, ... and makes all its trips to their ends.
inline bool is_counted_register_loop(const Instr& loop, const Nesting& nesting) {
  const auto is = [&](size_t arg, int64_t number) {
    return loop.args[arg]->is_constant() && loop.args[arg]->integer == number;
  };
  return loop.op == &kFor && is(0, 0) && is(2, 1) && nesting.around(loop, kCompute) != nullptr &&
         std::ranges::none_of(nesting.within(loop), [&](const Instr* instr) {
           return instr->op == &kExit && nesting.contains(*instr->target, loop);
         });
}

}  // namespace pypto::opt
