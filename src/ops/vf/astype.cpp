// vf.astype: which conversions the vector unit has, and the options of each.
#include "ops/vf/lowering.h"

namespace pypto::vf {
namespace {

using enum DType;

// A set of VFRoundMode. The default is CAST_RINT where the set has it, otherwise CAST_ROUND.
using Modes = uint8_t;
constexpr Modes mode_bit(VFRoundMode mode) { return static_cast<Modes>(1U << static_cast<int>(mode)); }
constexpr Modes kEven = mode_bit(VFRoundMode::CAST_RINT);  // also what the exact pairs tolerate
constexpr Modes kFive = mode_bit(VFRoundMode::CAST_ODD) - 1;
constexpr Modes kHiFloat = mode_bit(VFRoundMode::CAST_ROUND) | mode_bit(VFRoundMode::CAST_HYBRID);

enum class Saturation : uint8_t {
  Never,     // `saturate=ON` is an error
  Optional,  // by `saturate`, or else by the control word
  Always,
};
using enum Saturation;

struct Conversion {
  DTypeSet from;
  DTypeSet to;
  Modes modes;
  Saturation saturation;
};

constexpr Conversion kConversions[] = {
    {{Fp32}, {Fp16}, kFive | mode_bit(VFRoundMode::CAST_ODD), Optional},
    {{Fp32}, {Bf16, Int16, Int32, Int64}, kFive, Optional},
    {{Fp32}, {Fp8E4M3, Fp8E5M2}, kEven, Optional},
    {{Fp32, Fp16}, {Hf8}, kHiFloat, Optional},
    {{Fp16, Bf16, Fp8E4M3, Fp8E5M2, Hf8, Int16}, {Fp32}, kEven, Never},
    {{Fp16}, {Bf16}, kFive, Never},
    {{Fp16}, {Int32, Int16, Int8, UInt8, Int4}, kFive, Optional},
    {{Bf16}, {Fp16, Int32, Fp8E8M0}, kFive, Optional},
    {{Bf16}, kFloat4s, kFive, Always},
    {{Hf8, Int4, Int8, UInt8}, {Fp16}, kEven, Never},
    {{Fp8E8M0, Fp4E2M1, Fp4E1M2, Int4}, {Bf16}, kEven, Never},
    {{Int4, Int8}, {Int16}, kEven, Never},
    {{Int8, Int16}, {Int32}, kEven, Never},
    {{UInt8}, {UInt16}, kEven, Never},
    {{UInt8, UInt16}, {UInt32}, kEven, Never},
    {{Int32}, {Int64}, kEven, Never},
    {{Int16}, {UInt32}, kEven, Always},
    {{Int16}, {Fp16}, kFive, Never},
    {{Int32, Int64}, {Fp32}, kFive, Never},
    {{Int16}, {Int4}, kEven, Optional},
    {kInt16s | kInt32s, {UInt8}, kEven, Optional},
    {kInt32s, kInt16s, kEven, Optional},
    {{Int64}, {Int32}, kEven, Optional},
};

constexpr DTypeSet all_sources() {
  DTypeSet sources;
  for (const Conversion& conversion : kConversions) sources = sources | conversion.from;
  return sources;
}

const Conversion& find_conversion(const Call& call, DType from, DType to) {
  DTypeSet reachable;
  for (const Conversion& conversion : kConversions) {
    if (!conversion.from.contains(from)) continue;
    if (conversion.to.contains(to)) return conversion;
    reachable = reachable | conversion.to;
  }
  if (from == to)
    refuse(Newer::InvalidType, {call, " needs two dtypes, but both are ", to}, {"copy with vf.move"});
  const bool same_bits = is_integer(from) && is_integer(to) && bits(from) == bits(to);
  refuse(Newer::InvalidType, {call, " cannot convert ", from, " to ", to},
         {same_bits ? "use vf.bit_cast; " : "go in two steps; ", from, " converts to ", reachable});
}

VFRoundMode checked_mode(const Call& call, const Conversion& conversion, DType to) {
  const Value* asked = call.named("round_mode");
  if (asked == nullptr)
    return (conversion.modes & kEven) != 0 ? VFRoundMode::CAST_RINT : VFRoundMode::CAST_ROUND;
  const auto mode = static_cast<VFRoundMode>(asked->integer);
  if ((conversion.modes & mode_bit(mode)) != 0) return mode;
  std::vector<std::string> allowed;
  for (Modes rest = conversion.modes; rest != 0; rest &= rest - 1)
    allowed.push_back(to_string(static_cast<VFRoundMode>(__builtin_ctz(rest))));
  refuse(Newer::InvalidArgument,
         {call, " from ", call.dtype(0), " to ", to, " does not support VFRoundMode.", mode},
         {"it takes ", join(allowed)});
}

std::optional<bool> checked_saturation(const Call& call, const Conversion& conversion, DType to) {
  std::optional<bool> asked;
  if (const Value* given = call.named("saturate"))
    asked = static_cast<SaturateMode>(given->integer) == SaturateMode::ON;
  if (conversion.saturation == Optional) return asked;
  if (conversion.saturation == Never && asked.value_or(false))
    refuse(Newer::InvalidArgument, {call, " from ", call.dtype(0), " to ", to, " cannot saturate"},
           {"leave saturate= out"});
  return conversion.saturation == Always;
}

void bind_astype(Call& call) {
  const DType from = call.dtype(0);
  const DType to = required_dtype(call);
  const Conversion& conversion = find_conversion(call, from, to);
  require_zeroing(call);
  const CastLayout layout = checked_layout(call, width_ratio(from, to));
  const Rounding rounding = rounding_of(checked_mode(call, conversion, to));
  const std::optional<bool> saturate = checked_saturation(call, conversion, to);
  if (from == Bf16 && to == Fp16)
    call.note_portability({"some toolchains cannot build ", call, " from ", from, " to ", to});
  emit_convert(call.builder, call[0], call[1], to, layout, rounding, saturate, destination(call, to));
}

constexpr OpDef kOps[] = {
    operation("vf.astype",
              "Converts as many values as the wider dtype has lanes. The narrow ones lie in every second or "
              "fourth lane, starting at `layout`, and the mask is tested at the source's lanes. Ties go to "
              "even by default.",
              {reg("src").typed(), kPreg, kResultType, kLayout, option<VFRoundMode>("round_mode").optional(),
               option<SaturateMode>("saturate").optional(), kMode},
              all_sources(), Flow::Lanewise, bind_astype),
};

const OpFamily kFamily{"vf", "Conversion", kOps};

}  // namespace
}  // namespace pypto::vf
