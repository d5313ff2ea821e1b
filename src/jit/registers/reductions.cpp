// Reductions of one register, in the order that numeric/reduce.h describes.
#include <algorithm>

#include "analysis/scalar_function.h"
#include "jit/lanes.h"
#include "jit/rare_values.h"
#include "jit/registers/body.h"
#include "numeric/reduce.h"
#include "ops/vf/instructions.h"
#include "ops/vf/saturation.h"

namespace pypto::jit::registers {
namespace {

using namespace vf;

constexpr int kReducedBlocks = kRegisterBytes / kBlockBytes;

Operand pairwise(Emitter& e, Operand lanes, int results, const Combine& combine) {
  while (lanes.lanes() > results) {
    const int half = lanes.lanes() / 2;
    const Operand even = e.shuffle(lanes, sequence(half, 0, 2));
    lanes = combine(even, e.shuffle(lanes, sequence(half, 1, 2)));
  }
  return lanes;
}

// As `pairwise`, to one result. A CPU shuffles fastest within 16 bytes, so the partial results are left in
// whatever order that gives; `nodes` says where each is.
Operand tree(Emitter& e, Operand lanes, const Combine& combine) {
  const int per_register = 8 * Target().vector_bytes() / bits(lanes.element());
  const int per_quarter = 128 / bits(lanes.element());
  std::vector<int64_t> nodes = sequence(lanes.lanes());
  while (lanes.lanes() > 1) {
    const int count = lanes.lanes();
    const auto partner = [&](int64_t lane) {
      return std::ranges::find(nodes, nodes[lane] ^ 1) - nodes.begin();
    };
    std::vector<int64_t> evens;
    for (int64_t lane = 0; lane < count; ++lane) {
      if (nodes[lane] % 2 == 0) evens.push_back(lane);
    }
    std::ranges::stable_sort(evens, {}, [&](int64_t lane) {
      return std::pair(lane / (2 * per_register), lane % per_register / per_quarter);
    });
    std::vector<int64_t> odds;
    std::vector<int64_t> parents;
    for (const int64_t lane : evens) {
      odds.push_back(partner(lane));
      parents.push_back(nodes[lane] / 2);
    }
    const Operand first = e.shuffle(lanes, evens);
    lanes = combine(first, e.shuffle(lanes, odds));
    nodes = std::move(parents);
  }
  return e.extract(lanes, i32(0));
}

// A register that starts with these lanes and goes on with zeros.
Operand padded(Emitter& e, const Operand& lanes) {
  std::vector<int64_t> order = sequence(8 * kRegisterBytes / bits(lanes.element()));
  for (int64_t& lane : order) lane = std::min<int64_t>(lane, lanes.lanes());
  return e.shuffle(lanes, constant(lanes.shape, 0), order);
}

Data sum(Emitter& e, const Operand& lanes, DType dtype, DType result, int results) {
  if (!is_float(dtype)) {
    const Operand wide = e.resize(lanes, element_of(result), is_signed(dtype));
    return {padded(e, pairwise(e, wide, results,
                               [&](const Operand& a, const Operand& b) { return e.binary("add", a, b); }))};
  }
  const auto add = [&](const Operand& a, const Operand& b) {
    return widened(narrowed(e.binary("fadd", a, b), dtype), dtype);
  };
  const Operand floats = widened(lanes, dtype);
  const Operand sums =
      results == 1 ? e.broadcast(tree(e, floats, add), 1) : pairwise(e, floats, results, add);
  return {padded(e, narrowed(sums, dtype)), dtype};
}

// The largest or smallest float, with a loose NaN. The CPU's own instructions find it unless it is zero or
// NaN.
Operand extreme_float(Emitter& e, const Operand& floats, bool is_largest, bool are_magnitudes) {
  const auto fold = [&](const Combine& combine) { return e.extract(by_halves(floats, 1, combine), i32(0)); };
  if (is_largest && are_magnitudes && Target::enables("float-facts")) return fold(larger_magnitude);
  const auto exact = [&] {
    return fold([&](const Operand& a, const Operand& b) {
      return apply_lanes(lane_kernel(is_largest ? "max" : "min", DType::Fp32),
                         {{a, DType::Fp32}, {b, DType::Fp32}})
          .number(DType::Fp32);
    });
  };
  if (!is_worth_testing(floats)) return exact();
  const Operand usual = fold([&](const Operand& a, const Operand& b) {
    return e.select(e.compare(is_largest ? "ogt" : "olt", a, b), a, b);
  });
  return unless(e.binary("or", has_nan(floats), e.compare("oeq", usual, constant(usual.shape, 0))), usual,
                exact);
}

// Lanes as signed integers, of which the reduction wants the largest. A NaN is larger than any number.
class Keys {
 public:
  Keys(Emitter& emitter, DType dtype, Reduction reduction)
      : e_(emitter),
        dtype_(dtype),
        one_{integer_element(bits(dtype))},
        highest_(constant(one_, ~uint64_t{0} >> (65 - bits(dtype)))),
        flip_(constant(one_, reduction == Reduction::Min ? ~uint64_t{0} : 0)) {}

  Operand of(const Operand& lanes) {
    const Operand raw = e_.cast("bitcast", lanes, one_.element);
    Operand number = e_.binary("xor", ordered(raw), flip_);
    if (!is_float(dtype_)) return number;
    const uint64_t infinity = dtype_ == DType::Fp32 ? 0x7F800000 : (dtype_ == DType::Bf16 ? 0x7F80 : 0x7C00);
    return e_.select(e_.compare("sgt", e_.binary("and", raw, highest_), constant(one_, infinity)), highest_,
                     number);
  }

  Operand value(const Operand& key) {
    const Operand raw = ordered(e_.binary("xor", key, flip_));
    return is_float(dtype_) ? e_.select(e_.compare("eq", key, highest_), highest_, raw) : raw;
  }

 private:
  // Its own inverse.
  Operand ordered(const Operand& raw) {
    if (is_float(dtype_))
      return e_.select(e_.compare("slt", raw, constant(one_, 0)), e_.binary("xor", raw, highest_), raw);
    return is_signed(dtype_) ? raw : e_.binary("xor", raw, e_.invert(highest_));
  }

  Emitter& e_;
  DType dtype_;
  Shape one_;
  Operand highest_;
  Operand flip_;
};

Data extremes_of_blocks(Emitter& e, const Operand& lanes, Keys order) {
  return {padded(
      e, order.value(pairwise(e, order.of(lanes), kReducedBlocks, [&](const Operand& a, const Operand& b) {
        return e.intrinsic("smax", {a, b});
      })))};
}

// `found` is the extreme, if that is known already.
Data extreme(Emitter& e, const Operand& lanes, const Operand& active, Keys order,
             const std::optional<Operand>& found) {
  const Operand keys = order.of(lanes);
  const Shape one{keys.element()};
  const Operand best =
      found ? order.of(*found) : e.intrinsic("vector.reduce.smax", {keys.shape}, &one, {keys});
  const Operand value = found ? e.cast("bitcast", *found, one.element) : order.value(best);
  const Operand holds_it = e.binary("and", e.compare("eq", keys, best), active);
  const Operand nowhere = constant(one, ~uint64_t{0});
  const Operand candidates =
      e.select(holds_it, constant_vector(one.element, sequence(keys.lanes())), nowhere);
  const Operand first = e.intrinsic("vector.reduce.umin", {keys.shape}, &one, {candidates});
  const Operand index = e.select(e.compare("eq", first, nowhere), constant(one, 0), first);
  return {e.insert(e.insert(constant(keys.shape, 0), value, i32(0)), index, i32(1))};
}

void reduce(Body& body, const Instr& instr) {
  Emitter& e = body.e;
  const DType dtype = instr.args[Reduce::Source]->dtype();
  const auto reduction = static_cast<Reduction>(instr.args[Reduce::Operation]->integer);
  const ReduceKernel& kernel = reduce_kernel(reduction, dtype);
  const bool per_block = instr.args[Reduce::PerBlock]->integer != 0;
  const Shape shape = lane_shape(dtype);
  const Value* mask = instr.args[Reduce::Mask];
  const Operand active = mask != nullptr ? body.values.mask(mask).flags(width(dtype)) : i1(true);
  const Operand source =
      e.broadcast(body.values.data(instr.args[Reduce::Source]).any_number(dtype), shape.lanes);
  const Operand lanes = e.select(active, source, constant(shape, kernel.identity));
  Data result;
  if (reduction == Reduction::Sum) {
    result = sum(e, lanes, dtype, kernel.result, per_block ? kReducedBlocks : 1);
  } else if (per_block) {
    result = extremes_of_blocks(e, lanes, Keys(e, dtype, reduction));
  } else {
    const bool are_magnitudes = (mask == nullptr || body.values.mask(mask).is_full(width(dtype))) &&
                                body.values.facts.has(instr.args[Reduce::Source], kNonNegative);
    std::optional<Operand> found;
    if (dtype == DType::Fp32)
      found = canonical(extreme_float(e, lanes, reduction == Reduction::Max, are_magnitudes), dtype);
    result = extreme(e, lanes, active, Keys(e, dtype, reduction), found);
  }
  // That leaves zeros as they are, and the small number that is an extreme's lane.
  if (dtype == DType::Fp16 && saturates(body.control, SaturationFlagMode::FLOAT))
    result = apply_lanes(lane_kernel("saturate", dtype), {result});
  body.values.set(instr.results[0], result);
}

void fold(Body& body, const Instr& instr) {
  Emitter& e = body.e;
  const DType dtype = instr.lanes->dtype;
  const Operand all =
      e.broadcast(body.values.data(instr.args[0]).any_number(dtype), shape_of(*instr.args[0]).lanes);
  const Operand lanes =
      e.shuffle(all, sequence(static_cast<int>(instr.args[2]->integer), instr.args[1]->integer));
  const std::optional<DType> loose = is_float(dtype) ? std::optional(dtype) : std::nullopt;
  const auto combine = [&](const Operand& a, const Operand& b) {
    return apply_lanes(*instr.lanes, {{a, loose}, {b, loose}}).number(dtype);
  };
  const bool adds = scalar_function(*instr.lanes) == ScalarFunction::Add;
  Operand result;
  if (is_float(dtype) && adds) {
    result = tree(e, lanes, combine);
  } else if (is_float(dtype)) {
    const bool are_magnitudes = body.values.facts.has(instr.args[0], kNonNegative);
    result =
        narrowed(extreme_float(e, widened(lanes, dtype), is_maximum(*instr.lanes), are_magnitudes), dtype);
  } else {
    result = e.extract(by_halves(lanes, 1, combine), i32(0));
  }
  body.values.set(instr.results[0], Data{result, loose});
}

const Printers kPrinters{{"vf.reduce", {reduce}}, {low::kFold, {fold}}};

}  // namespace
}  // namespace pypto::jit::registers
