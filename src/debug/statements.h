// Statement marks. In a variant that is compiled for the debugger, `debug.statement number, values...`
// stands before each statement, with the run-time values of the names in scope. The frontend keeps the
// names, under that number.
#pragma once

#include "machine/code.h"

namespace pypto::debug {

constexpr size_t kFirstValue = 1;

bool is_statement(const Step& step);
inline int64_t statement_number(const Step& step) { return step.instr->args[0]->integer; }

// The mark of the statement that holds a place, searching back from a step. Null if the place is in
// another function.
const Step* statement_at(const Code& code, const Step* from, LocationId place);

// The `for` loops round a step, outermost first.
std::vector<const Step*> loops_round(const Code& code, const Step* step);

// How many calls led to a place.
int call_depth(const Module& module, LocationId place);

}  // namespace pypto::debug
