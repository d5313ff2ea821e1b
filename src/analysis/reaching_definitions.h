// Which bytes of UB the places of lowered code may name, and which write each read sees.
#pragma once

#include <unordered_map>

#include "analysis/nesting.h"

namespace pypto {

// For places in UB. Two tiles are the same if they have one address each time that both are used.
bool is_same_tile(Value* a, Value* b);
bool may_overlap(Value* a, Value* b);

// The position from which no `command` can follow, which would see all of UB.
size_t end_of_commands(const Nesting& nesting);

// The latest write before a read that went through the same tile. It may not cover the read.
struct ReachingDefinition {
  Value* definition;
  Instr* statement;  // that wrote it
  std::vector<Value*>
      rivals;  // other tiles that were written since, and that must turn out to lie apart from it
  std::vector<Instr*>
      updates;  // the writes of the read's own statement to the same tile, which it must not see
};

// For each read of UB that has one. A statement is a copy, a `compute`, or an access outside those.
std::unordered_map<const Instr*, ReachingDefinition> reaching_definitions(const Region& body,
                                                                          const Nesting& nesting);
// The same, although other writes may have come since. They have neither rivals nor updates.
std::unordered_map<const Instr*, ReachingDefinition> dominating_definitions(const Region& body,
                                                                            const Nesting& nesting);

}  // namespace pypto
