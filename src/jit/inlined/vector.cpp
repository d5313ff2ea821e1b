#include "numeric/lanes/vector.h"

#include "jit/lane_emitters.h"

namespace pypto::jit {
namespace {

const bool kInlined = inline_lanes(lanes::VectorLanes{});

}  // namespace
}  // namespace pypto::jit
