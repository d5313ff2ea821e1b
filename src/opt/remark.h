#pragma once

#include "support/errors.h"

namespace pypto::opt {

struct Remark {
  LocationId location;
  std::string_view pass;
  bool applied;
  std::string text;

  auto operator<=>(const Remark&) const = default;
};

}  // namespace pypto::opt
