// What a step gives out.
#include <algorithm>
#include <utility>

#include "check/undefined/mixing.h"
#include "check/undefined/undefined.h"
#include "ops/prelude.h"

namespace pypto::check {
namespace {

// Whether running it again has no effect but on its outputs.
bool can_replay(const Exec& x) {
  const OpDef& op = x.op();
  const bool computes_tiles = x.step->kind == StepKind::Command && x.pipe != PipeType::S;
  return !op.has(Trait::Synchronises) && (op.flow != Flow::Opaque || op.has(Trait::Pure) || computes_tiles);
}

// Calls `visit(cell, value)` for the results and the written arguments that can have marks.
template <class Visit>
void for_each_output(const Exec& x, const Visit& visit) {
  const Instr& instr = x.instr();
  for (size_t i = 0; i < operand_count(instr); ++i) {
    if (is_output(instr, i)) visit(x.step->cells[i], *operand_of(instr, i));
  }
}

std::vector<Spot> spots_of(const Byte* bits, std::span<const Mark> marks) {
  std::vector<Spot> spots;
  for (int64_t at = 0; at < std::ssize(marks); ++at) {
    if (bits[at] == 0) continue;
    if (spots.empty() || spots.back().range.end != at || spots.back().mark != marks[at])
      spots.push_back({{at, at}, marks[at]});
    ++spots.back().range.end;
  }
  return spots;
}

// Sets all bits of the elements that are NaN or infinite, and clears the others.
void find_not_finite(Byte* found, const Byte* values, int64_t size, DType dtype) {
  std::memset(found, 0, size);
  const int64_t step = width(dtype);
  const uint16_t exponent = dtype == DType::Fp16 ? 0x7C00 : 0x7F80;
  for (int64_t at = 0; at + step <= size; at += step) {
    if ((load<uint16_t>(values + at + step - 2) & exponent) == exponent) std::fill_n(&found[at], step, 0xFF);
  }
}

}  // namespace

void Undefined::mark_outputs(const Exec& x) {
  if (!kept_.empty() && x.step->kind == StepKind::Command && x.status == Exec::Status::Done) {
    std::erase_if(kept_, [&](const KeptOperand& kept) { return kept.serial == x.serial; });
    update_alert();
  }
  if (x.step->callee != nullptr || x.step->kind > StepKind::Command) return;
  FrameMarks& frame = frame_of(x);
  const bool had_marks = frame.any();
  attention_.takes_garbage = false;
  if (x.status == Exec::Status::Done) {
    Mark worst = 0;
    if (!has_garbage_) define_outputs(x, frame);
    else if (!repeat_command(x)) worst = follow_garbage(x, frame);
    if (x.pipe == PipeType::MTE2 || attention_.meant_by(x) != nullptr) list_ranges();
    if (x.pipe == PipeType::V && x.caller == nullptr) leftovers_.after_tile_operation(x, touched());
    if (x.pipe == PipeType::MTE2) leftovers_.after_load(x, touched());
    if (const Access* meant = attention_.meant_by(x)) leftovers_.after_partial_write(x, *meant, touched());
    if (&x.op() == shuffle_) mark_shuffled(x, frame);
    if (is_captured_ && context_.options.notes) mark_zeroed(x, frame);
    if (context_.options.numerics) mark_not_finite(x, frame, worst);
  }
  touched_count_ = 0;
  marked_operands_ = 0;
  has_garbage_ = is_captured_ = attention_.has_doubts = false;
  if (frame.any() != had_marks) update_alert();
}

// Returns the gravest mark among the inputs.
Mark Undefined::follow_garbage(const Exec& x, FrameMarks& frame) {
  replayed_steps_.fetch_add(1, std::memory_order_relaxed);
  Worst worst = gather(x);
  if (attention_.has_doubts) replay_.report_again();
  if (can_replay(x) && find_undefined(x, worst)) spread(x, frame, worst);
  else define_outputs(x, frame);
  if (x.caller == nullptr) finish_recording();
  return worst.of_all;
}

// Fills in `undefined_` and `by_nans_`, and notes in the marks whether the step mixes. False if all is
// defined.
bool Undefined::find_undefined(const Exec& x, Worst& worst) {
  by_nans_.clear();
  if (!replay_.follow_garbage(undefined_) || (worst.may_be_nan && !replay_.follow_nans(by_nans_))) {
    effect_.reset();
    return false;
  }
  // The kernel relies on a factor of 0 to drop it, which a NaN survives.
  const bool needs_numbers = add_bits(replay_, undefined_, by_nans_);
  if (effect_ && !is_independent_of_data(replay_, undefined_, varying_operands(x))) effect_.reset();
  if (is_zero(undefined_)) return false;
  const Origin& origin = origins_[worst.of_all];
  if (origin.is_garbage() && origin.mixer == nullptr &&
      (needs_numbers || mixes_garbage(replay_, undefined_, !origin.may_be_padding())))
    worst.of_all = origins_.mixed(worst.of_all, x.instr());
  return true;
}

void Undefined::set_cell(const Exec& x, FrameMarks& frame, uint32_t cell, const Value& value,
                         const Byte* bits, Mark mark) {
  const int64_t size = value_bytes(value.type, x.lanes);
  if (x.lanes == 1 || x.active == ~0U || !value.is(Kind::Scalar))
    return bits != nullptr ? frame.set(cell, {bits, bits + size}, mark) : frame.define(cell);
  // Inactive threads keep their variables.
  const Mark kept = value.role == Role::Variable ? frame.mark(cell) : 0;
  if (kept == 0 && bits == nullptr) return frame.define(cell);
  std::array<Byte, 8 * kWarpSize> merged{};
  if (kept != 0) std::memcpy(merged.data(), frame.bits(cell), size);
  const int64_t lane_bytes = size / kWarpSize;
  for_each_lane(x.active, [&](int lane) {
    for (int64_t at = lane * lane_bytes; at < (lane + 1) * lane_bytes; ++at)
      merged[at] = bits != nullptr ? bits[at] : 0;
  });
  frame.set(cell, std::span(merged).first(size), mark != 0 ? mark : kept);
}

void Undefined::define_outputs(const Exec& x, FrameMarks& frame) {
  if (frame.any())
    for_each_output(x,
                    [&](uint32_t cell, const Value& value) { set_cell(x, frame, cell, value, nullptr, 0); });
  for (const Touched& one : touched()) {
    if (one.access.use == Use::Reads) continue;
    if (one.in_gm()) {
      for (const Range range : one.has_garbage ? one.ranges : std::span<const Range>{})
        gm_.define(one.access.owner, range);
      continue;
    }
    BufferMarks& marks = buffers_.of(one.access);
    if (one.is_regular) marks.define(one.access);
    else std::ranges::for_each(one.ranges, [&](Range range) { marks.define(range); });
  }
}

void Undefined::spread(const Exec& x, FrameMarks& frame, const Worst& worst) {
  // Stale numbers stay numbers, also beside a tail that may hold NaN.
  const bool is_twofold =
      !by_nans_.empty() && worst.of_numbers != 0 && origins_[worst.of_all].may_be_padding();
  for (const Replay::Output& output : replay_.outputs()) {
    const Byte* const bits = &undefined_[output.place.first];
    if (output.touched == nullptr) {
      set_cell(x, frame, x.step->cells[output.operand], *operand_of(x.instr(), output.operand), bits,
               worst.of_all);
      continue;
    }
    marks_.assign(output.place.size(), worst.of_all);
    for (int64_t at = 0; is_twofold && at < output.place.size(); ++at)
      marks_[at] = by_nans_[output.place.first + at] != 0 ? worst.of_all : worst.of_numbers;
    mark_written(x, *output.touched, bits);
  }
}

void Undefined::mark_written(const Exec& x, const Touched& written, const Byte* bits) {
  if (written.in_gm()) {
    for (const Range range : written.has_garbage ? written.ranges : std::span<const Range>{})
      gm_.define(written.access.owner, range);
    std::vector<Spot> spots = spots_of(bits, marks_);
    gm_.store(x, written, spots, buffers_.narrowest_load);
    if (effect_) effect_->stored.push_back(std::move(spots));
    return;
  }
  BufferMarks& buffer = buffers_.of(written.access);
  int64_t at = 0;
  for (const Range range : written.ranges) {
    buffer.write(range, bits + at, &marks_[at]);
    at += range.size();
  }
}

void Undefined::follow_record(const Exec& x) {
  if (x.step->kind > StepKind::Command || x.step->callee != nullptr) return;
  FrameMarks& frame = frame_of(x);
  const Mark mark = records_.follow(x, frame);
  if (mark == 0) return;
  bits_.assign(value_bytes(x.result_type(), x.lanes), x.result_type().dtype == DType::Bool ? 1 : 0xFF);
  frame.set(x.step->cells[x.step->arg_count], bits_, mark);
  update_alert();
}

void Undefined::mark_shuffled(const Exec& x, FrameMarks& frame) {
  if (x.active == ~0U) return;
  const uint32_t cell = x.step->cells[x.step->arg_count];
  const int64_t size = width(x.result_type().dtype);
  bits_.assign(size * kWarpSize, 0);
  for_each_lane(x.active, [&](int lane) {
    const bool exists = ((x.active >> (load<uint32_t>(x.cell(1), lane) % kWarpSize)) & 1U) != 0;
    if (!exists) std::fill_n(&bits_[lane * size], size, 0xFF);
  });
  if (!is_zero(bits_) && frame.mark(cell) == 0)
    frame.set(cell, bits_, origins_.mark({Cause::Shuffled, &x.instr()}));
}

// `best = vf.max(best, x, tail)` looks like a merge, and is none.
void Undefined::mark_zeroed(const Exec& x, FrameMarks& frame) {
  const Instr& instr = x.instr();
  const auto mask = std::ranges::find_if(
      instr.args, [](const Value* arg) { return arg != nullptr && arg->is(Kind::Mask); });
  if (mask == instr.args.end() || instr.results.empty() || !instr.results[0]->is(Kind::Register) ||
      x.op().flow != Flow::Lanewise || std::ranges::find(instr.args, instr.results[0]) == instr.args.end())
    return;
  const Byte* const active = replay_.captured(mask - instr.args.begin());
  const Byte* const before = replay_.captured(instr.args.size());
  const auto size = static_cast<size_t>(width(x.result_type().dtype));
  bits_.assign(kRegisterBytes, 0);
  for (size_t at = 0; at < kRegisterBytes; at += size) {
    const bool is_active = ((active[at / 8] >> (at % 8)) & 1) != 0;
    if (!is_active && !is_zero({before + at, size}) && is_zero({x.result() + at, size}))
      std::fill_n(&bits_[at], size, 0xFF);
  }
  const uint32_t cell = x.step->cells[instr.args.size()];
  if (!is_zero(bits_) && frame.mark(cell) == 0)
    frame.set(cell, bits_, origins_.mark({Cause::Zeroed, &instr, instr.results[0]->name}));
}

// Such values are marked by what they are, not by what they depend on: `exp(-inf)` is a sound 0.
void Undefined::mark_not_finite(const Exec& x, FrameMarks& frame, Mark inherited) {
  if (origins_[inherited].is_garbage()) return;
  const auto mark = [&]() -> Mark {
    if (is_zero(bits_)) return 0;
    return origins_[inherited].cause == Cause::NotFinite ? inherited
                                                         : origins_.mark({Cause::NotFinite, &x.instr()});
  };
  for_each_output(x, [&](uint32_t cell, const Value& value) {
    if (!kFloats.contains(value.dtype()) || value.is(Kind::Mask) || value.is(Kind::State)) return;
    if (origins_[frame.mark(cell)].is_garbage() && x.lanes > 1) return;
    bits_.resize(value_bytes(value.type, x.lanes));
    find_not_finite(bits_.data(), x.frame + cell, std::ssize(bits_), value.dtype());
    set_cell(x, frame, cell, value, bits_.data(), mark());
  });
  for (const Touched& one : touched()) {
    const DType dtype = x.dtype(one.access.arg);
    if (one.access.use == Use::Reads || !kFloats.contains(dtype) || (one.in_gm() && inherited != 0)) continue;
    bits_.resize(one.size());
    Byte* bits = bits_.data();
    for (const Range range : one.ranges) {
      find_not_finite(bits, one.buffer + range.first, range.size(), dtype);
      bits += range.size();
    }
    marks_.assign(bits_.size(), mark());
    mark_written(x, one, bits_.data());
  }
}

}  // namespace pypto::check
