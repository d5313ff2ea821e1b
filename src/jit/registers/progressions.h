// How the scalars of a loop's body change from one trip to the next, and for how many trips they go on
// changing by that same amount. All of it is code, which runs before the first of those trips.
#pragma once

#include <deque>

#include "jit/registers/values.h"

namespace pypto::jit::registers {

class Progressions {
 public:
  // A scalar as it is at one point of the trip.
  struct Term {
    const Value* value;
    Operand first;
    bool varies;
    const Instr* instr = nullptr;  // null if the trip starts with it
    std::vector<const Term*> args;
  };

  // `written` are the values that the loop writes.
  Progressions(Values& values, const Instr& loop, const ValueSet& written);

  // While the body's scalar code is emitted: `emit` does that for one instruction, or returns false.
  template <class Emit>
  bool follow(const Instr& instr, const Emit& emit) {
    const std::vector<const Term*> args = terms_of(instr);
    if (!emit()) return false;
    record(instr, args);
    return true;
  }
  const Term& term(const Value* value);

  // After the whole body. What an integer grows by in a trip, as an i64 that may wrap; nothing if that is
  // not steady. The answer holds for `further_trips`, which it may lower.
  std::optional<Operand> slope(const Term& term);
  // Lowers `further_trips` so that an i64 stays in a range that it starts in.
  void keep_within(const Operand& first, const Operand& slope, const Operand& low, const Operand& high);
  void stop_unless(const Operand& condition);
  const Operand& further_trips() const { return further_trips_; }

 private:
  std::vector<const Term*> terms_of(const Instr& instr);
  void record(const Instr& instr, const std::vector<const Term*>& args);
  std::optional<Operand> growth(const Term& end, const Term& start);
  std::optional<Operand> computed_slope(const Term& term);
  std::optional<Operand> unwrapped_slope(const Term& term);
  std::optional<Operand> slope_of_limited(const Term& moving, const Term& limit, std::string_view function);
  Operand wide(const Term& term);

  Emitter& e_ = Emitter::current();
  Values& values_;
  const Instr& loop_;
  const ValueSet& written_;
  Operand step_;
  Operand further_trips_;
  std::deque<Term> terms_;
  std::map<const Value*, const Term*> current_;
  std::map<const Term*, std::optional<Operand>> slopes_;
};

}  // namespace pypto::jit::registers
