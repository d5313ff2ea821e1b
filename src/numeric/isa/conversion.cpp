#include "numeric/lanes/conversion.h"

#include "numeric/isa/lane_loops.h"

namespace pypto {
namespace {

const bool kProvided = provide(lanes::ConversionLanes{});

}  // namespace
}  // namespace pypto
