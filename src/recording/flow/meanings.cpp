#include "recording/flow/meanings.h"

#include <algorithm>

#include "support/errors.h"

namespace pypto::recording {
namespace {

const Meaning* find(std::string_view lane_function) {
  for (const Meaning& each : std::span(wide_kernels().meanings, wide_kernels().meaning_count)) {
    if (each.names.find(lane_function) != std::string_view::npos &&
        std::ranges::count(words(each.names), lane_function) != 0)
      return &each;
  }
  return nullptr;
}

}  // namespace

const Meaning* meaning_of(const LaneKernel& kernel) {
  const Meaning* found = find(kernel.name);
  return found != nullptr && (is_float(kernel.dtype) || found->is_for_integers) ? found : nullptr;
}

const Meaning& meaning_of(std::string_view lane_function) {
  const Meaning* found = find(lane_function);
  if (found == nullptr) internal_error({"the lane function ", lane_function, " has no exact meaning"});
  return *found;
}

const Meaning& integral_meaning(Rounding rounding) {
  const auto mode = static_cast<size_t>(rounding);
  return meaning_of(kIntegralNames[mode < kIntegralNames.size() ? mode : 0]);
}

}  // namespace pypto::recording
