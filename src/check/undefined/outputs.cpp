// What a step gives out.
#include <algorithm>
#include <utility>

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

const Value* tensor_of(const Instr& instr) {
  const auto found = std::ranges::find_if(
      instr.args, [](const Value* arg) { return arg != nullptr && arg->is(Kind::Tensor); });
  return found != instr.args.end() ? *found : nullptr;
}

// Calls `visit(cell, value)` for the results and the written arguments that can have marks.
template <class Visit>
void for_each_output(const Exec& x, const Visit& visit) {
  const Instr& instr = x.instr();
  for (size_t i = 0; i < operand_count(instr); ++i) {
    if (is_output(instr, i)) visit(x.step->cells[i], *operand_of(instr, i));
  }
}

// From the first byte that is not zero to the last.
Range nonzero_part(std::span<const Byte> bytes) {
  Range part{0, std::ssize(bytes)};
  while (!part.empty() && bytes[part.first] == 0) ++part.first;
  while (!part.empty() && bytes[part.end - 1] == 0) --part.end;
  return part;
}

// Sets all bits of the elements that are NaN or infinite, and clears the others.
void find_not_finite(std::vector<Byte>& found, const Byte* values, int64_t size, DType dtype) {
  found.assign(size, 0);
  const int64_t step = width(dtype);
  const uint16_t exponent = dtype == DType::Fp16 ? 0x7C00 : 0x7F80;
  for (int64_t at = 0; at + step <= size; at += step) {
    if ((load<uint16_t>(values + at + step - 2) & exponent) == exponent) std::fill_n(&found[at], step, 0xFF);
  }
}

}  // namespace

void Undefined::mark_outputs(const Exec& x) {
  if (x.step->callee != nullptr || x.step->kind > StepKind::Command) return;
  FrameMarks& frame = frame_of(x);
  const bool had_marks = frame.any();
  const Mark worst = std::exchange(worst_, 0);
  attention_.takes_garbage = false;
  if (std::exchange(attention_.has_doubts, false)) replay_.report_again(x, touched());
  if (x.status == Exec::Status::Done) {
    // Working kernels multiply tails by zero. Doing so to a tile that holds nothing else is a gamble.
    const bool may_be_nan = origins_[worst].cause == Cause::Unwritten;
    if (worst != 0 && can_replay(x) && replay_.run(x, touched(), may_be_nan)) spread(x, frame, worst);
    else define_outputs(x, frame);
    if (garbage_lanes_ != 0) mark_compared(x, frame, worst);
    for (const Touched& one : x.pipe == PipeType::MTE2 ? touched() : std::span<Touched>{}) {
      if (one.access.use != Use::Writes) continue;
      mark_left_by_load(x, one);
      break;
    }
    if (&x.op() == shuffle_) mark_shuffled(x, frame);
    if (is_captured_ && context_.options.notes) mark_zeroed(x, frame);
    if (context_.options.numerics) mark_not_finite(x, frame, worst);
  }
  touched_count_ = 0;
  garbage_lanes_ = 0;
  is_captured_ = false;
  if (frame.any() != had_marks) update_alert();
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
    if (one.access.use == Use::Reads || one.access.space == MemorySpace::DDR) continue;
    BufferMarks& marks = buffers_.of(one.access);
    for (const Range range : one.ranges) marks.define(range);
  }
}

void Undefined::define_outputs(const Exec& call, const CallFootprint& footprint) {
  BufferMarks& marks = buffers_.of(MemorySpace::Vec, call.core->subblock);
  for (const Range range : footprint.written) marks.define(range);
}

void Undefined::spread(const Exec& x, FrameMarks& frame, Mark mark) {
  if (Origin origin = origins_[mark]; origin.reduction == nullptr && origin.cause > Cause::NotFinite &&
                                      (x.op().flow == Flow::RowReduce || x.op().flow == Flow::ColumnReduce)) {
    origin.reduction = &x.instr();
    mark = origins_.mark(origin);
  }
  const Byte* bits = replay_.undefined().data();
  for_each_output(x, [&](uint32_t cell, const Value& value) {
    set_cell(x, frame, cell, value, bits, mark);
    bits += value_bytes(value.type, x.lanes);
  });
  for (const Touched& one : touched()) {
    if (one.access.use == Use::Reads) continue;
    bool has_leaked = false;
    for (const Range range : one.ranges) {
      if (one.access.space != MemorySpace::DDR) mark_bytes(buffers_.of(one.access), range, bits, mark);
      else has_leaked = has_leaked || leak(x, one.access, range, bits, mark);
      if (has_leaked) mark_in_gm(one.access, range, bits, mark);
      bits += range.size();
    }
  }
}

void Undefined::mark_bytes(BufferMarks& marks, Range range, const Byte* bits, Mark mark) {
  if (mark == 0 || is_zero({bits, bits + range.size()})) return marks.define(range);
  marks.undefine(range, mark);
  std::memcpy(marks.bits() + range.first, bits, range.size());
}

bool Undefined::leak(const Exec& x, const Access& access, Range range, const Byte* bits, Mark mark) {
  if (mark == 0 || is_zero({bits, bits + range.size()})) return false;
  const Range part = nonzero_part({bits, bits + range.size()});
  origins_.stored_to_gm(x, mark, access.owner, {range.first + part.first, range.first + part.end},
                        access.is_atomic);
  return true;
}

// The step still holds its stripes of GM, unless it was an atomic.
void Undefined::mark_in_gm(const Access& access, Range range, const Byte* bits, Mark mark) {
  const GlobalMemory::View& view = context_.gm.view(access.owner);
  if (access.use != Use::Writes || origins_[mark].cause <= Cause::NotFinite ||
      view.storage->shadow.size() == 0)
    return;
  view.storage->has_garbage = true;
  const Byte* const end = bits + range.size();
  for (const Byte* first = bits; (first = std::find_if(first, end, std::identity{})) != end;) {
    const Byte* const last = std::find(first, end, 0);
    const int64_t address = range.first + view.shift + (first - bits);
    view.storage->shadow.flag_writers({address, address + (last - first)}, Stamp::kGarbage, mark);
    first = last;
  }
}

// No trial would happen upon the one value that makes `garbage == 5` true.
void Undefined::mark_compared(const Exec& x, FrameMarks& frame, Mark mark) {
  const Instr& instr = x.instr();
  if (instr.lanes == nullptr || !instr.results[0]->is(Kind::Scalar) || x.result_type().dtype != DType::Bool)
    return;
  const uint32_t cell = x.step->cells[instr.args.size()];
  bits_.assign(x.lanes, 0);
  if (frame.mark(cell) != 0) std::copy_n(frame.bits(cell), x.lanes, bits_.begin());
  for_each_lane(garbage_lanes_, [&](int lane) { bits_[lane] = 1; });
  frame.set(cell, bits_, mark);
}

// A narrowed load leaves the last one's data in the rest of the tile, and anything in the rest of each
// row's last block. What was put there in any other way, such as padding, is meant to stay.
void Undefined::mark_left_by_load(const Exec& x, const Touched& loaded) {
  const Access& access = loaded.access;
  const Value* const tensor = tensor_of(x.instr());
  if (tensor == nullptr || access.space != MemorySpace::Vec || access.use != Use::Writes) return;
  const Tile& tile = x.tile(access.arg);
  const Type& type = x.type(access.arg);
  if (tile.rows >= type.rows() && tile.cols >= type.cols()) return;
  BufferMarks& marks = buffers_.of(access);
  const Mark stale = origins_.mark({Cause::Stale, &x.instr(), context_.module.tiles[tile.declaration].name});
  if (type.pad == TilePad::null) {
    for (const Range range : loaded.ranges)
      marks.undefine({range.end, range.first + round_up(range.size(), kBlockBytes)}, stale);
  }
  Shadow& shadow = shadows_.of(access.space, access.owner);
  Stamp latest;
  shadow.for_each_writer({access.start, access.start + 1},
                         [&](const Stamp& writer, Range) { latest = writer; });
  if (!latest.has(Stamp::kLoad)) return;
  const Range own = context_.range_of(tile) & Range{0, shadow.size()};
  shadow.for_each_writer(own, [&](const Stamp& writer, Range part) {
    if (writer.has(Stamp::kLoad) && writer.time != latest.time && writer.container == latest.container &&
        tensor_of(*writer.instr) == tensor)
      marks.undefine(part, stale);
  });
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
  if (origins_[inherited].cause > Cause::NotFinite) return;
  const auto mark = [&]() -> Mark {
    if (is_zero(bits_)) return 0;
    return origins_[inherited].cause == Cause::NotFinite ? inherited
                                                         : origins_.mark({Cause::NotFinite, &x.instr()});
  };
  for_each_output(x, [&](uint32_t cell, const Value& value) {
    if (!kFloats.contains(value.dtype()) || value.is(Kind::Mask) || value.is(Kind::State)) return;
    if (origins_[frame.mark(cell)].cause > Cause::NotFinite && x.lanes > 1) return;
    find_not_finite(bits_, x.frame + cell, value_bytes(value.type, x.lanes), value.dtype());
    set_cell(x, frame, cell, value, bits_.data(), mark());
  });
  for (const Touched& one : touched()) {
    const DType dtype = x.dtype(one.access.arg);
    const bool in_gm = one.access.space == MemorySpace::DDR;
    if (one.access.use == Use::Reads || !kFloats.contains(dtype) || (in_gm && inherited != 0)) continue;
    for (const Range range : one.ranges) {
      find_not_finite(bits_, one.buffer + range.first, range.size(), dtype);
      if (!in_gm) mark_bytes(buffers_.of(one.access), range, bits_.data(), mark());
      else if (leak(x, one.access, range, bits_.data(), mark())) break;
    }
  }
}

}  // namespace pypto::check
