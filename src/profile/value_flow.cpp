// What the profiler reads off the flow of values through a function.
#include <algorithm>
#include <unordered_map>

#include "ir/operands.h"
#include "ir/thread_ops.h"
#include "profile/sites.h"

namespace pypto::profile {
namespace {

bool takes_any(const Instr& instr, const Values& values) {
  return std::ranges::any_of(instr.args, [&](const Value* arg) { return values.contains(arg); });
}

bool reads_gm(const Instr& instr) {
  return accesses_memory(instr) && !instr.results.empty() && !instr.args[0]->is(Kind::Tile);
}

bool carries_scalars(std::span<const Site> before, std::span<const Site> loop) {
  const auto variable_of = [](const Site& site) {
    return is_assignment(*site.step->instr) ? site.step->instr->args[0] : nullptr;
  };
  Values earlier;
  for (const Site& site : before) earlier.insert(variable_of(site));
  earlier.erase(nullptr);
  const auto reads = [](const Site& site) {
    return site.step->kind == StepKind::Command && !site.step->instr->results.empty();
  };
  return std::ranges::any_of(loop, reads) &&
         std::ranges::any_of(loop, [&](const Site& site) { return earlier.contains(variable_of(site)); });
}

}  // namespace

Values values_derived(const Code& code, const std::function<bool(const Instr&)>& is_source, Values seeds) {
  for (size_t before = SIZE_MAX; before != seeds.size();) {
    before = seeds.size();
    for (const Step& step : code.steps) {
      if (step.instr == nullptr || !(takes_any(*step.instr, seeds) || is_source(*step.instr))) continue;
      for (const Value* value : defined_by(*step.instr)) seeds.insert(value);
    }
  }
  return seeds;
}

void find_read_results(std::span<Site> body) {
  Values taken;
  for (const Site& site : body.first(body.size() - 1))
    taken.insert(site.step->instr->args.begin(), site.step->instr->args.end());
  for (Site& site : body.first(body.size() - 1))
    site.is_read = std::ranges::any_of(site.step->instr->results,
                                       [&](const Value* result) { return taken.contains(result); });
}

// A tile that the body stores to before it loads from it counts as overwritten.
void find_tile_uses(Site& call) {
  const Code& body = *call.step->callee;
  const auto& parameters = body.function.parameters;
  for (const Step& step : body.steps) {
    for (size_t arg = 0; step.instr != nullptr && arg < step.instr->args.size(); ++arg) {
      const auto position = std::ranges::find(parameters, step.instr->args[arg]) - parameters.begin();
      if (position >= std::min<int64_t>(std::ssize(parameters), 64) || !parameters[position]->is(Kind::Tile))
        continue;
      const uint64_t bit = uint64_t{1} << position;
      const Use use = use_of(*step.instr, arg);
      if (use != Use::Writes && use != Use::Ignores && (call.writes & bit) == 0) call.reads |= bit;
      if (is_written(use)) call.writes |= bit;
    }
  }
}

// The outermost loops whose bounds depend on the block, or without such loops the outermost of all.
void find_shared_loops(std::span<Site> program, SiteId first) {
  static const OpDef& kIndex = required_op("get_block_idx");
  static const OpDef& kCount = required_op("get_block_num");
  const Values of_block = values_derived(
      *program.front().code, [](const Instr& instr) { return instr.op == &kIndex || instr.op == &kCount; });
  const auto is_by_block = [&](const Site& site) {
    return site.step->kind == StepKind::ForNext && takes_any(*site.step->instr, of_block);
  };
  const bool any_is_by_block = std::ranges::any_of(program, is_by_block);
  for (size_t end = program.size(); end-- > 0;) {
    Site& site = program[end];
    if (site.shared_loop != kNoSite || !(any_is_by_block ? is_by_block(site) : is_back_edge(*site.step)))
      continue;
    const size_t start = site.step->target - (site.step->kind == StepKind::ForNext ? 1 : 0);
    for (size_t pc = start; pc <= end; ++pc) program[pc].shared_loop = first + static_cast<SiteId>(end);
    site.is_by_block = any_is_by_block;
    site.carries_scalars = carries_scalars(program.first(start), program.subspan(start, end - start));
  }
}

// A warp sends off the reads of a basic block together, unless one needs the result of another.
void find_thread_dependences(std::span<Site> body) {
  const Values loaded = values_derived(*body.front().code, accesses_memory);
  std::unordered_map<const Value*, int16_t> depths;
  for (Site& site : body.first(body.size() - 1)) {
    const Instr& instr = *site.step->instr;
    site.follows_data = accesses_memory(instr) ? loaded.contains(instr.args[1]) : takes_any(instr, loaded);
    if (site.step->kind != StepKind::Op || is_barrier(thread_op(instr))) {
      depths.clear();
      continue;
    }
    int16_t depth = 0;
    for (const Value* arg : instr.args) {
      if (const auto found = depths.find(arg); found != depths.end()) depth = std::max(depth, found->second);
    }
    if (reads_gm(instr)) site.load_depth = ++depth;
    for (const Value* value : defined_by(instr)) depths[value] = depth;
  }
}

}  // namespace pypto::profile
