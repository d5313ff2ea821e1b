#include "analysis/threads/splits.h"

#include <algorithm>

#include "analysis/loops.h"
#include "analysis/threads/divergence.h"
#include "analysis/threads/lockstep.h"
#include "ir/thread_ops.h"

namespace pypto {
namespace {

// With narrower rows, too many warps would run twice.
constexpr int64_t kLeastDivisor = 3 * kWarpSize / 2;
constexpr size_t kMaxSplits = 3;
constexpr int kMaxAttempts = 32;

// Without the conversions that leave a number as it is.
const Value& source_of(const Value& value, const DivergenceAnalysis& analysis) {
  const Instr* made = value.producer;
  const bool widens = made != nullptr && scalar_function(*made) == ScalarFunction::Convert &&
                      made->args[0]->is_integer() && made->args[0]->role != Role::Variable &&
                      analysis.fact(*made->args[0]).range.fits(value.dtype());
  return widens ? source_of(*made->args[0], analysis) : value;
}

// Whether the lanes can run it in parts, as far as any of them can tell.
bool is_separable(Splits::Range range, const Structure& structure) {
  bool is_fit = true;
  const auto visit = [&](const Instr& instr) {
    const ThreadOp op = thread_op(instr);
    is_fit &= !is_open_ended(instr) && !is_collective(op) && op != ThreadOp::LinearThreadIdx;
  };
  for (const Instr* instr : range) {
    is_fit &= instr->op != &kExit && !structure.is_escaped(*instr);
    visit(*instr);
    for (const Region& region : instr->regions) walk(region, visit);
  }
  return is_fit && !exchanges_in_lockstep(range);
}

}  // namespace

class SplitFinder {
 public:
  SplitFinder(Splits& splits, const Structure& structure, const DivergenceAnalysis& analysis)
      : splits_(splits), structure_(structure), analysis_(analysis) {}

  void visit(Splits::Range instrs) {
    for (size_t i = 0; i < instrs.size(); ++i) {
      const Instr& instr = *instrs[i];
      const bool is_wanted = is_candidate(instr);
      const auto is_same = [&](Splits::Range range) { return divides_alike(*range.front(), instr); };
      if (const auto same = is_wanted ? std::ranges::find_if(open_, is_same) : open_.end();
          same != open_.end()) {
        splits_.leaders_[&instr] = same->front();
      } else if (is_wanted && open_.size() < kMaxSplits && attempts_++ < kMaxAttempts) {
        const Splits::Range range = closed_range(instrs.subspan(i));
        if (is_separable(range, structure_)) {
          splits_.ranges_[&instr] = open_.emplace_back(range);
          visit(range);
          open_.pop_back();
          i += range.size() - 1;
          continue;
        }
      }
      if (!open_.empty()) splits_.around_[&instr] = open_.back();
      for (const Region& region : instr.regions) visit(region);
    }
  }

 private:
  bool is_candidate(const Instr& instr) const {
    const ScalarFunction function = scalar_function(instr);
    if (function != ScalarFunction::FloorDivide && function != ScalarFunction::Modulo) return false;
    return analysis_.fact(*instr.results[0]).form == Form::Varying && analysis_.divides_consecutive(instr) &&
           analysis_.range_at(instr, 1).high >= kLeastDivisor;
  }

  bool divides_alike(const Instr& a, const Instr& b) const {
    return std::ranges::equal(a.args, b.args, [&](const Value* x, const Value* y) {
      return x->is_constant() && y->is_constant() ? x->integer == y->integer
                                                  : &source_of(*x, analysis_) == &source_of(*y, analysis_);
    });
  }

  // From the first instruction on, as far as any of their results is read.
  Splits::Range closed_range(Splits::Range instrs) const {
    int last_read = 0;
    size_t size = 0;
    do {
      for (const Value* result : instrs[size]->results) {
        const std::vector<const Instr*>& reads = structure_.occurrences(*result).reads;
        if (!reads.empty()) last_read = std::max(last_read, structure_.position(*reads.back()));
      }
    } while (++size < instrs.size() && structure_.position(*instrs[size]) <= last_read);
    return instrs.first(size);
  }

  Splits& splits_;
  const Structure& structure_;
  const DivergenceAnalysis& analysis_;
  std::vector<Splits::Range> open_;
  int attempts_ = 0;
};

Splits::Splits(const Function& body, const Structure& structure, const DivergenceAnalysis& analysis) {
  SplitFinder(*this, structure, analysis).visit(body.body);
}

}  // namespace pypto
