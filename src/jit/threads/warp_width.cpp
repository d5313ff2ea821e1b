#include "jit/threads/warp_width.h"

#include "analysis/loops.h"
#include "analysis/threads/lockstep.h"
#include "jit/threads/compute.h"

namespace pypto::jit {
namespace {

DivergenceAnalysis analyse(const Function& body, const Structure& structure, int width) {
  const DivergenceAnalysis::Engine engine{.width = width, .can_hoist = is_plain_computation};
  DivergenceAnalysis plain(body, structure, engine);
  Splits splits = Target::enables("splitting") ? Splits(body, structure, plain) : Splits();
  return splits.empty() ? std::move(plain) : DivergenceAnalysis(body, structure, engine, std::move(splits));
}

int count_irregular_accesses(const Function& body, const DivergenceAnalysis& analysis) {
  int count = 0;
  walk(body.body, [&](const Instr& instr) {
    if (accesses_memory(instr) && analysis.fact(*instr.args[1]).form == Form::Varying) ++count;
  });
  return count;
}

// A division that cuts a whole warp, but no warp of this width.
const Instr* find_cut(const Function& body, const DivergenceAnalysis& analysis, int width) {
  const Instr* found = nullptr;
  walk(body.body, [&](const Instr& instr) {
    if (found != nullptr || instr.lanes == nullptr || instr.lanes->arity != 2) return;
    const int64_t cut = cut_of(scalar_function(instr), analysis.range_at(instr, 1));
    if (cut % (int64_t{2} * width) == width && analysis.fact(*instr.results[0]).form == Form::Varying)
      found = &instr;
  });
  return found;
}

// Empty if the parts of a warp can run one after the other.
std::string_view need_for_whole_warps(const Function& body) {
  std::string_view need;
  walk(body.body, [&](const Instr& instr) {
    const ThreadOp op = thread_op(instr);
    const bool is_lanewise = op != ThreadOp::Other || !instr.regions.empty() || instr.op == &kExit ||
                             instr.lanes != nullptr || is_plain_computation(instr) ||
                             instr.op->flow == Flow::Lanewise;
    if (!is_lanewise || (is_collective(op) && op != ThreadOp::SyncThreads))
      need = "the lanes of a warp work together";
    if (is_open_ended(instr)) need = "a loop may be waiting for other threads";
  });
  return need.empty() && exchanges_in_lockstep(body.body) ? "lanes may exchange values without a barrier"
                                                          : need;
}

}  // namespace

DivergenceAnalysis analyse_at_best_width(const Function& body, const Structure& structure,
                                         std::set<opt::Remark>& remarks) {
  std::optional<DivergenceAnalysis> best(analyse(body, structure, kWarpSize));
  std::optional<opt::Remark> remark;
  for (int width = kWarpSize / 2; width >= Segments::kLeastLanes && Target::enables("narrow-warps");
       width /= 2) {
    const int irregular = count_irregular_accesses(body, *best);
    const Instr* cut = irregular > 0 ? find_cut(body, *best, width) : nullptr;
    if (cut == nullptr) continue;
    if (const std::string_view need = need_for_whole_warps(body); !need.empty()) {
      remark = {cut->location, "narrow-warps", false, std::string(need)};
      break;
    }
    DivergenceAnalysis narrow = analyse(body, structure, width);
    if (count_irregular_accesses(body, narrow) >= irregular) continue;
    best.emplace(std::move(narrow));
    remark = {cut->location, "narrow-warps", true,
              cat({width, " threads run at a time, and so lie in one row"})};
  }
  if (remark) remarks.insert(*remark);
  return std::move(*best);
}

}  // namespace pypto::jit
