#include "jit/rare_values.h"

#include <bit>

#include "jit/translate.h"

namespace pypto::jit {
namespace {

int floats_in_register() { return Target().vector_bytes() / 4; }

}  // namespace

bool is_worth_testing(const Operand& floats) {
  return floats.lanes() >= 2 * floats_in_register() && Target::enables("rare-values");
}

Operand has_nan(const Operand& floats) {
  Emitter& e = Emitter::current();
  const int lanes = floats_in_register();
  std::optional<Operand> unordered;
  for (int first = 0; first < floats.lanes(); first += 2 * lanes) {
    const Operand pair = e.compare("uno", e.shuffle(floats, sequence(lanes, first)),
                                   e.shuffle(floats, sequence(lanes, first + lanes)));
    unordered = unordered ? e.binary("or", *unordered, pair) : pair;
  }
  return e.any(*unordered);
}

Operand reaches(const Operand& floats, float bound) {
  Emitter& e = Emitter::current();
  const Operand largest =
      by_halves(e.cast("bitcast", e.intrinsic("fabs", {floats}), Element::I32), floats_in_register(),
                [&](const Operand& a, const Operand& b) { return e.intrinsic("smax", {a, b}); });
  return e.any(e.compare("sge", largest, i32(std::bit_cast<int32_t>(bound))));
}

Operand unless(const Operand& is_rare, const Operand& usual, const std::function<Operand()>& rare) {
  Emitter& e = Emitter::current();
  const Operand result = e.variable(usual.shape);
  e.store(usual, result);
  const Label done = e.label();
  e.jump_if(e.invert(is_rare), done, Emitter::Odds::Likely);
  e.store(rare(), result);
  e.place(done);
  return e.load(usual.shape, result);
}

Operand by_halves(Operand lanes, int results, const Combine& combine) {
  Emitter& e = Emitter::current();
  for (int half = lanes.lanes() / 2; half >= results; half /= 2) {
    const Operand low = e.shuffle(lanes, sequence(half));
    lanes = combine(low, e.shuffle(lanes, sequence(half, half)));
  }
  return lanes;
}

}  // namespace pypto::jit
