// The state register of a stream of unaligned loads or stores.
#pragma once

#include "machine/exec.h"

namespace pypto::vf {

// Stores write whole blocks only, and hold the rest back until the stream goes on or is flushed.
struct Stream {
  Byte bytes[kBlockBytes];
  int64_t held;
  int64_t end;   // the UB address after the bytes held
  int64_t next;  // for loads: one more than the address that it is primed for; 0 if none
};

Type stream_type();

void report_load_of_held_bytes(const Exec& x, int64_t address, int64_t bytes);

// At the end of a call of a vector function.
void report_unflushed_stores(const Exec& x);

}  // namespace pypto::vf
