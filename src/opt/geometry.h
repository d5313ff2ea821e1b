// Code that tells how accesses and rectangles lie to each other. Addresses are those of UB, or of the host.
#pragma once

#include "analysis/reaching_definitions.h"
#include "opt/writer.h"

namespace pypto::opt {

// Of a tile or a rectangle.
Term start_of(Writer& w, Value* place);
Term end_of(Writer& w, Value* place);
Term extent_of(Writer& w, Value* rect);
// Whether they share no byte. It may be false although they do not.
Term are_apart(Writer& w, Value* a, Value* b);
// Whether its rows follow each other without a gap.
Term is_dense(Writer& w, Value* rect);

// An offset in a tile, as `row * pitch + col`.
struct Position {
  Term row;
  Term col;
};
// The terms of the sum that are multiples of the pitch count rows.
Position split_offset(Writer& w, const Affine& offset, int64_t pitch);
Position position_in(Writer& w, AffineForms& forms, Value* rect, Value* offset);
// Whether so many bytes from there lie in the rectangle: in one row, unless it `is_dense`.
Term lies_in(Writer& w, Value* rect, const Position& position, Term length, Term is_dense);

// Guards that a read sees nothing but its reaching definition, whose rectangle may be taken as dense if that
// holds.
class Coverage {
 public:
  explicit Coverage(Editor& editor) : editor_(editor) {}

  // Returns where the read starts.
  Position guard(Writer& w, const Instr& read, const Instr& statement, const ReachingDefinition& reaching,
                 Term is_dense, const Assumption& assumption);

 private:
  Editor& editor_;
  AffineForms forms_;
  std::map<const Instr*, Value*> frontiers_;  // by the first update
};

// A variable that guards use to follow addresses which only ascend. `sample_guards` can extrapolate it.
Value* new_cursor(Writer& w);
bool is_cursor(const Value& variable);
// Guards that the writes of a statement ascend, and returns the cursor that holds where the latest one ended.
Value* track_frontier(Editor& editor, const Instr& statement, std::span<Instr* const> writes,
                      const Assumption& assumption);
// Whether an access lies at or beyond such a cursor.
Term is_ahead(Writer& w, const Instr& access, Value* frontier);

// The `compute` round an instruction, or else itself.
const Instr& statement_of(const Instr& instr, const Nesting& nesting);

}  // namespace pypto::opt
