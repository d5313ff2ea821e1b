// The middle end. Each pass rewrites `Unit::function`; passes.cpp lists them in order.
//
// A pass proves what it needs, or adds a guard for it. Guards do not run where they stand: `split_guards`
// collects them into a precondition, which is tested before anything is written. If it holds, the function
// leaves GM exactly as the reference machine would. If not, the reference machine runs.
#pragma once

#include "opt/unit.h"

namespace pypto::opt {

// Stops early if there are obstacles, or assumptions that cannot be tested, or if it is late.
void optimise(Unit& unit);

// See lower/lowering.h.
void lower(Unit& unit);

// Puts the code into SSA form, folds constants, numbers values, hoists pure scalar code out of constructs,
// and removes what is dead. The other passes expect its result.
void simplify(Unit& unit);
// The same, and a guard goes if one before it tests the same.
void simplify_merging_guards(Unit& unit, Function& function);

// Makes register loops count trips from 0, and computes their induction variables from that counter.
void normalise_loops(Unit& unit);
// Follows masks of leading lanes through packing, unpacking and interleaving.
void fold_masks(Unit& unit);
// Writes out the trips of a short loop that only computes.
void unroll_loops(Unit& unit);
// Takes each count of lanes to enable them all, until one is seen not to.
void assume_full_registers(Unit& unit);
// Shortens loads and stores to the bytes of the lanes that masks leave active.
void trim_accesses(Unit& unit);
// Confines each access to its tile, so that the passes after it know which can meet.
void guard_accesses(Unit& unit);
// Cuts a Tile operation into strips of columns where its neighbours work on such strips.
void split_sweeps(Unit& unit);
// Joins neighbouring Tile operations into one sweep, which passes values between them in registers.
void fuse_sweeps(Unit& unit);
// Turns sweeps into register loops.
void lower_sweeps(Unit& unit);
// Reads what was loaded where it lies in GM.
void forward_loads(Unit& unit);
// Writes to GM what is stored next.
void forward_stores(Unit& unit);
// Fetches the bytes of a loop's next load while this one's are worked on.
void insert_prefetches(Unit& unit);
// Leaves out writes to UB that nothing reads any more.
void remove_dead_writes(Unit& unit);
// Splits a register loop into one whose registers are full, and one for the rest.
void peel_tails(Unit& unit);
// Moves the guards, and the scalar code that they need, into `Unit::precondition`.
void split_guards(Unit& unit);
// Tests only three trips of a register loop, where those stand for all.
void sample_guards(Unit& unit);

// Turns each obstacle in a vector function into a reason to call that as a command, if it can be one.
void stop_inlining_at_obstacles(Unit& unit);

// Throws `InternalError` unless the function is well formed.
void verify(const Function& function, std::string_view after);

}  // namespace pypto::opt
