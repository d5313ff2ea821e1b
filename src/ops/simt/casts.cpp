// `pl.simt.cast` and `pl.simt.bitcast`.
#include "numeric/cast.h"
#include "ops/simt/lowering.h"

namespace pypto {
namespace {

// One letter for each RoundMode, in its order: None, Rint, Away, Floor, Ceil, Zero, Odd.
constexpr std::string_view kModeLetters = "NRAFCZO";
constexpr std::array kRoundings{Rounding::NearestEven, Rounding::NearestEven, Rounding::NearestAway,
                                Rounding::Down,        Rounding::Up,          Rounding::TowardZero,
                                Rounding::Odd};

struct CastRule {
  DTypeSet from;
  DTypeSet to;
  std::string_view modes;
};

constexpr CastRule kRules[] = {
    {kIntegers, kIntegers, "N"},
    {kInt16s, kHalves, "RFCZ"},
    {kWords, kHalves, "RAFCZ"},
    {kWords, kOnlyFp32, "NRAFCZ"},
    {kHalves, kOnlyFp32, "N"},
    {kHalves, kHalves | kWords, "RAFCZ"},
    {kHalves, kInt16s, "RFCZ"},
    {kHalves, kInt8s, "Z"},
    {kOnlyFp32, {DType::Fp16}, "NRAFCZO"},
    {kOnlyFp32, kWords | DTypeSet{DType::Bf16}, "NRAFCZ"},
};

std::string_view modes_of(DType from, DType to) {
  if (from == to) return "N";
  for (const CastRule& rule : kRules) {
    if (rule.from.contains(from) && rule.to.contains(to)) return rule.modes;
  }
  return {};
}

void check_cast(const Call& call, DType from, DType to, RoundMode mode) {
  const std::string_view modes = modes_of(from, to);
  if (modes.empty()) {
    reject(Older::Syntax, Newer::NotSupported, {call, " cannot convert ", from, " to ", to},
           {to == DType::Bool ? "compare with zero" : "go through DT_INT32"});
  }
  if (modes.find(kModeLetters[static_cast<size_t>(mode)]) != std::string_view::npos) return;
  std::vector<std::string> names;
  for (const char letter : modes)
    names.push_back(to_string(static_cast<RoundMode>(kModeLetters.find(letter))));
  reject(Older::Syntax, Newer::NotSupported, {call, " cannot convert ", from, " to ", to, " with ", mode},
         {"give mode= a pl.RoundMode out of ", join(names)});
}

// The plain conversion, which every engine inlines, rounds to nearest even.
Value* rounded_to_float(Builder& builder, Value* value, DType to, RoundMode mode) {
  if (kRoundings[static_cast<size_t>(mode)] == Rounding::NearestEven) return builder.convert(value, to);
  return builder.call("simt.directed_cast", {value, builder.dtype(to), builder.member(mode)});
}

void bind_cast(Call& call) {
  const DType from = call.type(0).nominal;
  const DType to = call.dtype(1);
  const auto mode = call.option<RoundMode>(2);
  check_cast(call, from, to, mode);
  Builder& builder = call.builder;
  if (is_integer(to)) {
    // The plain conversion then truncates and saturates.
    constexpr std::string_view kIntegrals[] = {"", "simt.rint", "simt.round", "simt.floor", "simt.ceil", ""};
    const std::string_view integral = kIntegrals[static_cast<size_t>(mode)];
    return call.yield({builder.convert(integral.empty() ? call[0] : builder.call(integral, {call[0]}), to)});
  }
  narrow(call, 0);
  if (kInt64s.contains(from) && kHalves.contains(to)) {
    const bool first_to_nearest = from == DType::UInt64 && to == DType::Bf16;
    call[0] = rounded_to_float(builder, call[0], DType::Fp32, first_to_nearest ? RoundMode::CAST_RINT : mode);
  }
  call.yield({rounded_to_float(builder, call[0], to, mode)});
}

void bind_directed_cast(Call& call) {
  call.plan(Cast{call.dtype(0), call.dtype(1), kRoundings[call.constant(2)]});
  call.result(Type::scalar(call.dtype(1)));
  call.args.resize(1);
}

void bind_bitcast(Call& call) {
  narrow(call, 0);
  const DType from = call.dtype(0);
  const DType to = call.dtype(1);
  if (bits(from) != bits(to)) {
    reject(Older::Syntax, Newer::InvalidType,
           {call, " keeps the bits, so it cannot make ", to, " from ", from},
           {"to convert the value use pl.simt.cast"});
  }
  if (is_float(from) == is_float(to)) {
    reject(Older::Syntax, Newer::NotSupported,
           {call, " goes between a float and an integer, not from ", from, " to ", to});
  }
  call.result(Type::scalar(to));
  call.args.resize(1);
}

constexpr OpDef kOps[] = {
    {.name = "simt.cast",
     .summary =
         "Converts a scalar. A float saturates on its way to an integer. `CAST_NONE` truncates FP32 to an "
         "integer and rounds to the nearest float; most pairs with a 16-bit float need another `mode`.",
     .domain = Domain::Threads,
     .params = {scalar("value").typed(), dtype(), option("mode", RoundMode::CAST_NONE).keyword()},
     .dtypes = kNumbers,
     .traits = kValue,
     .bind = bind_cast},
    {.name = "simt.directed_cast",
     .domain = Domain::Threads,
     .params = {scalar("value"), dtype(), option<RoundMode>("mode")},
     .traits = kInternalValue,
     .flow = Flow::Lanewise,
     .bind = bind_directed_cast,
     .run = [](Exec& x) { cast_array(x.plan<Cast>(), x.result(), x.cell(0), kWarpSize); }},
    {.name = "simt.bitcast",
     .summary = "The same bits as another dtype: a float as an integer of its width, or the reverse.",
     .domain = Domain::Threads,
     .params = {scalar("value").typed(), dtype()},
     .dtypes = kFloats | kInt16s | kInt32s,
     .traits = kValue,
     .flow = Flow::Lanewise,
     .bind = bind_bitcast,
     .run = [](Exec& x) { std::memcpy(x.result(), x.cell(0), width(x.dtype(0)) * kWarpSize); }},
};

const OpFamily kFamily{"simt", "Conversions", kOps};

}  // namespace
}  // namespace pypto
