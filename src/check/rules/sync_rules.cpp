#include "check/rules/sync_rules.h"

#include <algorithm>

#include "machine/core.h"

namespace pypto::check {
namespace {

constexpr FindingCode kUnpairedLock{"unpaired-mutex", "UNPAIRED_MUTEX_LOCK"};
constexpr FindingCode kRaisedFlag{"raised-flag", "SYNC_UNPAIRED_SRC"};
constexpr FindingCode kLostFlag{"lost-flag", "SYNC_EVENT_REUSE"};

}  // namespace

void EventCounts::synchronised(const Exec& x, const SyncEvent& event) {
  const std::lock_guard lock(mutex_);
  Counter& counter = counters_[event.channel];
  if (event.action == SyncEvent::Action::Acquire) counter.waits = std::max(counter.waits, event.round + 1);
  else if (event.round >= counter.sets)
    counter = {event.id, event.round + 1, counter.waits, x.instr().location};
}

void EventCounts::report_raised(Findings& findings) const {
  for (const auto& entry : counters_) {
    const Counter& counter = entry.second;
    if (counter.sets <= counter.waits) continue;
    findings.add({kRaisedFlag.name, Severity::Warning, counter.set_at}, [&] {
      return Wording{
          cat({"cross-core event ", counter.id, " is still set when the kernel ends (", counter.sets,
               " sets, ", counter.waits, " waits)"}),
          "it may leak into the next launch: take each remaining set with pl.system.wait_cross_core",
          {{counter.set_at, "last set"}}};
    });
  }
}

void SyncRules::issued(const Exec& x) {
  const KnownOps& ops = context_.ops;
  if (&x.op() == ops.set_flag || &x.op() == ops.wait_flag) flag_issued(x, &x.op() == ops.set_flag);
  else if (&x.op() == ops.lock) held_[x.integer(1)] = {x.pipe, x.instr().location};
  else if (&x.op() == ops.unlock) unlock_issued(x);
}

void SyncRules::flag_issued(const Exec& x, bool sets) {
  const FlagName name{x.option<PipeType>(0), x.option<PipeType>(1), x.integer(2)};
  Flag& flag = flags_[name];
  flag.surplus += sets ? 1 : -1;
  if (!sets) return;
  const LocationId here = x.instr().location;
  if (flag.surplus > 1) {
    context_.findings.add({kLostFlag, Severity::Error, here, flag.set_at}, [&] {
      return Wording{cat({"flag ", name.id, " from ", name.from, " to ", name.to,
                          " is set twice with no wait in between"}),
                     "a flag is one bit, so one set can be lost and a later wait hang: wait first, or use "
                     "another event_id",
                     {{here, cat({"set again, ", x.who()})}, {flag.set_at, "set before"}}};
    });
  }
  flag.set_at = here;
}

void SyncRules::unlock_issued(const Exec& x) {
  const auto lock = held_.extract(x.integer(1));
  if (lock.empty() || lock.mapped().pipe == x.pipe) return;
  const LocationId here = x.instr().location;
  context_.findings.add({kUnpairedLock, Severity::Error, here, lock.mapped().location}, [&] {
    return Wording{
        cat({"mutex ", lock.key(), " is unlocked on ", x.pipe, ", but was locked on ", lock.mapped().pipe}),
        "unlock it on the pipe that locked it",
        {{here, cat({"unlocked, ", x.who()})}, {lock.mapped().location, "locked"}}};
  });
}

void SyncRules::core_ended(const Core& core) const {
  for (const auto& entry : flags_) {
    const FlagName& name = entry.first;
    const Flag& flag = entry.second;
    if (flag.surplus <= 0) continue;
    context_.findings.add({kRaisedFlag, Severity::Warning, flag.set_at}, [&] {
      return Wording{cat({"flag ", name.id, " from ", name.from, " to ", name.to,
                          " is still raised when the kernel ends"}),
                     "it may leak into the next launch: lower it with a last pl.system.sync_dst",
                     {{flag.set_at, cat({"last set, ", core.name()})}}};
    });
  }
  for (const auto& lock : held_) {
    context_.findings.add({kUnpairedLock, Severity::Error, lock.second.location}, [&] {
      return Wording{cat({"mutex ", lock.first, " is still locked when the kernel ends"}),
                     cat({"call pl.system.mutex_unlock on ", lock.second.pipe, ", on every path"}),
                     {{lock.second.location, cat({"locked, ", core.name()})}}};
    });
  }
}

}  // namespace pypto::check
