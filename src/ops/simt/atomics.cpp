// Atomics. A block stays on one host thread, so only those on GM need a lock.
#include <cmath>

#include "ops/simt/elements.h"
#include "ops/simt/updates.h"

namespace pypto {
namespace {

enum : uint8_t { kContainer, kOffset, kOperand, kCompare };

bool is_within(const Value& literal, DType dtype) {
  if (literal.dtype() == DType::UInt64 && literal.integer < 0) return dtype == DType::UInt64;
  if (is_unsigned(dtype) && literal.integer < 0) return false;
  const int value_bits = bits(dtype) - (is_signed(dtype) ? 1 : 0);
  return value_bits >= 63 || (literal.integer >> value_bits) == 0 || (literal.integer >> value_bits) == -1;
}

// Only a number written in the call takes the target's dtype.
Value* checked_operand(Call& call, size_t index) {
  const DType dtype = call.dtype(kContainer);
  const Value& operand = *call[index];
  const bool adapts = operand.is_literal && operand.is_constant() && operand.dtype() != DType::Bool;
  if (adapts ? is_float(operand.dtype()) && !is_float(dtype) : operand.type.nominal != dtype) {
    reject(Older::Syntax, Newer::InvalidType,
           {"'", call.op.params[index].spelling(), "' of ", call, " must have the target's dtype, ", dtype,
            ", but is ", describe(operand)},
           {"only a number written in the call adapts; otherwise write pl.simt.cast(value, pl.", dtype, ")"});
  }
  Value* converted = call.builder.convert(call[index], dtype);
  const bool fits = !adapts || (is_float(dtype) ? std::isfinite(static_cast<float>(converted->real)) ||
                                                      !std::isfinite(operand.real)
                                                : is_within(operand, dtype));
  if (!fits) reject(Older::Type, Newer::OutOfRange, {describe(operand), " is outside the range of ", dtype});
  return converted;
}

void bind_public(Call& call) {
  if (!call[kContainer]->is(Kind::Tile) && !call[kContainer]->is(Kind::Tensor)) {
    reject(Older::Syntax, Newer::InvalidVal,
           {"the target of ", call, " must be an element of a tile or Tensor, not ",
            describe(*call[kContainer])},
           {"write the subscript in the call: ", call, "(counts[0, k], ...)"});
  }
  if (call[kContainer]->is(Kind::Tile)) call.require_dtype(call.dtype(kContainer), call.op.dtypes - kInt64s);
  if (!call[kOffset]->is(Kind::Tuple)) {
    reject(Older::Syntax, Newer::InvalidType,
           {"'offset' of ", call, " must be a list of one index for each dimension, not ",
            describe(*call[kOffset])});
  }
  Value* compare = call.args.size() > kCompare ? checked_operand(call, 2) : nullptr;
  Value* operand = checked_operand(call, call.args.size() - 1);
  lower_element_access(call, "simt.atomic", call[kContainer], {operand, compare}, call[kOffset]->elements);
}

void bind_atomic(Call& call) {
  call.plan(static_cast<AtomicKind>(call.written().variant));
  if (!kHalves.contains(call.dtype(kContainer))) call.result(Type::scalar(call.dtype(kContainer)));
}

void run_atomic(Exec& x) {
  const uint32_t lanes = lanes_to_run(x, Use::Updates, x.active);
  if (lanes == 0) return;
  const int64_t size = width(x.dtype(kContainer));
  const Elements elements = touch_elements(x, Use::Updates, lanes);
  if (reinterpret_cast<uintptr_t>(elements.lowest) % size != 0) {
    x.fault("misaligned",
            {"an atomic on ", x.name_of(kContainer), " needs an address that is a multiple of ", size},
            {"start the view on a whole element"}, __builtin_ctz(x.active));
  }
  const Updates<int64_t> updates{x.plan<AtomicKind>(),
                                 x.dtype(kContainer),
                                 lanes,
                                 elements.lowest - elements.lowest_offset * size,
                                 elements.offsets,
                                 x.cell(kOperand),
                                 x.cell(kCompare),
                                 x.instr().results.empty() ? nullptr : x.result()};
  if (x.value(kContainer).is(Kind::Tile)) update_exclusively(updates);
  else update_shared(updates);
}

constexpr Param kTarget = updates("target", Takes::Anything).typed();

constexpr OpDef atomic(std::string_view name, AtomicKind kind, DTypeSet dtypes, std::string_view summary) {
  const bool has_limit = kind == AtomicKind::Inc || kind == AtomicKind::Dec;
  return {.name = name,
          .summary = summary,
          .domain = Domain::Threads,
          .params = kind == AtomicKind::Cas
                        ? Params{kTarget, anything("offset"), scalar("compare"), scalar("value")}
                        : Params{kTarget, anything("offset"), scalar(has_limit ? "limit" : "value")},
          .dtypes = dtypes,
          .traits = Trait::Yields,
          .variant = static_cast<int>(kind),
          .bind = bind_public};
}

constexpr OpDef kOps[] = {
    atomic("simt.atomic_add", AtomicKind::Add, kWords | kFloats,
           "Adds to an element and returns what it held."),
    atomic("simt.atomic_sub", AtomicKind::Sub, kWordsAndFp32,
           "Subtracts from an element and returns what it held."),
    atomic("simt.atomic_max", AtomicKind::Max, kWords | kFloats,
           "Keeps the larger value in an element and returns what it held."),
    atomic("simt.atomic_min", AtomicKind::Min, kWords | kFloats,
           "Keeps the smaller value in an element and returns what it held."),
    atomic("simt.atomic_exch", AtomicKind::Exch, kWordsAndFp32,
           "Replaces an element and returns what it held."),
    atomic("simt.atomic_cas", AtomicKind::Cas, kWordsAndFp32,
           "Replaces an element by `value` if it has the bits of `compare`, and returns what it held."),
    atomic("simt.atomic_and", AtomicKind::And, kWords, "Bitwise AND into an element; returns what it held."),
    atomic("simt.atomic_or", AtomicKind::Or, kWords, "Bitwise OR into an element; returns what it held."),
    atomic("simt.atomic_xor", AtomicKind::Xor, kWords, "Bitwise XOR into an element; returns what it held."),
    atomic("simt.atomic_inc", AtomicKind::Inc, kUnsignedWords,
           "Stores `0 if old >= limit else old + 1` and returns `old`."),
    atomic("simt.atomic_dec", AtomicKind::Dec, kUnsignedWords,
           "Stores `limit if old == 0 or old > limit else old - 1` and returns `old`."),
    {.name = "simt.atomic",
     .domain = Domain::Threads,
     .params = {updates("container", Takes::Tile | Takes::Tensor), integer("offset"), scalar("value"),
                scalar("compare").optional(), steers("indices", Takes::Scalar).variadic()},
     .traits = Trait::Internal | Trait::Yields,
     .flow = Flow::Lanewise,
     .bind = bind_atomic,
     .run = run_atomic},
};

const OpFamily kFamily{"simt", "Atomics", kOps};

}  // namespace
}  // namespace pypto
