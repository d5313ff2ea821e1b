#include "check/undefined/replay.h"

#include <algorithm>

#include "check/footprint.h"
#include "machine/spaces.h"

namespace pypto::check {
namespace {

// Repeated, these bytes are a large finite number in every float format. Operands get different ones,
// so that they do not cancel.
constexpr Byte kLargeByte = 0x7B;
constexpr Byte kSignBit = 0x80;

// A float differs as a whole, and the two zeros not at all.
template <class Bits>
void compare_floats(Byte* undefined, const Byte* a, const Byte* b, int64_t size) {
  for (int64_t i = 0; i < size / int64_t{sizeof(Bits)}; ++i) {
    const auto left = load<Bits>(a, i);
    const auto right = load<Bits>(b, i);
    if (left != right && static_cast<Bits>((left | right) << 1) != 0)
      store(undefined, i, static_cast<Bits>(~Bits{0}));
  }
}

void compare_bits(Byte* undefined, const Byte* a, const Byte* b, int64_t size) {
  for (int64_t i = 0; i < size / 8; ++i)
    store(undefined, i, load<uint64_t>(undefined, i) | (load<uint64_t>(a, i) ^ load<uint64_t>(b, i)));
  for (int64_t i = size & -8; i < size; ++i) undefined[i] |= a[i] ^ b[i];
}

void compare(Byte* undefined, const Byte* a, const Byte* b, int64_t size, DType dtype) {
  if (std::memcmp(a, b, size) == 0) return;
  if (!is_float(dtype) || bits(dtype) < 8 || size % width(dtype) != 0) compare_bits(undefined, a, b, size);
  else if (width(dtype) == 4) compare_floats<uint32_t>(undefined, a, b, size);
  else if (width(dtype) == 2) compare_floats<uint16_t>(undefined, a, b, size);
  else compare_floats<uint8_t>(undefined, a, b, size);
}

DType dtype_of_bits(const Value& value) {
  return value.is(Kind::Mask) || value.is(Kind::State) ? DType::UInt8 : value.dtype();
}

}  // namespace

void Replay::Scratch::cover(Range wanted) {
  range = wanted;
  if (capacity >= wanted.size()) return;
  capacity = wanted.size();
  // GM's may span a whole tensor, of which few pages are ever touched.
  bytes = std::make_unique_for_overwrite<Byte[]>(capacity + kBufferSlack);
}

Byte* Replay::Scratch::at(int64_t address) const {
  // As integers, since address 0 may lie outside the bytes.
  const uintptr_t origin = reinterpret_cast<uintptr_t>(bytes.get()) - range.first;
  return reinterpret_cast<Byte*>(origin + address);  // NOLINT(performance-no-int-to-ptr)
}

Replay::Scratch& Replay::scratch_of(const Access& access) {
  if (access.space == MemorySpace::DDR) return scratch_.back();
  Scratch& scratch = scratch_[buffer_index(access.space, access.owner)];
  scratch.cover({0, info(access.space).bytes});
  return scratch;
}

Byte* Replay::accessing(Exec& x, const Access& access, Byte* /*buffer*/) {
  const Scratch& scratch = scratch_of(access);
  if (access.space == MemorySpace::DDR && !scratch.range.contains(hull_of(access)))
    x.fault("out-of-bounds", {"the replay left the bytes that it has"});
  return scratch.at(0);
}

void Replay::capture(const Exec& x) {
  const Instr& instr = x.instr();
  const size_t count = operand_count(instr);
  cells_.assign(count, 0);
  outputs_.clear();
  garbage_.clear();
  frame_bytes_ = kRegisterBytes;  // zeros, for omitted arguments
  for (size_t i = 0; i < count; ++i) {
    const Value* value = operand_of(instr, i);
    if (value == nullptr || !value->type.has_cell()) continue;
    cells_[i] = static_cast<uint32_t>(frame_bytes_);
    frame_bytes_ += round_up(cell_bytes(value->type, x.lanes), 64);
    if (is_output(instr, i)) outputs_.push_back(i);
  }
  if (std::ssize(captured_) < frame_bytes_) {
    captured_ = AlignedBytes(frame_bytes_);
    frame_ = AlignedBytes(frame_bytes_);
  }
  for (size_t i = 0; i < count; ++i) {
    if (cells_[i] == 0) continue;
    const Type& type = operand_of(instr, i)->type;
    if (type.kind == Kind::Scalar)
      std::memcpy(captured_.data() + cells_[i], x.cell(i), cell_bytes(type, x.lanes));
    else copy_cell(type, captured_.data() + cells_[i], x.cell(i));
  }
}

void Replay::disturb(Byte* bytes, const Byte* bits, int64_t size, DType dtype, size_t operand, Trial trial) {
  if (trial == Trial::Unchanged) return;
  // Inverting would make a float NaN, which not even a factor of zero drops.
  const bool inverts = trial == Trial::Inverted || (trial == Trial::Low && !is_float(dtype));
  auto fill = static_cast<Byte>((kLargeByte - operand % 4) | (trial == Trial::Low ? kSignBit : 0));
  if (trial == Trial::NaN) fill = 0xFF;
  if (trial == Trial::Harmless) fill = 1;
  const uint64_t pattern = fill * uint64_t{0x0101010101010101};
  const auto mixed = [&](uint64_t word, uint64_t mask) {
    return word ^ ((inverts ? ~uint64_t{0} : word ^ pattern) & mask);
  };
  for (int64_t i = 0; i < size / 8; ++i)
    store(bytes, i, mixed(load<uint64_t>(bytes, i), load<uint64_t>(bits, i)));
  for (int64_t i = size & -8; i < size; ++i) bytes[i] = static_cast<Byte>(mixed(bytes[i], bits[i]));
}

void Replay::prepare_frame(const Exec& x, Trial trial) {
  std::memcpy(frame_.data(), captured_.data(), frame_bytes_);
  for (const auto [arg, bits] : garbage_) {
    // A value that is passed twice gets the same garbage twice.
    const size_t first = std::ranges::find(x.instr().args, &x.value(arg)) - x.instr().args.begin();
    Byte* const cell = frame_.data() + cells_[arg];
    const int64_t size = value_bytes(x.type(arg), x.lanes);
    disturb(cell, bits, size, dtype_of_bits(x.value(arg)), first, trial);
    if (!x.value(arg).is(Kind::Scalar) || x.dtype(arg) != DType::Bool) continue;
    for (Byte& flag : std::span(cell, size)) flag &= 1;
  }
}

// The inputs are taken as the instruction left them. All trials start from the same, so one that works
// in place merely replays on other values.
void Replay::prepare_memory(const Exec& x, std::span<const Touched> touched, Trial trial) {
  for (const Touched& one : touched) {
    const Scratch& scratch = scratch_of(one.access);
    for (const Range range : one.ranges) {
      if (one.access.space == MemorySpace::DDR && one.access.use != Use::Reads)
        std::memset(scratch.at(range.first), 0, range.size());
      else std::memcpy(scratch.at(range.first), one.buffer + range.first, range.size());
    }
  }
  for (const Touched& one : touched) {
    if (one.garbage.empty()) continue;
    const Byte* bits = one.garbage.data();
    const Scratch& scratch = scratch_of(one.access);
    for (const Range range : one.ranges) {
      // Inverting the same bytes for two operands would restore them.
      std::memcpy(scratch.at(range.first), one.buffer + range.first, range.size());
      disturb(scratch.at(range.first), bits, range.size(), x.dtype(one.access.arg), one.access.arg, trial);
      bits += range.size();
    }
  }
}

template <class Visit>
void Replay::for_each_output(const Exec& x, std::span<const Touched> touched, const Visit& visit) {
  for (const size_t index : outputs_) {
    const Value& value = *operand_of(x.instr(), index);
    visit(frame_.data() + cells_[index], value_bytes(value.type, x.lanes), dtype_of_bits(value));
  }
  for (const Touched& one : touched) {
    if (one.access.use == Use::Reads) continue;
    const Scratch& scratch = scratch_of(one.access);
    for (const Range range : one.ranges)
      visit(scratch.at(range.first), range.size(), x.dtype(one.access.arg));
  }
}

// A phase would wait for the unit flags, and move them on.
const Instr& Replay::without_phases(const Instr& instr) {
  const auto phase = std::ranges::find_if(instr.args, is_phase);
  if (phase == instr.args.end()) return instr;
  no_phase_ = **phase;
  no_phase_.integer = static_cast<int64_t>(AccPhase::Unspecified);
  unphased_ = instr;
  unphased_.args[phase - instr.args.begin()] = &no_phase_;
  return unphased_;
}

bool Replay::attempt(const Exec& x, std::span<const Touched> touched, Trial trial) {
  Range in_gm{kFarAway, -kFarAway};
  for (const Touched& one : touched) {
    if (one.access.space != MemorySpace::DDR) continue;
    for (const Range range : one.ranges) in_gm = in_gm.hull(range);
  }
  scratch_.back().cover(in_gm.empty() ? Range{} : in_gm);

  Step step = *x.step;
  step.cells = cells_.data();
  step.instr = &without_phases(x.instr());
  step.args = step.instr->args.data();
  Exec again = x;
  again.step = &step;
  again.frame = frame_.data();
  again.listener = this;
  audience_ = trial == Trial::Harmless ? x.listener : nullptr;
  prepare_frame(x, trial);
  prepare_memory(x, touched, trial);
  try {
    step.run(again);
  } catch (const Fault&) {
    return false;
  }
  return true;
}

void Replay::report_again(const Exec& x, std::span<const Touched> touched) {
  attempt(x, touched, Trial::Harmless);
}

bool Replay::run(const Exec& x, std::span<const Touched> touched, bool may_be_nan) {
  if (!attempt(x, touched, Trial::Unchanged)) return false;
  unchanged_.clear();
  for_each_output(x, touched, [&](const Byte* bytes, int64_t size, DType) {
    unchanged_.insert(unchanged_.end(), bytes, bytes + size);
  });
  undefined_.assign(unchanged_.size(), 0);
  const bool only_moves = x.op().flow == Flow::Rearrange || x.op().flow == Flow::Copy;
  for (const Trial trial : {only_moves ? Trial::Inverted : Trial::High, Trial::Low, Trial::NaN}) {
    if (trial == Trial::NaN && !may_be_nan) break;
    if (!attempt(x, touched, trial)) return false;
    int64_t at = 0;
    for_each_output(x, touched, [&](const Byte* bytes, int64_t size, DType dtype) {
      compare(undefined_.data() + at, unchanged_.data() + at, bytes, size, only_moves ? DType::UInt8 : dtype);
      at += size;
    });
    if (only_moves) break;
  }
  return true;
}

}  // namespace pypto::check
