#include "jit/prefetches.h"

#include "jit/translate.h"
#include "ops/memory/prefetch.h"

namespace pypto::jit {
namespace {

using Schedule = Prefetcher::Schedule;
constexpr Shape kWord{Element::I64};
constexpr Shape kAddress{Element::Pointer};

}  // namespace

Prefetches::Prefetches(Emitter& emitter, const Operand& schedule)
    : e_(emitter), schedule_(schedule), work_(e_.variable(kWord)), due_(e_.variable(kWord)) {
  e_.store(e_.load(kWord, field(offsetof(Schedule, work)), 8), work_);
  e_.store(e_.load(kWord, field(offsetof(Schedule, due)), 8), due_);
}

void Prefetches::work(int64_t amount) {
  if (!Target::enables("prefetch")) return;
  const Operand work = e_.binary("add", e_.load(kWord, work_), i64(amount));
  e_.store(work, work_);
  const Label again = e_.label();
  const Label done = e_.label();
  e_.branch(e_.compare("sge", work, e_.load(kWord, due_)), again, done);

  e_.place(again);
  const Operand run = field(offsetof(Schedule, run));
  const Operand chunk = e_.load(kAddress, run, 8);
  for (int64_t line = 0; line < Schedule::kChunkBytes; line += Schedule::kLineBytes)
    e_.prefetch(e_.offset(chunk, line), 2);
  const Operand rest = e_.offset(chunk, Schedule::kChunkBytes);
  e_.store(rest, run, 8);
  e_.store(e_.binary("add", e_.load(kWord, due_), e_.load(kWord, field(offsetof(Schedule, interval)), 8)),
           due_);
  const Label fetched = e_.label();
  e_.jump_if(e_.compare("ult", rest, e_.load(kAddress, e_.offset(run, offsetof(Schedule::Run, end)), 8)),
             fetched, Emitter::Odds::Likely);

  const Operand entry = e_.load(kAddress, field(offsetof(Schedule, next)), 8);
  e_.store(e_.load({Element::I64, 2}, entry, 8), run, 8);
  const Operand next = e_.offset(entry, sizeof(Schedule::Run));
  e_.store(next, field(offsetof(Schedule, next)), 8);
  const Operand is_last = e_.compare("eq", next, e_.load(kAddress, field(offsetof(Schedule, end)), 8));
  e_.store(e_.select(is_last, i64(Schedule::kNever), e_.load(kWord, due_)), due_);

  e_.place(fetched);
  e_.branch(e_.compare("sge", work, e_.load(kWord, due_)), again, done);
  e_.place(done);
}

void Prefetches::finish() { e_.store(e_.load(kWord, work_), field(offsetof(Schedule, work)), 8); }

}  // namespace pypto::jit
