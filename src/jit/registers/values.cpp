#include "jit/registers/values.h"

#include <utility>

#include "ir/constants.h"
#include "jit/lanes.h"

namespace pypto::jit::registers {
namespace {

constexpr Shape kMaskShape{Element::I8, kMaskBytes};

Shape stored_shape(const Value& value) {
  if (value.is(Kind::Scalar)) return {element_of(value.dtype())};
  return value.is(Kind::Mask) ? kMaskShape : lane_shape(value.dtype());
}

std::variant<Data, Mask> from_stored(const Value& value, const Operand& stored) {
  if (value.is(Kind::Mask)) return Mask::of_bytes(stored);
  return Data{stored};
}

template <class Function>
Operand table(Element element, int64_t lanes, const Function& entry) {
  std::vector<int64_t> entries = sequence(static_cast<int>(lanes));
  for (int64_t& lane : entries) lane = entry(lane);
  return constant_vector(element, entries);
}

}  // namespace

Shape integer_lanes(int64_t width) {
  return {integer_element(8 * width), static_cast<int>(kRegisterBytes / width)};
}

Shape lane_shape(DType dtype) {
  const Shape integers = integer_lanes(width(dtype));
  return dtype == DType::Fp32 ? Shape{Element::F32, integers.lanes} : integers;
}

std::vector<int64_t> interleaving(int n) {
  std::vector<int64_t> lanes = sequence(2 * n);
  for (int64_t& lane : lanes) lane = lane / 2 + lane % 2 * n;
  return lanes;
}

Operand Data::exact() const {
  if (!loose) return bits;
  return canonical(number(*loose), *loose);
}

Operand Data::as(Shape shape) const {
  Emitter& e = Emitter::current();
  const Operand lanes = exact();
  return e.bitcast(e.broadcast(lanes, 8 * kRegisterBytes / jit::bits(lanes.element())), shape);
}

Operand Data::number(DType dtype) const {
  Emitter& e = Emitter::current();
  const Shape shape = lane_shape(dtype);
  const Operand lanes = loose == dtype ? bits : exact();
  if (!lanes.is_vector() && jit::bits(lanes.element()) == jit::bits(shape.element))
    return e.bitcast(lanes, {shape.element});
  return Data{lanes}.as(shape);
}

bool Mask::is_full(int64_t width) const {
  return form_ == Form::Known && all_active(reinterpret_cast<const Byte*>(bits_.data()), width);
}

int64_t Mask::granule() const {
  if (form_ != Form::Known) return width_;
  int64_t width = 8;
  while (((bits_[0] | bits_[1] | bits_[2] | bits_[3]) & ~lane_bits(width)) != 0) width /= 2;
  return width;
}

Operand Mask::flags(int64_t width) const {
  Emitter& e = Emitter::current();
  const Shape shape = integer_lanes(width);
  const int64_t lanes = shape.lanes;
  switch (form_) {
    case Form::Known:
      if (is_full(width)) return constant({Element::I1, shape.lanes}, 1);
      return table(Element::I1, lanes, [&](int64_t lane) {
        return mask_bit(reinterpret_cast<const Byte*>(bits_.data()), lane * width);
      });
    case Form::Leading: {
      const Element wide_enough = width == 1 ? Element::I16 : shape.element;
      const Operand starts = table(wide_enough, lanes, [&](int64_t lane) {
        return lane * width % width_ == 0 ? lane * width : kRegisterBytes;
      });
      return e.compare("slt", starts, e.resize(operand_, wide_enough, false));
    }
    case Form::Flags:
      if (width == width_) return operand_;
      return e.compare(
          "ne",
          e.binary("and", e.bitcast(e.resize(operand_, integer_element(8 * width_), false), shape),
                   constant(shape, 1)),
          constant(shape, 0));
    case Form::Bytes: break;
  }
  std::vector<int64_t> holders = sequence(shape.lanes);
  for (int64_t& lane : holders) lane = lane * width / 8;
  const Operand wanted = table(Element::I8, lanes, [&](int64_t lane) { return 1 << (lane * width % 8); });
  return e.compare("ne", e.binary("and", e.shuffle(operand_, holders), wanted), constant(wanted.shape, 0));
}

Operand Mask::bytes() const {
  if (form_ == Form::Bytes) return operand_;
  if (form_ == Form::Known)
    return table(Element::I8, kMaskBytes, [&](int64_t at) { return load<Byte>(bits_.data(), at); });
  return Emitter::current().bitcast(flags(1), kMaskShape);
}

bool is_tracked(const Value* value) {
  return value != nullptr && value->role != Role::Constant &&
         (value->is(Kind::Scalar) || value->is(Kind::Register) || value->is(Kind::Mask));
}

Values::Values(Emitter& emitter, const Code& code) : e_(emitter), code_(code) {
  walk(code.function.body, [&](const Instr& instr) {
    for (const auto* values : {&instr.args, &instr.results}) {
      for (const Value* value : *values) {
        if (is_tracked(value) && value->role == Role::Variable)
          set(value, from_stored(*value, constant(stored_shape(*value), 0)));
      }
    }
  });
  for (const Value* parameter : code.function.parameters) {
    if (is_tracked(parameter)) read_cell(parameter);
  }
}

void Values::set(const Value* value, std::variant<Data, Mask> held) {
  known.insert_or_assign(value, Entry{std::move(held), true});
}

std::variant<Data, Mask> Values::fetch(const Value* value) {
  if (value->role == Role::Constant) return Data{constant(stored_shape(*value), encoded(*value))};
  if (const auto found = known.find(value); found != known.end()) return found->second.held;
  auto held = from_stored(*value, e_.load(stored_shape(*value), variable(value)));
  if (saved_loose.contains(value)) std::get<Data>(held).loose = value->dtype();
  known.emplace(value, Entry{held, false});
  return held;
}

const Operand& Values::variable(const Value* value) {
  const auto found = variables_.find(value);
  return found != variables_.end() ? found->second : variables_[value] = e_.variable(stored_shape(*value));
}

Operand Values::stored_form(const Value* value, bool may_be_loose) {
  if (value->is(Kind::Mask)) return mask(value).bytes();
  const Data held = data(value);
  if (value->is(Kind::Scalar)) return held.exact();
  return (may_be_loose ? Data{held.number(value->dtype())} : held).as(stored_shape(*value));
}

void Values::save(const ValueSet& values) {
  for (const Value* value : values) {
    const auto found = known.find(value);
    if (found == known.end() || !std::exchange(found->second.is_unsaved, false)) continue;
    e_.store(stored_form(value, saved_loose.contains(value)), variable(value));
  }
}

void Values::forget(const ValueSet& values) {
  for (const Value* value : values) known.erase(value);
}

void Values::write_cell(const Value* value) {
  const Operand stored = stored_form(value, false);
  e_.store(stored.element() == Element::I1 ? e_.resize(stored, Element::I8, false) : stored, cell(value));
}

void Values::read_cell(const Value* value) {
  const Shape shape = stored_shape(*value);
  const Operand stored = shape.element == Element::I1 ? e_.compare("ne", e_.load({Element::I8}, cell(value)),
                                                                   constant({Element::I8}, 0))
                                                      : e_.load(shape, cell(value));
  set(value, from_stored(*value, stored));
}

}  // namespace pypto::jit::registers
