// Atomics. A block stays on one host thread, so only those on GM need the CPU's help.
#include <cmath>

#include "ops/simt/elements.h"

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

// Replaces each lane's element by `next(old, lane)`. `Bits` is the unsigned type of its width.
template <class Bits, class Next>
void update_each(Exec& x, const Elements& elements, const Next& next) {
  std::array<Bits, kWarpSize> previous{};
  if (x.value(kContainer).is(Kind::Tile)) {
    for_each_lane(x.active, [&](int lane) {
      const Bits old = previous[lane] = load<Bits>(elements.of<Bits>(lane));
      const Bits wanted = next(old, lane);
      store(elements.of<Bits>(lane), 0, wanted);
    });
  } else {
    for_each_lane(x.active, [&](int lane) {
      auto* const element = reinterpret_cast<Bits*>(elements.of<Bits>(lane));
      Bits old = __atomic_load_n(element, __ATOMIC_RELAXED);
      Bits wanted = 0;
      do {
        wanted = next(old, lane);
      } while (!__atomic_compare_exchange_n(element, &old, wanted, true, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED));
      previous[lane] = old;
    });
  }
  if (!x.instr().results.empty()) std::memcpy(x.result(), previous.data(), sizeof(previous));
}

// For floats, the lane functions of scalar code, with their rounding and their NaNs.
const LaneKernel& float_kernel(AtomicKind kind, DType dtype) {
  constexpr std::string_view kNames[] = {"add", "sub", "max_number", "min_number"};
  return lane_kernel(kNames[static_cast<size_t>(kind)], dtype);
}

template <class Bits>
void apply_as(Exec& x, const Elements& elements) {
  const auto kind = x.plan<AtomicKind>();
  const DType dtype = x.dtype(kContainer);
  const Bits* const operands = &x.as<Bits>(kOperand);
  const Bits* const compares = &x.as<Bits>(kCompare);
  const auto with = [&](auto combine) {
    return update_each<Bits>(
        x, elements, [=](Bits old, int lane) { return static_cast<Bits>(combine(old, operands[lane])); });
  };
  if (is_float(dtype) && kind <= AtomicKind::Min) {
    return with([combine = float_kernel(kind, dtype).single](Bits old, Bits operand) {
      combine(&old, &old, &operand, &operand, 1);
      return old;
    });
  }
  // Flipping the sign bit makes signed integers compare as unsigned ones.
  const Bits sign = is_signed(dtype) ? Bits{1} << (8 * sizeof(Bits) - 1) : 0;
  switch (kind) {
    case AtomicKind::Add: return with([](Bits old, Bits operand) { return old + operand; });
    case AtomicKind::Sub: return with([](Bits old, Bits operand) { return old - operand; });
    case AtomicKind::Max:
      return with([=](Bits old, Bits operand) { return (old ^ sign) < (operand ^ sign) ? operand : old; });
    case AtomicKind::Min:
      return with([=](Bits old, Bits operand) { return (old ^ sign) > (operand ^ sign) ? operand : old; });
    case AtomicKind::Exch: return with([](Bits /*old*/, Bits operand) { return operand; });
    case AtomicKind::And: return with([](Bits old, Bits operand) { return old & operand; });
    case AtomicKind::Or: return with([](Bits old, Bits operand) { return old | operand; });
    case AtomicKind::Xor: return with([](Bits old, Bits operand) { return old ^ operand; });
    case AtomicKind::Inc: return with([](Bits old, Bits limit) { return old >= limit ? 0 : old + 1; });
    case AtomicKind::Dec:
      return with([](Bits old, Bits limit) { return old == 0 || old > limit ? limit : old - 1; });
    case AtomicKind::Cas: break;
  }
  return update_each<Bits>(x, elements,
                           [=](Bits old, int lane) { return old == compares[lane] ? operands[lane] : old; });
}

void run_atomic(Exec& x) {
  if (x.active == 0) return;
  const int64_t size = width(x.dtype(kContainer));
  const Elements elements = touch_elements(x, Use::Updates, x.active);
  if (reinterpret_cast<uintptr_t>(elements.lowest) % size != 0) {
    x.fault("misaligned",
            {"an atomic on ", x.name_of(kContainer), " needs an address that is a multiple of ", size},
            {"start the view on a whole element"}, __builtin_ctz(x.active));
  }
  if (size == 2) return apply_as<uint16_t>(x, elements);
  return size == 4 ? apply_as<uint32_t>(x, elements) : apply_as<uint64_t>(x, elements);
}

constexpr Param kTarget = updates("target", Takes::Anything).typed();
constexpr DTypeSet kWordsAndFp32 = kWords | DTypeSet{DType::Fp32};
constexpr DTypeSet kCounters{DType::UInt32, DType::UInt64};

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
           "Adds to an element and returns what it held. Every atomic is written `atomic_add(t[i, j], "
           "value)` or `atomic_add(t, [i, j], value)`. 64-bit targets must be Tensors, and 16-bit floats "
           "give no result."),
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
    atomic("simt.atomic_inc", AtomicKind::Inc, kCounters,
           "Stores `0 if old >= limit else old + 1` and returns `old`."),
    atomic("simt.atomic_dec", AtomicKind::Dec, kCounters,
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
