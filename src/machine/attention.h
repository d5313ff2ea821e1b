// What a core's listener can do without for now. Only one that listens alone may ask for less.
#pragma once

#include "machine/core.h"

namespace pypto {

struct Attention {
  static Attention& of(Core& core) { return core.attachments.get<Attention>(); }

  // The VF call that has just begun may run unobserved, and so as machine code.
  bool skips_call = false;
  // In a body, the steps that only compute or jump need no `began` and `ended`. In a SIMT function, nor does
  // the arrival at a barrier, and no step needs `began`.
  bool skips_computing = false;

  // The running step has garbage among its inputs, so their values may mislead.
  bool takes_garbage = false;
  bool has_doubts = false;
};

// Call it before reporting on the values of a step's inputs. If it is true, do not: the checker will
// run the step again without the garbage.
inline bool may_be_garbage(const Exec& x) {
  Attention& attention = Attention::of(*x.core);
  attention.has_doubts |= attention.takes_garbage;
  return attention.takes_garbage;
}

inline bool only_computes(const Step& step) {
  return step.kind != StepKind::Op || step.instr->op->has(Trait::Pure);
}

}  // namespace pypto
