#include "opt/geometry.h"

namespace pypto::opt {
namespace {

constexpr std::string_view kCursorTag = "cursor";

Term start_of_access(Writer& w, const Instr& access) {
  return start_of(w, access.args[AccessArg::Place]) + access.args[AccessArg::Offset];
}

}  // namespace

Term start_of(Writer& w, Value* place) {
  static_assert(TileArg::Address == 0 && StorageArg::Address == 0);
  const Term root = w.field(root_of(place), 0);
  return is_made_by(place, kRect) ? root + field(place, RectArg::Offset) : root;
}

Term extent_of(Writer& w, Value* rect) {
  return (w.field(rect, RectArg::Rows) - 1) * field(rect, RectArg::Pitch) + field(rect, RectArg::Bytes);
}

Term end_of(Writer& w, Value* place) {
  return start_of(w, place) +
         (is_made_by(place, kRect) ? extent_of(w, place) : w.field(place, TileArg::Bytes));
}

Term are_apart(Writer& w, Value* a, Value* b) {
  const Term one_first = (end_of(w, a) <= start_of(w, b)) | (end_of(w, b) <= start_of(w, a));
  const bool may_interleave = is_made_by(a, kRect) && is_made_by(b, kRect) && root_of(a) == root_of(b) &&
                              field(a, RectArg::Pitch) == field(b, RectArg::Pitch);
  if (!may_interleave) return one_first;
  // Column strips of one array.
  const Term pitch = w.field(a, RectArg::Pitch);
  const Term distance = (w.field(b, RectArg::Offset) - field(a, RectArg::Offset)) % pitch;
  return one_first |
         ((distance >= field(a, RectArg::Bytes)) & (distance + field(b, RectArg::Bytes) <= pitch));
}

Term is_dense(Writer& w, Value* rect) {
  return w.field(rect, RectArg::Bytes).equals(field(rect, RectArg::Pitch));
}

Position split_offset(Writer& w, const Affine& offset, int64_t pitch) {
  const int64_t rest = (offset.constant % pitch + pitch) % pitch;
  Affine rows{{}, offset.constant / pitch - (offset.constant % pitch < 0 ? 1 : 0)};
  Affine cols{{}, rest};
  for (const auto& [value, factor] : offset.terms) {
    if (factor % pitch == 0) rows.terms.push_back({value, factor / pitch});
    else cols.terms.push_back({value, factor});
  }
  return {w.sum(rows), w.sum(cols)};
}

Position position_in(Writer& w, AffineForms& forms, Value* rect, Value* offset) {
  return split_offset(w, forms.of(offset) - forms.of(field(rect, RectArg::Offset)),
                      field(rect, RectArg::Pitch)->integer);
}

Term lies_in(Writer& w, Value* rect, const Position& position, Term length, Term is_dense) {
  const Term rows = w.field(rect, RectArg::Rows);
  const Term bytes = w.field(rect, RectArg::Bytes);
  const Term offset = position.row * field(rect, RectArg::Pitch) + position.col;
  return is_dense.choose(offset.is_between(0, rows * bytes - length),
                         position.row.is_between(0, rows - 1) & position.col.is_between(0, bytes - length)) |
         length.equals(0);
}

Position Coverage::guard(Writer& w, const Instr& read, const Instr& statement,
                         const ReachingDefinition& reaching, Term is_dense, const Assumption& assumption) {
  Value* defined = field(reaching.definition, 0);
  for (Value* rival : reaching.rivals) w.guard(are_apart(w, defined, rival), assumption);
  if (read.op == &kRead) {
    if (!reaching.updates.empty()) {
      Value*& frontier = frontiers_[reaching.updates.front()];
      if (frontier == nullptr) frontier = track_frontier(editor_, statement, reaching.updates, assumption);
      w.guard(is_ahead(w, read, frontier), assumption);
    }
    const Position position = position_in(w, forms_, defined, read.args[AccessArg::Offset]);
    w.guard(lies_in(w, defined, position, w(read.args[AccessArg::Length]), is_dense), assumption);
    return position;
  }
  // Of a copy, the rows between the first and the last lie in it too.
  Value* source = read.args[CopyArg::From];
  const Position first = position_in(w, forms_, defined, field(source, RectArg::Offset));
  const Term more = w.field(source, RectArg::Rows) - 1;
  const int64_t step = field(source, RectArg::Pitch)->integer;
  const int64_t pitch = field(defined, RectArg::Pitch)->integer;
  const Position last = step % pitch == 0 ? Position{first.row + more * (step / pitch), first.col}
                                          : Position{first.row, first.col + more * step};
  for (const Position& row : {first, last})
    w.guard(lies_in(w, defined, row, w.field(source, RectArg::Bytes), is_dense), assumption);
  return first;
}

Value* new_cursor(Writer& w) {
  Value* cursor = w.variable(w(0));
  cursor->type.tag = kCursorTag;
  return cursor;
}

bool is_cursor(const Value& variable) { return variable.type.tag == kCursorTag; }

Value* track_frontier(Editor& editor, const Instr& statement, std::span<Instr* const> writes,
                      const Assumption& assumption) {
  Writer before = editor.before(statement);
  Value* frontier = new_cursor(before);
  for (const Instr* write : writes) {
    Writer w = editor.before(*write);
    const Term length = w(write->args[AccessArg::Length]);
    w.guard(is_ahead(w, *write, frontier), assumption);
    w.assign(frontier, length.equals(0).choose(w.read(frontier), start_of_access(w, *write) + length));
  }
  return frontier;
}

Term is_ahead(Writer& w, const Instr& access, Value* frontier) {
  return (start_of_access(w, access) >= w.read(frontier)) | w(access.args[AccessArg::Length]).equals(0);
}

const Instr& statement_of(const Instr& instr, const Nesting& nesting) {
  const Instr* compute = nesting.around(instr, kCompute);
  return compute != nullptr ? *compute : instr;
}

}  // namespace pypto::opt
