#include "numeric/lanes/scalar.h"

#include "jit/lane_emitters.h"

namespace pypto::jit {
namespace {

const bool kInlined = inline_lanes(lanes::ScalarLanes{});

}  // namespace
}  // namespace pypto::jit
