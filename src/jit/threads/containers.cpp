#include "jit/threads/containers.h"

#include <algorithm>

#include "ops/simt/updates.h"

namespace pypto::jit {
namespace {

constexpr int64_t kMaxPrivateElements = 16384;

// What the body does with a parameter.
struct Uses {
  std::vector<const Instr*> atomics;
  bool only_stores = true;
  bool only_blind_atomics = true;  // whose results are not read
  bool only_integer_sums = true;
};

Container::Atomics way_of_atomics(const Value& parameter, const Uses& uses, bool has_fence) {
  using enum Container::Atomics;
  if (parameter.is(Kind::Tile)) return Inline;
  if (uses.atomics.empty() || !uses.only_blind_atomics) return Locked;
  const int64_t elements = declared_elements(parameter.type);
  if (uses.only_integer_sums && !has_fence && elements <= kMaxPrivateElements &&
      Target::enables("private-sums"))
    return Inline;
  return elements <= INT32_MAX && Target::enables("batched-atomics") ? Logged : Locked;
}

void remark_on(const Warp& warp, const Instr& atomic, Container::Atomics way) {
  using enum Container::Atomics;
  if (way == Inline) warp.applied(atomic, "private-sums", {"each block adds up its own sums first"});
  else if (way == Logged)
    warp.applied(atomic, "batched-atomics", {"it is logged, and applied with later ones"});
  else if (warp.structure.is_result_read(atomic))
    warp.declined(atomic, "batched-atomics", {"its result is read"});
  else
    warp.declined(atomic, "batched-atomics",
                  {"the function also reads or stores to the Tensor, or it is too large"});
}

}  // namespace

bool is_integer_sum(const Instr& instr) {
  return thread_op(instr) == ThreadOp::Atomic && is_integer(instr.args[kContainer]->dtype()) &&
         (atomic_kind(instr) == AtomicKind::Add || atomic_kind(instr) == AtomicKind::Sub);
}

Containers::Containers(Warp& warp, NativeThreads& details) {
  std::unordered_map<const Value*, Uses> all_uses;
  bool has_fence = false;  // which tells other blocks of what was written so far
  walk(warp.code.function.body, [&](const Instr& instr) {
    const ThreadOp op = thread_op(instr);
    has_fence |= op == ThreadOp::Fence;
    if (!accesses_memory(instr)) return;
    Uses& uses = all_uses[instr.args[kContainer]];
    if (op == ThreadOp::Atomic) uses.atomics.push_back(&instr);
    uses.only_stores &= op == ThreadOp::Store;
    uses.only_blind_atomics &= op == ThreadOp::Atomic && atomic_kind(instr) != AtomicKind::Cas &&
                               !warp.structure.is_result_read(instr);
    uses.only_integer_sums &= is_integer_sum(instr);
  });

  const std::vector<Value*>& parameters = warp.code.function.parameters;
  Emitter& e = warp.e;
  details.deferred.clear();
  for (size_t i = 0; i < parameters.size(); ++i) {
    const Value& parameter = *parameters[i];
    if (parameter.is(Kind::Scalar)) continue;
    const auto limit = [&](size_t member) {
      const Operand count = warp.window_member(parameter, Element::I64, member);
      return Container::Limit{count,
                              e.resize(e.intrinsic("umin", {count, i64(INT32_MAX)}), Element::I32, false),
                              e.intrinsic("usub.sat", {count, i64(warp.width - 1)})};
    };
    const Uses& uses = all_uses[&parameter];
    Container& container =
        containers_[&parameter] = {warp.window_member(parameter, Element::Pointer, offsetof(Window, start)),
                                   limit(offsetof(Window, readable)),
                                   limit(offsetof(Window, writable)),
                                   way_of_atomics(parameter, uses, has_fence),
                                   {}};
    if (parameter.is(Kind::Tile)) continue;
    for (const Instr* atomic : uses.atomics) remark_on(warp, *atomic, container.atomics);
    if (container.atomics != Container::Atomics::Locked) {
      details.deferred.push_back({i, container.atomics == Container::Atomics::Inline});
    }
    if (uses.only_stores && !has_fence && width(parameter.dtype()) * warp.width >= kCacheLine &&
        Target::enables("streaming"))
      container.streaming_mask =
          warp.window_member(parameter, Element::I64, offsetof(Window, streaming_mask));
  }
}

}  // namespace pypto::jit
