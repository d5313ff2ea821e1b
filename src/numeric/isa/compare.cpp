#include "numeric/lanes/compare.h"

#include "numeric/isa/lane_loops.h"

namespace pypto {
namespace {

const bool kProvided = provide(lanes::CompareLanes{});

}  // namespace
}  // namespace pypto
