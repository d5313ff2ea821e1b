// Accesses that stay inside their buffer or storage, and so do not fault, but leave their tile or tensor.
#pragma once

#include "check/footprint.h"
#include "check/tile_access.h"

namespace pypto::check {

void check_bounds(const Context& context, const Exec& x, const Access& access);
inline void check_bounds(const Context& context, const Exec& x, const TileAccess& place) {
  if (!place.is_inside || x.pipe == PipeType::S || place.own.end > info(place.access.space).usable)
    check_bounds(context, x, place.access);
}
// Of a transfer or a product, which has no accesses here if one is negative.
void check_valid_shapes(const Exec& x);

}  // namespace pypto::check
