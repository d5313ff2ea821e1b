#include "jit/threads/guards.h"

#include <algorithm>

#include "numeric/kernels.h"

namespace pypto::jit {
namespace {

using enum ScalarFunction;

constexpr int kMaxGuardDepth = 3;
constexpr size_t kMaxDistance = 32;

class Guard {
 public:
  Guard(Warp& warp, std::span<Instr* const> before) : warp_(warp), e_(warp.e) {
    size_t count = 0;
    while (count < std::min(before.size(), kMaxDistance) &&
           before[before.size() - 1 - count]->lanes != nullptr)
      ++count;
    recent_ = before.last(count);
  }

  // Nothing if that takes vectors.
  std::optional<Operand> lanes_where(const Value& condition, int depth = 0) {
    if (warp_.form(condition) == Form::Uniform) return warp_.bits_of(warp_.get(condition));
    const Instr* test = condition.producer;
    if (test == nullptr || depth > kMaxGuardDepth || !has_its_operands(*test)) return std::nullopt;
    const ScalarFunction function = scalar_function(*test);
    if (is_comparison(function)) return compare(*test, function);
    if (function != And && function != Or && function != Not) return std::nullopt;
    const std::optional<Operand> a = lanes_where(*test->args[0], depth + 1);
    if (!a || function == Not) return a ? std::optional(e_.invert(*a)) : a;
    const std::optional<Operand> b = lanes_where(*test->args[1], depth + 1);
    return b ? std::optional(e_.binary(function == And ? "and" : "or", *a, *b)) : b;
  }

 private:
  // An assignment may change them, and a pause loses them.
  bool has_its_operands(const Instr& test) const {
    return test.lanes != nullptr && (warp_.is_invariant(test) || std::ranges::count(recent_, &test) > 0) &&
           std::ranges::all_of(std::span(test.args).first(test.lanes->arity),
                               [&](const Value* arg) { return warp_.is_at_hand(*arg); });
  }

  std::optional<Operand> compare(const Instr& test, ScalarFunction function) {
    const size_t counting = warp_.form(*test.args[0]) == Form::Uniform ? 1 : 0;
    const Value& limit = *test.args[1 - counting];
    if (!is_integer(test.lanes->dtype) || test.lanes->dtype == DType::UInt64 ||
        warp_.form(limit) != Form::Uniform ||
        !warp_.counts_lanes(*test.args[counting], warp_.analysis.range_at(test, counting)))
      return std::nullopt;
    const Operand base = warp_.base(*test.args[counting]);
    Operand below = warp_.lanes_below(base, warp_.base(limit));
    Operand up_to = warp_.lanes_below(e_.binary("sub", base, i64(1)), warp_.base(limit));
    switch (counting == 0 ? function : mirrored(function)) {
      case Less: return below;
      case LessEqual: return up_to;
      case Greater: return e_.invert(up_to);
      case GreaterEqual: return e_.invert(below);
      case Equal: return e_.binary("xor", below, up_to);
      default: return e_.invert(e_.binary("xor", below, up_to));
    }
  }

  Warp& warp_;
  Emitter& e_;
  std::span<Instr* const> recent_;
};

}  // namespace

Operand lanes_that_take(Warp& warp, const Instr& branch, std::span<Instr* const> before) {
  const Value& condition = *branch.args[0];
  const std::optional<Operand> lanes =
      Target::enables("scalar-guards") ? Guard(warp, before).lanes_where(condition) : std::nullopt;
  if (!lanes) return warp.bits_of(warp.get(condition));
  warp.applied(branch, "scalar-guards", {"the threads that take it are found without vectors"});
  return *lanes;
}

}  // namespace pypto::jit
