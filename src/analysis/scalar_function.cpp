#include "analysis/scalar_function.h"

#include <algorithm>
#include <unordered_map>

#include "ir/op.h"

namespace pypto {
namespace {

// In the order of the enum. Each record names its lane function.
constexpr std::string_view kOps[] = {
    "scalar.add", "scalar.sub", "scalar.mul",  "scalar.neg", "scalar.floor_div", "scalar.mod", "scalar.and",
    "scalar.or",  "scalar.xor", "logical.not", "scalar.shl", "scalar.shr",       "scalar.min", "scalar.max",
    "scalar.eq",  "scalar.ne",  "scalar.lt",   "scalar.le",  "scalar.gt",        "scalar.ge",  "convert"};
static_assert(std::size(kOps) == static_cast<size_t>(ScalarFunction::Other));

}  // namespace

const OpDef& scalar_op(ScalarFunction function) {
  static const auto kRecords = [] {
    std::array<const OpDef*, std::size(kOps)> records{};
    std::ranges::transform(kOps, records.begin(), [](std::string_view name) { return &required_op(name); });
    return records;
  }();
  return *kRecords.at(static_cast<size_t>(function));
}

const LaneKernel& lane_kernel(ScalarFunction function, DType dtype) {
  return lane_kernel(scalar_op(function).lanes, dtype);
}

ScalarFunction scalar_function(const LaneKernel& kernel) {
  static const auto kByName = [] {
    std::unordered_map<std::string_view, ScalarFunction> table;
    for (size_t i = 0; i < std::size(kOps); ++i)
      table.emplace(scalar_op(static_cast<ScalarFunction>(i)).lanes, static_cast<ScalarFunction>(i));
    for (const std::string_view name : kConversionNames) table.emplace(name, ScalarFunction::Convert);
    return table;
  }();
  const auto found = kByName.find(kernel.name);
  return found == kByName.end() ? ScalarFunction::Other : found->second;
}

bool is_maximum(const LaneKernel& kernel) { return &kernel == find_lane_kernel("max", kernel.dtype); }

bool changes_only_sign(const LaneKernel& kernel) {
  return &kernel == find_lane_kernel("neg", kernel.dtype) || &kernel == find_lane_kernel("abs", kernel.dtype);
}

bool applies_to_scalars(const Instr& instr) { return instr.op->run == scalar_op(ScalarFunction::Add).run; }

ScalarFunction scalar_function(const Instr& instr) {
  return applies_to_scalars(instr) ? scalar_function(*instr.lanes) : ScalarFunction::Other;
}

ScalarFunction integer_function(const Value& value) {
  const Instr* producer = value.producer;
  if (producer == nullptr || producer->lanes == nullptr) return ScalarFunction::Other;
  const DType dtype = producer->lanes->dtype;
  return dtype == DType::Int64 || dtype == DType::Bool ? scalar_function(*producer) : ScalarFunction::Other;
}

}  // namespace pypto
