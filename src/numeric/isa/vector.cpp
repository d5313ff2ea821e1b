#include "numeric/lanes/vector.h"

#include "numeric/isa/lane_loops.h"

namespace pypto {
namespace {

const bool kProvided = provide(lanes::VectorLanes{});

}  // namespace
}  // namespace pypto
