#include "numeric/lanes/scalar.h"

#include "numeric/isa/lane_loops.h"

namespace pypto {
namespace {

// Python's algorithms for floats. They need an exact remainder, so no engine vectorises them.
struct FloatModulo : Arithmetic {
  static constexpr std::string_view kName = "mod";
  static constexpr DTypeSet kDTypes = kFloats;
  static Lane<float> apply(Lane<float> a, Lane<float> b) {
    const Lane<float> remainder = __builtin_fmodf(a.value, b.value);
    const auto moved = select((remainder < 0.0F) ^ (b < 0.0F), remainder + b, remainder);
    return select(remainder == 0.0F, copy_sign(Lane(0.0F), b), moved);
  }
};

struct FloatFloorDivide : Arithmetic {
  static constexpr std::string_view kName = "floor_div";
  static constexpr DTypeSet kDTypes = kFloats;
  static Lane<float> apply(Lane<float> a, Lane<float> b) {
    const Lane<float> remainder = __builtin_fmodf(a.value, b.value);
    auto quotient = (a - remainder) / b;
    quotient = select((remainder != 0.0F) & ((remainder < 0.0F) ^ (b < 0.0F)), quotient - 1.0F, quotient);
    const auto whole = select(quotient - floor(quotient) > 0.5F, floor(quotient) + 1.0F, floor(quotient));
    return select(b == 0.0F, a / b, select(quotient == 0.0F, copy_sign(Lane(0.0F), a / b), whole));
  }
};

const bool kProvided = provide(lanes::ScalarLanes{}) && provide(LaneList<FloatModulo, FloatFloorDivide>{});

}  // namespace
}  // namespace pypto
