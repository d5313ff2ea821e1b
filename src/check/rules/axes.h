// Transfers that stay inside their argument, but leave an axis of their tensor.
#pragma once

#include "check/context.h"

namespace pypto::check {

// A transfer that starts inside an axis and runs past its end, into the next index of an outer one.
struct Overrun {
  int64_t axis = 0;
  int64_t last = 0;  // the index that it runs to
  // The part of the access that is inside: its first rows, and the first bytes of each.
  int64_t rows = 0;
  int64_t bytes = 0;
};

// Nothing unless it is such a transfer's access to GM.
std::optional<Overrun> find_overrun(const Context& context, const Exec& x, const Access& access);

void check_axes(const Context& context, const Exec& x, const Access& access);

}  // namespace pypto::check
