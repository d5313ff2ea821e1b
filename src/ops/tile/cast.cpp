// Conversions between tiles of different dtypes.
#include "ops/tile/formula.h"

namespace pypto::tiles {
namespace {

using enum DType;
enum : uint8_t { kOut, kSource };

struct Conversions {
  DTypeSet from;
  DTypeSet saturating;
  DTypeSet plain;
};

constexpr DTypeSet kResults8{Fp8E4M3, Fp8E5M2, Hf8};

constexpr Conversions kConversions[] = {
    {{Fp32}, kResults8 | DTypeSet{Int32, Int64}, {Fp32, Fp16, Bf16, Int16}},
    {{Fp16}, {Int32, Hf8}, {Fp32, Int16, Int8, UInt8}},
    {{Bf16}, kFloat4s | DTypeSet{Fp16, Int32}, {Fp32}},
    {{Int8}, {Int16, Int32}, {Fp16}},
    {{UInt8}, {UInt16}, {Fp16}},
    {{Int16}, {UInt8, Int32, UInt32}, {Fp16, Fp32}},
    {{Int32}, {UInt16, UInt8, Int64}, {Fp32, Int16}},
    {{UInt32}, {UInt8, UInt16, Int16}, {}},
    {{Int64}, {}, {Fp32, Int32}},
    {kResults8, {}, {Fp32}},
    {kFloat4s, {}, {Bf16}},
};

constexpr DTypeSet kSources = [] {
  DTypeSet sources;
  for (const Conversions& row : kConversions) sources = sources | row.from;
  return sources;
}();

const Conversions& conversions_from(DType source) {
  const Conversions* row = kConversions;
  while (!row->from.contains(source)) ++row;
  return *row;
}

Rounding rounding_of(RoundMode mode, DType from, DType to) {
  if (to == Hf8) return Rounding::NearestAway;
  if (kFloat8s.contains(to)) return Rounding::NearestEven;
  switch (mode) {
    case RoundMode::CAST_RINT: return Rounding::NearestEven;
    case RoundMode::CAST_ROUND: return Rounding::NearestAway;
    case RoundMode::CAST_FLOOR: return Rounding::Down;
    case RoundMode::CAST_CEIL: return Rounding::Up;
    case RoundMode::CAST_TRUNC: return Rounding::TowardZero;
    case RoundMode::CAST_ODD:
      if (from == Fp32 && to == Fp16) return Rounding::Odd;
      break;
    case RoundMode::CAST_NONE: break;
  }
  return is_float(from) && is_integer(to) ? Rounding::TowardZero : Rounding::NearestEven;
}

void bind_cast(Call& call) {
  enum : uint8_t { kMode = 2 };
  require_rows(call, kOut);
  require_rows(call, kSource);
  const DType from = call.dtype(kSource);
  const DType to = call.dtype(kOut);
  const Conversions& legal = conversions_from(from);
  if (!(legal.saturating | legal.plain).contains(to)) {
    reject(Older::Build, Newer::InvalidType, {call, " cannot convert ", from, " to ", to},
           {from, " converts to ", legal.saturating | legal.plain, "; go through one of those"});
  }
  Formula formula;
  formula.convert({from, to, rounding_of(call.option<RoundMode>(kMode), from, to),
                   legal.saturating.contains(to) ? Overflow::Saturate : Overflow::Plain},
                  formula.input(call, kSource));
  formula.attach(call);
}

Formula::Term per_row(Call& call, Formula& formula, size_t arg) {
  require_vec(call, arg);
  require_dtype_of(call, arg, {Fp32});
  return formula.input(call, arg, Spread::RowValue);
}

void bind_quant(Call& call) {
  enum : uint8_t { kScale = 2, kMode, kOffset };
  const bool shifts = call.option<QuantMode>(kMode) == QuantMode::ASYM;
  if (shifts && !call.has(kOffset)) {
    reject(Older::Syntax, Newer::InvalidArgument, {call, " with QuantMode.ASYM needs an 'offset' tile"});
  }
  require_data(call, kOut);
  require_data(call, kSource);
  require_dtype_of(call, kOut, {shifts ? UInt8 : Int8});
  Formula formula;
  formula.governing = kSource;
  Formula::Term value = formula.input(call, kSource);
  value = formula.apply("mul", Fp32, {value, per_row(call, formula, kScale)});
  if (shifts) value = formula.apply("add", Fp32, {value, per_row(call, formula, kOffset)});
  formula.convert({Fp32, call.dtype(kOut), Rounding::NearestEven, Overflow::Saturate}, value);
  formula.attach(call);
}

void bind_dequant(Call& call) {
  enum : uint8_t { kScale = 2, kOffset };
  require_data(call, kOut);
  require_data(call, kSource);
  require_dtype_of(call, kOut, {Fp32});
  Formula formula;
  Formula::Term value = formula.convert({call.dtype(kSource), Fp32}, formula.input(call, kSource));
  value = formula.apply("sub", Fp32, {value, per_row(call, formula, kOffset)});
  formula.apply("mul", Fp32, {value, per_row(call, formula, kScale)});
  formula.attach(call);
}

constexpr OpDef kOps[] = {
    on_vector_pipe(
        {.name = "cast",
         .summary = "Converts `src` to the dtype of `out`. By default ties round **away from zero**; "
                    "`CAST_RINT` matches NumPy and torch.",
         .params = {writes("out"), reads("src").typed(), option("mode", RoundMode::CAST_ROUND).keyword()},
         .dtypes = kSources,
         .flow = Flow::Lanewise,
         .bind = bind_cast,
         .run = run_formula}),
    on_vector_pipe(
        {.name = "quant",
         .summary = "`out = clip(rint(src * scale + offset))`, with a scale and an offset for each row: INT8 "
                    "without the offset (`SYM`), UINT8 with it (`ASYM`).",
         .params = {writes("out"), reads("src").typed(), reads("scale"),
                    option("mode", QuantMode::SYM).keyword(), reads("offset").optional().keyword()},
         .dtypes = {Fp32},
         .flow = Flow::RowExpand,
         .bind = bind_quant,
         .run = run_formula}),
    on_vector_pipe(
        {.name = "dequant",
         .summary = "`out = (src - offset) * scale` in FP32, with a scale and an offset for each row.",
         .params = {writes("out"), reads("src").typed(), reads("scale"), reads("offset")},
         .dtypes = {Int8, Int16},
         .flow = Flow::RowExpand,
         .bind = bind_dequant,
         .run = run_formula}),
};

const OpFamily kFamily{"tile", "Conversions", kOps};

}  // namespace
}  // namespace pypto::tiles
