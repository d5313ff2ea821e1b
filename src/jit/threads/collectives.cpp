#include "jit/threads/collectives.h"

#include "jit/lanes.h"

namespace pypto::jit {
namespace {

constexpr int kLanesPerPermute = 8;

// Lane i gets `values[sources[i]]`, for elements of at most 32 bits.
Operand permuted_in_registers(Emitter& e, const Operand& values, const Operand& sources) {
  const Element integer = integer_element(bits(values.element()));
  const Operand words = e.resize(e.cast("bitcast", values, integer), Element::I32, false);
  std::vector<Operand> parts;
  for (int first = 0; first < kWarpSize; first += kLanesPerPermute) {
    const Operand wanted = e.shuffle(sources, sequence(kLanesPerPermute, first));
    const auto from = [&](int64_t part) {
      return e.intrinsic("x86.avx2.permd", {}, &wanted.shape,
                         {e.shuffle(words, sequence(kLanesPerPermute, part * kLanesPerPermute)), wanted});
    };
    const auto has_bit = [&](int bit) {
      return e.compare("slt", e.binary("shl", wanted, i32(31 - bit)), i32(0));
    };
    const Operand low = e.select(has_bit(3), from(1), from(0));
    const Operand high = e.select(has_bit(3), from(3), from(2));
    parts.push_back(e.select(has_bit(4), high, low));
  }
  return e.cast("bitcast", e.resize(e.concatenate(parts), integer, false), values.element());
}

Operand reduced(Emitter& e, std::string_view how, const Operand& values) {
  const Shape scalar{values.element()};
  return e.intrinsic(cat({"vector.reduce.", how}), {values.shape}, &scalar, {values});
}

// Of integers, in any order.
Operand reduce_integers(Warp& warp, ScalarFunction function, DType dtype, const Operand& values) {
  const Interval all = Interval::of(dtype);
  const bool is_sum = function == ScalarFunction::Add;
  const bool is_maximum = function == ScalarFunction::Maximum;
  const Operand identity = i32(is_sum ? 0 : static_cast<int64_t>(is_maximum ? all.low : all.high));
  return reduced(warp.e, is_sum ? "add" : cat({is_signed(dtype) ? "s" : "u", is_maximum ? "max" : "min"}),
                 warp.e.select(warp.mask_lanes(), values, identity));
}

// As integers that are in the same order, with NaNs at the losing end.
Operand float_extreme(Warp& warp, ScalarFunction function, DType dtype, const Operand& values) {
  Emitter& e = warp.e;
  const auto reordered = [&](const Operand& word) {
    return e.binary("xor", word, e.binary("lshr", e.binary("ashr", word, i32(31)), i32(1)));
  };
  const Operand floats = widened(values, dtype);
  const Operand keys = e.select(e.compare("uno", floats, floats),
                                i32(function == ScalarFunction::Maximum ? INT32_MIN : INT32_MAX),
                                reordered(e.cast("bitcast", floats, Element::I32)));
  return narrowed(
      e.cast("bitcast", reordered(reduce_integers(warp, function, DType::Int32, keys)), Element::F32), dtype);
}

// Adding -0 changes nothing, so it stands in for the inactive lanes.
Operand float_sum(Warp& warp, const LaneKernel& add, const Operand& terms) {
  Emitter& e = warp.e;
  Operand values =
      e.select(warp.mask_lanes(), terms, constant({terms.element()}, uint64_t{1} << (bits(add.dtype) - 1)));
  for (int lanes = kWarpSize / 2; lanes >= 1; lanes /= 2) {
    values = find_inline_lanes(add)->emit(add.dtype, std::array{e.shuffle(values, sequence(lanes, 0, 2)),
                                                                e.shuffle(values, sequence(lanes, 1, 2))});
  }
  return e.extract(values, i32(0));
}

}  // namespace

void emit_shuffle(Warp& warp, const Instr& instr) {
  Emitter& e = warp.e;
  const Value& result = *instr.results[0];
  const Operand own = warp.get_exact(*instr.args[0]);
  if (!own.is_vector()) return warp.set(result, own);
  const Operand source = e.binary("and", warp.get(*instr.args[1]), i32(kWarpSize - 1));
  Operand moved = own;
  if (!source.is_vector()) {
    moved = e.extract(own, source);
  } else if (warp.analysis.fact(*instr.args[1]).invariant) {
    // LLVM turns this chain into one shuffle where the sources are constants, as these usually are.
    for (int lane = 0; lane < kWarpSize; ++lane)
      moved = e.insert(moved, e.extract(own, e.extract(source, i32(lane))), i32(lane));
  } else if (Target().isa != Isa::baseline && bits(own.element()) <= 32) {
    moved = permuted_in_registers(e, own, source);
  } else {
    const Warp::LaneArray values = warp.lane_array(own);
    const Warp::LaneArray sources = warp.lane_array(source);
    moved = warp.map_lanes(own.element(), [&](const Operand& lane) { return values(sources(lane)); });
  }
  warp.set(result, moved);
  if (warp.is_full) return;
  const Label done = e.label();
  e.jump_if(e.compare("eq", warp.mask(), i32(-1)), done);
  warp.set(result, e.select(e.cast("trunc", e.binary("lshr", warp.mask(), source), Element::I1), moved, own));
  e.place(done);
}

void emit_reduce(Warp& warp, const Instr& instr) {
  Emitter& e = warp.e;
  const Value& result = *instr.results[0];
  const LaneKernel& join = **static_cast<const LaneKernel* const*>(instr.plan.get());
  const ScalarFunction function = scalar_function(join);
  const Operand values = e.broadcast(warp.get(*instr.args[0]), kWarpSize);
  if (is_integer(join.dtype)) return warp.set(result, reduce_integers(warp, function, join.dtype, values));

  const Operand total = function == ScalarFunction::Add ? float_sum(warp, join, values)
                                                        : float_extreme(warp, function, join.dtype, values);
  warp.set(result, total);
  // The bits of a NaN depend on how many lanes there are.
  const Operand wide = widened(total, join.dtype);
  const Label done = e.label();
  e.jump_if(e.compare("ord", wide, wide), done, Emitter::Odds::Likely);
  warp.call_back(instr);
  e.place(done);
}

}  // namespace pypto::jit
