// The undefined bits of a step's inputs, and their origins.
#include <algorithm>

#include "check/undefined/undefined.h"

namespace pypto::check {

void Undefined::include(Worst& worst, Mark mark) const {
  worst.of_all = origins_.graver(worst.of_all, mark);
  worst.has_surplus |= origins_[mark].cause == Cause::Surplus;
  if (origins_[mark].may_be_nan()) worst.may_be_nan = true;
  else worst.of_numbers = origins_.graver(worst.of_numbers, mark);
}

// Garbage in a tile that holds nothing else is a graver matter than garbage in a tail.
Mark Undefined::name_unwritten(const Exec& x, const Access& access) {
  const Tile& tile = x.tile(access.arg);
  const Range own = context_.range_of(tile) & Range{0, info(access.space).bytes};
  BufferMarks& marks = buffers_.of(access);
  bool is_used = own.empty();
  for (int64_t at = own.first; at < own.end && !is_used; ++at) {
    const Pattern* const pattern = marks.pattern(at / Pattern::kBytes);
    const Cause cause =
        pattern != nullptr ? origins_[pattern->marks[at % Pattern::kBytes]].cause : Cause::None;
    is_used = pattern == nullptr || pattern->bits[at % Pattern::kBytes] != 0xFF ||
              (cause != Cause::None && cause != Cause::Unwritten);
  }
  const Mark mark = origins_.mark(
      {is_used ? Cause::Tail : Cause::Unwritten, &x.instr(), context_.module.tiles[tile.declaration].name});
  if (!is_used) marks.name(own, mark);
  return mark;
}

void Undefined::gather_on_chip(const Exec& x, const Touched& touched, Byte* bits) {
  BufferMarks& buffer = buffers_.of(touched.access);
  Mark* marks = marks_.data();
  Mark unwritten = 0;
  for (const Range range : touched.ranges) {
    if (!touched.bounds.contains(range)) {
      const std::string& name = context_.module.tiles[x.tile(touched.access.arg).declaration].name;
      std::memset(bits, 0xFF, range.size());
      std::memset(marks, origins_.mark({Cause::Stray, &x.instr(), name}), range.size());
    }
    if (const Range inside = range & touched.bounds; !inside.empty()) {
      Byte* const own_bits = bits + (inside.first - range.first);
      Mark* const own_marks = marks + (inside.first - range.first);
      buffer.read(inside, own_bits, own_marks);
      Byte unnamed = 0;
      for (int64_t i = 0; i < inside.size(); ++i) unnamed |= own_marks[i] == 0 ? own_bits[i] : 0;
      if (unnamed != 0) {
        if (unwritten == 0) unwritten = name_unwritten(x, touched.access);
        buffer.name(inside, unwritten);
        buffer.read(inside, own_bits, own_marks);
      }
    }
    bits += range.size();
    marks += range.size();
  }
}

// Leaves the mark of each byte in `marks_`.
Undefined::Worst Undefined::gather(const Exec& x, const Touched& touched, std::vector<Byte>& bits,
                                   bool follows_surplus) {
  const int64_t size = touched.size();
  bits.assign(size, 0);
  marks_.assign(size, 0);
  if (!touched.in_gm()) gather_on_chip(x, touched, bits.data());
  for (const auto [range, mark] : touched.spots) {
    std::memset(&bits[range.first], 0xFF, range.size());
    std::memset(&marks_[range.first], mark, range.size());
  }
  for (int64_t at = 0; !follows_surplus && at < size; ++at)
    bits[at] = origins_[marks_[at]].cause == Cause::Surplus ? 0 : bits[at];
  Worst worst;
  Mark latest = 0;
  for (int64_t at = 0; at < size; ++at) {
    // Eight at a time over bytes that are defined, or have the mark that is already known.
    while (at + 8 < size && (load<uint64_t>(&bits[at]) == 0 ||
                             load<uint64_t>(&marks_[at]) == latest * uint64_t{0x0101010101010101}))
      at += 8;
    if (bits[at] != 0 && marks_[at] != latest) include(worst, latest = marks_[at]);
  }
  return worst;
}

// Hands them to the replay.
Undefined::Worst Undefined::gather(const Exec& x, bool follows_surplus) {
  replay_.begin(x, touched());
  FrameMarks& frame = frame_of(x);
  Worst all;
  for (Replay::Input& input : replay_.inputs()) {
    Worst own;
    const uint32_t cell = x.step->cells[input.arg];
    if (input.touched != nullptr) {
      if (input.touched->has_garbage) own = gather(x, *input.touched, input.garbage, follows_surplus);
    } else if ((marked_operands_ & Replay::operand(input.arg)) != 0 && frame.mark(cell) != 0 &&
               (follows_surplus || origins_[frame.mark(cell)].cause != Cause::Surplus)) {
      input.garbage.assign(frame.bits(cell), frame.bits(cell) + input.values.size());
      include(own, frame.mark(cell));
    }
    include(all, own.of_all);
    include(all, own.of_numbers);
    all.has_surplus |= own.has_surplus;
    if (!own.may_be_nan) continue;
    all.may_be_nan = true;
    input.wild = input.garbage;
    for (size_t at = 0; own.of_numbers != 0 && at < input.wild.size(); ++at)
      input.wild[at] = origins_[marks_[at]].may_be_nan() ? input.wild[at] : 0;
  }
  // The outputs get one mark, under which data that may be meant would pass for garbage.
  return all.has_surplus && origins_[all.of_all].is_garbage() ? gather(x, false) : all;
}

}  // namespace pypto::check
