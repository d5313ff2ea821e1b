#include "numeric/kernels.h"

#include <unordered_map>

#include "support/errors.h"

namespace pypto {
namespace {

using ByDType = std::array<const LaneKernel*, kDTypes.size()>;

std::unordered_map<std::string_view, ByDType>& kernels_of(Isa isa) {
  static std::array<std::unordered_map<std::string_view, ByDType>, kIsaNames.size()> kernels;
  return kernels[static_cast<size_t>(isa)];
}

}  // namespace

bool provide_lane_kernels(Isa isa, const LaneKernel* kernels, size_t count) {
  for (const LaneKernel& kernel : std::span(kernels, count)) {
    if (kernel.loop == nullptr) continue;
    const LaneKernel*& entry = kernels_of(isa)[kernel.name][static_cast<size_t>(kernel.dtype)];
    ensure(entry == nullptr, {"two lane functions are named ", kernel.name});
    entry = &kernel;
  }
  note_built(isa);
  return true;
}

const LaneKernel* find_lane_kernel(std::string_view name, DType dtype) {
  const auto& kernels = kernels_of(active_isa());
  const auto found = kernels.find(name);
  return found == kernels.end() ? nullptr : found->second[static_cast<size_t>(dtype)];
}

const LaneKernel& lane_kernel(std::string_view name, DType dtype) {
  const LaneKernel* kernel = find_lane_kernel(name, dtype);
  if (kernel == nullptr) internal_error({"the lane function ", name, " has no kernel for ", dtype});
  return *kernel;
}

const LaneKernel& conversion_kernel(DType from, DType to) {
  return lane_kernel(kConversionNames.at(static_cast<size_t>(to)), from);
}

}  // namespace pypto
