#include "jit/emitter.h"

#include <algorithm>
#include <bit>
#include <cstdio>
#include <utility>

#include "support/errors.h"

namespace pypto::jit {
namespace {

struct ElementInfo {
  const char* name;
  const char* suffix;  // in an intrinsic's name
  int bits;
};
constexpr ElementInfo kElements[] = {{"i1", "i1", 1},      {"i8", "i8", 8},       {"i16", "i16", 16},
                                     {"i32", "i32", 32},   {"i64", "i64", 64},    {"half", "f16", 16},
                                     {"float", "f32", 32}, {"double", "f64", 64}, {"ptr", "p0", 64}};

const ElementInfo& info(Element element) { return kElements[static_cast<size_t>(element)]; }
bool is_float(Element element) { return element >= Element::F16 && element <= Element::F64; }

thread_local Emitter* current_emitter = nullptr;

std::string hexadecimal(const char* format, uint64_t bits) {
  std::array<char, 24> text{};
  std::snprintf(text.data(), text.size(), format, static_cast<unsigned long long>(bits));
  return text.data();
}

// LLVM writes a float as the double of the same value. A cast would quiet a signalling NaN.
uint64_t as_double_bits(uint32_t bits) {
  const auto value = std::bit_cast<float>(bits);
  if (value == value) return std::bit_cast<uint64_t>(static_cast<double>(value));
  return uint64_t{bits >> 31} << 63 | uint64_t{0x7FF} << 52 | uint64_t{bits & 0x7FFFFF} << 29;
}

std::string literal(Element element, uint64_t value) {
  switch (element) {
    case Element::I1: return (value & 1) != 0 ? "true" : "false";
    case Element::F16: return hexadecimal("0xH%04llX", value & 0xFFFF);
    case Element::F32: return hexadecimal("0x%016llX", as_double_bits(static_cast<uint32_t>(value)));
    case Element::F64: return hexadecimal("0x%016llX", value);
    case Element::Pointer: return "null";
    default:
      return std::to_string(static_cast<int64_t>(value << (64 - bits(element))) >> (64 - bits(element)));
  }
}

}  // namespace

int bits(Element element) { return info(element).bits; }

Element integer_element(int64_t bits) {
  return bits == 1 ? Element::I1 : static_cast<Element>(std::countr_zero(static_cast<uint64_t>(bits)) - 2);
}

Element element_of(DType dtype) {
  if (dtype == DType::Bool) return Element::I1;
  return dtype == DType::Fp32 ? Element::F32 : integer_element(8 * width(dtype));
}

std::string to_string(Shape shape) {
  return shape.lanes == 0 ? info(shape.element).name
                          : cat({"<", shape.lanes, " x ", info(shape.element).name, ">"});
}

std::string to_string(const Operand& operand) { return cat({operand.shape, " ", operand.text}); }

Operand constant(Shape shape, uint64_t bits) {
  const Operand one{{shape.element}, literal(shape.element, bits)};
  return shape.lanes == 0 ? one : Operand{shape, cat({"splat (", one, ")"})};
}

Operand constant_vector(Element element, std::span<const int64_t> lanes) {
  std::vector<std::string> items;
  for (const int64_t lane : lanes)
    items.push_back(to_string(constant({element}, static_cast<uint64_t>(lane))));
  return {{element, static_cast<int>(lanes.size())}, cat({"<", join(items), ">"})};
}

std::vector<int64_t> sequence(int count, int64_t first, int64_t step) {
  std::vector<int64_t> numbers(count);
  for (int i = 0; i < count; ++i) numbers[i] = first + i * step;
  return numbers;
}

Emitter::Emitter() : outer_(std::exchange(current_emitter, this)) {}
Emitter::~Emitter() { current_emitter = outer_; }
Emitter& Emitter::current() { return *current_emitter; }

std::string Emitter::definition(std::string_view name) const {
  return cat({"define ", name == "@body" ? "" : "internal ", "i32 ", name,
              "(ptr %call, ptr %frame) nounwind {\nentry:\n", variables_, body_,
              block_is_open_ ? "  ret i32 0\n" : "", "}\n"});
}

Operand Emitter::call_function(const Emitter& callee) {
  const std::string name = cat({"@part", names_++});
  callees_ += callee.definition(name);
  declarations_.insert(callee.declarations_.begin(), callee.declarations_.end());
  return emit({Element::I32}, {"call i32 ", name, "(", call, ", ", frame, ")"});
}

std::string Emitter::finish() const {
  std::string text;
  for (const std::string& declaration : declarations_) text += declaration;
  return cat({text, definition("@body"), callees_,
              "!0 = !{!\"branch_weights\", i32 2000, i32 1}\n!1 = !{!\"branch_weights\", i32 1, i32 2000}\n"
              "!2 = distinct !{!2, !{!\"llvm.loop.align\", i32 64}}\n"});
}

void Emitter::statement(Text instruction) {
  if (!block_is_open_) place(label());
  body_ += "  ";
  for (const Piece& piece : instruction) piece.append_to(body_);
  body_ += '\n';
}

Operand Emitter::emit(Shape result, Text instruction) {
  Operand made{result, cat({"%v", names_++})};
  statement({made.text, " = ", cat(instruction)});
  return made;
}

Operand Emitter::broadcast(const Operand& a, int lanes) {
  if (a.is_vector() || lanes == 0) return a;
  const Shape shape{a.element(), lanes};
  if (a.is_constant()) return {shape, cat({"splat (", a, ")"})};
  const Operand first = insert({shape, "poison"}, a, i32(0));
  return emit(shape, {"shufflevector ", first, ", ", shape, " poison, ", Shape{Element::I32, lanes},
                      " zeroinitializer"});
}

Operand Emitter::binary(std::string_view op, const Operand& a, const Operand& b) {
  const Operand left = broadcast(a, b.lanes());
  const Operand right = broadcast(b, a.lanes());
  ensure(left.shape == right.shape, {"the JIT applied ", op, " to ", left.shape, " and ", right.shape});
  return emit(left.shape, {op, " ", left, ", ", right.text});
}

Operand Emitter::compare(std::string_view predicate, const Operand& a, const Operand& b) {
  const Operand left = broadcast(a, b.lanes());
  const Operand right = broadcast(b, a.lanes());
  ensure(left.shape == right.shape, {"the JIT compared ", left.shape, " with ", right.shape});
  return emit({Element::I1, left.lanes()},
              {is_float(a.element()) ? "fcmp " : "icmp ", predicate, " ", left, ", ", right.text});
}

Operand Emitter::select(const Operand& condition, const Operand& a, const Operand& b) {
  const int lanes = std::max({condition.lanes(), a.lanes(), b.lanes()});
  const auto choice = [&](const Operand& value) {
#if defined(__aarch64__)
    // Otherwise LLVM makes a choice between x and a constant an `fmaxnm`, which lets a signalling NaN
    // through. Any operand may yet be folded to a constant.
    if (value.element() == Element::F32 || value.element() == Element::F64)
      return intrinsic("arithmetic.fence", {broadcast(value, lanes)});
#endif
    return broadcast(value, lanes);
  };
  const Operand yes = choice(a);
  const Operand no = choice(b);
  return emit(yes.shape, {"select ", condition, ", ", yes, ", ", no});
}

Operand Emitter::cast(std::string_view op, const Operand& a, Element to) {
  const Shape shape{to, a.lanes()};
  return a.element() == to ? a : emit(shape, {op, " ", a, " to ", shape});
}

Operand Emitter::resize(const Operand& integer, Element to, bool is_signed) {
  return cast(bits(to) < bits(integer.element()) ? "trunc" : (is_signed ? "sext" : "zext"), integer, to);
}

Operand Emitter::bitcast(const Operand& a, Shape to) {
  return a.shape == to ? a : emit(to, {"bitcast ", a, " to ", to});
}

Operand Emitter::shuffle(const Operand& a, const Operand& b, std::span<const int64_t> lanes) {
  const Operand order = constant_vector(Element::I32, lanes);
  return emit({a.element(), order.lanes()}, {"shufflevector ", a, ", ", b, ", ", order});
}

Operand Emitter::concatenate(std::vector<Operand> parts) {
  for (size_t count = parts.size() / 2; count > 0; count /= 2) {
    for (size_t i = 0; i < count; ++i)
      parts[i] = shuffle(parts[2 * i], parts[2 * i + 1], sequence(2 * parts[2 * i].lanes()));
  }
  return parts.front();
}

Operand Emitter::extract(const Operand& vector, const Operand& lane) {
  return vector.is_vector() ? emit({vector.element()}, {"extractelement ", vector, ", ", lane}) : vector;
}

Operand Emitter::insert(const Operand& vector, const Operand& value, const Operand& lane) {
  return emit(vector.shape, {"insertelement ", vector, ", ", value, ", ", lane});
}

Operand Emitter::bitmask(const Operand& flags) { return bitcast(flags, {integer_element(flags.lanes())}); }

Operand Emitter::any(const Operand& flags) {
  const Shape result{Element::I1};
  return flags.is_vector() ? intrinsic("vector.reduce.or", {flags.shape}, &result, {flags}) : flags;
}

Operand Emitter::all(const Operand& flags) {
  const Shape result{Element::I1};
  return flags.is_vector() ? intrinsic("vector.reduce.and", {flags.shape}, &result, {flags}) : flags;
}

Operand Emitter::intrinsic(std::string_view name, const std::vector<Shape>& overloads, const Shape* result,
                           const std::vector<Operand>& args) {
  std::string callee = cat({result != nullptr ? to_string(*result) : "void", " @llvm.", name});
  for (const Shape shape : overloads)
    callee += cat({".", shape.lanes > 0 ? cat({"v", shape.lanes}) : "", info(shape.element).suffix});
  std::vector<std::string> types;
  std::vector<std::string> values;
  for (const Operand& arg : args) {
    types.push_back(to_string(arg.shape));
    values.push_back(to_string(arg));
  }
  declarations_.insert(cat({"declare ", callee, "(", join(types), ")\n"}));
  if (result != nullptr) return emit(*result, {"call ", callee, "(", join(values), ")"});
  statement({"call ", callee, "(", join(values), ")"});
  return {};
}

Operand Emitter::intrinsic(std::string_view name, std::vector<Operand> args) {
  const int lanes = std::ranges::max(args, {}, &Operand::lanes).lanes();
  for (Operand& arg : args) arg = broadcast(arg, lanes);
  return intrinsic(name, {args[0].shape}, &args[0].shape, args);
}

Operand Emitter::variable(Shape shape) {
  Operand made{{Element::Pointer}, cat({"%v", names_++})};
  variables_ += cat({"  ", made.text, " = alloca ", shape, ", align 64\n"});
  return made;
}

Operand Emitter::offset(const Operand& pointer, const Operand& bytes) {
  if (bytes.text == "0") return pointer;
  return emit({Element::Pointer, std::max(pointer.lanes(), bytes.lanes())},
              {"getelementptr i8, ", pointer, ", ", bytes});
}

Operand Emitter::load(Shape shape, const Operand& pointer, int alignment) {
  return emit(shape, {"load ", shape, ", ", pointer, ", align ", alignment});
}

void Emitter::store(const Operand& value, const Operand& pointer, int alignment) {
  statement({"store ", value, ", ", pointer, ", align ", alignment});
}

void Emitter::stream(const Operand& value, const Operand& pointer, int alignment) {
  statement({"store ", value, ", ", pointer, ", align ", alignment, ", !nontemporal !{i32 1}"});
}

void Emitter::store_or_stream(const Operand& value, const Operand& pointer, const Operand& streams,
                              int alignment) {
  const Label cached = label();
  const Label done = label();
  jump_if(invert(streams), cached);
  stream(value, pointer, alignment);
  jump(done);
  place(cached);
  store(value, pointer);
  place(done);
}

void Emitter::prefetch(const Operand& pointer, int cache_level) {
  intrinsic("prefetch", {pointer.shape}, nullptr, {pointer, i32(0), i32(4 - cache_level), i32(1)});
}

void Emitter::masked_store(const Operand& value, const Operand& pointer, const Operand& mask) {
  intrinsic(pointer.is_vector() ? "masked.scatter" : "masked.store", {value.shape, pointer.shape}, nullptr,
            {value, pointer, i32(1), mask});
}

Label Emitter::label() { return {cat({"b", names_++})}; }

void Emitter::place(const Label& label) {
  if (block_is_open_) jump(label);
  body_ += label.name + ":\n";
  block_is_open_ = true;
}

void Emitter::terminate(Text instruction) {
  statement(instruction);
  block_is_open_ = false;
}

void Emitter::jump(const Label& to) { terminate({"br label %", to.name}); }

void Emitter::branch(const Operand& condition, const Label& yes, const Label& no, Odds odds) {
  constexpr const char* kWeights[] = {"", ", !prof !0", ", !prof !1"};
  terminate(
      {"br ", condition, ", label %", yes.name, ", label %", no.name, kWeights[static_cast<size_t>(odds)]});
}

void Emitter::jump_if(const Operand& condition, const Label& to, Odds odds) {
  const Label next = label();
  branch(condition, to, next, odds);
  place(next);
}

void Emitter::repeat_if(const Operand& condition, const Label& head) {
  const Label next = label();
  terminate({"br ", condition, ", label %", head.name, ", label %", next.name, ", !prof !0, !llvm.loop !2"});
  place(next);
}

void Emitter::leave(const Operand& status) { terminate({"ret ", status}); }

}  // namespace pypto::jit
