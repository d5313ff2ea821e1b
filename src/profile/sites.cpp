#include "profile/sites.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "analysis/scalar_function.h"
#include "ir/operands.h"
#include "numeric/kernels.h"
#include "numeric/masks.h"
#include "ops/vf/instructions.h"
#include "ops/vf/memory/transfers.h"

namespace pypto::profile {
namespace {

const Timing kNothing{.name = "nothing", .unit = Unit::None};

Table table_of(const Code& code, const Step& step) {
  switch (code.function.kind) {
    case FunctionKind::Registers: return Table::Register;
    case FunctionKind::Threads: return Table::Thread;
    default: return step.instr->pipe == PipeType::V ? Table::Tile : Table::Scalar;
  }
}

void find_lanes(Site& site) {
  const Instr& instr = *site.step->instr;
  for (size_t i = 0; i < operand_count(instr); ++i) {
    const Value* value = operand_of(instr, i);
    if (value == nullptr) continue;
    // An instruction that changes the width works on as many lanes as its wider side has.
    if (value->is(Kind::Register))
      site.lane_bytes = std::max(site.lane_bytes, static_cast<int16_t>(width(value->dtype())));
    if (value->is(Kind::Mask) && i < instr.args.size() && use_of(instr, i) == Use::Steers)
      site.mask_cell = site.step->cells[i];
  }
  static const OpDef& kWrite = required_op("vf.write");
  static const OpDef& kBlend = required_op("vf.blend");
  // A packing store has the lanes that it narrows.
  if (instr.op == &kWrite)
    site.lane_bytes = std::max(site.lane_bytes, static_cast<int16_t>(instr.args[vf::kUnit]->integer));
  // The mask of a selection switches no lane off.
  if (instr.op == &kBlend && instr.args[vf::Blend::Off] != nullptr) site.mask_cell = 0;
  if (site.lane_bytes > 0) site.lane_bits = lane_bits(site.lane_bytes);
}

bool is_vector(const Value* value) {
  return value != nullptr && (value->is(Kind::Register) || value->is(Kind::Mask));
}

// A power of two divides by a shift, and a conversion's rate depends on both its dtypes.
const Timing& thread_timing(const Part& part, const Instr& instr) {
  const ScalarFunction function = scalar_function(instr);
  const bool divides = function == ScalarFunction::FloorDivide || function == ScalarFunction::Modulo;
  const bool shifts = divides && instr.args[1]->is_constant() && instr.args[1]->is_integer() &&
                      std::has_single_bit(static_cast<uint64_t>(instr.args[1]->integer));
  if (shifts) return part.timing(Table::Thread, instr, "shr_wrapping");
  if (function != ScalarFunction::Convert || instr.results.empty()) return part.timing(Table::Thread, instr);
  const int floats =
      (is_float(instr.args[0]->dtype()) ? 1 : 0) + (is_float(instr.results[0]->dtype()) ? 1 : 0);
  constexpr std::string_view kForms[] = {"between_integers", "rounding", "between_floats"};
  return part.timing(Table::Thread, instr, kForms[floats]);
}

const Timing& timing_of(const Part& part, const Code& code, const Step& step) {
  if (step.instr == nullptr) return kNothing;
  const Instr& instr = *step.instr;
  const Table table = table_of(code, step);
  const Timing& timing = table == Table::Thread ? thread_timing(part, instr) : part.timing(table, instr);
  if (timing.unit == Unit::Fence || timing.unit == Unit::Load || timing.unit == Unit::Store) return timing;
  if (instr.op->has(Trait::OnlyObserved)) return kNothing;
  if (table != Table::Register) return timing;
  // A mask of constants is made once, and a VF function's scalar code is folded into its addresses.
  const bool is_fixed =
      std::ranges::all_of(instr.args, [](const Value* arg) { return arg == nullptr || arg->is_constant(); });
  if (timing.unit == Unit::Dispatch && is_fixed) return kNothing;
  return std::ranges::any_of(instr.args, is_vector) || std::ranges::any_of(instr.results, is_vector)
             ? timing
             : kNothing;
}

// A call that is one instruction on the device may be several steps here. The weightiest stands for them.
void merge_steps_of_one_call(std::span<Site> body) {
  const auto weight = [](const Site& site) {
    return std::pair(site.timing->unit == Unit::Load || site.timing->unit == Unit::Store,
                     site.timing->latency);
  };
  Site* chosen = nullptr;
  for (Site& site : body) {
    if (site.step->kind != StepKind::Op) chosen = nullptr;
    if (!site.is_instruction()) continue;
    if (chosen == nullptr || chosen->step->instr->location != site.step->instr->location) {
      chosen = &site;
    } else {
      (weight(site) > weight(*chosen) ? std::exchange(chosen, &site) : &site)->timing = &kNothing;
    }
  }
}

// The vector unit counts a mask down by itself, and its loops likewise. Other scalar work holds it up.
void find_scalar_work(std::span<Site> body, const Part& part) {
  const Code& code = *body.front().code;
  const Values of_counters = values_derived(code, [](const Instr& instr) { return !instr.regions.empty(); });
  const Values worked_out = values_derived(code, [&](const Instr& instr) {
    const ScalarFunction function = scalar_function(instr);
    const bool is_linear = function <= ScalarFunction::Negate || function == ScalarFunction::Convert;
    return applies_to_scalars(instr) && !is_linear && std::ranges::any_of(instr.args, [&](const Value* arg) {
             return of_counters.contains(arg) || arg->role == Role::Variable ||
                    (arg->producer != nullptr && arg->producer->op->has(Trait::Copies));
           });
  });
  Values counts;
  for (const Value* parameter : code.function.parameters) counts.insert(parameter);
  counts = values_derived(code, [](const Instr&) { return false; }, std::move(counts));
  for (Site& site : body) {
    const Instr* instr = site.step->instr;
    if (site.step->kind == StepKind::ForBegin)
      site.starts_counted_loop = counts.contains(instr->args[0]) || counts.contains(instr->args[1]);
    if (site.timing->unit == Unit::Dispatch && !worked_out.contains(instr->args[0]))
      site.timing = &part.timing(Table::Register, *instr, "linear");
  }
}

void describe_instruction(Site& site, LiveRegisters live, LiveRegisters budget) {
  const Instr& instr = *site.step->instr;
  find_lanes(site);
  site.live = live;
  site.spills = (live.data > budget.data || live.masks > budget.masks) && !instr.results.empty() ? 1 : 0;
  // A thread's integer arithmetic is mostly that of its addresses.
  if (site.code->lanes > 1 && (instr.lanes == nullptr || !is_float(instr.lanes->dtype))) site.flops = 0;
}

}  // namespace

Sites::Sites(const Executable& executable, const Part& part) : executable(executable), part(part) {
  for (const auto& code : executable.codes()) add(*code);
  for (SiteId id = 0; id < size(); ++id) {
    const Code* body = sites_[id].step->callee;
    if (body == nullptr) continue;
    sites_[id].body = first(*body);
    find_tile_uses(sites_[id]);
    for (size_t pc = 0; pc < body->steps.size(); ++pc) sites_[sites_[id].body + pc].caller = id;
  }
  for (const TileDeclaration& tile : executable.module().tiles)
    first_slots_.push_back(first_slots_.back() + tile.addresses.size());
}

void Sites::add(const Code& code) {
  const SiteId first = firsts_[&code] = size();
  for (const Step& step : code.steps) {
    const Timing& timing = timing_of(part, code, step);
    const bool is_fusable = step.kind == StepKind::Command && step.instr->pipe == PipeType::V &&
                            step.instr->op->flow == Flow::Lanewise && timing.per_row == 0;
    sites_.push_back({.timing = &timing,
                      .fused = is_fusable ? &part.timing(Table::Register, *step.instr) : nullptr,
                      .flops = static_cast<float>(timing.flops),
                      .step = &step,
                      .code = &code,
                      .caller = size()});
  }
  const std::span<Site> body = std::span(sites_).subspan(first);
  if (code.function.kind == FunctionKind::Program) return find_shared_loops(body, first);
  if (code.function.kind == FunctionKind::Registers) {
    find_scalar_work(body, part);
    merge_steps_of_one_call(body);
  } else {
    starts_threads = true;
    find_read_results(body);
    find_thread_dependences(body);
  }
  const std::vector<LiveRegisters> live = live_registers(code);
  for (size_t pc = 0; pc < body.size(); ++pc) {
    if (body[pc].is_instruction()) describe_instruction(body[pc], live[pc], budget(code.function));
  }
  if (code.function.kind == FunctionKind::Registers)
    deciding_arguments_[first] = find_deciding_arguments(body);
}

bool Sites::is_oblivious() const {
  const auto looks_at_data = [&](const Site& site) {
    const Instr* instr = site.step->instr;
    if (site.step->kind != StepKind::Command) return false;
    if (site.step->callee != nullptr)
      return site.step->callee->lanes > 1 || !deciding_arguments_.at(site.body);
    // Sorts and searches touch what their data tells them to.
    const Flow flow = instr->op->flow;
    if (instr->pipe == PipeType::V && !instr->op->has(Trait::Synchronises) &&
        (flow == Flow::Opaque || flow == Flow::Mixing))
      return true;
    for (size_t arg = 0; arg < instr->args.size(); ++arg) {
      const Value* value = instr->args[arg];
      if (value != nullptr && value->is(Kind::Tile) && use_of(*instr, arg) == Use::Steers) return true;
    }
    const auto is_memory = [](const Value* value) {
      return value != nullptr &&
             (value->is(Kind::Tile) || value->is(Kind::Tensor) || value->is(Kind::Pointer));
    };
    const bool is_scalar_access = instr->pipe == PipeType::S && std::ranges::any_of(instr->args, is_memory);
    return !instr->results.empty() || is_scalar_access;
  };
  return std::ranges::none_of(sites_, looks_at_data);
}

SiteId Sites::first(const Code& code) const { return firsts_.at(&code); }

LocationId Sites::location(SiteId id) const {
  const Instr* instr = sites_[id].step->instr;
  return instr != nullptr ? instr->location : sites_[id].code->function.location;
}

PipeType Sites::pipe(SiteId id) const {
  const Instr* command = sites_[sites_[id].caller].step->instr;
  return command != nullptr ? command->pipe.value_or(PipeType::S) : PipeType::S;
}

LiveRegisters Sites::budget(const Function& body) const {
  if (body.kind != FunctionKind::Threads)
    return {static_cast<int>(part.vf_data_registers), static_cast<int>(part.vf_mask_registers)};
  return {thread_registers(body.max_threads), 0};
}

}  // namespace pypto::profile
