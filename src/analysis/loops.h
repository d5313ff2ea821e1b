// What the course of a loop depends on.
#pragma once

#include "ir/module.h"

namespace pypto {

// Whether another thread or core could end the loop: leaving it depends on memory that it reads.
bool may_poll(const Instr& loop);

// Whether it is a loop that its counter does not bound, or that may be waiting before the counter runs out.
bool is_open_ended(const Instr& loop);

// The scalars that the loop defines and that bear on its path or on its effects. If they, the memory and
// the descriptors repeat at a step of the loop, it will never end by itself.
std::vector<const Value*> loop_state(const Instr& loop);

struct Field {
  const Value* record;
  int64_t offset;
  int64_t bytes;

  bool operator==(const Field&) const = default;
};

// The fields that it assigns, but that bear on neither, as a count of its trips does.
std::vector<Field> idle_fields(const Instr& loop);

}  // namespace pypto
