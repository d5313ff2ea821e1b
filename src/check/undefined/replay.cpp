#include "check/undefined/replay.h"

#include <algorithm>

#include "check/footprint.h"
#include "machine/spaces.h"
#include "numeric/kernels.h"

namespace pypto::check {
namespace {

// Repeated, these bytes are a large finite number in every float format. Operands get different ones,
// so that they do not cancel.
constexpr Byte kLargeByte = 0x7B;
constexpr Byte kSignBit = 0x80;
// Likewise a number near 1.
constexpr Byte kOrdinaryByte = 0x3C;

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
  frame_bytes_ = kRegisterBytes;  // zeros, for omitted arguments
  for (size_t i = 0; i < count; ++i) {
    const Value* value = operand_of(instr, i);
    if (value == nullptr || !value->type.has_cell()) continue;
    cells_[i] = static_cast<uint32_t>(frame_bytes_);
    frame_bytes_ += round_up(cell_bytes(value->type, x.lanes), 64);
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

Replay::Input& Replay::add_input(size_t arg, DType dtype, const Touched* touched) {
  if (input_count_ == inputs_.size()) inputs_.emplace_back();
  Input& input = inputs_[input_count_++];
  input.arg = arg;
  input.dtype = dtype;
  input.touched = touched;
  input.values.clear();
  input.garbage.clear();
  input.wild.clear();
  return input;
}

void Replay::list_outputs() {
  const Instr& instr = x_->instr();
  outputs_.clear();
  const auto add = [&](int64_t size, DType dtype, const Touched* touched, size_t operand) {
    const int64_t first = outputs_.empty() ? 0 : outputs_.back().place.end;
    outputs_.push_back({{first, first + size}, dtype, touched, operand});
  };
  for (size_t i = 0; i < operand_count(instr); ++i) {
    const Value* const value = operand_of(instr, i);
    if (is_output(instr, i)) add(value_bytes(value->type, x_->lanes), dtype_of_bits(*value), nullptr, i);
  }
  for (const Touched& one : touched_) {
    if (one.access.use != Use::Reads) add(one.size(), x_->dtype(one.access.arg), &one, one.access.arg);
  }
}

// Without `Touched::before`, an input is taken as the instruction left it. All trials start from the same, so
// one that works in place then merely replays on other values.
void Replay::begin(const Exec& x, std::span<const Touched> touched) {
  x_ = &x;
  touched_ = touched;
  input_count_ = 0;
  for (size_t arg = 0; arg < x.step->arg_count; ++arg) {
    const Use use = use_of(x.instr(), arg);
    if (!x.has(arg) || !is_followed(x.type(arg).kind) || x.value(arg).is_constant() || use == Use::Writes ||
        use == Use::Ignores)
      continue;
    add_input(arg, dtype_of_bits(x.value(arg)), nullptr)
        .values.assign(captured(arg), captured(arg) + value_bytes(x.type(arg), x.lanes));
  }
  Range in_gm{kFarAway, -kFarAway};
  for (const Touched& one : touched) {
    for (const Range range : one.in_gm() ? one.ranges : std::span<const Range>{}) in_gm = in_gm.hull(range);
    if (one.access.use == Use::Writes) continue;
    std::vector<Byte>& values = add_input(one.access.arg, x.dtype(one.access.arg), &one).values;
    values = one.before;
    for (const Range range : one.before.empty() ? one.ranges : std::span<const Range>{})
      values.insert(values.end(), one.buffer + range.first, one.buffer + range.end);
  }
  scratch_.back().cover(in_gm.empty() ? Range{} : in_gm);
  list_outputs();
}

template <class Visit>
void Replay::for_each_piece(const Touched* touched, size_t operand, int64_t size, const Visit& visit) {
  if (touched == nullptr) return visit(frame_.data() + cells_[operand], size, int64_t{0});
  const Scratch& scratch = scratch_of(touched->access);
  int64_t offset = 0;
  for (const Range range : touched->ranges) {
    visit(scratch.at(range.first), range.size(), offset);
    offset += range.size();
  }
}

// Fills `comparand_` with what each element of the input is compared with; with zeros if it is only tested.
void Replay::copy_comparand(const Input& input) {
  comparand_.clear();
  for (size_t arg = 0; arg < x_->step->arg_count && comparand_.empty(); ++arg) {
    if (arg == input.arg || !x_->has(arg) || use_of(x_->instr(), arg) != Use::Reads) continue;
    const auto touched = std::ranges::find(touched_, arg, [](const Touched& one) { return one.access.arg; });
    if (touched == touched_.end() && !is_followed(x_->type(arg).kind)) continue;
    for_each_piece(touched != touched_.end() ? &*touched : nullptr, arg,
                   value_bytes(x_->type(arg), x_->lanes),
                   [&](const Byte* bytes, int64_t size, int64_t /*at*/) {
                     comparand_.insert(comparand_.end(), bytes, bytes + size);
                   });
  }
  const size_t given = comparand_.size();
  comparand_.resize(input.values.size());
  for (size_t at = given; given != 0 && at < comparand_.size(); ++at) comparand_[at] = comparand_[at - given];
}

// Replaces those bits of the input, or all but those.
void Replay::disturb(const Input& input, const Byte* bits, bool is_complement, Fill fill) {
  // A value that is passed twice gets the same garbage twice.
  const std::vector<Value*>& args = x_->instr().args;
  const int64_t first = std::ranges::find(args, args[input.arg]) - args.begin();
  // Inverting would make a float NaN, which not even a factor of zero drops.
  const bool inverts =
      fill == Fill::Inverted || ((fill == Fill::Low || fill == Fill::Ordinary) && !is_float(input.dtype));
  auto byte = static_cast<Byte>((kLargeByte - first % 4) | (fill == Fill::Low ? kSignBit : 0));
  if (fill == Fill::NaN) byte = 0xFF;
  else if (fill == Fill::Harmless) byte = 1;
  else if (fill == Fill::Ordinary) byte = kOrdinaryByte;
  else if (fill == Fill::Equal) byte = 0;
  constexpr uint64_t kEachByte = 0x0101010101010101;
  if (fill == Fill::Equal) copy_comparand(input);
  const Byte* const source = (fill == Fill::Equal ? comparand_ : input.values).data();
  const uint64_t keeps = inverts || fill == Fill::Equal ? ~uint64_t{0} : 0;
  const uint64_t flips = inverts ? ~uint64_t{0} : byte * kEachByte;
  const uint64_t complement = is_complement ? ~uint64_t{0} : 0;
  const uint64_t limit = input.touched == nullptr && input.dtype == DType::Bool ? kEachByte : ~uint64_t{0};
  const auto mixed = [=](uint64_t now, uint64_t original, uint64_t chosen) {
    return now ^ ((now ^ (original & keeps) ^ flips) & (chosen ^ complement) & limit);
  };
  for_each_piece(input.touched, input.arg, std::ssize(input.values), [&](Byte* to, int64_t size, int64_t at) {
    const Byte* const from = source + at;
    const Byte* const chosen = bits + at;
    for (int64_t i = 0; i < size / 8; ++i)
      store(to, i, mixed(load<uint64_t>(to, i), load<uint64_t>(from, i), load<uint64_t>(chosen, i)));
    for (int64_t i = size & -8; i < size; ++i) to[i] = static_cast<Byte>(mixed(to[i], from[i], chosen[i]));
  });
}

void Replay::prepare(const Trial& trial) {
  std::memcpy(frame_.data(), captured_.data(), frame_bytes_);
  // An operation need not write all that it names.
  for (const Touched& one : touched_) {
    if (one.access.use != Use::Writes) continue;
    for_each_piece(&one, 0, 0, [](Byte* to, int64_t size, int64_t /*at*/) { std::memset(to, 0, size); });
  }
  for (const Input& input : inputs()) {
    if (input.touched == nullptr) continue;
    for_each_piece(input.touched, 0, 0,
                   [&](Byte* to, int64_t size, int64_t at) { std::memcpy(to, &input.values[at], size); });
  }
  const auto is_among = [](const Input& input, Operands operands) {
    return (operand(input.arg) & operands) != 0;
  };
  for (const Input& input : inputs()) {
    const bool is_tried = trial.data != Fill::None && is_among(input, trial.operands);
    if (!is_tried && !is_among(input, trial.varied)) continue;
    if (zeros_.size() < input.values.size()) zeros_.resize(input.values.size());
    disturb(input, (input.garbage.empty() ? zeros_ : input.garbage).data(), true,
            is_tried ? trial.data : Fill::Ordinary);
  }
  for (const Input& input : inputs()) {
    const std::vector<Byte>& bits = trial.garbage == Fill::NaN ? input.wild : input.garbage;
    const bool is_tried = trial.garbage == Fill::Ordinary || is_among(input, trial.operands);
    if (trial.garbage != Fill::None && is_tried && !bits.empty())
      disturb(input, bits.data(), false, trial.garbage);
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

bool Replay::attempt(const Trial& trial) {
  Step step = *x_->step;
  step.cells = cells_.data();
  step.instr = &without_phases(x_->instr());
  step.args = step.instr->args.data();
  Exec again = *x_;
  again.step = &step;
  again.frame = frame_.data();
  again.listener = this;
  audience_ = trial.garbage == Fill::Harmless ? x_->listener : nullptr;
  prepare(trial);
  try {
    step.run(again);
  } catch (const Fault&) {
    return false;
  }
  return true;
}

void Replay::report_again() { attempt({.garbage = Fill::Harmless}); }

bool Replay::run_baseline(const Trial& trial, std::vector<Byte>& bits) {
  base_ = trial;
  bits.assign(outputs_.empty() ? 0 : outputs_.back().place.end, 0);
  baseline_.resize(bits.size());
  if (!attempt(trial)) return false;
  for (const Output& output : outputs_) {
    for_each_piece(output.touched, output.operand, output.place.size(),
                   [&](const Byte* bytes, int64_t size, int64_t at) {
                     std::memcpy(&baseline_[output.place.first + at], bytes, size);
                   });
  }
  return true;
}

bool Replay::add_differences(const Trial& trial, std::vector<Byte>& bits) {
  if (!attempt(trial)) return false;
  for (const Output& output : outputs_) {
    for_each_piece(output.touched, output.operand, output.place.size(),
                   [&](const Byte* bytes, int64_t size, int64_t at) {
                     at += output.place.first;
                     compare(&bits[at], &baseline_[at], bytes, size,
                             only_moves() ? DType::UInt8 : output.dtype);
                   });
  }
  return true;
}

bool Replay::follow_garbage(std::vector<Byte>& bits, Operands operands, Operands varied) {
  const auto tries = [&](Fill fill) { return add_differences({operands, fill, Fill::None, varied}, bits); };
  if (!run_baseline({.operands = operands, .varied = varied}, bits)) return false;
  if (only_moves()) return tries(Fill::Inverted);
  // No other trial would happen upon the one value that makes `garbage == 5` true.
  const LaneKernel* const lanes = x_->instr().lanes;
  const bool compares = lanes != nullptr && lanes->result == DType::Bool;
  return tries(Fill::High) && tries(Fill::Low) && (!compares || tries(Fill::Equal));
}

bool Replay::follow_nans(std::vector<Byte>& bits) {
  bits.assign(baseline_.size(), 0);
  return add_differences({base_.operands, Fill::NaN, Fill::None, base_.varied}, bits);
}

// Garbage is often 0, which would hide a factor.
bool Replay::follow_data(std::vector<Byte>& bits, Operands operands) {
  const auto tries = [&](Fill fill) { return add_differences({operands, Fill::Ordinary, fill}, bits); };
  return run_baseline({.garbage = Fill::Ordinary}, bits) && tries(Fill::High) && tries(Fill::Low);
}

}  // namespace pypto::check
