#include "numeric/lanes/arithmetic.h"

#include "numeric/isa/lane_loops.h"

namespace pypto {
namespace {

const bool kProvided = provide(lanes::ArithmeticLanes{});

}  // namespace
}  // namespace pypto
