// Tensors that are stored in NZ order.
#pragma once

#include "ops/cube/strips.h"

namespace pypto::cube {

// For a transfer whose arguments start as in ops/memory/transfer.h.
void check_nz_transfer(Call& call);

// The tensor's bytes for the tile's valid shape: a run for each strip.
Span nz_span(const Exec& x);

}  // namespace pypto::cube
