#include "jit/steering.h"

#include <algorithm>

#include "jit/translate.h"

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

}  // namespace

Operand in_lockstep(const Operand& value) {
  const Target target;
  const int lanes = 8 * target.vector_bytes() / bits(value.element());
  const int count = value.lanes() / lanes;
  if (count < 2 || target.isa == Isa::baseline || !Target::enables("lockstep")) return value;
  Emitter& e = Emitter::current();
  std::vector<Operand> registers;
  for (int i = 0; i < count; ++i) registers.push_back(e.shuffle(value, sequence(lanes, i * lanes)));
  for (int first = 0; first < count; first += kMostTied)
    tie(e, std::span(registers).subspan(first, std::min(count, kMostTied)));
  return e.concatenate(std::move(registers));
}

Operand opaque(const Operand& scalar) {
  return Emitter::current().emit(scalar.shape,
                                 {"call ", scalar.shape, R"( asm "", "=r,0"()", scalar, ")", kHarmless});
}

}  // namespace pypto::jit
