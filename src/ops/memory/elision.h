// Leaves out the copies between GM and UB where machine code can work on GM itself.
// See machine/mirrors.h for why that is safe within a core. Between cores it is safe because it is only
// done in kernels whose cores never wait for each other: there, any conflict is a race already.
#pragma once

#include <optional>

#include "machine/exec.h"
#include "machine/mirrors.h"

namespace pypto {

// Of a "store.vec": the bytes, if it is one plain copy that cannot fault.
std::optional<Mirror> stored_mirror(const Exec& store);

// Null unless this core may leave copies out.
Mirrors* mirrors_of(const Exec& x);

// UB, for code that reaches it without `Exec::touch`. If the core has mirrors, it must ask them for each
// range.
Byte* ub_of(const Exec& x);

// The store that is certain to follow the command, if it can be left out.
std::optional<Mirror> next_store(const Exec& command);

// What a function does to its tiles. Bit i stands for argument i.
struct TileUses {
  uint64_t read = 0;
  uint64_t written = 0;
};

// Has the call write straight to GM those of its tiles that the program is certain to store next.
void forward_outputs(const Exec& call, TileUses tiles, Mirrors& mirrors);

}  // namespace pypto
