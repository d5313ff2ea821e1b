#include "check/rules/phase_rules.h"

#include <algorithm>

#include "check/analysis.h"

namespace pypto::check {
namespace {

constexpr FindingCode kMismatch{"undefined-operation", "PHASE_MISMATCH"};
constexpr FindingCode kHang{"deadlock", "PHASE_DEADLOCK"};

bool is_accumulator(const Value* value) {
  return value != nullptr && value->is(Kind::Tile) && value->type.space == MemorySpace::Acc;
}

}  // namespace

void PhaseRules::ended(const Exec& x) {
  const std::vector<Value*>& args = x.instr().args;
  const size_t acc = std::ranges::find_if(args, is_accumulator) - args.begin();
  if (acc == args.size()) return;
  if (x.status != Exec::Status::Done) {
    waiting_[x.pipe] = x.instr().location;
    return;
  }
  waiting_.erase(x.pipe);
  const auto given = std::ranges::find_if(args, is_phase);
  const auto phase = given != args.end() ? static_cast<AccPhase>((*given)->integer) : AccPhase::Unspecified;
  const bool is_phased = phase != AccPhase::Unspecified;
  Sum& sum = sums_.try_emplace({x.tile(acc).declaration, x.tile(acc).slot}, Sum{is_phased}).first->second;
  if (sum.is_phased != is_phased) {
    x.report(Severity::Error, kMismatch, {x.name_of(acc), " is used both with and without a phase"},
             {"give every product and every read of it a phase, or none"});
  }
  if (x.pipe != PipeType::M) sum.unread.reset();
  else if (is_phased) multiplied(x, phase, sum);
}

void PhaseRules::multiplied(const Exec& x, AccPhase phase, Sum& sum) const {
  const bool accumulates = is_accumulator(&x.value(1));
  if (accumulates && x.tile(1).address != x.tile(0).address) {
    x.report(Severity::Error, kMismatch,
             {"this adds to ", x.name_of(0), ", but names ", x.name_of(1), " as its sum"},
             {"pass the same tile as 'dst_tile' and 'acc_tile'"});
  } else if (accumulates != sum.is_open) {
    x.report(Severity::Error, kMismatch,
             {"the sum in ", x.name_of(0), accumulates ? " starts by accumulating" : " is restarted midway"},
             {"start with pl.matmul, go on with pl.matmul_acc, and give only the last step AccPhase.Final"});
  }
  sum.is_open = phase == AccPhase::Partial;
  if (phase == AccPhase::Final) sum.unread = x.instr().location;
}

void PhaseRules::core_ended() const {
  for (const auto& [tile, sum] : sums_) {
    if (!sum.unread) continue;
    context_.findings.add({kHang, Severity::Error, *sum.unread}, [location = *sum.unread] {
      return Wording{"this product is final, but nothing reads it, so the next one there would hang",
                     "take it out with phase=STPhase.Final",
                     {{location, ""}}};
    });
  }
}

void PhaseRules::deadlocked() const {
  for (const auto& [pipe, place] : waiting_) {
    context_.findings.add(
        {kHang, Severity::Error, place}, [is_product = pipe == PipeType::M, location = place] {
          return Wording{is_product ? "this product waits for ever for an earlier result to be taken out"
                                    : "this read waits for ever for a final product",
                         "end each sum with AccPhase.Final, and its reads with STPhase.Final",
                         {{location, ""}}};
        });
  }
}

}  // namespace pypto::check
