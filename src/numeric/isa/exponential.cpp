#include "numeric/lanes/exponential.h"

#include "numeric/isa/lane_loops.h"

namespace pypto {
namespace {

const bool kProvided = provide(lanes::ExponentialLanes{});

}  // namespace
}  // namespace pypto
