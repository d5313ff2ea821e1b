// How a body's machine code is called, and how it calls back.
//
// Nothing may unwind through that code, so failures come back as a status. It holds no address of
// ours, so it can be cached on disk.
#pragma once

#include <exception>

#include "machine/exec.h"

namespace pypto {

struct NativeCall {
  explicit NativeCall(Exec& body);

  // Runs `i32 entry(NativeCall*, frame)`, and throws what a call-back caught.
  int32_t enter(void* entry, Byte* frame);

  // The call-backs return nonzero if the code must return at once.
  // Runs step `pc` on the cells of `x->frame`. For a stray access that raises the usual fault.
  int32_t (*run_step)(NativeCall*, uint32_t pc, uint32_t active, int32_t warp);
  // Notices Ctrl-C and the failure of other cores. Call it every so many trips of a loop.
  int32_t (*poll)(NativeCall*);
  const void* facts = nullptr;  // whatever else the kind of body needs

  Exec* x;
  std::exception_ptr failure;
};

}  // namespace pypto
