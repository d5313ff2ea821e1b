#include "jit/registers/float_facts.h"

#include <cmath>
#include <map>
#include <utility>

#include "jit/lanes.h"
#include "jit/registers/body.h"
#include "numeric/reduce.h"
#include "ops/vf/instructions.h"

namespace pypto::jit::registers {
namespace {

using namespace low;
using namespace vf;

constexpr Facts kAll = 0xFF;
constexpr Facts kLarge = kNormal | kNonNegative | kFarFromZero | kAtLeastOne;

Facts of_number(float number) {
  if (std::isnan(number)) return 0;
  return kCanonicalNans | (number >= 1 ? kLarge : 0) | (std::abs(number) >= 0x1p-100F ? kFarFromZero : 0) |
         (std::fpclassify(number) == FP_SUBNORMAL ? 0 : kNormal) | (std::signbit(number) ? 0 : kNonNegative);
}

struct Operands {
  // As lanes of the result's dtype. An omitted register is zeros.
  Facts operator[](size_t arg) const {
    const Value* value = arg < instr.args.size() ? instr.args[arg] : nullptr;
    if (value == nullptr) return of_number(0);
    return value->dtype() == instr.results[0]->dtype() ? facts.of(value) : 0;
  }
  Facts both() const { return (*this)[0] & (*this)[1]; }
  Facts either() const { return (*this)[0] | (*this)[1]; }
  Facts sign_of_product() const {
    return instr.args[0] == instr.args[1] ? kNonNegative : both() & kNonNegative;
  }

  bool is_full(size_t mask) const {
    const Value* value = instr.args[mask];
    return value == nullptr ||
           (is_leading(value, width(instr.results[0]->dtype())) && field(value, 0)->is_constant() &&
            field(value, 0)->integer * field(value, 1)->integer == kRegisterBytes);
  }
  Facts merged(Facts active, size_t mask, size_t others) const {
    return is_full(mask) ? active : active & (*this)[others];
  }

  const Instr& instr;
  const FloatFacts& facts;
};
using Rule = Facts (*)(const Operands&);

Facts of_sum(const Operands& in) {
  if ((in.both() & kNonNegative) != 0)
    return (in.both() & kLarge) | ((in.either() & kFarFromZero) != 0 ? in.either() & kLarge : 0);
  return (in.either() & kFarFromZero) != 0 ? kNormal : 0;
}

Facts of_maximum(const Operands& in) {
  const auto lower_bound = [](Facts each) { return (each & kFarFromZero) != 0 ? each : each & kNonNegative; };
  Facts result = in.both();
  for (const Facts each : {in[0], in[1]}) result |= (each & kNonNegative) != 0 ? lower_bound(each) : 0;
  return result & kLarge;
}

Facts of_lane_function(const Operands& in) {
  static const auto kByKernel = [] {
    const std::pair<std::string_view, Rule> rules[] = {
        {"abs", [](const Operands& in) { return in[0] | kNonNegative; }},
        {"neg", [](const Operands& in) { return in[0] & (kNormal | kFarFromZero); }},
        {"relu", [](const Operands& in) { return (in[0] & kNormal) | kNonNegative; }},
        {"add", of_sum},
        {"mul", [](const Operands& in) { return in.sign_of_product(); }},
        {"fma", [](const Operands& in) { return in.sign_of_product() & in[2]; }},
        {"max", of_maximum},
        {"min", [](const Operands& in) { return in.both() & kLarge; }},
        {"exp", [](const Operands&) { return kNonNegative; }},
        {"exp_flushed", [](const Operands&) { return kNormal | kNonNegative; }},
        {"log_flushed", [](const Operands&) { return kNormal; }},
        {"sqrt_flushed", [](const Operands& in) { return (in[0] & kNonNegative) | kNormal; }},
        {"divide_flushed", [](const Operands& in) { return (in.both() & kNonNegative) | kNormal; }},
    };
    std::map<const LaneKernel*, Rule> table;
    for (const auto& [name, rule] : rules) table[&lane_kernel(name, DType::Fp32)] = rule;
    return table;
  }();
  const LaneKernel& kernel = *in.instr.lanes;
  if (kernel.result != in.instr.results[0]->dtype()) return 0;
  const auto rule = kByKernel.find(&kernel);
  return (find_inline_lanes(kernel)->makes_canonical_nans ? kCanonicalNans : 0) |
         (rule != kByKernel.end() ? rule->second(in) : 0);
}

// Only these sources have numbers as small as a subnormal FP32.
Facts of_conversion(const Operands& in) {
  const DType from = in.instr.args[0]->dtype();
  if (in.instr.results[0]->dtype() != DType::Fp32) return 0;
  return kCanonicalNans | (from == DType::Bf16 || from == DType::Fp8E8M0 ? 0 : kNormal);
}

Facts of_bits(const Operands& in) {
  const Value& given = *in.instr.args[0];
  float number = 0;
  conversion_kernel(in.instr.results[0]->dtype(), DType::Fp32)(&number, &given.integer, nullptr, nullptr, 1);
  return given.is_constant() ? of_number(number) : 0;
}

const OpTable<Rule> kRules{
    {"copy", [](const Operands& in) { return in[0]; }},
    {"vf.lanes", [](const Operands& in) { return in.merged(of_lane_function(in), Lanes::Mask, Lanes::Old); }},
    {"vf.blend", [](const Operands& in) { return in.merged(in[Blend::On], Blend::Mask, Blend::Off); }},
    {"vf.broadcast",
     [](const Operands& in) { return in.merged(in[Broadcast::Source], Broadcast::Mask, Broadcast::Old); }},
    {"vf.convert", of_conversion},
    {"vf.reduce", [](const Operands& in) { return in.is_full(Reduce::Mask) ? in[0] & kNonNegative : 0; }},
    {kConvert, of_conversion},
    {kApply, [](const Operands& in) { return in.instr.lanes != nullptr ? of_lane_function(in) : in[0]; }},
    {kKeepLeading, [](const Operands& in) { return in[0] & in[2]; }},
    {kSelect, [](const Operands& in) { return in[1] & in[2]; }},
    {kZeros, [](const Operands&) { return of_number(0); }},
    {kFromBits, of_bits},
};

}  // namespace

// Each variable is taken to have every fact, until an assignment shows otherwise.
FloatFacts::FloatFacts(const Function& function) {
  for (bool changed = true; std::exchange(changed, false);) {
    walk(function.body, [&](const Instr& instr) {
      const std::span<Value* const> defined = defined_by(instr);
      if (defined.size() != 1 || !kFloats.contains(defined[0]->dtype())) return;
      if (is_assignment(instr)) {
        Facts& facts = known_.try_emplace(defined[0], kAll).first->second;
        const Facts kept = instr.args[1]->dtype() == defined[0]->dtype() ? facts & of(instr.args[1]) : 0;
        changed |= std::exchange(facts, kept) != kept;
      } else if (const Rule* rule = kRules.find(*instr.op)) {
        known_[defined[0]] = (*rule)({instr, *this});
      }
    });
  }
}

Facts FloatFacts::of(const Value* value) const {
  if (!kFloats.contains(value->dtype())) return 0;
  const auto found = known_.find(value);
  const Facts facts = value->is_constant() ? of_number(static_cast<float>(value->real))
                                           : (found != known_.end() ? found->second : 0);
  return value->dtype() == DType::Fp32 ? facts : facts & kCanonicalNans;
}

}  // namespace pypto::jit::registers
