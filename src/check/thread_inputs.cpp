#include "check/thread_inputs.h"

#include <algorithm>

#include "ir/control.h"
#include "ir/thread_ops.h"

namespace pypto::check {
namespace {

constexpr size_t kShuffledValue = 0;
constexpr size_t kStoredValue = 2;
// Each takes data once more round the loops. The limit keeps the time linear.
constexpr int kMostPasses = 8;

bool only_computes(const Instr& instr) {
  const ThreadOp op = thread_op(instr);
  return is_assignment(instr) || op == ThreadOp::LinearThreadIdx ||
         (instr.op->has(Trait::Pure) && !instr.op->has(Trait::OnlyObserved) && op != ThreadOp::Shuffle);
}

// What comes from no operand, and is not the thread's place in the grid, may be anything.
bool reads_data(const Instr& instr) {
  const ThreadOp op = thread_op(instr);
  return op == ThreadOp::Load || (op == ThreadOp::Other && instr.args.empty());
}

// Follows loaded data through values and through the branches that they steer.
class DataTracer {
 public:
  void trace(const Region& region, bool is_steered) {
    for (const Instr* instr : region) {
      if (!instr->regions.empty()) trace_construct(*instr, is_steered);
      else if (instr->op != &kExit) trace(*instr, is_steered);
      else if (is_steered) inputs.steered_by_data.insert(instr->target);
    }
  }

  size_t facts() const { return inputs.varying.size() + inputs.steered_by_data.size(); }

  CallInputs inputs;
  std::unordered_set<const Value*> deciding;
  bool is_repeatable = true;

 private:
  bool takes_data(const Instr& instr) const {
    return std::ranges::any_of(instr.args, [&](const Value* arg) { return inputs.varying.contains(arg); });
  }

  void trace_construct(const Instr& construct, bool is_steered) {
    if (is_steered || takes_data(construct)) inputs.steered_by_data.insert(&construct);
    is_steered = inputs.steered_by_data.contains(&construct);
    if (is_steered) inputs.varying.insert(construct.results.begin(), construct.results.end());
    else deciding.insert(construct.args.begin(), construct.args.end());
    for (const Region& region : construct.regions) trace(region, is_steered);
  }

  void trace(const Instr& instr, bool is_steered) {
    const ThreadOp op = thread_op(instr);
    if (is_steered || reads_data(instr) || takes_data(instr))
      inputs.varying.insert(defined_by(instr).begin(), defined_by(instr).end());
    if (only_computes(instr)) return;
    const bool touches_tile =
        (op == ThreadOp::Load || op == ThreadOp::Store) && instr.args[0]->is(Kind::Tile);
    is_repeatable &= !is_steered && (touches_tile || op == ThreadOp::Shuffle || op == ThreadOp::SyncThreads ||
                                     instr.op->has(Trait::OnlyObserved));
    for (size_t arg = 0; arg < instr.args.size(); ++arg) {
      const bool is_data = (op == ThreadOp::Store && arg == kStoredValue) ||
                           (op == ThreadOp::Shuffle && arg == kShuffledValue);
      if (is_data || instr.args[arg] == nullptr) continue;
      deciding.insert(instr.args[arg]);
      is_repeatable &= !inputs.varying.contains(instr.args[arg]);
    }
  }
};

}  // namespace

std::optional<CallInputs> thread_inputs(const Function& function) {
  DataTracer tracer;
  for (int pass = 0;; ++pass) {
    const size_t known = tracer.facts();
    tracer.trace(function.body, false);
    if (!tracer.is_repeatable || pass == kMostPasses) return std::nullopt;
    if (tracer.facts() == known) break;
  }
  add_sources(function, tracer.deciding);
  CallInputs& inputs = tracer.inputs;
  for (size_t arg = 0; arg < function.parameters.size(); ++arg) {
    const Value* const parameter = function.parameters[arg];
    if (parameter->is(Kind::Record)) return std::nullopt;
    if (!parameter->is(Kind::Scalar) || tracer.deciding.contains(parameter)) inputs.deciding.push_back({arg});
  }
  walk(function.body, [&](const Instr& instr) {
    const ThreadOp op = thread_op(instr);
    inputs.depends_on_block |= (op == ThreadOp::BlockRank || op == ThreadOp::BlockCount) &&
                               tracer.deciding.contains(instr.results[0]);
  });
  return std::move(inputs);
}

}  // namespace pypto::check
