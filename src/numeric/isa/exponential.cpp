#include "numeric/lanes/exponential.h"

#include "numeric/isa/lane_loops.h"
#include "numeric/isa/ordinary_lanes.h"

namespace pypto {
namespace {

const bool kProvided = provide(lanes::ExponentialLanes{});

}  // namespace
}  // namespace pypto
