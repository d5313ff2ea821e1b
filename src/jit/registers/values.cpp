#include "jit/registers/values.h"

#include <utility>

#include "ir/constants.h"
#include "jit/lanes.h"
#include "jit/translate.h"

namespace pypto::jit::registers {
namespace {

constexpr Shape kMaskShape{Element::I8, kMaskBytes};

int size_in_bits(Shape shape) { return std::max(shape.lanes, 1) * bits(shape.element); }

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

Shape shape_of(const Value& value) {
  if (value.is(Kind::Mask)) return kMaskShape;
  if (value.is(Kind::Scalar) || value.type.count > 0)
    return {element_of(value.dtype()), static_cast<int>(value.type.count)};
  return lane_shape(value.dtype());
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
  return e.bitcast(
      shape.lanes == 0 ? lanes : e.broadcast(lanes, size_in_bits(shape) / jit::bits(lanes.element())), shape);
}

Operand Data::number(DType dtype) const {
  Emitter& e = Emitter::current();
  Operand lanes = loose == dtype ? bits : exact();
  if (lanes.element() == Element::I1) return lanes;
  const Element element = lane_shape(dtype).element;
  if (lanes.is_vector()) return e.bitcast(lanes, {element, size_in_bits(lanes.shape) / jit::bits(element)});
  return jit::bits(lanes.element()) == jit::bits(element) ? e.bitcast(lanes, {element})
                                                          : Data{lanes}.as(lane_shape(dtype));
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

Mask Mask::repeated(const Operand& bytes, int copies) {
  Emitter& e = Emitter::current();
  std::vector<int64_t> holders = sequence(kMaskBytes);
  for (int64_t& byte : holders) byte /= copies;
  const Operand spread = e.shuffle(bytes, holders);
  const Operand zeros = constant(kMaskShape, 0);
  Operand result = zeros;
  for (int group = 0; group < 8 / copies; ++group) {
    const Operand wanted = table(Element::I8, kMaskBytes,
                                 [&](int64_t byte) { return 1 << (byte % copies * 8 / copies + group); });
    const Operand is_set = e.compare("ne", e.binary("and", spread, wanted), zeros);
    const Operand ones = constant(kMaskShape, ((1U << copies) - 1) << (group * copies));
    result = e.binary("or", result, e.select(is_set, ones, zeros));
  }
  return of_bytes(result);
}

Mask Mask::halved(const Operand& bytes) {
  Emitter& e = Emitter::current();
  const Shape pairs{Element::I16, kMaskBytes};
  Operand kept = e.bitcast(bytes, pairs);
  for (const auto& [bits, shift] : {std::pair{0x5555, 1}, {0x3333, 2}, {0x0F0F, 4}}) {
    kept = e.binary("and", kept, constant(pairs, bits));
    kept = e.binary("or", kept, e.binary("lshr", kept, constant(pairs, shift)));
  }
  return of_bytes(e.resize(kept, Element::I8, false));
}

Operand Mask::bytes() const {
  if (form_ == Form::Bytes) return operand_;
  if (form_ == Form::Known)
    return table(Element::I8, kMaskBytes, [&](int64_t at) { return load<Byte>(bits_.data(), at); });
  return Emitter::current().bitcast(flags(1), kMaskShape);
}

Values::Values(Emitter& emitter, const Function& function) : facts(function), e_(emitter) {}

bool Values::may_hold_loose(const Value* variable) const {
  return facts.has(variable, kCanonicalNans) && Target::enables("loose-nans");
}

Data Values::data(const Value* value) const {
  if (value->role == Role::Constant) return Data{constant(shape_of(*value), encoded(*value))};
  return std::get<Data>(held_.at(value));
}

const Operand& Values::variable(const Value* value) {
  const auto found = variables_.find(value);
  return found != variables_.end() ? found->second : variables_[value] = e_.variable(shape_of(*value));
}

Operand Values::full_form(const Value* value, bool may_be_loose) const {
  if (value->is(Kind::Mask)) return mask(value).bytes();
  return (may_be_loose ? Data{data(value).number(value->dtype())} : data(value)).as(shape_of(*value));
}

void Values::set_full_form(const Value* value, const Operand& operand, bool is_loose) {
  if (value->is(Kind::Mask)) set(value, Mask::of_bytes(operand));
  else set(value, Data{operand, is_loose ? std::optional(value->dtype()) : std::nullopt});
}

void Values::assign(const Value* variable, const Value* value) {
  e_.store(e_.bitcast(full_form(value, may_hold_loose(variable)), shape_of(*variable)),
           this->variable(variable));
}

void Values::copy(const Value* result, const Value* source) {
  if (source->role == Role::Variable)
    set_full_form(result, e_.load(shape_of(*source), variable(source)), may_hold_loose(source));
  else if (source->is(Kind::Mask)) set(result, mask(source));
  else set(result, data(source));
}

Operand Values::in_memory(const Value* value) const {
  Operand full = full_form(value, false);
  if (full.element() != Element::I1) return full;
  return full.is_vector() ? e_.bitcast(full, {Element::I8, full.lanes() / 8})
                          : e_.resize(full, Element::I8, false);
}

void Values::load(const Value* value, const Operand& pointer) {
  const Shape shape = shape_of(*value);
  if (shape.element != Element::I1) return set_full_form(value, e_.load(shape, pointer), false);
  const Operand bytes = e_.load({Element::I8, shape.lanes / 8}, pointer);
  set(value,
      Data{shape.lanes > 0 ? e_.bitcast(bytes, shape) : e_.compare("ne", bytes, constant(bytes.shape, 0))});
}

}  // namespace pypto::jit::registers
