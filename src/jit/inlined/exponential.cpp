#include "numeric/lanes/exponential.h"

#include "jit/lane_emitters.h"

namespace pypto::jit {
namespace {

const bool kInlined = inline_lanes(lanes::ExponentialLanes{});

}  // namespace
}  // namespace pypto::jit
