#include "numeric/lanes/arithmetic.h"

#include "jit/lane_emitters.h"

namespace pypto::jit {
namespace {

const bool kInlined = inline_lanes(lanes::ArithmeticLanes{});

}  // namespace
}  // namespace pypto::jit
