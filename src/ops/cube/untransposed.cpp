#include "ops/cube/untransposed.h"

#include "machine/core.h"
#include "support/switches.h"

namespace pypto::cube {
namespace {

bool are_whole_boxes(const Exec& x, size_t arg, const Strips& strips) {
  return x.tile(arg).address % kBoxBytes == 0 && strips.lines % kBoxLines == 0 &&
         strips.pitch == strips.lines;
}

}  // namespace

UntransposedBoxes& UntransposedBoxes::of(const Exec& x) {
  return x.core->attachments.get<UntransposedBoxes>();
}

UntransposedBoxes::Boxes UntransposedBoxes::touched(const Exec& x, size_t arg, const Strips& strips) {
  const Span span = strips.span();
  const int64_t first = x.tile(arg).address + span.offset;
  const int64_t end = first + (span.rows - 1) * span.pitch + span.bytes;
  return (~Boxes() << first / kBoxBytes) & ~(~Boxes() << ceil_div(end, kBoxBytes));
}

void UntransposedBoxes::transpose(const Exec& x, const Boxes& wanted) {
  const Boxes due = boxes_ & wanted;
  if (due.none()) return;
  boxes_ &= ~due;
  Byte* const buffer = x.core->block.late_zeroed(MemorySpace::Right, 0).data();
  const BoxTransposer transposer = block_kernels().transposer(16, kBoxLines, kBoxLines);
  for (size_t box = 0; box < due.size(); ++box) {
    if (!due[box]) continue;
    Byte copy[kBoxBytes];
    std::memcpy(copy, buffer + box * kBoxBytes, kBoxBytes);
    transposer(buffer + box * kBoxBytes, copy);
  }
}

bool UntransposedBoxes::before_writing(const Exec& x, size_t arg, const Strips& strips, bool transposes) {
  const Boxes written = touched(x, arg, strips);
  if (!are_whole_boxes(x, arg, strips)) {
    transpose(x, written);
    return false;
  }
  const bool stay =
      transposes && bits(x.dtype(arg)) == 16 && x.listener == nullptr && is_switched_on("untransposed");
  boxes_ = stay ? boxes_ | written : boxes_ & ~written;
  return stay;
}

bool UntransposedBoxes::before_reading(const Exec& x, size_t arg, const Strips& strips) {
  const Boxes read = touched(x, arg, strips);
  if (bits(x.dtype(arg)) == 16 && are_whole_boxes(x, arg, strips) && (boxes_ & read) == read) return true;
  transpose(x, read);
  return false;
}

}  // namespace pypto::cube
