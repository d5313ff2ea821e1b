// What every check asks about an access to an on-chip buffer.
#pragma once

#include "check/context.h"
#include "check/races/box.h"

namespace pypto::check {

struct TileAccess {
  TileAccess(const Context& context, const Exec& x, const Access& access)
      : access(access),
        tile(x.tile(access.arg)),
        own(context.range_of(tile)),
        box(Box::of(access)),
        is_inside(box && own.contains(box->hull())) {}

  const Access& access;
  const Tile& tile;
  const Range own;
  const std::optional<Box> box;
  const bool is_inside;  // false if in doubt
};

}  // namespace pypto::check
