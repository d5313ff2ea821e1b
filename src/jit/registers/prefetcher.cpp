#include "jit/registers/prefetcher.h"

#include "interp/registers.h"
#include "jit/translate.h"

namespace pypto::jit::registers {
namespace {

using Schedule = Prefetcher::Schedule;
// In the unit of Tile operations, which count elements.
constexpr int64_t kWorkPerInstruction = 16;
constexpr Shape kWord{Element::I64};
constexpr Shape kAddress{Element::Pointer};

}  // namespace

Prefetches::Prefetches(Emitter& emitter, const Operand& facts)
    : e_(emitter),
      schedule_(e_.offset(facts, offsetof(RegisterFacts, prefetches))),
      work_(e_.variable(kWord)),
      due_(e_.variable(kWord)) {
  e_.store(e_.load(kWord, field(offsetof(Schedule, work)), 8), work_);
  e_.store(e_.load(kWord, field(offsetof(Schedule, due)), 8), due_);
}

void Prefetches::work(int64_t instructions) {
  if (!Target::enables("prefetching")) return;
  const Operand work = e_.binary("add", e_.load(kWord, work_), i64(instructions * kWorkPerInstruction));
  e_.store(work, work_);
  const Label again = e_.label();
  const Label done = e_.label();
  e_.branch(e_.compare("sge", work, e_.load(kWord, due_)), again, done);

  e_.place(again);
  const Operand entry = e_.load(kAddress, field(offsetof(Schedule, next)), 8);
  const Operand chunk = e_.load(kAddress, entry, 8);
  for (int64_t line = 0; line < Schedule::kChunkBytes; line += Schedule::kLineBytes) {
    e_.intrinsic("prefetch", {kAddress}, nullptr, {e_.offset(chunk, line), i32(0), i32(Target::enables("xt") ? 2 : 3), i32(1)});
  }
  const Operand next = e_.offset(entry, sizeof(void*));
  e_.store(next, field(offsetof(Schedule, next)), 8);
  const Operand later =
      e_.binary("add", e_.load(kWord, due_), e_.load(kWord, field(offsetof(Schedule, interval)), 8));
  const Operand due = e_.select(e_.compare("eq", next, e_.load(kAddress, field(offsetof(Schedule, end)), 8)),
                                i64(Schedule::kNever), later);
  e_.store(due, due_);
  e_.branch(e_.compare("sge", work, due), again, done);
  e_.place(done);
}

void Prefetches::finish() { e_.store(e_.load(kWord, work_), field(offsetof(Schedule, work)), 8); }

}  // namespace pypto::jit::registers
