// One stage of a formula over dense elements, under the core's control word.
#pragma once

#include "ops/tile/formula.h"
#include "ops/vf/saturation.h"

namespace pypto::tiles {

Cast under_control(Cast cast, const ControlState& control);

class ControlledStage {
 public:
  ControlledStage() = default;
  ControlledStage(const Exec& x, const Formula::Stage& stage);

  void run(Byte* out, const Byte* a, const Byte* b, const Byte* c, int64_t count) const {
    if (checked_ != nullptr) check(a, b, count);
    if (lanes_.kernel != nullptr) lanes_(out, a, b, c, count);
    else cast_array(cast_, out, a, count);
  }

 private:
  void check(const Byte* a, const Byte* b, int64_t count) const;

  ControlledLanes lanes_{nullptr};
  Cast cast_{};
  const Exec* checked_ = nullptr;
};

}  // namespace pypto::tiles
