// Scalar operations that are one lane function, in kernels, VF functions and threads alike.
#pragma once

#include "numeric/kernels.h"
#include "ops/prelude.h"

namespace pypto {

// Makes the call apply `kernel` to its first arguments, and folds it if those are constants. The
// record's `run` is then `run_scalar_lanes`.
void bind_scalar_lanes(Call& call, const LaneKernel& kernel);
void run_scalar_lanes(Exec& x);

// Whether Python would have evaluated this lane, given the optional `Builder::guard` in `arg`.
inline bool is_evaluated(const Exec& x, size_t arg, int lane) {
  return !x.has(arg) || x.cell(arg)[lane] != 0;
}

}  // namespace pypto
