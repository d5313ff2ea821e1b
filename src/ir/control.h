// The instructions that give a function its structure.
#pragma once

#include "ir/module.h"
#include "ir/op.h"

namespace pypto {

// if condition {then} {else}
inline constexpr OpDef kIf{.name = "if", .params = {param::scalar("condition")}};
// counter = for start, stop, step {body}, as Python's `range`
inline constexpr OpDef kFor{
    .name = "for", .params = {param::integer("start"), param::integer("stop"), param::integer("step")}};
// loop {body}, until an `exit`
inline constexpr OpDef kLoop{.name = "loop"};
// block {body}, only there to be left
inline constexpr OpDef kBlock{.name = "block"};
// Goes on after its target, an enclosing block or loop: `break`, `continue` and `return` alike.
inline constexpr OpDef kExit{.name = "exit"};

inline bool is_loop(const Instr& instr) { return instr.op == &kFor || instr.op == &kLoop; }

}  // namespace pypto
