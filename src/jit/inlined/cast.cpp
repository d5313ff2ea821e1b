#include "numeric/lanes/cast.h"

#include "jit/lane_emitters.h"

namespace pypto::jit {
namespace {

const bool kInlined = inline_lanes(lanes::IntegralLanes{});

}  // namespace
}  // namespace pypto::jit
