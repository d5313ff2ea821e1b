// Commands and VF calls that repeat an earlier one, and so need no replay.
#include <algorithm>
#include <utility>

#include "check/undefined/undefined.h"
#include "machine/core.h"

namespace pypto::check {

bool Undefined::passes_garbage(const Exec& call) {
  if (is_alert_) restore_operands(call);
  const FrameMarks& frame = frame_of(call);
  const auto is_marked = [&](uint32_t cell) { return frame.mark(cell) != 0; };
  return (frame.any() && std::ranges::any_of(std::span(call.step->cells, call.step->arg_count), is_marked)) ||
         records_.passes_garbage(call);
}

bool Undefined::define_written(const Exec& call, const CallFootprint& footprint) {
  BufferMarks& marks = buffers_.of(MemorySpace::Vec, call.core->subblock);
  if (footprint.may_make_garbage || passes_garbage(call) ||
      !std::ranges::all_of(footprint.read, [&](Range range) { return marks.is_defined(range); }))
    return false;
  for (const Range range : footprint.written) marks.define(range);
  return true;
}

bool Undefined::anticipate(const Exec& call, const CallInputs& inputs, const CallFootprint& footprint) {
  if (define_written(call, footprint)) return true;
  if (call.step->callee->lanes > 1 || passes_garbage(call)) return false;
  BufferMarks& marks = buffers_.of(MemorySpace::Vec, call.core->subblock);
  key_.clear();
  key_.add(&footprint);
  for (const size_t arg : inputs.masking) key_.add_bytes(call.cell(arg), width(call.dtype(arg)));
  for (const Range range : footprint.read) key_.add_marks(marks, range, true);
  for (const Range range : footprint.written) key_.add_marks(marks, range, false);
  key_.finish();
  const auto [effect, is_worth_recording] = flows_.find(key_, false);
  if (effect != nullptr) key_.apply(*effect);
  if (is_worth_recording) {
    is_recording_ = true;
    effect_.emplace();
    call_inputs_ = &inputs;
  }
  return effect != nullptr;
}

// Makes `key_`, if the command can stand for others. Where in GM it works does not matter.
bool Undefined::name_command(const Exec& x) {
  const auto is_unique = [](const Touched& one) { return !one.is_regular || one.access.is_atomic; };
  if (marks_values_ || x.caller != nullptr || x.pipe == PipeType::S || marked_operands_ != 0 ||
      attention_.has_doubts || std::ranges::any_of(touched(), is_unique))
    return false;
  key_.clear();
  key_.add(&x.instr());
  key_.add(*x.control);
  const bool transfers = std::ranges::any_of(touched(), &Touched::in_gm);
  for (size_t arg = 0; arg < x.step->arg_count; ++arg) {
    if (!x.has(arg) || x.value(arg).is_constant()) continue;
    if (x.value(arg).is(Kind::Tile)) key_.add(x.tile(arg));
    else if (!transfers && use_of(x.instr(), arg) == Use::Steers)
      key_.add_bytes(x.cell(arg), value_bytes(x.type(arg), 1));
  }
  for (const Touched& one : touched()) {
    const Span& span = one.access.span;
    key_.add(std::array{one.in_gm() ? std::ssize(one.spots) : one.access.start + span.offset, span.bytes,
                        span.rows, span.pitch, span.planes, span.plane_pitch});
    for (const auto [range, mark] : one.spots) key_.add(std::array<int64_t, 3>{range.first, range.end, mark});
    if (one.in_gm() || (one.access.use == Use::Reads && !one.has_garbage)) continue;
    BufferMarks& marks = buffers_.of(one.access);
    for (const Range range : one.ranges) {
      if (one.has_garbage) key_.add_marks(marks, range & one.bounds, true);
      if (one.access.use != Use::Reads) key_.add_marks(marks, range, false);
    }
  }
  key_.finish();
  return true;
}

bool Undefined::repeat_command(const Exec& x) {
  if (!name_command(x)) return false;
  const auto [effect, is_worth_recording] = flows_.find(key_, true);
  if (is_worth_recording) {
    is_recording_ = true;
    effect_.emplace();
  }
  if (effect == nullptr) return false;
  key_.apply(*effect);
  auto spots = effect->stored.begin();
  for (const Touched& one : touched()) {
    if (one.in_gm() && one.access.use != Use::Reads && spots != effect->stored.end())
      gm_.store(x, one, *spots++, buffers_.narrowest_load);
  }
  return true;
}

// Those that `key_` does not fix.
Replay::Operands Undefined::varying_operands(const Exec& x) const {
  Replay::Operands varying = 0;
  for (size_t arg = 0; arg < x.step->arg_count; ++arg) {
    if (!x.has(arg)) continue;
    const bool is_fixed = x.caller != nullptr
                              ? !x.value(arg).is(Kind::Tile) && !call_inputs_->varying.contains(&x.value(arg))
                              : x.value(arg).is(Kind::Scalar) && use_of(x.instr(), arg) == Use::Steers;
    if (!is_fixed) varying |= Replay::operand(arg);
  }
  return varying;
}

void Undefined::finish_recording() {
  if (!std::exchange(is_recording_, false)) return;
  if (effect_ && !key_.record(*effect_)) effect_.reset();
  flows_.add(key_, std::exchange(effect_, std::nullopt));
}

}  // namespace pypto::check
