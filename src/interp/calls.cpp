// The two commands that run a body.
#include "interp/registers.h"
#include "interp/threads.h"
#include "ops/prelude.h"

namespace pypto {
namespace {

void bind_register_call(Call& call) {
  call.instr.callee = call.builder.last_body();
  call.args.clear();
  for (const Value* parameter : call.instr.callee->parameters) {
    if (parameter->is(Kind::Tile) && parameter->type.space != MemorySpace::Vec) {
      reject(Older::Syntax, Newer::InvalidType, {"a vector function cannot take ", describe(*parameter)},
             {"registers are loaded from and stored to Vec tiles only"});
    }
    call.args.push_back(parameter->source);
  }
}

void bind_start(Call& call) {
  if (!call.builder.in_section) {
    reject(Older::Syntax, Newer::InvalidOperation, {"threads can only be started in a Vector section"},
           {"put the launch inside `with pl.section_vector():`"});
  }
  call.instr.callee = call.builder.last_body();
  call.instr.plan = new_thread_plan();
  call.args.clear();
  for (const Value* parameter : call.instr.callee->parameters) call.args.push_back(parameter->source);
}

constexpr OpDef kOps[] = {
    // Calls the body that was built last, with the values that its parameters came from.
    {.name = "call",
     .domain = Domain::Vector,
     .pipe = PipeType::V,
     .params = {ignores("arguments", Takes::Anything).variadic()},
     .traits = Trait::Internal,
     .bind = bind_register_call,
     .run = run_register_function},
    // Starts the body that was built last, with the values that its parameters came from.
    {.name = "simt.start",
     .domain = Domain::Vector,
     .pipe = PipeType::V,
     .params = {ignores("arguments", Takes::Anything).variadic()},
     .traits = Trait::Internal,
     .bind = bind_start,
     .run = run_threads},
};

const OpFamily kFamily{"scalar", "Bodies", kOps};

}  // namespace
}  // namespace pypto
