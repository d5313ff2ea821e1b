// Loop partitioning. The counts of lanes in a register loop come from minima and comparisons of values that
// move steadily, and those go one way in all trips but the last few.
#include "opt/passes.h"
#include "opt/register_loops.h"

namespace pypto::opt {
namespace {

using enum ScalarFunction;

// Longer loops are not worth compiling twice.
constexpr size_t kMaxDoubledInstructions = 1500;
// With these no value wraps in the steady trips.
constexpr int64_t kSteepest = int64_t{1} << 20;
constexpr int64_t kMostSteadyTrips = int64_t{1} << 31;

class Peeler {
 public:
  Peeler(Writer& writer, const Nesting& nesting, Instr& loop)
      : w_(writer),
        nesting_(nesting),
        loop_(loop),
        counter_(loop.results[0]),
        steady_trips_(w_(loop.args[1]).min(kMostSteadyTrips)) {}

  bool run() {
    const std::unordered_set<const Value*> feeds_counts = slice_of_counts();
    for (const Instr* instr : loop_.regions[0]) {
      if (!instr->results.empty() && feeds_counts.contains(instr->results[0])) settle(*instr);
    }
    if (!fills_registers_) return false;
    const Term steady = steady_trips_.max(0);
    clone(steady, w_(0), outcomes_);
    clone(w_(loop_.args[1]) - steady, steady, {});
    return true;
  }

 private:
  using Outcomes = std::unordered_map<const Instr*, Value*>;

  std::unordered_set<const Value*> slice_of_counts() const {
    std::unordered_set<const Value*> slice;
    const Region& body = loop_.regions[0];
    for (auto instr = body.rbegin(); instr != body.rend(); ++instr) {
      if ((*instr)->op == &kLaneCount) slice.insert((*instr)->results[0]);
      if (!(*instr)->results.empty() && slice.contains((*instr)->results[0]))
        slice.insert((*instr)->args.begin(), (*instr)->args.end());
    }
    return slice;
  }

  void clone(Term trips, Term first, const Outcomes& outcomes) {
    w_.repeat(trips, [&](Term trip) {
      Cloner cloner(w_);
      cloner.values[counter_] = first + trip;
      for (const Instr* instr : loop_.regions[0]) {
        const auto known = outcomes.find(instr);
        if (known != outcomes.end()) cloner.values[instr->results[0]] = cloner[known->second];
        else cloner.clone(*instr);
      }
    });
  }

  void assume(const Instr& instr, Value* outcome) {
    outcomes_[&instr] = outcome;
    if (outcome->dtype() == DType::Int64) forms_.assume(instr.results[0], forms_.of(outcome));
  }

  // Of `a - b`; 0 if it does not move steadily.
  int64_t slope(Value* a, Value* b) {
    const auto is_steady = [&](const Affine& form) {
      return std::ranges::all_of(form.terms, [&](const Affine::Term& term) {
        return term.value == counter_ ? term.factor > -kSteepest && term.factor < kSteepest
                                      : !nesting_.is_made_in(*term.value, loop_);
      });
    };
    return is_steady(forms_.of(a)) && is_steady(forms_.of(b))
               ? forms_.of(a).factor_of(counter_) - forms_.of(b).factor_of(counter_)
               : 0;
  }

  Term at_first(Value* value) { return w_.sum(forms_.of(value).without(counter_)); }

  // For a difference that falls.
  void while_at_least(Value* a, Value* b, int64_t least) {
    const Term room = at_first(a) - at_first(b) - least;
    steady_trips_ =
        (at_first(a).is_near() & at_first(b).is_near()).choose(steady_trips_.min(room / -slope(a, b) + 1), 0);
  }

  void settle(const Instr& instr) {
    if (instr.op == &kSelect) {
      const auto known = outcomes_.find(instr.args[0]->producer);
      if (known != outcomes_.end()) assume(instr, instr.args[known->second->integer != 0 ? 1 : 2]);
      return;
    }
    if (instr.op == &kLaneCount) return settle_count(instr);
    const ScalarFunction function = integer_function(*instr.results[0]);
    if (function != Minimum && function != Maximum && !is_comparison(function)) return;
    const int64_t pace = slope(instr.args[0], instr.args[1]);
    if (pace == 0) return;
    // Early on, the one that falls is the higher.
    Value* high = instr.args[pace < 0 ? 0 : 1];
    Value* low = instr.args[pace < 0 ? 1 : 0];
    if (!is_comparison(function)) {
      while_at_least(high, low, 0);
      return assume(instr, function == Minimum ? low : high);
    }
    const bool asks_greater = function == Greater || function == GreaterEqual;
    const bool outcome = function == NotEqual || (function != Equal && asks_greater == (pace < 0));
    const bool on_tie = function == Equal || function == LessEqual || function == GreaterEqual;
    while_at_least(high, low, on_tie == outcome ? 0 : 1);
    assume(instr, w_.boolean(outcome));
  }

  void settle_count(const Instr& instr) {
    Value* count = instr.args[0];
    if (forms_.of(count).is_constant()) {
      fills_registers_ = true;
    } else if (slope(count, instr.args[1]) < 0) {
      while_at_least(count, instr.args[1], 0);
      steady_trips_ = (at_first(count) <= UINT32_MAX).choose(steady_trips_, 0);
      assume(instr, instr.args[1]);
      fills_registers_ = true;
    }
  }

  Writer& w_;
  const Nesting& nesting_;
  Instr& loop_;
  Value* counter_;
  Term steady_trips_;
  AffineForms forms_;
  Outcomes outcomes_;
  bool fills_registers_ = false;
};

}  // namespace

void peel_tails(Unit& unit) {
  const Nesting nesting(unit.function.body);
  Editor editor(unit);
  size_t peeled_until = 0;
  for (Instr* loop : nesting.instrs()) {
    if (nesting.position(*loop) < peeled_until || !is_counted_register_loop(*loop, nesting) ||
        std::ranges::count(loop->regions[0], &kLaneCount, &Instr::op) == 0)
      continue;
    Writer w = editor.before(*loop);
    if (nesting.within(*loop).size() > kMaxDoubledInstructions) {
      unit.declined(*loop, {"every trip is masked: the loop is too long to compile twice"});
    } else if (!Peeler(w, nesting, *loop).run()) {
      unit.declined(*loop, {"every trip is masked: its count of lanes does not fall steadily"});
    } else {
      unit.applied(*loop, {"only the tail is masked"});
      editor.erase(*loop);
      peeled_until = nesting.end(*loop);
    }
  }
}

}  // namespace pypto::opt
