// Structs. One that is never written is read where it lies, and a small one becomes its words.
#include <algorithm>

#include "ir/operands.h"
#include "opt/lower/lowering.h"

namespace pypto::opt {
namespace {

constexpr int64_t kMaxWords = 64;
constexpr size_t kFirstWord = sizeof(RecordCell);

bool is_part(const Value* record) {
  static const OpDef& at = required_op("record.at");
  return is_made_by(record, at);
}

// A parameter of an inlined vector function.
bool is_alias(const Lowering& l, const Value* record) {
  return record->role == Role::Parameter && record->owner != &l.unit.subject.code->function;
}

// The struct whose cell holds the bytes. Null if it was chosen at run time.
Value* whole_of(const Lowering& l, Value* record) {
  static const OpDef& pick = required_op("pick");
  while (is_part(record) || is_alias(l, record)) record = is_part(record) ? field(record, 0) : record->source;
  return is_made_by(record, pick) ? nullptr : record;
}

bool is_read_only(const Lowering& l, const Value* whole) {
  bool is_changed = whole->role != Role::Parameter;
  const std::function<void(const Instr&)> visit = [&](const Instr& instr) {
    if (instr.callee != nullptr) return walk(instr.callee->body, visit);
    for (size_t i = 0; i < instr.args.size(); ++i) {
      if (instr.args[i] == nullptr || !instr.args[i]->is(Kind::Record) || !is_written(use_of(instr, i)))
        continue;
      const Value* target = whole_of(l, instr.args[i]);
      is_changed |= target == nullptr || target == whole;
    }
  };
  if (!is_changed) walk(l.unit.subject.code->function.body, visit);
  return !is_changed;
}

int64_t word_count(const Value* record) { return ceil_div(record->type.bytes, 8); }

// From the start of the whole. A part's word holds what its cell does: the distance between the two cells.
Term offset_in_record(Lowering& l, Value* record) {
  while (is_alias(l, record)) record = record->source;
  if (!is_part(record)) return l.w(0);
  const Code& code = *l.unit.subject.code;
  const Value* whole = whole_of(l, record);
  const bool share_frame = record->owner == &code.function && whole->owner == &code.function;
  return l.word(record, 0) + (share_frame ? int64_t{code.cell(*record)} - code.cell(*whole) : 0);
}

bool take_part(Lowering& l, const Instr& instr) {
  Value* part = instr.results[0];
  if (whole_of(l, part) == nullptr) return l.refuse({"its struct is chosen at run time"});
  const Term offset = offset_in_record(l, instr.args[0]) + l.get(instr.args[1]);
  l.set_word(part, 0, l.w(0));
  l.set_word(part, 0, offset - offset_in_record(l, part));
  return true;
}

struct Field {
  Value* whole;
  Term offset;
  DType dtype;
};

std::optional<Field> field_of(Lowering& l, const Instr& instr) {
  Value* whole = whole_of(l, instr.args[0]);
  if (whole == nullptr) return std::nullopt;
  const DType dtype = instr.args[2]->dtype();
  const Term offset = offset_in_record(l, instr.args[0]) + l.get(instr.args[1]);
  l.require(offset.is_between(0, whole->type.bytes - width(dtype)) & offset.is_multiple_of(width(dtype)));
  return Field{whole, offset, dtype};
}

bool get(Lowering& l, const Instr& instr) {
  const std::optional<Field> read = field_of(l, instr);
  if (read && is_read_only(l, read->whole)) {
    // Clamped, since a pure instruction may run ahead of the guard.
    const Term offset = read->offset.max(0).min(read->whole->type.bytes - width(read->dtype));
    l.set(instr.results[0], l.w.pure(kReadConstant, {l.cell_address(*read->whole) + kFirstWord + offset},
                                     Type::scalar(read->dtype)));
    return true;
  }
  Args words = read ? record_contents(l, read->whole) : Args{};
  if (words.empty()) return l.refuse({"its struct is large, or chosen at run time"});
  words.insert(words.begin(), read->offset >> 3);
  const Term word = l.w(l.w.pure(kPick, words, Type::scalar(DType::Int64)));
  l.set(instr.results[0], l.w.pure(kFromBits, {word >> (read->offset & 7) * 8}, Type::scalar(read->dtype)));
  return true;
}

bool set(Lowering& l, const Instr& instr) {
  // Whether the caller sees the write is the reference machine's to say.
  if (instr.args[0]->owner->kind != FunctionKind::Program) return l.refuse({"it writes to a struct"});
  const std::optional<Field> written = field_of(l, instr);
  Args words = written ? record_contents(l, written->whole) : Args{};
  if (words.empty()) return l.refuse({"its struct is large, or chosen at run time"});
  const Term shift = (written->offset & 7) * 8;
  const Term bits = l.w(l.w.pure(kToBits, {l.get(instr.args[3])}, Type::scalar(DType::Int64))) << shift;
  const Term kept = l.w(-1) - (l.w(~uint64_t{0} >> (64 - 8 * width(written->dtype))) << shift);
  for (size_t i = 0; i < words.size(); ++i)
    words[i] = (written->offset >> 3).equals(i).choose((l.w(words[i]) & kept) | bits, words[i]);
  set_record_contents(l, written->whole, words);
  return true;
}

bool create(Lowering& l, const Instr& instr) {
  Value* record = instr.results[0];
  if (word_count(record) > kMaxWords) return l.refuse({"its struct is large"});
  set_record_contents(l, record, Args(word_count(record), l.w(0)));
  return true;
}

const Rules kRules{{"record.new", create},
                   {"array.new", create},
                   {"record.at", take_part},
                   {"record.get", get},
                   {"record.set", set}};

}  // namespace

Args record_contents(Lowering& l, Value* record) {
  Args words;
  if (whole_of(l, record) != record || word_count(record) > kMaxWords) return words;
  for (int64_t i = 0; i < word_count(record); ++i) words.push_back(l.word(record, kFirstWord + 8 * i));
  return words;
}

void set_record_contents(Lowering& l, Value* record, const Args& words) {
  for (size_t i = 0; i < words.size(); ++i) l.set_word(record, kFirstWord + 8 * i, words[i]);
}

}  // namespace pypto::opt
