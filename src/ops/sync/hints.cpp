// Calls that change only the device's timing, and its clock.
#include <set>

#include "machine/core.h"
#include "ops/sync/pipes.h"

namespace pypto {
namespace {

constexpr int64_t kStampIds = 4096;

// Only what a kernel can see of it counts, so it reads the same on both engines.
struct Clock {
  static constexpr int64_t kCyclesPerReading = 32;
  int64_t cycles = 0;
};

void bind_preload(Call& call) {
  const Side side = call.builder.function().side;
  const int64_t most = side == Side::Cube ? 15 : 7;
  if (!call[0]->is_constant() || (call.constant(0) >= 0 && call.constant(0) <= most)) return;
  // Held, because this side's program is dropped if the kernel has only sections of the other.
  call.builder.hold(
      {Older::Syntax,
       Newer::InvalidVal,
       {"'prefetch_len' of ", call, " must be in 0..", most, " on a ", side, " core, not ", call.constant(0)},
       {"it counts units of 2 KiB"}});
}

// The constant in argument `arg`, which is below `limit`.
int64_t bounded_constant(Call& call, size_t arg, int64_t limit) {
  const std::string_view name = call.op.params[arg].spelling();
  if (!call[arg]->is_integer()) {
    reject(Older::Syntax, Newer::InvalidType,
           {"'", name, "' of ", call, " must be an integer, not ", describe(*call[arg])});
  }
  if (call.constant(arg) < 0 || call.constant(arg) >= limit) {
    reject(Older::Syntax, Newer::InvalidVal,
           {"'", name, "' of ", call, " must be in 0..", limit - 1, ", not ", call.constant(arg)});
  }
  call.convert(arg, DType::Int64);
  return call.constant(arg);
}

void run_nop(Exec& x) {
  x.core->attachments.get<Clock>().cycles += x.integer(0);
  x.core->idle_for(x.integer(0));
}

void bind_stamp(Call& call) {
  struct UsedIds : std::set<int64_t> {};
  require_pipe(call, call.option<PipeType>(0));
  const int64_t id = bounded_constant(call, 1, kStampIds);
  if (!call.builder.state<UsedIds>().insert(id).second) {
    reject(Older::Syntax, Newer::InvalidVal,
           {"the id ", id, " of ", call, " is already used on this kind of core"},
           {"each call needs its own, also each expansion of a helper: pass the id as an argument"});
  }
  call.instr.pipe = call.option<PipeType>(0);
}

void run_once(Exec& x) {
  struct Called : std::set<const OpDef*> {};
  if (!x.checking() || x.core->attachments.get<Called>().insert(&x.op()).second) return;
  x.report(Severity::Error, "undefined-operation", {x.op(), " runs a second time on ", x.who()},
           {"call it once on each core, outside loops"});
}

constexpr OpDef task_boundary(std::string_view name, std::string_view summary) {
  return {.name = name,
          .summary = summary,
          .params = {flag("force").defaults(true).keyword()},
          .traits = Trait::OnlyObserved,
          .run = run_once};
}

constexpr OpDef kOps[] = {
    {.name = "system.icache_preload",
     .summary =
         "Fetches the next `prefetch_len` units of 2 KiB of the program: up to 7 on a Vector core, and 15 "
         "on a Cube core.",
     .params = {integer("prefetch_len")},
     .bind = bind_preload},
    {.name = "system.nop",
     .summary = "Idles for about `n` cycles. In a polling loop it lets the other cores run sooner.",
     .pipe = PipeType::S,
     .params = {scalar("n").constant()},
     .bind = [](Call& call) { bounded_constant(call, 0, int64_t{1} << 31); },
     .run = run_nop},
    task_boundary("system.wait_pre_task_end",
                  "In a fused graph, the point up to which this kernel may overlap the one before it."),
    task_boundary("system.set_next_task_start",
                  "In a fused graph, the point from which the next kernel may overlap this one."),
    {.name = "mark_stamp",
     .summary =
         "A mark on a pipe's timeline in a profile. Each call on one kind of core has its own `id`, from 0 "
         "to 4095.",
     .params = {option<PipeType>("pipe"), scalar("id").constant()},
     .traits = Trait::OnlyObserved,
     .bind = bind_stamp,
     .run = [](Exec&) {}},
    {.name = "get_cycle",
     .summary = "This core's clock, as INT64. Here it only rises from each call to the next, and with "
                "`pl.system.nop`; for times, use the profiler.",
     .traits = Trait::Yields,
     .bind = [](Call& call) { call.result(Type::scalar(DType::Int64)); },
     .run =
         [](Exec& x) {
           x.result_as<int64_t>() = x.core->attachments.get<Clock>().cycles += Clock::kCyclesPerReading;
         }},
};

const OpFamily kFamily{"sync", "Hints and the clock", kOps};

}  // namespace
}  // namespace pypto
