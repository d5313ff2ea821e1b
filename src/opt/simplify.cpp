// One walk replaces each read of a variable by its value. Where paths meet with different values, a new
// variable stands for the phi node. So a variable that is never read is dead wherever it is assigned.
#include <algorithm>
#include <utility>

#include "analysis/slice.h"
#include "opt/numbering.h"
#include "opt/passes.h"

namespace pypto::opt {
namespace {

// A phi node that turns out to be needless is only removed by the next walk.
constexpr int kMaxWalks = 6;

class Simplifier {
 public:
  Simplifier(Unit& unit, bool merges_guards)
      : unit_(unit), merges_guards_(merges_guards), numbering_(unit), known_(unit.value_count()) {}

  // Returns whether another walk would find more.
  bool run(Function& function) {
    Args assigned;
    survey(function.body, assigned);
    rewrite(function.body);
    return found_needless_phi_;
  }

 private:
  // A path to the end of a construct.
  struct Arrival {
    Region* region;
    Args values;
  };
  struct Construct {
    Args variables;  // that it assigns
    bool is_left = false;
    std::vector<Arrival> arrivals;
  };

  void survey(const Region& region, Args& assigned) {
    for (const Instr* instr : region) {
      if (instr->op == &assign_op()) assigned.push_back(instr->args[0]);
      if (instr->op == &kExit) constructs_[instr->target].is_left = true;
      if (instr->regions.empty()) continue;
      Args& inner = constructs_[instr].variables;
      for (const Region& nested : instr->regions) survey(nested, inner);
      std::ranges::sort(inner, {}, &Value::id);
      inner.erase(std::unique(inner.begin(), inner.end()), inner.end());
      assigned.insert(assigned.end(), inner.begin(), inner.end());
    }
  }

  // The value that a variable holds, or that replaces a result.
  Value*& known(const Value* value) { return known_[value->id]; }
  Value* resolved(Value* value) {
    const bool is_replaced = value != nullptr && value->role != Role::Constant && known(value) != nullptr;
    return is_replaced ? known(value) : value;
  }
  Args values_of(const Args& variables) {
    Args values;
    for (const Value* variable : variables) values.push_back(known(variable));
    return values;
  }
  void set_values(const Args& variables, const Args& values) {
    for (size_t i = 0; i < variables.size(); ++i) known(variables[i]) = values[i];
  }

  // Each `visit` returns whether the code after it can be reached.
  bool visit(const Region& region) {
    return std::ranges::all_of(region, [&](Instr* instr) { return visit(*instr); });
  }

  bool rewrite(Region& region, const Writer::Body& first = {}) {
    const Region old = std::exchange(region, {});
    numbering_.open(region);
    if (first) first();
    const bool goes_on = visit(old);
    numbering_.close();
    return goes_on;
  }

  bool visit(Instr& instr) {
    if (instr.op == &assign_op() || instr.op == &copy_op()) {
      Value* value = resolved(instr.args.back());
      ensure(value->role != Role::Variable, {"a variable is read before it is assigned"});
      known(instr.results.empty() ? instr.args[0] : instr.results[0]) = value;
      return true;
    }
    for (Value*& arg : instr.args) arg = resolved(arg);
    if (instr.op == &kExit) {
      arrive(*instr.target, numbering_.region());
      numbering_.append(&instr);
      return false;
    }
    if (instr.op == &kIf) return visit_if(instr);
    if (is_loop(instr)) return visit_loop(instr);
    if (!instr.regions.empty()) return visit_block(instr);
    if (instr.op == &kGuard) {
      const bool is_new = numbering_.is_first(kGuard, merges_guards_ ? Args{instr.args[0]} : instr.args);
      if (is_new && instr.args[0] != unit_.boolean(true)) numbering_.append(&instr);
    } else if (is_numbered(instr)) {
      known(instr.results[0]) = numbering_.value_of(instr);
    } else {
      numbering_.append(&instr);
    }
    return true;
  }

  static bool is_numbered(const Instr& instr) {
    if (!instr.op->has(Trait::Pure) || instr.results.size() != 1) return false;
    return instr.results[0]->is(Kind::Scalar) || instr.results[0]->is(Kind::Pointer) ||
           instr.op == &kLeadingMask;
  }

  void arrive(const Instr& instr, Region& from) {
    Construct& construct = constructs_.at(&instr);
    construct.arrivals.push_back({&from, values_of(construct.variables)});
  }

  Value* new_phi(const Value& variable) {
    Value* phi = unit_.new_value(variable.type, Role::Variable);
    phi->name = variable.name;
    return phi;
  }

  void assign_at_end(Region& region, Value* phi, Value* value, const Instr& like) {
    const bool exits = !region.empty() && region.back()->op == &kExit;
    Writer(unit_, region, like).assign(phi, value);
    if (exits) std::iter_swap(region.end() - 1, region.end() - 2);
  }

  Value* read(Value* phi, const Instr& like) {
    Region one;
    Value* value = Writer(unit_, one, like).read(phi);
    value->name = phi->name;
    numbering_.append(one.front());
    return value;
  }

  // After a construct that is no loop.
  bool join(Instr& instr) {
    const Construct& construct = constructs_.at(&instr);
    const std::vector<Arrival>& arrivals = construct.arrivals;
    const bool is_diamond = instr.op == &kIf && arrivals.size() == 2 && !construct.is_left;
    numbering_.append(&instr);
    for (size_t i = 0; i < construct.variables.size() && !arrivals.empty(); ++i) {
      const auto all = [&](const auto& holds) {
        return std::ranges::all_of(arrivals,
                                   [&](const Arrival& arrival) { return holds(arrival.values[i]); });
      };
      Value* variable = construct.variables[i];
      Value* first = arrivals.front().values[i];
      if (!all([](const Value* value) { return value != nullptr; })) {
        known(variable) = nullptr;
        continue;
      }
      const bool are_usable = all([&](const Value* value) { return numbering_.is_usable(*value); });
      if (are_usable && all([&](const Value* value) { return value == first; })) {
        known(variable) = first;
      } else if (are_usable && is_diamond && variable->is(Kind::Scalar)) {
        known(variable) = numbering_.select(instr.args[0], first, arrivals.back().values[i], instr);
      } else {
        Value* phi = new_phi(*variable);
        for (const Arrival& arrival : arrivals) assign_at_end(*arrival.region, phi, arrival.values[i], instr);
        known(variable) = read(phi, instr);
      }
    }
    return !arrivals.empty();
  }

  bool visit_if(Instr& instr) {
    if (instr.args[0]->is_constant()) return visit(instr.regions[instr.args[0]->integer != 0 ? 0 : 1]);
    const Args& variables = constructs_.at(&instr).variables;
    const Args before = values_of(variables);
    for (Region& region : instr.regions) {
      set_values(variables, before);
      if (rewrite(region)) arrive(instr, region);
    }
    return join(instr);
  }

  bool visit_block(Instr& instr) {
    if (instr.op == &kBlock && !constructs_.at(&instr).is_left) return visit(instr.regions[0]);
    if (rewrite(instr.regions[0])) arrive(instr, instr.regions[0]);
    return join(instr);
  }

  // 0, 1, or 2 for more or unknown.
  static int known_trips(const Instr& loop) {
    if (loop.op != &kFor || !std::ranges::all_of(loop.args, &Value::is_constant)) return 2;
    const auto has_trip = [&](int64_t counter) {
      return in_range(counter, loop.args[1]->integer, loop.args[2]->integer);
    };
    if (!has_trip(loop.args[0]->integer)) return 0;
    int64_t second = 0;
    return !__builtin_add_overflow(loop.args[0]->integer, loop.args[2]->integer, &second) && has_trip(second)
               ? 2
               : 1;
  }

  bool visit_loop(Instr& loop) {
    Construct& construct = constructs_.at(&loop);
    if (known_trips(loop) == 0) return true;
    if (known_trips(loop) == 1 && !construct.is_left) {
      known(loop.results[0]) = loop.args[0];
      return visit(loop.regions[0]);
    }
    const Args& variables = construct.variables;
    const Args initial = values_of(variables);
    Args phis;
    for (size_t i = 0; i < variables.size(); ++i)
      phis.push_back(initial[i] != nullptr ? new_phi(*variables[i]) : nullptr);
    const auto read_phis = [&] {
      for (size_t i = 0; i < variables.size(); ++i)
        known(variables[i]) = phis[i] != nullptr ? read(phis[i], loop) : nullptr;
    };
    Args at_head;
    const bool repeats = rewrite(loop.regions[0], [&] {
      if (loop.op == &kFor) numbering_.note_made_here(*loop.results[0]);
      read_phis();
      at_head = values_of(variables);
    });
    if (repeats) arrive(loop, loop.regions[0]);
    for (size_t i = 0; i < variables.size(); ++i) {
      if (phis[i] == nullptr) continue;
      Writer(unit_, numbering_.region(), loop).assign(phis[i], initial[i]);
      const bool changes = std::ranges::any_of(construct.arrivals, [&](const Arrival& arrival) {
        return arrival.values[i] != at_head[i] && arrival.values[i] != initial[i];
      });
      found_needless_phi_ |= !changes;
      for (const Arrival& arrival : construct.arrivals) {
        if (changes && arrival.values[i] != at_head[i])
          assign_at_end(*arrival.region, phis[i], arrival.values[i], loop);
      }
    }
    numbering_.append(&loop);
    read_phis();
    return true;
  }

  Unit& unit_;
  bool merges_guards_;
  Numbering numbering_;
  Args known_;
  std::unordered_map<const Instr*, Construct> constructs_;
  bool found_needless_phi_ = false;
};

bool has_effect(const Instr& instr) {
  // A `loop` may never end.
  if (!instr.regions.empty()) return instr.op == &kLoop;
  return !instr.op->has(Trait::Pure) && instr.op != &assign_op() && instr.op != &kRead &&
         instr.op != &kSweepLoad && instr.op != &kSweepColumn && instr.op != &kDefinition;
}

void simplify(Unit& unit, Function& function, bool merges_guards) {
  bool again = true;
  for (int walk = 0; again && walk < kMaxWalks; ++walk) {
    again = Simplifier(unit, merges_guards).run(function);
    keep_only(function.body, backward_slice(function.body, [&](const Instr& instr) {
                return has_effect(instr) || (instr.op == &kRead && !unit.has_guarded_accesses);
              }));
  }
}

}  // namespace

void simplify(Unit& unit) { simplify(unit, unit.function, false); }
void simplify_merging_guards(Unit& unit, Function& function) { simplify(unit, function, true); }

}  // namespace pypto::opt
