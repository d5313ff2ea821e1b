#include "interp/deferred_atomics.h"

#include <algorithm>
#include <functional>
#include <unordered_set>

#include "machine/launch.h"
#include "ops/simt/elements.h"
#include "ops/simt/updates.h"

namespace pypto {
namespace {

enum : uint8_t { kContainer, kOffset, kOperand };

bool has_storage_to_itself(const Exec& call, size_t arg) {
  const auto storage_of = [&](size_t tensor) -> const Argument& {
    return call.core->launch.arguments[call.as<Pointer>(tensor).argument];
  };
  const Argument& own = storage_of(arg);
  for (size_t other = 0; other < call.step->arg_count; ++other) {
    if (other == arg || !call.value(other).is(Kind::Tensor)) continue;
    const Argument& its = storage_of(other);
    if (std::less{}(own.storage, its.storage + its.size) && std::less{}(its.storage, own.storage + own.size))
      return false;
  }
  return true;
}

// A misaligned atomic faults, and the log's offsets have 32 bits.
bool suits_log(const Exec& call, size_t arg) {
  const Pointer& pointer = call.as<Pointer>(arg);
  const Argument& argument = call.core->launch.arguments[pointer.argument];
  return argument.size <= INT32_MAX &&
         (reinterpret_cast<uintptr_t>(argument.storage) + pointer.offset) % width(call.dtype(arg)) == 0;
}

}  // namespace

std::vector<const Value*> accumulated_parameters(const Code& code) {
  std::unordered_set<const Value*> used;
  walk(code.function.body, [&](const Instr& instr) { used.insert(instr.args.begin(), instr.args.end()); });
  std::unordered_set<const Value*> accumulated;
  std::unordered_set<const Value*> others;
  bool signals = code.polls;
  walk(code.function.body, [&](const Instr& instr) {
    const ThreadOp op = thread_op(instr);
    signals |= op == ThreadOp::Fence || op == ThreadOp::GridSync;
    if (!accesses_memory(instr)) return;
    const bool accumulates = op == ThreadOp::Atomic && atomic_kind(instr) != AtomicKind::Cas &&
                             (instr.results.empty() || !used.contains(instr.results[0]));
    signals |= op == ThreadOp::Atomic && !accumulates && instr.args[kContainer]->is(Kind::Tensor);
    (accumulates ? accumulated : others).insert(instr.args[kContainer]);
  });
  std::vector<const Value*> parameters;
  for (const Value* parameter : code.function.parameters) {
    if (!signals && parameter->is(Kind::Tensor) && accumulated.contains(parameter) &&
        !others.contains(parameter))
      parameters.push_back(parameter);
  }
  return parameters;
}

void DeferredAtomics::start(const Exec& call, std::span<const Value* const> accumulated) {
  targets_.clear();
  const std::vector<Value*>& parameters = call.step->callee->function.parameters;
  for (const Value* parameter : accumulated) {
    const auto arg = static_cast<size_t>(std::ranges::find(parameters, parameter) - parameters.begin());
    if (has_storage_to_itself(call, arg) && suits_log(call, arg)) targets_.push_back(parameter);
  }
  if (!targets_.empty() && !log_) log_ = std::make_unique<AtomicLog>();
}

void DeferredAtomics::run(Exec& x) {
  if (x.core->watchpoint != nullptr || std::ranges::find(targets_, &x.value(kContainer)) == targets_.end()) {
    apply();
    return x.step->run(x);
  }
  const uint32_t lanes = lanes_to_run(x, Use::Updates, x.active);
  if (lanes == 0) return;
  const Elements elements = touch_elements(x, Use::Updates, lanes);
  AtomicLog& log = *log_;
  const DType dtype = x.dtype(kContainer);
  const int64_t count = elements.run != 0 ? 0 : elements.highest_offset - elements.lowest_offset + 1;
  log.entries[log.size] = {elements.lowest, count, lanes, log.operand_bytes, atomic_kind(x.instr()), dtype};
  if (count != 0) {
    std::ranges::transform(std::span<const int64_t, kWarpSize>(elements.offsets, kWarpSize),
                           log.offsets[log.size].begin(), [lowest = elements.lowest_offset](int64_t offset) {
                             return static_cast<int32_t>(static_cast<uint32_t>(offset) - lowest);
                           });
  }
  const auto bytes = static_cast<int32_t>(kWarpSize * width(dtype));
  std::memcpy(&log.operands[log.operand_bytes], x.cell(kOperand), bytes);
  log.operand_bytes += bytes;
  if (++log.size == AtomicLog::kCapacity) apply();
}

}  // namespace pypto
