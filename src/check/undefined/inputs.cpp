// What a step takes in.
#include <algorithm>
#include <bit>

#include "check/footprint.h"
#include "check/undefined/undefined.h"
#include "machine/core.h"
#include "ops/simt/instructions.h"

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

uint32_t wholly_undefined_lanes(const Exec& x, size_t arg, const Byte* bits) {
  const int64_t size = width(x.dtype(arg));
  uint32_t lanes = 0;
  for (int lane = 0; lane < x.lanes; ++lane) {
    if (std::count(bits + lane * size, bits + (lane + 1) * size, 0xFF) == size) lanes |= 1U << lane;
  }
  return lanes;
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

}  // namespace

Undefined::Undefined(Context& context, Origins& origins, BlockMarks& buffers, BufferShadows& shadows,
                     Core& core, std::span<const UnassignedRead> unassigned)
    : context_(context),
      attention_(Attention::of(core)),
      origins_(origins),
      buffers_(buffers),
      shadows_(shadows),
      shuffle_(context.ops.shuffle) {
  mark_unassigned(program_, core.code, unassigned);
  update_alert();
}

FrameMarks& Undefined::frame_of(const Exec& x) {
  if (x.caller != nullptr) return bodies_[x.warp];
  return x.frame == x.core->frame() ? program_ : queued_;
}

void Undefined::update_alert() {
  is_alert_ = context_.options.numerics || context_.options.notes || program_.any() ||
              std::ranges::any_of(bodies_, &FrameMarks::any);
  attention_.skips_computing = context_.listens_alone && !is_alert_ && !observes_all_;
}

void Undefined::mark_unassigned(FrameMarks& frame, const Code& code,
                                std::span<const UnassignedRead> unassigned) {
  for (const auto [variable, reader] : unassigned) {
    bits_.assign(value_bytes(variable->type, code.lanes), 0xFF);
    frame.set(code.cell(*variable), bits_, origins_.mark({Cause::Unassigned, reader, variable->name}));
  }
}

bool Undefined::has_defined_inputs(const Exec& call, const CallFootprint& footprint) {
  BufferMarks& marks = buffers_.of(MemorySpace::Vec, call.core->subblock);
  return !frame_of(call).any() &&
         std::ranges::all_of(footprint.read, [&](Range range) { return marks.is_defined(range); });
}

void Undefined::body_began(const Exec& call, std::span<const UnassignedRead> unassigned, bool observes_all) {
  observes_all_ = observes_all;
  met_garbage_ = false;
  const Code& code = *call.step->callee;
  bodies_.resize(code.lanes == 1 ? 1 : block_shape(code.function).warps());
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
  if (!is_alert_) return;
  for (FrameMarks& frame : bodies_) frame.define_all();
  update_alert();
}

void Undefined::capture(const Exec& x) {
  if (!is_captured_) replay_.capture(x);
  is_captured_ = true;
}

void Undefined::take_in(const Exec& x, Mark mark) {
  capture(x);
  worst_ = origins_.graver(worst_, mark);
  met_garbage_ = true;
  attention_.takes_garbage = context_.listens_alone && origins_[worst_].cause > Cause::NotFinite;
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
    take_in(x, mark);
    replay_.add_garbage(arg, frame.bits(cell));
    if (x.value(arg).is(Kind::Scalar) && is_integer(x.dtype(arg)))
      garbage_lanes_ |= wholly_undefined_lanes(x, arg, frame.bits(cell));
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

Touched& Undefined::record(const Access& access, const Byte* buffer) {
  if (touched_count_ == touched_.size()) touched_.emplace_back();
  Touched& touched = touched_[touched_count_++];
  touched.access = access;
  touched.access.span.row_offsets = nullptr;
  touched.access.span.row_active = nullptr;
  touched.buffer = buffer;
  touched.garbage.clear();
  touched.ranges.clear();
  for_each_range(access, [&](Range range, int64_t /*row*/) { touched.ranges.push_back(range); });
  return touched;
}

void Undefined::accessing(const Exec& x, const Access& access, const Byte* buffer) {
  if (access.space == MemorySpace::DDR) {
    if (access.use != Use::Reads && (worst_ != 0 || context_.options.numerics)) record(access, buffer);
    if (access.use == Use::Reads &&
        context_.gm.view(access.owner).storage->has_garbage.load(std::memory_order_relaxed))
      take_garbage_from_gm(x, access, buffer);
    return;
  }
  if (is_alert_ && x.lanes == 1 && access.span.row_offsets != nullptr) check_indices(x, access);
  BufferMarks& marks = buffers_.of(access);
  // A step of a body has this one access, so what it takes in is already known.
  const bool is_plain = x.caller != nullptr && worst_ == 0 && !context_.options.numerics;
  if (access.use == Use::Writes) {
    if (is_plain) for_each_range(access, [&](Range range, int64_t /*row*/) { marks.define(range); });
    else record(access, buffer);
    return;
  }
  // An index that leaves its tile is a finding of its own.
  const bool is_bounded = has_bounded_tiles(access.space) && access.span.row_offsets == nullptr &&
                          access.use == Use::Reads && x.lanes == 1 && x.pipe != PipeType::S;
  const Range bounds =
      is_bounded ? context_.range_of(x.tile(access.arg)) : Range{0, info(access.space).bytes};
  bool is_defined = true;
  for_each_range(access, [&](Range range, int64_t /*row*/) {
    is_defined = is_defined && bounds.contains(range) && marks.is_defined(range);
  });
  if (is_defined && is_plain) return;
  Touched& touched = record(access, buffer);
  if (!is_defined) take_garbage(x, touched, bounds);
}

void Undefined::take_garbage(const Exec& x, Touched& touched, Range bounds) {
  const Access& access = touched.access;
  BufferMarks& marks = buffers_.of(access);
  Mark worst = 0;
  std::optional<Mark> unwritten;
  for (const Range range : touched.ranges) {
    const int64_t start = std::ssize(touched.garbage);
    touched.garbage.resize(start + range.size(), 0xFF);
    if (!bounds.contains(range)) {
      const std::string& name = context_.module.tiles[x.tile(access.arg).declaration].name;
      worst = origins_.graver(worst, origins_.mark({Cause::Stray, &x.instr(), name}));
    }
    const Range inside = range & bounds;
    if (inside.empty()) continue;
    marks.open(inside);
    std::memcpy(&touched.garbage[start + inside.first - range.first], marks.bits() + inside.first,
                inside.size());
    const Byte* const bits = marks.bits();
    Mark* const byte_marks = marks.marks();
    for (int64_t at = inside.first; at < inside.end; ++at) {
      // Eight at a time over bytes that are defined, or have the mark that is already known.
      while (at + 8 < inside.end &&
             (load<uint64_t>(bits + at) == 0 ||
              (worst != 0 && load<uint64_t>(byte_marks + at) == worst * uint64_t{0x0101010101010101})))
        at += 8;
      if (bits[at] == 0) continue;
      if (byte_marks[at] == 0 && !unwritten) unwritten = name_unwritten(x, access);
      if (byte_marks[at] == 0) byte_marks[at] = *unwritten;
      worst = origins_.graver(worst, byte_marks[at]);
    }
  }
  const Param& param = x.op().params[access.arg];
  if (param.use == Use::Steers && !param.is_mask) {
    origins_.report_use(x, worst, "as an index");
    touched.garbage.clear();
    return;
  }
  take_in(x, worst);
}

// What the kernel has parked in a workspace.
void Undefined::take_garbage_from_gm(const Exec& x, const Access& access, const Byte* buffer) {
  const GlobalMemory::View& view = context_.gm.view(access.owner);
  Touched& touched = record(access, buffer);
  const GlobalMemory::Stripes stripes = context_.is_parallel ? GlobalMemory::stripes_of(access, view) : 0;
  context_.gm.lock(stripes);
  Mark worst = 0;
  for (const Range range : touched.ranges) {
    const int64_t start = std::ssize(touched.garbage) - range.first - view.shift;
    touched.garbage.resize(touched.garbage.size() + range.size());
    view.storage->shadow.for_each_writer(
        {range.first + view.shift, range.end + view.shift}, [&](const Stamp& writer, Range part) {
          if (!writer.has(Stamp::kGarbage)) return;
          std::fill_n(&touched.garbage[start + part.first], part.size(), 0xFF);
          worst = origins_.graver(worst, static_cast<Mark>(writer.slot));
        });
  }
  context_.gm.unlock(stripes);
  if (worst != 0) take_in(x, worst);
  else --touched_count_;
}

// Garbage in a tile that holds nothing else is a graver matter than garbage in a tail.
Mark Undefined::name_unwritten(const Exec& x, const Access& access) {
  const Tile& tile = x.tile(access.arg);
  const Range own = context_.range_of(tile) & Range{0, info(access.space).bytes};
  BufferMarks& marks = buffers_.of(access);
  bool is_used = own.empty();
  for (int64_t at = own.first; at < own.end && !is_used; ++at) {
    if (at == own.first || at % kRegisterBytes == 0) marks.open({at, at + 1});
    const Cause cause = origins_[marks.marks()[at]].cause;
    is_used = marks.bits()[at] != 0xFF || (cause != Cause::None && cause != Cause::Unwritten);
  }
  const Mark mark = origins_.mark(
      {is_used ? Cause::Tail : Cause::Unwritten, &x.instr(), context_.module.tiles[tile.declaration].name});
  if (!is_used) std::replace(marks.marks() + own.first, marks.marks() + own.end, Mark{0}, mark);
  return mark;
}

}  // namespace pypto::check
