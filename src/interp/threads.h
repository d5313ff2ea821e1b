// Runs a SIMT function, on whichever engine is ready for it.
#pragma once

#include "machine/exec.h"

namespace pypto {

// `call` is the command; its arguments are those of `call.step->callee`. Threads that wait for another
// core make it pause or wait, and the next attempt goes on from there. That happens only if the callee
// `polls` or has a grid barrier.
void run_threads(Exec& call);

// While checking: the thread in whose loop the core's block was last proved to be stuck.
std::optional<Party> stuck_thread(Core& core);

// The command's plan: room for what the interpreter learns about the body when it first runs it.
std::shared_ptr<const void> new_thread_plan();

}  // namespace pypto
