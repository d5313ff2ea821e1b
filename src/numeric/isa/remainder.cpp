#include "numeric/lanes/remainder.h"

#include "numeric/isa/lane_loops.h"

namespace pypto {
namespace {

const bool kProvided = provide(lanes::RemainderLanes{});

}  // namespace
}  // namespace pypto
