#include "numeric/isa/lane_loops.h"
#include "numeric/lanes/thread_bits.h"
#include "numeric/lanes/thread_maths.h"

namespace pypto {
namespace {

const bool kProvided = provide(lanes::ThreadMathsLanes{}) && provide(lanes::ThreadBitLanes{});

}  // namespace
}  // namespace pypto
