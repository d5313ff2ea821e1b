// What a core's listener can do without for now. Only one that listens alone may ask for less.
#pragma once

#include "machine/core.h"

namespace pypto {

struct Attention {
  static Attention& of(Core& core) { return core.attachments.get<Attention>(); }

  // The body that has just begun may run unobserved, and so as machine code. It must not pause or wait.
  bool skips_call = false;
  // In a body, the steps that only compute or jump need no `began` and `ended`. In a SIMT function, nor does
  // the arrival at a barrier, and no step needs `began`.
  bool skips_computing = false;
  // Then this load of a SIMT function needs no events either, for the rest of its call.
  const Step* ignored_load = nullptr;

  // The running step has garbage among its inputs, so their values may mislead.
  bool takes_garbage = false;
  bool has_doubts = false;

  // Null unless this command has called `mean_to_write`.
  const Access* meant_by(const Exec& x) const {
    return meant_serial == x.serial && x.step->kind == StepKind::Command ? &meant : nullptr;
  }
  uint64_t meant_serial = UINT64_MAX;
  Access meant;
};

// For a command that may have no values for a part of its destination. What it leaves of `span` is undefined.
inline void mean_to_write(const Exec& x, size_t arg, const Span& span) {
  const Access access = x.access(Use::Writes, arg, span);
  if (!x.checking() || !x.fits(access)) return;
  Attention& attention = Attention::of(*x.core);
  attention.meant_serial = x.serial;
  attention.meant = access;
}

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
