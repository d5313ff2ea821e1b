#include "check/undefined/mixing.h"

#include <algorithm>
#include <cmath>

#include "numeric/cast.h"

namespace pypto::check {
namespace {

using Input = Replay::Input;
using Output = Replay::Output;

// The lowest numbers that kernels start a maximum with, in any float format.
constexpr float kHuge = 6e4F;

// Bytes as a row of elements.
struct Elements {
  Elements(std::span<const Byte> bytes, DType dtype) : bytes(bytes), size(width(dtype)) {}
  Elements(std::span<const Byte> all, const Output& output)
      : Elements(all.subspan(output.place.first, output.place.size()), output.dtype) {}

  int64_t count() const { return std::ssize(bytes) / size; }
  const Byte* at(int64_t index) const { return &bytes[index * size]; }
  // Missing bytes count as zeros.
  bool is_set(int64_t index) const {
    if (bytes.empty()) return false;
    if (size == 4) return load<uint32_t>(bytes.data(), index) != 0;
    return size == 2 ? load<uint16_t>(bytes.data(), index) != 0 : !is_zero({at(index), at(index) + size});
  }

  std::span<const Byte> bytes;
  int64_t size;
};

// Whether `holds(in a, in b)` for some element of the outputs.
template <class Condition>
bool any_element(const Replay& replay, std::span<const Byte> a, std::span<const Byte> b,
                 const Condition& holds) {
  return std::ranges::any_of(replay.outputs(), [&](const Output& output) {
    const Elements left(a, output);
    const Elements right(b, output);
    for (int64_t i = 0; i < left.count(); ++i) {
      if (holds(left.is_set(i), right.is_set(i))) return true;
    }
    return false;
  });
}

bool intersects(std::span<const Byte> a, std::span<const Byte> b) {
  Byte both = 0;
  for (size_t i = 0; i < a.size(); ++i) both |= a[i] & b[i];
  return both != 0;
}

bool combines_elements(Flow flow) {
  return flow == Flow::RowReduce || flow == Flow::ColumnReduce || flow == Flow::Product ||
         flow == Flow::Mixing;
}

bool is_updated(const Input& input) {
  return input.touched != nullptr && input.touched->access.use == Use::Updates;
}

bool is_overwritten(const Exec& x, const Input& input) {
  if (input.touched != nullptr) return !input.touched->before.empty();
  return std::ranges::find(x.instr().results, &x.value(input.arg)) != x.instr().results.end();
}

// What a sum, a product or an extreme starts from.
bool is_identity(const Byte* value, DType dtype) {
  if (!kNumbers.contains(dtype)) return false;
  float number = 0;
  if (dtype == DType::Fp32) number = load<float>(value);
  else cast_array({dtype, DType::Fp32}, &number, value, 1);
  return number == 0 || number == 1 || !(std::fabs(number) < kHuge);
}

bool has_one_value(const Elements& values, const Elements& garbage) {
  const Byte* first = nullptr;
  for (int64_t i = 0; i < values.count(); ++i) {
    if (garbage.is_set(i)) continue;
    if (first == nullptr) first = values.at(i);
    if (std::memcmp(first, values.at(i), values.size) != 0) return false;
  }
  return true;
}

// Whether the operand has data of its own where the output is undefined.
bool loses_data(const Exec& x, const Input& input, const Elements& spoilt, bool any_data_counts) {
  const Elements values(input.values, input.dtype);
  const Elements garbage(input.garbage, input.dtype);
  if (values.count() != spoilt.count()) return false;
  any_data_counts = any_data_counts || x.value(input.arg).is(Kind::Scalar);
  for (int64_t i = 0; i < values.count(); ++i) {
    if (!spoilt.is_set(i) || garbage.is_set(i) || !(any_data_counts || values.is_set(i))) continue;
    return any_data_counts || !has_one_value(values, garbage) ||
           (is_overwritten(x, input) && !is_identity(values.at(i), input.dtype));
  }
  return false;
}

// An element of the operand, and garbage of another, go into one result.
bool spoils_lanes(Replay& replay, const Input& input, std::span<const Byte> undefined, bool any_data_counts) {
  const Exec& x = replay.exec();
  const bool may_lose = std::ranges::any_of(replay.outputs(), [&](const Output& output) {
    return loses_data(x, input, {undefined, output}, any_data_counts);
  });
  std::vector<Byte> by_data;
  return may_lose && replay.follow_data(by_data, Replay::operand(input.arg)) &&
         intersects(by_data, undefined);
}

// Garbage and data of the same operand go into one result. A row of a product that has nothing but garbage
// is still padding.
bool spoils_neighbours(Replay& replay, const Input& input) {
  std::vector<Byte> by_garbage;
  std::vector<Byte> by_data;
  return replay.follow_data(by_data, Replay::operand(input.arg)) && !is_zero(by_data) &&
         replay.follow_garbage(by_garbage, Replay::operand(input.arg)) && intersects(by_garbage, by_data);
}

// Defined data is added to garbage.
bool accumulates_onto(Replay& replay, const Input& target, std::span<const Byte> undefined) {
  std::vector<Byte> by_others;
  return replay.follow_garbage(by_others, ~Replay::operand(target.arg)) &&
         std::ranges::any_of(replay.outputs(), [&](const Output& output) {
           const Elements spoilt(undefined, output);
           const Elements anyway(by_others, output);
           for (int64_t i = 0; output.touched == target.touched && i < spoilt.count(); ++i) {
             if (spoilt.is_set(i) && !anyway.is_set(i)) return true;
           }
           return false;
         });
}

}  // namespace

bool mixes_garbage(Replay& replay, std::span<const Byte> undefined, bool any_data_counts) {
  const Exec& x = replay.exec();
  const Flow flow = x.op().flow;
  const auto steers = [&](const Input& input) { return use_of(x.instr(), input.arg) == Use::Steers; };
  const bool only_copies =
      replay.only_moves() && std::ranges::none_of(replay.inputs(), [&](const Input& input) {
        return is_updated(input) || (steers(input) && !input.garbage.empty());
      });
  if (only_copies) return false;
  return std::ranges::any_of(replay.inputs(), [&](const Input& input) {
    if (steers(input)) return false;
    if ((is_updated(input) || !combines_elements(flow)) &&
        spoils_lanes(replay, input, undefined, any_data_counts))
      return true;
    if (input.garbage.empty()) return false;
    if (is_updated(input)) return accumulates_onto(replay, input, undefined);
    return (combines_elements(flow) || flow == Flow::Opaque) && spoils_neighbours(replay, input);
  });
}

bool is_independent_of_data(Replay& replay, std::span<const Byte> undefined, Replay::Operands varied) {
  const Exec& x = replay.exec();
  bool may_differ = false;
  for (const Input& input : replay.inputs()) {
    if ((Replay::operand(input.arg) & varied) == 0) continue;
    const Param& param = x.op().params[input.arg];
    // One other set of indices would prove little.
    if (param.use == Use::Steers && !param.is_mask) return false;
    may_differ = may_differ || param.use == Use::Steers || !replay.only_moves();
  }
  if (!may_differ) return true;
  std::vector<Byte> other;
  std::vector<Byte> by_nans;
  if (!replay.follow_garbage(other, Replay::kAll, varied) || !replay.follow_nans(by_nans)) return false;
  add_bits(replay, other, by_nans);
  return !any_element(replay, undefined, other, std::not_equal_to{});
}

bool add_bits(const Replay& replay, std::span<Byte> undefined, std::span<const Byte> more) {
  Byte added = 0;
  for (size_t i = 0; i < more.size(); ++i) added |= more[i] & ~undefined[i];
  if (added == 0) return false;
  const bool adds_element =
      any_element(replay, undefined, more, [](bool was, bool is) { return is && !was; });
  for (size_t i = 0; i < more.size(); ++i) undefined[i] |= more[i];
  return adds_element;
}

}  // namespace pypto::check
