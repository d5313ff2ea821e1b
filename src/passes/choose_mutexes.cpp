#include <algorithm>
#include <bit>

#include "machine/spaces.h"
#include "passes/passes.h"

namespace pypto {
namespace {

struct Slot {
  TileDeclaration* tile;
  size_t index;

  int64_t start() const { return tile->addresses[index]; }
  int64_t end() const { return far_add(start(), tile->packed_size()); }
  uint32_t ids() const { return tile->mutexes.empty() ? 0 : tile->mutexes[index]; }
};

std::string name_of(const TileDeclaration& tile) {
  return tile.name.empty() ? describe(tile.type) : cat({"`", tile.name, "`"});
}

uint32_t locked_by_hand(const Function& program) {
  const OpDef* lock = &required_op("mutex.open");
  uint32_t ids = 0;
  walk(program.body, [&](const Instr& instr) {
    if (instr.op == lock && instr.args[0]->is_constant()) ids |= 1U << instr.args[0]->integer;
  });
  return ids;
}

// The id of another slot on exactly the same bytes, or 0.
uint32_t id_of_alias(const Slot& slot, const std::vector<Slot>& all) {
  uint32_t id = 0;
  for (const Slot& other : all) {
    if (other.tile->type.space != slot.tile->type.space || other.end() <= slot.start() ||
        slot.end() <= other.start())
      continue;
    if (other.start() != slot.start() || other.end() != slot.end()) {
      reject(Older::Type, Newer::InvalidVal,
             {"a slot with mutex_ids=\"auto\" partly overlaps ", name_of(*other.tile), " at address ",
              other.start()},
             {"number both by hand: a wide slot can hold the ids of the narrow ones, as in [[4, 5]]"},
             slot.tile->location);
    }
    id |= other.ids();
  }
  if (std::popcount(id) > 1) {
    reject(Older::Type, Newer::InvalidVal,
           {"a slot with mutex_ids=\"auto\" lies on tiles that have several mutex ids"},
           {"number it by hand"}, slot.tile->location);
  }
  return id;
}

void choose_for(Builder& builder, const Function& program) {
  std::vector<Slot> slots;
  uint32_t taken = locked_by_hand(program);
  for (TileDeclaration& tile : builder.module().tiles) {
    for (size_t i = 0; tile.side == program.side && i < tile.addresses.size(); ++i)
      taken |= slots.emplace_back(Slot{&tile, i}).ids();
  }
  const uint32_t available = ~taken;
  uint32_t unused = available;
  for (const Slot& slot : slots) {
    if (!slot.tile->automatic_mutexes) continue;
    uint32_t id = id_of_alias(slot, slots);
    if (id == 0 && unused == 0) {
      if (available == 0)
        reject(Older::Type, Newer::OutOfRange, {"no mutex id is left for mutex_ids=\"auto\""}, {},
               slot.tile->location);
      // Sharing an id only adds order.
      builder.location = slot.tile->location;
      builder.remark(Severity::Note, "portability",
                     {"there are more slots than the ", kMutexCount, " mutex ids, so some share one"});
      unused = available;
    }
    if (id == 0) {
      id = 1U << std::countr_zero(unused);
      unused &= ~id;
    }
    slot.tile->mutexes.resize(slot.tile->addresses.size());
    slot.tile->mutexes[slot.index] = id;
  }
}

}  // namespace

void choose_mutexes(Builder& builder) {
  const Module& module = builder.module();
  if (std::ranges::none_of(module.tiles, &TileDeclaration::automatic_mutexes)) return;
  for (const Function* program : {module.vector_program, module.cube_program}) {
    if (program != nullptr) choose_for(builder, *program);
  }
}

}  // namespace pypto
