#include "interp/fast_path.h"

#include <algorithm>
#include <bit>
#include <unordered_set>

#include "analysis/threads/divergence.h"
#include "ir/operands.h"
#include "numeric/warps.h"
#include "ops/scalar/lanes.h"
#include "ops/simt/instructions.h"

namespace pypto {
namespace {

using Values = std::unordered_set<const Value*>;

bool moves_scalar(const Step& step) {
  return step.instr->op->has(Trait::Copies) && step.instr->args[0]->is(Kind::Scalar);
}
bool is_assign(const Step& step) { return moves_scalar(step) && is_assignment(*step.instr); }
bool is_shuffle(const Step& step) { return thread_op(*step.instr) == ThreadOp::Shuffle; }

// It computes all lanes, each from the same lane of its operands, and cannot fail.
bool is_lanewise(const Step& step) {
  return step.run == run_scalar_lanes || (moves_scalar(step) && !is_assign(step));
}

std::span<Value* const> inputs_of(const Step& step) {
  if (step.kind == StepKind::Jump || step.kind == StepKind::Repeat) return {};
  return std::span(step.instr->args).subspan(is_assign(step) ? 1 : 0);
}

std::span<Value* const> outputs_of(const Step& step) {
  return is_assign(step) ? std::span(step.instr->args).first(1) : std::span(step.instr->results);
}

// The steps that a warp need run only once: those that stand before the end of the last loop, and depend on
// nothing but the thread and the parameters.
std::vector<bool> find_invariants(std::span<const Step> steps, uint32_t first_pc) {
  size_t end = first_pc;
  for (size_t pc = 0; pc < steps.size(); ++pc) {
    if (steps[pc].kind == StepKind::ForNext || steps[pc].kind == StepKind::Repeat) end = pc;
  }
  std::vector<bool> invariants(steps.size());
  Values fixed;
  const auto is_fixed = [&](const Value* value) {
    return value == nullptr || value->role == Role::Constant || value->role == Role::Parameter ||
           fixed.contains(value);
  };
  for (size_t pc = 0; pc < end; ++pc) {
    const Step& step = steps[pc];
    invariants[pc] = pc <= first_pc || (is_lanewise(step) && std::ranges::all_of(inputs_of(step), is_fixed));
    if (invariants[pc]) fixed.insert(step.instr->results.begin(), step.instr->results.end());
  }
  return invariants;
}

// Whether lane 0 can stand for all.
bool is_uniform_step(const Step& step, const DivergenceAnalysis& analysis) {
  const auto varies = [&](const Value* value) {
    return value != nullptr && analysis.fact(*value).form != Form::Uniform;
  };
  if (std::ranges::any_of(inputs_of(step), varies) || std::ranges::any_of(outputs_of(step), varies))
    return false;
  return step.kind != StepKind::Op || is_lanewise(step) || is_assign(step);
}

template <class T>
void copy_first_lane(void* out, const void* in, const void* /*b*/, const void* /*c*/, int64_t /*count*/) {
  store(out, 0, load<T>(in));
}

template <bool Remainders>
const LaneKernel& division() {
  static const LaneKernel& kKernel = lane_kernel(Remainders ? "mod" : "floor_div", DType::Int64);
  return kKernel;
}

template <bool Remainders>
void divide_indices(void* out, const void* a, const void* b, const void* c, int64_t count) {
  if (!warp_kernels().divide_small(static_cast<int64_t*>(out), static_cast<const int64_t*>(a),
                                   static_cast<const int64_t*>(b), Remainders))
    division<Remainders>().loop(out, a, b, c, count);
}

LaneLoop loop_for_warp(const LaneKernel& kernel) {
  if (&kernel == &division<false>()) return divide_indices<false>;
  return &kernel == &division<true>() ? divide_indices<true> : kernel.loop;
}

// By the logarithm of the width.
constexpr std::array kFirstLaneCopies{copy_first_lane<uint8_t>, copy_first_lane<uint16_t>,
                                      copy_first_lane<uint32_t>, copy_first_lane<uint64_t>};

}  // namespace

FastPath::FastPath(const Code& code, uint32_t first_pc) : steps_(code.steps.data()) {
  const std::span<const Step> steps = std::span(code.steps).first(code.steps.size() - 1);
  const std::vector<bool> invariants = find_invariants(steps, first_pc);
  const Structure structure(code.function);
  const DivergenceAnalysis analysis(code.function, structure, {.reads_first_lane = true});
  Values read_by_lanes;
  for (size_t pc = 0; pc < steps.size(); ++pc) {
    is_uniform_.push_back(is_uniform_step(steps[pc], analysis) ? 1 : 0);
    if (!is_uniform(pc)) read_by_lanes.insert(inputs_of(steps[pc]).begin(), inputs_of(steps[pc]).end());
  }
  const bool are_warps_full = block_shape(code.function).threads() % kWarpSize == 0;
  const auto is_call = [&](size_t pc) {
    if (is_shuffle(steps[pc])) return are_warps_full && analysis.is_together(*steps[pc].instr);
    return is_lanewise(steps[pc]) || (is_assign(steps[pc]) && analysis.is_together(*steps[pc].instr));
  };
  std::vector<size_t> first_calls;
  for (size_t pc = 0; pc < steps.size(); ++pc) {
    const Step& step = steps[pc];
    first_calls.push_back(calls_.size());
    if (invariants[pc]) invariants_.push_back(&step);
    else if (is_call(pc)) add_calls(step, is_uniform(pc), read_by_lanes.contains(outputs_of(step)[0]));
  }
  const Call* const end = calls_.data() + calls_.size();
  traces_.assign(steps.size() + 1, {end, end, static_cast<uint32_t>(steps.size())});
  for (auto pc = static_cast<uint32_t>(steps.size()); pc-- > 0;) {
    const Call* const first = calls_.data() + first_calls[pc];
    const Step& step = steps[pc];
    if (invariants[pc] || is_call(pc)) traces_[pc] = traces_[pc + 1];
    else
      traces_[pc] = {first,      first, pc, exit_at(pc), step.kind == StepKind::Branch ? step.cells[0] : 0,
                     step.target};
    traces_[pc].first_call = first;
  }
}

FastPath::Exit FastPath::exit_at(uint32_t pc) const {
  const Step& step = steps_[pc];
  if (step.kind == StepKind::Branch) return is_uniform(pc) ? Exit::UniformBranch : Exit::Branch;
  return step.kind == StepKind::Jump ? Exit::Jump : Exit::Interpret;
}

void FastPath::add_calls(const Step& step, bool is_uniform, bool is_read_by_lanes) {
  const uint32_t out = step.cells[is_assign(step) ? 0 : step.arg_count];
  const uint32_t* const in = step.cells + (is_assign(step) ? 1 : 0);
  const int size_log = std::countr_zero(static_cast<uint64_t>(width(outputs_of(step)[0]->dtype())));
  const LaneLoop spread = warp_kernels().spread[size_log];
  if (is_uniform && !is_read_by_lanes) spreads_.push_back({spread, out, {out}});
  if (step.run == run_scalar_lanes) {
    const LaneKernel& kernel = *step.instr->lanes;
    const int last = kernel.arity - 1;
    calls_.push_back({is_uniform ? kernel.single : loop_for_warp(kernel),
                      out,
                      {in[0], in[std::min(last, 1)], in[last]},
                      is_uniform ? 1 : kWarpSize});
    if (is_uniform && is_read_by_lanes) calls_.push_back({spread, out, {out}});
  } else if (is_shuffle(step)) {
    calls_.push_back({warp_kernels().shuffle[size_log], out, {in[0], in[1]}});
  } else if (is_uniform) {
    calls_.push_back({is_read_by_lanes ? spread : kFirstLaneCopies[size_log], out, {in[0]}});
  } else {
    calls_.push_back({warp_kernels().copy[size_log], out, {in[0]}});
  }
}

void FastPath::prepare(Exec& x, uint32_t pc) const {
  for (const Step* step : invariants_) {
    x.step = step;
    if (step >= steps_ + pc) step->run(x);
  }
}

}  // namespace pypto
