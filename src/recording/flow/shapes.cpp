#include "recording/flow/shapes.h"

#include "ir/control.h"
#include "ir/operands.h"
#include "ir/thread_ops.h"
#include "ops/tile/formula.h"
#include "ops/vf/instructions.h"

namespace pypto::recording {
namespace {

// The families that neither a flow nor a trait sets apart, each by one of the operations that share its
// `run`.
std::optional<Shape> shape_of_family(const OpDef& op) {
  static const std::pair<const OpDef&, Shape> kFamilies[] = {
      {required_op("add"), Shape::Formula},
      {required_op("partadd"), Shape::Formula},
      {required_op("eq"), Shape::TileComparison},
      {required_op("row_sum"), Shape::TileReduction},
      {required_op("row_expand"), Shape::Probed},
      {required_op("expands"), Shape::Fill},
      {required_op("init_output"), Shape::Fill},
      {required_op("sort32"), Shape::Sort},
      {required_op("mrgsort"), Shape::Sort},
      {required_op("mrgsort2"), Shape::Sort},
      {required_op("vf.lanes"), Shape::RegisterLanes},
      {required_op("vf.convert"), Shape::RegisterConversion},
      {required_op("vf.reduce"), Shape::RegisterReduction},
      {required_op("element.read"), Shape::Element},
      {required_op("element.write"), Shape::Element},
      {required_op("record.get"), Shape::Transfer},
      {required_op("record.set"), Shape::Transfer},
      {required_op("move.row"), Shape::Transfer},
      {required_op("pipeline.keep"), Shape::Assignment},
      {required_op("record.at"), Shape::Skipped},
  };
  for (const auto& [member, shape] : kFamilies) {
    if (member.run == op.run) return shape;
  }
  return std::nullopt;
}

std::optional<Shape> shape_in_threads(const Instr& instr) {
  switch (thread_op(instr)) {
    case ThreadOp::Load:
    case ThreadOp::Store: return Shape::Element;
    case ThreadOp::Atomic: return Shape::Atomic;
    case ThreadOp::Reduce: return Shape::WarpReduction;
    case ThreadOp::Bitcast: return Shape::Transfer;
    case ThreadOp::Round: return Shape::Scalars;
    default: return std::nullopt;
  }
}

bool is_special(const Instr& instr) { return instr.op->run == required_op("simt.tan").run; }

bool has_operand(const Instr& instr, Kind kind, std::optional<MemorySpace> space = {}) {
  return std::ranges::any_of(instr.args, [&](const Value* arg) {
    return arg != nullptr && arg->is(kind) && (!space || arg->type.space == *space);
  });
}

bool changes_descriptor(const Instr& instr) {
  return !instr.pipe && instr.results.empty() && instr.args.size() == 2 && instr.args[0] != nullptr &&
         instr.args[1] != nullptr && instr.args[1]->is(Kind::Integers) && use_of(instr, 0) == Use::Ignores;
}

bool shares_record(const Instr& instr) {
  static const std::array kOps{&required_op("ssbuf_store"), &required_op("ssbuf_load")};
  return std::ranges::count(kOps, instr.op) != 0;
}

bool writes(const Instr& instr) {
  return !instr.results.empty() || changes_descriptor(instr) ||
         std::ranges::any_of(instr.op->params, [](const Param& param) { return is_written(param.use); });
}

Shape shape_by_flow(const Instr& instr) {
  const Flow flow = instr.op->flow;
  if (flow == Flow::Product) return Shape::Product;
  if (instr.pipe && has_operand(instr, Kind::Tile, MemorySpace::Acc)) return Shape::Fixpipe;
  if (flow == Flow::Copy && has_operand(instr, Kind::Tensor)) return Shape::Transfer;
  const Value* result = instr.results.empty() ? nullptr : instr.results[0];
  if (result != nullptr && (is_descriptor(result->type.kind) || result->is(Kind::Record)))
    return Shape::Opaque;
  if (flow == Flow::Copy || flow == Flow::Rearrange) return Shape::Probed;
  const bool is_scalar = result != nullptr && result->is(Kind::Scalar);
  return is_scalar && (instr.lanes != nullptr || is_special(instr)) ? Shape::Scalars : Shape::Opaque;
}

Shape classify(const Instr& instr) {
  const OpDef& op = *instr.op;
  if (&op == &kIf || &op == &kFor) return Shape::Control;
  if (instr.callee != nullptr) return Shape::Call;
  if (shares_record(instr)) return Shape::Transfer;
  if (op.run == nullptr || op.has(Trait::OnlyObserved) || !writes(instr)) return Shape::Skipped;
  if (op.has(Trait::Copies)) return Shape::Assignment;
  if (op.has(Trait::ScalarAtomic)) return use_of(instr, 0) == Use::Reads ? Shape::Element : Shape::Atomic;
  if (const auto shape = shape_of_family(op)) return *shape;
  return shape_in_threads(instr).value_or(shape_by_flow(instr));
}

void add_cast(Facts& facts, const Cast& cast, uint8_t term) {
  const bool is_integral = is_float(cast.from) && (is_integer(cast.to) || cast.from == cast.to);
  Stage& stage = facts.stages.emplace_back(Stage{.terms = {term, term, term}, .result = cast.to});
  if (is_integral) stage.meaning = &integral_meaning(cast.rounding);
  // The other operands of an MX format are scaled by the power of two that this gives.
  if (cast.to == DType::Fp8E8M0) stage.cast = cast;
  facts.converts = true;
}

void add_lanes(Facts& facts, const LaneKernel& kernel, std::array<uint8_t, 3> terms = {0, 1, 2}) {
  for (int i = kernel.arity; i < 3; ++i) terms[i] = terms[0];
  const bool converts = !is_storage_only(kernel.dtype) && kernel.result != DType::Bool &&
                        kernel.dtype != kernel.result &&
                        &kernel == &conversion_kernel(kernel.dtype, kernel.result);
  if (converts) return add_cast(facts, {kernel.dtype, kernel.result, Rounding::TowardZero}, terms[0]);
  const Meaning* meaning = meaning_of(kernel);
  facts.stages.push_back({.meaning = meaning,
                          .terms = terms,
                          .lanes = meaning == nullptr ? &kernel : nullptr,
                          .result = kernel.result});
  facts.converts = false;
}

void add_formula(Facts& facts, const tiles::Formula& formula) {
  for (const tiles::Formula::Stage& stage : formula.stages) {
    std::array<uint8_t, 3> terms = stage.terms;
    std::ranges::replace(terms, tiles::Formula::kPrevious, Stage::kPrevious);
    if (stage.lanes != nullptr) add_lanes(facts, *stage.lanes, terms);
    else add_cast(facts, stage.cast, terms[0]);
  }
}

template <class T>
const T& plan_of(const Instr& instr) {
  return *static_cast<const T*>(instr.plan.get());
}

void add_scalar_stage(Facts& facts, const Instr& instr) {
  if (is_special(instr)) facts.stages.push_back({.special = plan_of<SpecialFormula>(instr)});
  else if (instr.lanes != nullptr) add_lanes(facts, *instr.lanes);
  else if (const auto& cast = plan_of<Cast>(instr); cast.from != cast.to) add_cast(facts, cast, 0);
}

void add_register_reduction(Facts& facts, const Instr& instr) {
  constexpr std::string_view kJoins[] = {"add", "max", "min"};
  facts.stages.push_back({&meaning_of(kJoins[instr.args[vf::Reduce::Operation]->integer])});
}

}  // namespace

Facts shape_of(const Instr& instr) {
  Facts facts{.shape = classify(instr),
              .changes_descriptor = changes_descriptor(instr),
              .shares_record = shares_record(instr)};
  switch (facts.shape) {
    case Shape::Formula: add_formula(facts, plan_of<tiles::Formula>(instr)); break;
    case Shape::Scalars: add_scalar_stage(facts, instr); break;
    case Shape::TileComparison:
    case Shape::TileReduction:
    case Shape::RegisterLanes: add_lanes(facts, *instr.lanes); break;
    case Shape::RegisterConversion: add_cast(facts, vf::cast_of(instr, {}), 0); break;
    case Shape::RegisterReduction: add_register_reduction(facts, instr); break;
    case Shape::WarpReduction: add_lanes(facts, *plan_of<const LaneKernel*>(instr)); break;
    case Shape::Fixpipe: facts.converts = true; break;
    default: break;
  }
  facts.joins_bits = facts.shape == Shape::RegisterLanes &&
                     instr.lanes == find_lane_kernel("or", instr.lanes->dtype) &&
                     instr.args[vf::Lanes::B]->is(Kind::Register);
  facts.mixes_lanes = facts.shape == Shape::RegisterReduction || facts.shape == Shape::WarpReduction ||
                      instr.op == &required_op("vf.compress") || instr.op == &required_op("vf.unsqueeze");
  return facts;
}

}  // namespace pypto::recording
