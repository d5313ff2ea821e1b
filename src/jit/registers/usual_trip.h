// Nearly every trip of an innermost loop has full masks and stays inside its windows. One test decides that
// from scalars alone, and the trip's vector code then runs without a mask or a branch. Where addresses and
// counts move steadily, the same test also says how many further trips need none.
#pragma once

#include <map>
#include <memory>
#include <set>

#include "jit/registers/progressions.h"

namespace pypto::jit::registers {

class Body;

class UsualTrip {
 public:
  // A load or a store, as in the trip that is tested. Offsets count bytes in its tile's window.
  struct Access {
    const Instr* instr;
    Operand pointer;
    Operand offset;
    Operand bytes;
    int64_t alignment;
    Operand readable;                 // just before it
    std::optional<Operand> writable;  // of a store that may make more readable
    Operand slope = i64(0);
  };

  // Emits the test, by going through the start of the loop's body once without its vector code.
  void probe(Body& body, const Instr& loop, const ValueSet& written);
  bool is_probing() const { return is_probing_; }
  // Null if it has no conditions.
  const std::optional<Operand>& condition() const { return condition_; }
  // Once the test has passed: emits the count of the further trips that it holds for, and tells the windows
  // what all of them will have written. Nothing looks at those before it is so.
  Operand begin(Body& body);

  // While probing.
  void settle(const Access& access, const Operand& is_fine);
  std::map<const Value*, Operand> filled;  // what a tile's window has readable, if that has grown

  // What the test has settled, for the trip that comes `index` after the tested one.
  Operand index = i64(0);
  std::optional<Operand> pointer(const Instr& access) const;
  std::set<const Instr*> full_masks;

 private:
  // What the probe met, and the scalars that it took.
  struct Met {
    const Instr* instr;
    std::vector<const Progressions::Term*> terms;  // for each argument
  };

  void require(const Operand& condition);
  bool follow(Body& body, const Region& region, Progressions& progressions);
  bool count_further_trips(Progressions& progressions);
  bool find_slope(Access& access, const Met& met, Progressions& progressions);
  Operand highest_offset(const Access& access) const;
  void note_fills(Body& body, const Operand& further_trips) const;

  bool is_probing_ = false;
  std::optional<Operand> condition_;
  std::unique_ptr<Progressions> progressions_;  // if the probe has seen the whole body
  std::vector<Access> accesses_;
  std::vector<Met> met_;
};

}  // namespace pypto::jit::registers
