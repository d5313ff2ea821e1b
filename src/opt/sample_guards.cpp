// Where each guard of a register loop compares values that are linear in its counter, it holds in all trips
// if it does in the first two and the last. The second shows that the slopes are small, so that nothing wraps
// in between.
#include <bit>
#include <utility>

#include "opt/geometry.h"
#include "opt/passes.h"
#include "opt/register_loops.h"

namespace pypto::opt {
namespace {

constexpr int64_t kSamples = 3;
constexpr int64_t kMostTrips = int64_t{1} << 18;

// How a value changes from trip to trip, for any fixed trips of the loops inside.
enum class Course : uint8_t {
  Invariant,
  Linear,
  Cursor,   // holds a linear value of this trip or of the one before
  LowBits,  // of a linear value
  Convex,   // a condition that holds between any two trips in which it holds
  Other,
};

class Courses {
 public:
  Courses(const Nesting& nesting, const Instr& loop) : nesting_(nesting), loop_(loop) {
    for (const Instr* instr : nesting.instrs()) {
      if (instr->op == &assign_op() && !nesting.contains(loop, *instr)) outer_.insert(instr->args[0]);
    }
  }

  bool allow_sampling() {
    // The variables of inner loops may take several rounds to settle.
    for (bool changed = true; changed;) {
      changed = false;
      for (const Instr* instr : nesting_.within(loop_).subspan(1)) {
        if (!visit(*instr, changed)) return false;
      }
    }
    return true;
  }

  std::vector<Value*> cursors;

 private:
  Course of(const Value* value) const {
    if (value == loop_.results[0]) return Course::Linear;
    const auto found = courses_.find(value);
    return found != courses_.end() ? found->second : Course::Invariant;
  }

  bool visit(const Instr& instr, bool& changed) {
    Course most = Course::Invariant;
    for (const Value* arg : instr.args) most = std::max(most, of(arg));
    if (instr.op == &kGuard) return most == Course::Invariant || most == Course::Convex;
    if (!instr.regions.empty()) return most == Course::Invariant;
    if (instr.op == &assign_op()) {
      Value* variable = instr.args[0];
      if (outer_.contains(variable)) {
        if (std::ranges::count(cursors, variable) == 0) cursors.push_back(variable);
        most = std::max(most, Course::Cursor);
      }
      if (most > Course::Cursor || (most == Course::Cursor && !is_cursor(*variable))) return false;
      changed |= std::exchange(courses_[variable], most) != most;
    } else if (most != Course::Invariant) {
      courses_[instr.results[0]] = course_of(instr, most);
    }
    return true;
  }

  Course course_of(const Instr& instr, Course most) const {
    using enum ScalarFunction;
    if (instr.op == &copy_op()) return most;
    const Course first = of(instr.args[0]);
    if (instr.op == &kSelect) return first == Course::Invariant ? most : Course::Other;
    const ScalarFunction function = integer_function(*instr.results[0]);
    if (function == Other || instr.args.size() != 2) return Course::Other;
    const bool one_is_invariant = first == Course::Invariant || of(instr.args[1]) == Course::Invariant;
    if (instr.lanes->dtype == DType::Bool) {
      const bool keeps = function == And || (function == Or && one_is_invariant);
      return keeps && most == Course::Convex ? most : Course::Other;
    }
    if (is_comparison(function)) {
      const bool is_convex =
          function != NotEqual &&
          (most <= Course::Cursor || (most == Course::LowBits && function == Equal && one_is_invariant));
      return is_convex ? Course::Convex : Course::Other;
    }
    if (most != Course::Linear) return Course::Other;
    if (function == Add || function == Subtract || (function == Multiply && one_is_invariant)) return most;
    const Value* mask = instr.args[1];
    const bool takes_low_bits = function == And && mask->is_constant() &&
                                std::has_single_bit(static_cast<uint64_t>(mask->integer) + 1);
    return takes_low_bits ? Course::LowBits : Course::Other;
  }

  const Nesting& nesting_;
  const Instr& loop_;
  std::unordered_set<const Value*> outer_;  // variables that are assigned outside the loop too
  std::unordered_map<const Value*, Course> courses_;
};

// Returns the code that goes before the loop.
Region sample(Unit& unit, Instr& loop, const Args& cursors) {
  Region before;
  Writer w(unit, before, loop);
  const Term trips = w(loop.args[1]);
  const Term skips = trips.is_between(kSamples + 1, kMostTrips);
  loop.args[1] = skips.choose(kSamples, trips);
  Args earlier;
  for (size_t i = 0; i < cursors.size(); ++i) earlier.push_back(w.variable(w(0)));

  Value* counter = std::exchange(loop.results[0], unit.new_value(loop.results[0]->type));
  loop.results[0]->producer = &loop;
  Region head;
  w.inside(head, [&] {
    const Term skipped = (skips & w(loop.results[0]).equals(kSamples - 1)).choose(trips - kSamples, 0);
    counter->producer = w.add(copy_op(), {skipped + loop.results[0]});
    counter->producer->results = {counter};
    for (size_t i = 0; i < cursors.size(); ++i) {
      const Term now = w.read(cursors[i]);
      w.assign(cursors[i], now + (now - w.read(earlier[i])) * skipped);
      w.assign(earlier[i], now);
    }
  });
  loop.regions[0].insert(loop.regions[0].begin(), head.begin(), head.end());
  return before;
}

}  // namespace

void sample_guards(Unit& unit) {
  Region& body = unit.precondition.body;
  const Nesting nesting(body);
  std::vector<std::pair<Instr*, Args>> sampled;
  for (Instr* loop : nesting.instrs()) {
    if (!is_counted_register_loop(*loop, nesting) ||
        (loop->args[1]->is_constant() && loop->args[1]->integer <= kSamples))
      continue;
    if (Courses courses(nesting, *loop); courses.allow_sampling())
      sampled.emplace_back(loop, std::move(courses.cursors));
  }
  for (const auto& [loop, cursors] : sampled) {
    const Region before = sample(unit, *loop, cursors);
    auto& region = const_cast<Region&>(nesting.region(*loop));
    region.insert(std::ranges::find(region, loop), before.begin(), before.end());
    unit.applied(*loop, {"its accesses are tested for three trips, which stand for all"});
  }
}

}  // namespace pypto::opt
