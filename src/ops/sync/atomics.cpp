#include "ops/sync/atomics.h"

#include <atomic>
#include <unordered_map>

#include "machine/core.h"
#include "ops/simt/lowering.h"
#include "ops/simt/updates.h"

namespace pypto {
namespace {

using Action = SyncEvent::Action;

enum : uint8_t { kTensor, kOffset, kFirstOperand };

bool only_loads(const OpDef& op) { return op.params.size() == kFirstOperand; }
bool only_stores(const OpDef& op) { return !op.has(Trait::Yields); }

void bind_atomic(Call& call) {
  const DType dtype = call.dtype(kTensor);
  for (size_t arg = kFirstOperand; arg < call.args.size(); ++arg) {
    const Value& operand = *call[arg];
    if (operand.is_constant() ? is_float(operand.dtype()) && !is_float(dtype)
                              : operand.type.nominal != dtype) {
      reject(Older::Syntax, Newer::InvalidType,
             {"'", call.op.params[arg].spelling(), "' of ", call, " must have the tensor's dtype, ", dtype,
              ", but is ", describe(operand)},
             {"write pl.astype(value, pl.", dtype, ")"});
    }
    call.convert(arg, dtype);
  }
  if (!only_stores(call.op)) call.result(Type::scalar(dtype));
}

// What the core has given to `atomic_store` since its last `dsb`, by element. Kept only when checking.
struct PendingStores : std::unordered_map<const Byte*, uint64_t> {};

bool is_in_polling_loop(const Exec& x) {
  const std::vector<Step>& steps = x.core->code.steps;
  const auto pc = static_cast<uint32_t>(x.step - steps.data());
  return std::ranges::any_of(std::span(steps).subspan(pc),
                             [&](const Step& step) { return step.polls && step.target <= pc; });
}

void check_read_back(const Exec& x, const Byte* element) {
  auto& pending = x.core->attachments.get<PendingStores>();
  uint64_t value = 0;
  std::memcpy(&value, element, width(x.dtype(kTensor)));
  if (only_stores(x.op())) pending[element] = value;
  if (!only_loads(x.op()) || !pending.contains(element) || pending[element] != value) return;
  // A loop that polls the flags of all cores, its own among them, only waits a little longer.
  x.report(is_in_polling_loop(x) ? Severity::Warning : Severity::Error, "missing-dsb",
           {"this reads back what the core gave to pl.atomic_store, which may not have reached ",
            x.name_of(kTensor)},
           {"call pl.system.dsb() between the two"});
}

void apply(Exec& x, Byte* element) {
  const DType dtype = x.dtype(kTensor);
  if (only_loads(x.op())) {
    x.result_as<uint64_t>() = width(dtype) == 8
                                  ? __atomic_load_n(reinterpret_cast<uint64_t*>(element), __ATOMIC_ACQUIRE)
                                  : __atomic_load_n(reinterpret_cast<uint32_t*>(element), __ATOMIC_ACQUIRE);
    return;
  }
  const int64_t offset = 0;
  update_shared(Updates<int64_t>{.kind = static_cast<AtomicKind>(x.op().variant),
                                 .dtype = dtype,
                                 .lanes = 1,
                                 .start = element,
                                 .offsets = &offset,
                                 .operands = x.cell(x.step->arg_count - 1),
                                 .compares = x.cell(kFirstOperand),
                                 .previous = only_stores(x.op()) ? nullptr : x.result()});
}

void run_atomic(Exec& x) {
  const int64_t size = width(x.dtype(kTensor));
  Access access = x.access(only_loads(x.op()) ? Use::Reads : Use::Updates, kTensor,
                           {far_mul(x.integer(kOffset), size), size});
  access.is_atomic = true;
  const uint64_t address =
      reinterpret_cast<uintptr_t>(x.direct(access).start) + far_add(access.start, access.span.offset);
  if (address % size != 0) {
    x.fault("misaligned",
            {"an atomic on ", x.name_of(kTensor), " needs an address that is a multiple of ", size},
            {"start the view on a whole element"});
  }
  if (!only_stores(x.op())) x.signal({Action::Acquire, SyncEvent::Family::Atomic, address});
  Byte* const element = x.touch(access);
  apply(x, element);
  if (!only_loads(x.op())) x.signal({Action::Release, SyncEvent::Family::Atomic, address});
  if (x.checking()) check_read_back(x, element);
  // Listeners should see the cores share out a queue, as on the device, and not the first one empty it.
  if (x.listener != nullptr) x.core->end_turn_soon();
}

void run_barrier(Exec& x) {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  x.signal({Action::Barrier});
  if (x.checking() && x.option<MemDsb>(0) != MemDsb::UB) x.core->attachments.get<PendingStores>().clear();
}

constexpr Param kTarget = updates("tensor", Takes::Tensor).typed();
constexpr Param kPlace = integer("offset");

constexpr OpDef atomic(std::string_view name, AtomicKind kind, DTypeSet dtypes, std::string_view summary,
                       Params params = {kTarget, kPlace, scalar("value")}, Trait result = Trait::Yields) {
  return {.name = name,
          .summary = summary,
          .pipe = PipeType::S,
          .params = params,
          .dtypes = dtypes,
          .traits = result | Trait::ScalarAtomic,
          .flow = Flow::Lanewise,
          .variant = static_cast<int>(kind),
          .bind = bind_atomic,
          .run = run_atomic};
}

constexpr OpDef kOps[] = {
    atomic("atomic_add", AtomicKind::Add, kWordsAndFp32,
           "Adds to the element at a flat index, and returns what it held. Every atomic bypasses the scalar "
           "cache."),
    atomic("atomic_sub", AtomicKind::Sub, kWordsAndFp32,
           "Subtracts from an element, and returns what it held."),
    atomic("atomic_max", AtomicKind::Max, kWordsAndFp32, "Keeps the larger value, and returns the old one."),
    atomic("atomic_min", AtomicKind::Min, kWordsAndFp32, "Keeps the smaller value, and returns the old one."),
    atomic("atomic_exch", AtomicKind::Exch, kWordsAndFp32, "Replaces an element, and returns what it held."),
    atomic("atomic_cas", AtomicKind::Cas, kWordsAndFp32,
           "Stores `value` if the element has the bits of `compare`, and returns what it held.",
           {kTarget, kPlace, scalar("compare"), scalar("value")}),
    atomic("atomic_and", AtomicKind::And, kWords, "Stores `old & value` and returns `old`."),
    atomic("atomic_or", AtomicKind::Or, kWords, "Stores `old | value` and returns `old`."),
    atomic("atomic_xor", AtomicKind::Xor, kWords, "Stores `old ^ value` and returns `old`."),
    atomic("atomic_inc", AtomicKind::Inc, kUnsignedWords,
           "Stores `0 if old >= limit else old + 1` and returns `old`.", {kTarget, kPlace, scalar("limit")}),
    atomic("atomic_dec", AtomicKind::Dec, kUnsignedWords,
           "Stores `limit if old == 0 or old > limit else old - 1` and returns `old`.",
           {kTarget, kPlace, scalar("limit")}),
    atomic("atomic_load", AtomicKind::Exch, kWordsAndFp32, "The element at a flat index, as it is in GM now.",
           {reads("tensor", Takes::Tensor).typed(), kPlace}),
    atomic("atomic_store", AtomicKind::Exch, kWordsAndFp32,
           "Replaces an element, and does not wait for that: to read it back, call `pl.system.dsb` first.",
           {kTarget, kPlace, scalar("value")}, Trait::None),
    {.name = "system.dsb",
     .summary =
         "This core's earlier scalar accesses to that memory take effect before its later ones. It waits "
         "for no other pipe or core.",
     .pipe = PipeType::S,
     .params = {option("scope", MemDsb::ALL).keyword()},
     .traits = Trait::Synchronises | Trait::OrdersPipes,
     .run = run_barrier},
};

const OpFamily kFamily{"sync", "Scalar atomics", kOps};

}  // namespace

bool is_waiting_atomic(const OpDef& op) {
  const auto kind = static_cast<AtomicKind>(op.variant);
  return kind == AtomicKind::Exch || kind == AtomicKind::Cas;
}

}  // namespace pypto
