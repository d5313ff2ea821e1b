// What a step takes in.
#include <algorithm>
#include <bit>

#include "check/footprint.h"
#include "check/rules/axes.h"
#include "check/undefined/undefined.h"
#include "machine/launch.h"
#include "ops/simt/instructions.h"
#include "support/address_lock.h"

namespace pypto::check {
namespace {

// The first active lane of a scalar that has undefined bits, or -1.
int undefined_lane(const Exec& x, size_t arg, const Byte* bits) {
  const int64_t size = width(x.dtype(arg));
  for (uint32_t lanes = x.lanes == 1 ? 1 : x.active; lanes != 0; lanes &= lanes - 1) {
    const int lane = std::countr_zero(lanes);
    if (!is_zero({bits + lane * size, static_cast<size_t>(size)})) return lane;
  }
  return -1;
}

bool addresses_memory(const Instr& instr) {
  return std::ranges::any_of(instr.args,
                             [](const Value* arg) { return arg != nullptr && arg->is(Kind::Tile); });
}

bool updates_in_place(const Exec& x) {
  const Instr& instr = x.instr();
  return !instr.results.empty() && instr.results[0]->is(Kind::Register) &&
         std::ranges::find(instr.args, instr.results[0]) != instr.args.end();
}

void add_surplus(std::vector<Spot>& spots, const Span& span, const Overrun& overrun, Mark mark) {
  for (int64_t row = 0; row < overrun.rows; ++row) {
    // A replay goes by address, and the next row may want some of the same bytes.
    const int64_t end = row + 1 < overrun.rows ? std::min(span.bytes, span.pitch) : span.bytes;
    if (overrun.bytes < end)
      spots.push_back({{row * span.bytes + overrun.bytes, row * span.bytes + end}, mark});
  }
  if (overrun.rows < span.rows) spots.push_back({{overrun.rows * span.bytes, span.rows * span.bytes}, mark});
}

void list(const Access& access, std::vector<Range>& ranges) {
  for_each_range(access, [&](Range range, int64_t /*row*/) { ranges.push_back(range); });
}

// Other cores' atomics may be at work on the same bytes.
void save_bytes(Touched& touched) {
  AddressLock lock;
  for (const Range range : touched.ranges) {
    if (touched.in_gm()) lock.hold(touched.buffer + range.first, range.size());
    touched.before.insert(touched.before.end(), touched.buffer + range.first, touched.buffer + range.end);
  }
}

}  // namespace

Undefined::Undefined(Context& context, LaunchMarks& launch, BlockMarks& buffers, BufferShadows& shadows,
                     Core& core, std::span<const UnassignedRead> unassigned)
    : context_(context),
      attention_(Attention::of(core)),
      origins_(launch.origins),
      gm_(launch.gm),
      flows_(launch.flows),
      replayed_steps_(launch.replayed_steps),
      buffers_(buffers),
      shuffle_(context.ops.shuffle),
      marks_values_(context.options.numerics || context.options.notes),
      records_(context.ops, origins_, buffers.shared_scalars),
      leftovers_(context, origins_, launch.recurrences, buffers, shadows),
      key_(flows_.patterns) {
  mark_unassigned(program_, core.code, unassigned);
  update_alert();
}

FrameMarks& Undefined::frame_of(const Exec& x) {
  if (x.caller != nullptr) return bodies_[x.warp];
  return x.frame == x.core->frame() ? program_ : queued_;
}

void Undefined::update_alert() {
  is_alert_ = marks_values_ || program_.any() || queued_.any() || !kept_.empty() || records_.any_in_body() ||
              std::ranges::any_of(bodies_, &FrameMarks::any);
  made_garbage_ |= runs_threads_ && is_alert_;
  attention_.skips_computing = context_.listens_alone && !is_alert_ && !observes_all_;
}

void Undefined::mark_unassigned(FrameMarks& frame, const Code& code,
                                std::span<const UnassignedRead> unassigned) {
  for (const auto [variable, reader] : unassigned) {
    bits_.assign(value_bytes(variable->type, code.lanes), 0xFF);
    frame.set(code.cell(*variable), bits_, origins_.mark({Cause::Unassigned, reader, variable->name}));
  }
}

// The program may assign them again before the command runs.
void Undefined::keep_operands(const Exec& x) {
  for (size_t arg = 0; arg < x.step->arg_count; ++arg) {
    const uint32_t cell = x.step->cells[arg];
    if (program_.mark(cell) == 0 || !x.value(arg).is(Kind::Scalar)) continue;
    KeptOperand& kept = kept_.emplace_back(KeptOperand{x.serial, arg, 0, program_.mark(cell)});
    std::memcpy(&kept.bits, program_.bits(cell), width(x.dtype(arg)));
  }
}

void Undefined::restore_operands(const Exec& x) {
  if (x.caller != nullptr || x.step->kind != StepKind::Command) return;
  queued_.define_all();
  for (const KeptOperand& kept : x.frame != x.core->frame() ? kept_ : std::span<KeptOperand>{}) {
    if (kept.serial == x.serial)
      queued_.set(x.step->cells[kept.arg], {reinterpret_cast<const Byte*>(&kept.bits), 8}, kept.mark);
  }
}

void Undefined::body_began(const Exec& call, std::span<const UnassignedRead> unassigned, bool observes_all) {
  observes_all_ = observes_all;
  made_garbage_ = !unassigned.empty();
  const Code& code = *call.step->callee;
  runs_threads_ = code.lanes > 1;
  bodies_.resize(code.lanes == 1 ? 1 : block_shape(code.function).warps());
  records_.body_began(call);
  restore_operands(call);
  FrameMarks& outer = frame_of(call);
  if (unassigned.empty() && !outer.any()) return update_alert();
  for (FrameMarks& frame : bodies_) {
    mark_unassigned(frame, code, unassigned);
    for (size_t arg = 0; arg < code.function.parameters.size(); ++arg) {
      const Mark mark = outer.mark(call.step->cells[arg]);
      if (mark == 0) continue;
      bits_.assign(value_bytes(call.type(arg), code.lanes), 0xFF);
      frame.set(code.cell(*code.function.parameters[arg]), bits_, mark);
    }
  }
  update_alert();
}

void Undefined::body_ended() {
  finish_recording();
  if (!is_alert_) return;
  records_.body_ended();
  for (FrameMarks& frame : bodies_) frame.define_all();
  update_alert();
}

void Undefined::capture(const Exec& x) {
  list_ranges();
  if (!is_captured_) replay_.capture(x);
  is_captured_ = true;
}

void Undefined::take_in(const Exec& x, bool may_mislead) {
  capture(x);
  has_garbage_ = true;
  attention_.takes_garbage |= context_.listens_alone && may_mislead;
}

void Undefined::inspect_control(const Exec& x, FrameMarks& frame) {
  const StepKind kind = x.step->kind;
  if (kind != StepKind::Branch && kind != StepKind::ForBegin) return;
  for (size_t arg = 0; arg < x.step->arg_count; ++arg) {
    const uint32_t cell = x.step->cells[arg];
    if (frame.mark(cell) == 0) continue;
    if (const int lane = undefined_lane(x, arg, frame.bits(cell)); lane >= 0)
      origins_.report_use(x, frame.mark(cell),
                          kind == StepKind::Branch ? "as a condition" : "as a loop's bound", lane);
  }
}

void Undefined::inspect_operands(const Exec& x) {
  if (context_.options.notes && x.step->kind == StepKind::Op && updates_in_place(x)) capture(x);
  restore_operands(x);
  FrameMarks& frame = frame_of(x);
  if (!frame.any() || x.step->callee != nullptr) return;
  if (x.step->kind > StepKind::Command) return inspect_control(x, frame);
  for (size_t arg = 0; arg < x.step->arg_count; ++arg) {
    const uint32_t cell = x.step->cells[arg];
    const Mark mark = frame.mark(cell);
    if (mark == 0) continue;
    const Use use = use_of(x.instr(), arg);
    if (use == Use::Writes || use == Use::Ignores) continue;
    if (x.value(arg).is(Kind::Scalar)) {
      const int lane = undefined_lane(x, arg, frame.bits(cell));
      if (lane < 0) continue;
      if (use == Use::Steers) {
        origins_.report_use(
            x, mark, x.dtype(arg) == DType::Bool ? "as a condition" : "as an index, offset or size", lane);
        continue;
      }
    }
    // Which of those lanes count shows only in the access.
    if (use == Use::Steers && x.value(arg).is(Kind::Register) && addresses_memory(x.instr())) continue;
    take_in(x, origins_[mark].is_garbage());
    marked_operands_ |= Replay::operand(arg);
  }
}

void Undefined::check_indices(const Exec& x, const Access& access) {
  FrameMarks& frame = frame_of(x);
  for (size_t arg = 0; arg < x.step->arg_count; ++arg) {
    const uint32_t cell = x.step->cells[arg];
    if (frame.mark(cell) == 0 || use_of(x.instr(), arg) != Use::Steers || !x.value(arg).is(Kind::Register))
      continue;
    const int64_t size = width(x.dtype(arg));
    bool is_used = false;
    access.span.for_each_run([&](int64_t /*offset*/, int64_t lane) {
      is_used |= (lane + 1) * size <= kRegisterBytes &&
                 !is_zero({frame.bits(cell) + lane * size, static_cast<size_t>(size)});
    });
    if (is_used) origins_.report_use(x, frame.mark(cell), "as the index of an active lane");
  }
}

inline Touched& Undefined::record(const Access& access, const Byte* buffer) {
  if (touched_count_ == touched_.size()) touched_.emplace_back();
  Touched& touched = touched_[touched_count_++];
  touched.access = access;
  touched.access.span.row_offsets = nullptr;
  touched.access.span.row_active = nullptr;
  touched.buffer = buffer;
  touched.is_regular = access.span.row_offsets == nullptr && access.span.row_active == nullptr;
  touched.has_garbage = false;
  touched.spots.clear();
  touched.before.clear();
  touched.ranges.clear();
  if (!touched.is_regular || touched.in_gm() || has_garbage_ || marks_values_) list(access, touched.ranges);
  return touched;
}

void Undefined::list_ranges() {
  for (Touched& one : touched()) {
    if (one.is_regular && one.ranges.empty()) list(one.access, one.ranges);
  }
}

void Undefined::accessing_gm(const Exec& x, const Access& access, const Byte* buffer) {
  const bool may_have_garbage = gm_.may_have_garbage(access.owner);
  const bool is_replayed = has_garbage_ || (context_.options.numerics && access.use != Use::Reads);
  if (access.use == Use::Writes) {
    if (may_have_garbage)
      for_each_range(access, [&](Range range, int64_t) { gm_.define(access.owner, range); });
    if (is_replayed) record(access, buffer);
    return;
  }
  const auto overrun = x.pipe == PipeType::MTE2 ? find_overrun(context_, x, access) : std::nullopt;
  if (!may_have_garbage && !is_replayed && !overrun) return;
  Touched& touched = record(access, buffer);
  if (overrun) {
    const std::string& name = context_.launch.parameter_of(access.owner).name;
    add_surplus(touched.spots, access.span, *overrun, origins_.mark({Cause::Surplus, &x.instr(), name}));
  }
  if (may_have_garbage) gm_.read(x, access, touched.ranges, touched.spots);
  touched.has_garbage = !touched.spots.empty();
  if (touched.has_garbage) take_in(x, true);
  if (has_garbage_) save_overwritten();
  else if (x.caller != nullptr && !is_replayed) --touched_count_;  // the step has no other access
}

void Undefined::accessing_tile(const Exec& x, const TileAccess& place, const Byte* buffer) {
  const Access& access = place.access;
  if (is_alert_ && x.lanes == 1 && access.span.row_offsets != nullptr) check_indices(x, access);
  BufferMarks& marks = buffers_.of(access);
  // A step of a body has this one access, so what it takes in is already known.
  const bool is_plain = x.caller != nullptr && !has_garbage_ && !context_.options.numerics;
  if (access.use == Use::Writes) {
    if (is_plain) return marks.define(access);
    record(access, buffer);
    if (has_garbage_) save_overwritten();
    return;
  }
  // An index that leaves its tile is a finding of its own.
  const bool is_bounded = has_bounded_tiles(access.space) && access.span.row_offsets == nullptr &&
                          access.use == Use::Reads && x.lanes == 1 && x.pipe != PipeType::S;
  const Range bounds = is_bounded ? place.own : Range{0, info(access.space).bytes};
  const bool is_defined =
      (place.is_inside && marks.is_defined(place.box->hull())) || marks.is_defined(access, bounds);
  if (is_defined && is_plain) return;
  Touched& touched = record(access, buffer);
  touched.bounds = bounds;
  if (!is_defined) take_garbage(x, touched);
  if (has_garbage_) save_overwritten();
}

void Undefined::take_garbage(const Exec& x, Touched& touched) {
  list_ranges();
  const Param& param = x.op().params[touched.access.arg];
  if (param.use == Use::Steers && !param.is_mask)
    return origins_.report_use(x, gather(x, touched, bits_).of_all, "as an index");
  touched.has_garbage = true;
  made_garbage_ = made_garbage_ || std::ranges::any_of(touched.ranges, [&](Range range) {
                    return !touched.bounds.contains(range);
                  });
  take_in(x, !marks_values_ || origins_[gather(x, touched, bits_).of_all].is_garbage());
}

// What an accumulator held decides whether garbage spoils anything in it.
void Undefined::save_overwritten() {
  const Touched& latest = touched().back();
  if (latest.access.use == Use::Updates) save_bytes(touched().back());
  if (latest.in_gm()) return;
  for (Touched& one : touched()) {
    if (one.access.use != Use::Reads || one.has_garbage || one.in_gm() || !one.before.empty()) continue;
    const auto overwrites = [&](const Touched& other) {
      return other.access.use == Use::Writes && other.buffer == one.buffer &&
             other.access.start == one.access.start;
    };
    if (std::ranges::any_of(touched(), overwrites)) save_bytes(one);
  }
}

}  // namespace pypto::check
