#include "numeric/lanes/conversion.h"

#include "jit/lane_emitters.h"

namespace pypto::jit {
namespace {

const bool kInlined = inline_lanes(lanes::ConversionLanes{});

}  // namespace
}  // namespace pypto::jit
