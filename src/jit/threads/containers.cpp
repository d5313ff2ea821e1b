#include "jit/threads/containers.h"

#include <algorithm>

#include "interp/native_threads.h"
#include "ops/simt/instructions.h"

namespace pypto::jit {
namespace {

constexpr int64_t kMaxPrivateElements = 16384;

}  // namespace

bool is_sum(const Instr& instr) {
  if (thread_op(instr) != ThreadOp::Atomic) return false;
  const auto kind = *static_cast<const AtomicKind*>(instr.plan.get());
  return (kind == AtomicKind::Add || kind == AtomicKind::Sub) &&
         !kHalves.contains(instr.args[kContainer]->dtype());
}

Containers::Containers(Warp& warp) : warp_(warp), e_(warp.e) {
  const Operand windows = warp.call_backs.facts();
  const std::vector<Value*>& parameters = warp.code.function.parameters;
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (parameters[i]->is(Kind::Scalar)) continue;
    const auto field = [&](Element element, size_t offset) {
      return e_.load({element}, e_.offset(windows, static_cast<int64_t>(i * sizeof(Window) + offset)), 8);
    };
    const auto limit = [&](size_t offset) {
      const Operand count = field(Element::I64, offset);
      return Container::Limit{count,
                              e_.resize(e_.intrinsic("umin", {count, i64(INT32_MAX)}), Element::I32, false),
                              e_.intrinsic("usub.sat", {count, i64(kWarpSize - 1)})};
    };
    const bool sums_privately = can_sum_privately(*parameters[i]);
    if (sums_privately) {
      private_sums_.push_back(i);
      warp.applied.emplace("private-sums");
    }
    containers_[parameters[i]] = {field(Element::Pointer, offsetof(Window, start)),
                                  limit(offsetof(Window, readable)), limit(offsetof(Window, writable)),
                                  sums_privately || parameters[i]->is(Kind::Tile)};
    if (is_only_output(*parameters[i]))
      containers_[parameters[i]].streaming_mask = field(Element::I64, offsetof(Window, streaming_mask));
  }
}

bool Containers::can_sum_privately(const Value& parameter) const {
  if (!parameter.is(Kind::Tensor) || !is_integer(parameter.dtype()) || !Target::enables("private-sums"))
    return false;
  int64_t elements = 1;
  for (const int64_t size : parameter.type.shape) elements = far_mul(elements, size);
  bool is_summed = false;
  bool is_observable = false;
  walk(warp_.code.function.body, [&](const Instr& instr) {
    // A fence publishes the sums so far.
    is_observable |= thread_op(instr) == ThreadOp::Fence;
    if (std::ranges::count(instr.args, &parameter) == 0) return;
    const bool is_blind_sum = is_sum(instr) && !warp_.outline.is_result_read(instr);
    (is_blind_sum ? is_summed : is_observable) = true;
  });
  return is_summed && !is_observable && elements <= kMaxPrivateElements;
}

// Nothing in the body reads it, or tells another block that it was written.
bool Containers::is_only_output(const Value& parameter) const {
  bool is_observable = !parameter.is(Kind::Tensor) || width(parameter.dtype()) * kWarpSize < kCacheLine;
  walk(warp_.code.function.body, [&](const Instr& instr) {
    is_observable |= thread_op(instr) == ThreadOp::Fence ||
                     (thread_op(instr) != ThreadOp::Store && std::ranges::count(instr.args, &parameter) > 0);
  });
  return !is_observable && Target::enables("streaming");
}

}  // namespace pypto::jit
