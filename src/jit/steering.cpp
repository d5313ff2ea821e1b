#include "jit/steering.h"

#include <algorithm>

#include "jit/translate.h"
#include "support/system.h"

namespace pypto::jit {
namespace {

// As many as there are cycles in a multiply-add.
constexpr int kMostTied = 4;

constexpr std::string_view kHarmless = " nounwind willreturn memory(none)";

// The statement claims to change them all.
void tie(Emitter& e, std::span<Operand> registers) {
  std::vector<std::string> constraints(registers.size(), "=v");
  std::vector<std::string> args;
  for (const Operand& each : registers) {
    constraints.push_back(std::to_string(args.size()));
    args.push_back(to_string(each));
  }
  const Shape shape = registers.front().shape;
  const std::string type = cat({"{", join(std::vector(registers.size(), to_string(shape))), "}"});
  const Operand all =
      e.emit({}, {"call ", type, R"( asm "", ")", join(constraints, ","), "\"(", join(args), ")", kHarmless});
  for (size_t i = 0; i < registers.size(); ++i)
    registers[i] = e.emit(shape, {"extractvalue ", type, " ", all.text, ", ", i});
}

int lanes_in_register(const Operand& value) { return 8 * Target().vector_bytes() / bits(value.element()); }

std::vector<Operand> split(Emitter& e, const Operand& value) {
  const int lanes = lanes_in_register(value);
  std::vector<Operand> registers;
  for (int first = 0; first < value.lanes(); first += lanes)
    registers.push_back(e.shuffle(value, sequence(lanes, first)));
  return registers;
}

// An emulated AVX-512 has none of its width.
bool can_name_registers() {
  static const bool kHasAvx512 = x86_level() == 4;
  return Target().isa == Isa::avx2 || (Target().isa == Isa::avx512 && kHasAvx512);
}

}  // namespace

Operand in_lockstep(const Operand& value) {
  const int count = value.lanes() / lanes_in_register(value);
  if (count < 2 || !can_name_registers() || !Target::enables("lockstep")) return value;
  Emitter& e = Emitter::current();
  std::vector<Operand> registers = split(e, value);
  for (int first = 0; first < count; first += kMostTied)
    tie(e, std::span(registers).subspan(first, std::min(count, kMostTied)));
  return e.concatenate(std::move(registers));
}

std::vector<Operand> flags_as_words(const Operand& flags) {
  Emitter& e = Emitter::current();
  std::vector<Operand> registers = split(e, e.resize(flags, Element::I32, true));
  for (Operand& each : registers)
    each = e.emit(each.shape, {"call ", each.shape, R"( asm "", "=v,0"()", each, ")", kHarmless});
  return registers;
}

Operand unpacked_flags(const Operand& flags) {
  if (!flags.is_vector() || Target().isa != Isa::avx2) return flags;
  Emitter& e = Emitter::current();
  return e.compare("slt", e.concatenate(flags_as_words(flags)), i32(0));
}

}  // namespace pypto::jit
