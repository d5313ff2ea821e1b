#include "numeric/lanes/compare.h"

#include "jit/lane_emitters.h"

namespace pypto::jit {
namespace {

const bool kInlined = inline_lanes(lanes::CompareLanes{});

}  // namespace
}  // namespace pypto::jit
