// Windows and lists of tensors, and the calls that change no value.
#include "machine/launch.h"
#include "opt/lower/lowering.h"

namespace pypto::opt {
namespace {

constexpr size_t kArgument = offsetof(Pointer, argument);
constexpr size_t kOffset = offsetof(Pointer, offset);

bool window(Lowering& l, const Instr& instr) {
  Value* source = instr.args[0];
  Value* view = instr.results[0];
  const bool is_flat = instr.args[1]->is(Kind::Scalar);
  Term first = is_flat ? l.get(instr.args[1]) : l.w(0);
  for (size_t axis = 0; axis < view->type.shape.size(); ++axis) {
    const size_t stride_word = offsetof(Tensor, stride) + 8 * axis;
    const Term stride = l.word(source, stride_word);
    l.set_word(view, stride_word, stride);
    l.set_word(view, offsetof(Tensor, shape) + 8 * axis, l.item(instr.args[2], axis));
    if (is_flat) continue;
    l.require(l.item(instr.args[1], axis).is_near(stride));
    first = first + l.item(instr.args[1], axis) * stride;
  }
  if (bits(view->dtype()) == 4) {
    l.require(first.is_multiple_of(2));
    first = first >> 1;
  }
  const int64_t size = width(view->dtype());
  const Term offset = l.word(source, kOffset) + first * size;
  l.require(first.is_near(size) & offset.is_near());
  l.set_word(view, kArgument, l.word(source, kArgument));
  l.set_word(view, kOffset, offset);
  l.set_word(view, offsetof(Tensor, has_steps), l.w.boolean(false));
  return true;
}

bool list_words(Lowering& l, const Instr& instr) {
  l.set_contents(instr.results[0], l.contents(instr.args[0]));
  return true;
}

// Entry `i` is nearly always the `i`-th tensor that the launch found in the list.
bool resolve(Lowering& l, const Instr& instr) {
  const auto field = [&](Term argument, size_t offset) {
    return l.argument_field(argument, offset, DType::Int64);
  };
  const Term list = l.word(instr.args[0], kArgument);
  const Term entry = l.get(instr.args[1]);
  const Term is_listed = (entry >= 0) & (entry < field(list, offsetof(Argument, listed_count)));
  // Always some argument, since a pure instruction may run ahead of the guard.
  const Term listed = is_listed.choose(field(list, offsetof(Argument, first_listed)) + entry, list);
  l.require(is_listed & field(listed, offsetof(Argument, address)).equals(l.get(instr.args[2])));
  l.set_word(instr.results[0], kArgument, listed);
  l.set_word(instr.results[0], kOffset, field(listed, offsetof(Argument, offset)));
  return true;
}

bool idle(Lowering& l, const Instr& /*instr*/) {
  static const OpDef& clock = required_op("get_cycle");
  return !l.mentions(clock) || l.refuse({"it moves the clock that this kernel reads"});
}

bool succeed(Lowering& l, const Instr& instr) {
  l.require(l.get(instr.args[0]).equals(0));
  return true;
}

const Rules kRules{
    {"tensor_view", window}, {"tensor_list.words", list_words}, {"tensor_list.resolve", resolve},
    {"system.nop", idle},    {"aicpu.return", succeed},
};

}  // namespace
}  // namespace pypto::opt
