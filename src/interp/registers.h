// Runs a VF function, a whole register at a time.
#pragma once

#include "machine/exec.h"

namespace pypto {

// `call` is the command; its arguments are those of `call.step->callee`.
void run_register_function(Exec& call);

// The state for running the steps of the body that `call` calls, in `frame`.
Exec body_exec(const Exec& call, Byte* frame);

// Makes `frame` a new frame of that body, with its arguments as its parameters.
void enter_body(const Exec& call, Byte* frame);

}  // namespace pypto
