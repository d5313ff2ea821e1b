#include "jit/lane_emitters.h"
#include "numeric/lanes/thread_bits.h"
#include "numeric/lanes/thread_maths.h"

namespace pypto::jit {
namespace {

const bool kInlined = inline_lanes(lanes::ThreadMathsLanes{}) && inline_lanes(lanes::ThreadBitLanes{});

}  // namespace
}  // namespace pypto::jit
