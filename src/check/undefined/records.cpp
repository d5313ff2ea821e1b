#include "check/undefined/records.h"

#include "ir/operands.h"
#include "machine/core.h"

namespace pypto::check {
namespace {

// An element whose origin is the line that will read it.
constexpr Mark kUnset = Origins::kFirstReserved;

bool is_record(const Value* value) { return value != nullptr && value->is(Kind::Record); }

// The bytes that an operand stands for, as addresses in the frame.
Range bytes_of(const Exec& x, size_t operand) {
  const int64_t first = x.as<RecordCell>(operand).get() - x.frame;
  return {first, first + operand_of(x.instr(), operand)->type.bytes};
}

Range field_of(const Exec& x) {
  const int64_t first = bytes_of(x, 0).first + x.integer(1);
  return {first, first + width(x.dtype(2))};
}

// A command that had to wait has a frame of its own.
bool takes_record(const Exec& call, size_t arg) {
  return call.frame == call.core->frame() && is_record(call.step->args[arg]);
}

}  // namespace

bool Records::passes_garbage(const Exec& call) const {
  for (size_t arg = 0; program_.any() && arg < call.step->arg_count; ++arg) {
    const Range bytes = takes_record(call, arg) ? bytes_of(call, arg) : Range{};
    for (int64_t at = bytes.first; at < bytes.end; ++at) {
      if (program_.mark(at) != 0) return true;
    }
  }
  return false;
}

void Records::body_began(const Exec& call) {
  for (size_t arg = 0; program_.any() && arg < call.step->arg_count; ++arg) {
    if (!takes_record(call, arg)) continue;
    body_.copy(call.step->callee->parameters[arg].cell + int64_t{sizeof(RecordCell)}, program_,
               bytes_of(call, arg));
  }
}

Mark Records::read(const Exec& x) {
  const Mark mark = (x.caller != nullptr ? body_ : program_).mark(field_of(x).first);
  return mark != kUnset ? mark : origins_.mark({Cause::UnsetElement, &x.instr(), x.value(0).name});
}

Mark Records::follow(const Exec& x, const FrameMarks& frame) {
  const OpDef* const op = &x.op();
  if (op == ops_.read_field) return read(x);
  if (x.caller != nullptr) return 0;
  if (op == ops_.write_field) {
    program_.set(field_of(x), frame.mark(x.step->cells[3]));
  } else if (op == ops_.new_array) {
    program_.set(bytes_of(x, x.step->arg_count), kUnset);
  } else if (op == ops_.store_shared) {
    shared_.copy(x.integer(1), program_, bytes_of(x, 0));
  } else if (op == ops_.load_shared) {
    program_.copy(bytes_of(x, 0).first, shared_, {x.integer(1), x.integer(1) + x.type(0).bytes});
  } else {
    follow_whole(x);
  }
  return 0;
}

// A struct that is assigned takes the marks of the one that it copies, and a new one has none.
void Records::follow_whole(const Exec& x) {
  const Instr& instr = x.instr();
  std::optional<size_t> source;
  std::optional<size_t> target;
  for (size_t i = 0; i < operand_count(instr); ++i) {
    if (!is_record(operand_of(instr, i))) continue;
    (i >= instr.args.size() || use_of(instr, i) == Use::Writes ? target : source) = i;
  }
  if (!target || x.as<RecordCell>(*target).distance != 0) return;  // it only refers to another
  if (source) program_.copy(bytes_of(x, *target).first, program_, bytes_of(x, *source));
  else program_.set(bytes_of(x, *target), 0);
}

}  // namespace pypto::check
