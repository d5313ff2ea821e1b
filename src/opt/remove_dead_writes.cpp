// A read of UB either sees just the write before it, or is exposed: then it may see any earlier write to its
// tile, or the zeros that the buffer starts with. A write that no read can see is dead. A command may
// see any.
#include <algorithm>

#include "machine/buffer.h"
#include "opt/geometry.h"
#include "opt/passes.h"

namespace pypto::opt {
namespace {

uint64_t pages_of(Value* place) {
  const Args& tile = root_of(place)->producer->args;
  uint64_t pages = 0;
  for (const Value* address : std::span(tile).subspan(TileArg::Candidates))
    pages |=
        Buffer::pages(MemorySpace::Vec, address->integer, address->integer + tile[TileArg::Bytes]->integer);
  return pages;
}

struct Readers {
  std::unordered_set<const Value*> definitions;
  Args exposed;
};

// Among commands, which do the same, a transfer has only the slot that it uses zeroed.
void expose(Editor& editor, const Instr& access, Value* place, bool is_written) {
  if (!editor.unit.has_commands || access.op != &kCopy) {
    editor.unit.pages_exposed |= pages_of(place);
    return;
  }
  Writer w = editor.before(access);
  w.add(kSettle, {place, w.boolean(is_written)});
}

Readers find_readers(Editor& editor, const Nesting& nesting) {
  Unit& unit = editor.unit;
  const auto reaching = reaching_definitions(unit.function.body, nesting);
  const auto dominating = dominating_definitions(unit.function.body, nesting);
  Coverage coverage(editor);
  const auto assume = [&](const Instr& read, const auto& definitions, Claim claim) -> Value* {
    const auto found = definitions.find(&read);
    if (found == definitions.end() || !unit.may_assume(about(read, claim))) return nullptr;
    Writer w = editor.before(read);
    coverage.guard(w, read, statement_of(read, nesting), found->second,
                   is_dense(w, field(found->second.definition, 0)), about(read, claim));
    return found->second.definition;
  };
  Readers readers;
  for (Instr* read : nesting.instrs()) {
    Value* place = place_read_by(*read);
    if (place == nullptr || !is_in_ub(place)) continue;
    Value* definition = assume(*read, reaching, Claim::Covered);
    if (definition == nullptr) {
      if (std::ranges::count(readers.exposed, root_of(place)) == 0) readers.exposed.push_back(root_of(place));
      if (assume(*read, dominating, Claim::Initialised) == nullptr) expose(editor, *read, place, false);
      continue;
    }
    read->args[read->op == &kCopy ? size_t{CopyArg::Reads} : size_t{AccessArg::Definition}] = definition;
    readers.definitions.insert(definition);
  }
  return readers;
}

}  // namespace

void remove_dead_writes(Unit& unit) {
  const Nesting nesting(unit.function.body);
  Editor editor(unit);
  const bool is_all_seen = !unit.subject.is_last_to_use_ub;
  const Readers readers = is_all_seen ? Readers{} : find_readers(editor, nesting);
  if (is_all_seen) unit.pages_exposed = ~uint64_t{0};
  const size_t commands_end = end_of_commands(nesting);
  for (const Instr* write : nesting.instrs()) {
    Value* place = place_written_by(*write);
    if (place == nullptr || !is_in_ub(place)) continue;
    const bool is_read = readers.definitions.contains(
        write->args[write->op == &kCopy ? size_t{CopyArg::Defines} : size_t{AccessArg::Definition}]);
    const bool is_exposed =
        std::ranges::any_of(readers.exposed, [&](Value* tile) { return may_overlap(tile, place); });
    const bool precedes_command = nesting.position(*write) < commands_end;
    if (is_all_seen || is_read || is_exposed || precedes_command) {
      // Zeros that are written late must not land on it.
      if (unit.has_commands && !is_all_seen) expose(editor, *write, place, true);
      if (!unit.has_commands || is_all_seen || write->op != &kCopy) unit.pages_written |= pages_of(place);
      if (is_exposed && !is_read) unit.declined(*write, {"kept in UB, where a later read may see it"});
    } else {
      editor.erase(*write);
      unit.applied(*write, {"nothing is written to UB"});
    }
  }
}

}  // namespace pypto::opt
