// The translation of one vector function, as the code for each of its instructions sees it.
#pragma once

#include "interp/registers.h"
#include "jit/prefetches.h"
#include "jit/registers/usual_trip.h"
#include "jit/registers/values.h"
#include "jit/translate.h"

namespace pypto::jit::registers {

class Body {
 public:
  explicit Body(const Code& code);
  Translation translate();

  // False, having changed no value, if it must be called back.
  bool emit_inline(const Instr& instr);
  // Runs the instruction through its precompiled `run`.
  void call_back(const Instr& instr);
  // Unless `fine` holds, runs a load for the sake of its checks: it faults, or leaves its bytes in UB.
  // The caller ends that path, and then places the label.
  Label rehearse_unless(const Operand& fine, const Instr& load);
  // Starts a path on which the precompiled `run` does all the work, and leaves any result in its
  // cell. The caller emits the other path, and then places the label.
  Label call_back_unless(const Operand& fine, const Instr& instr);

  Operand tile_address(const Value* tile);
  // Points to its `UbWindow`, if the function has them.
  Operand window(const Value* tile) { return windows_.at(tile); }

  bool may_stream_to(const Value* tile) const;

  Emitter e;
  Values values;
  Operand ub;
  UsualTrip trip;  // empty outside one
  std::shared_ptr<NativeRegisterFunction> details = std::make_shared<NativeRegisterFunction>();

 private:
  struct Construct {
    ValueSet written;
    ValueSet escaping;  // those of them that the code after it, or its next trip, may read
    Label end;
    bool has_loop = false;
    bool has_exit = false;
  };

  void take_tiles();
  void survey(const Region& region, const std::vector<const Instr*>& around,
              std::map<const Value*, std::vector<const Instr*>>& makers);
  void emit(const Instr& instr);
  void emit_construct(const Instr& instr);
  void emit_region(const Instr& construct, size_t index);
  void emit_for(const Instr& loop);
  Operand emit_usual_trips(const Instr& loop, const Operand& first, const Values::Known& before);
  void emit_trip(const Instr& loop, const Operand& counter, const Values::Known& before);
  ValueSet loose_accumulators(const Instr& loop);

  const Code& code_;
  CallBacks call_backs_;
  std::unordered_map<const Instr*, Construct> constructs_;
  std::map<const Value*, Operand> tile_addresses_;
  std::map<const Value*, Operand> windows_;
  Prefetches prefetcher_;
};

// Emits an instruction in line. It may return false, having changed no value, to have it called back.
using Inliner = bool (*)(Body& body, const Instr& instr);

// Stands for the name of every operation that applies a lane function to scalars.
constexpr std::string_view kScalarLanes = "scalar.*";

// Defining one at namespace scope enters the inliners, by the names of their operations.
struct Inliners {
  Inliners(std::initializer_list<std::pair<std::string_view, Inliner>> inliners);
};

// Whether every NaN that the instruction leaves in its result is canonical, given that of its target.
bool leaves_canonical_nans(const Instr& instr);

// For `vf.update_mask`: how many lanes an argument asks for, and how many there are.
Operand lane_count(const Operand& argument);
int64_t full_count(const Instr& update);

}  // namespace pypto::jit::registers
