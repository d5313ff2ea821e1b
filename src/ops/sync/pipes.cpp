// Synchronisation between the pipes of one core: flags, barriers and mutexes.
#include "ops/sync/pipes.h"

#include <utility>

#include "machine/core.h"

namespace pypto {
namespace {

using enum PipeType;
using Action = SyncEvent::Action;

constexpr uint32_t set_of(std::initializer_list<PipeType> pipes) {
  uint32_t set = 0;
  for (const PipeType pipe : pipes) set |= 1U << static_cast<int>(pipe);
  return set;
}

constexpr uint32_t kVectorPipes = set_of({S, V, MTE2, MTE3});
// On a Cube core, for each pipe that sets a flag, those that can wait for it.
constexpr std::array<uint32_t, kPipeCount> kCubeWaiters{set_of({MTE2, MTE3}),
                                                        0,
                                                        set_of({S, MTE1, MTE2, FIX}),
                                                        set_of({M, MTE2, MTE3, FIX}),
                                                        set_of({S, M, MTE1, MTE3, FIX}),
                                                        set_of({S, MTE1, MTE2}),
                                                        set_of({S, M, MTE1, MTE2, MTE3})};

void bind_flag(Call& call) {
  const auto from = call.option<PipeType>(0);
  const auto to = call.option<PipeType>(1);
  require_pipe(call, from);
  require_pipe(call, to);
  if (from == to) {
    call.note_portability({"newer toolchains need two different pipes in ", call, ", not ", from, " twice"},
                          {"one pipe is ordered by a barrier, such as pl.system.bar_mte2()"});
  } else if (from != V && to != V && !has_flag(call.builder.function().side, from, to)) {
    call.note_portability({"newer toolchains have no flag from ", from, " to ", to, " on a Cube core"});
  }
  bind_id(call, 2, kFlagIds);
  call.instr.pipe = call.op.variant == 0 ? from : to;
}

// A flag is one bit. Counting instead keeps a kernel going where the device would only lose a set
// by bad timing; the checker reports those.
struct Flags {
  struct Flag {
    int64_t sets = 0;
    int64_t waits = 0;
  };
  std::array<Flag, kPipeCount * kPipeCount * kFlagIds> flags;
};

struct NamedFlag {
  Flags::Flag& flag;
  SyncEvent event;
};

NamedFlag flag_of(Exec& x, Action action) {
  const int64_t id = checked_id(x, 2, kFlagIds);
  auto& flags = x.core->attachments.get<Flags>().flags;
  const size_t index = (x.value(0).integer * kPipeCount + x.value(1).integer) * kFlagIds + id;
  const int64_t round = action == Action::Release ? flags[index].sets : flags[index].waits;
  return {flags[index], {action, SyncEvent::Family::Flag, x.core->id * flags.size() + index, round, id}};
}

void run_flag_set(Exec& x) {
  const auto [flag, event] = flag_of(x, Action::Release);
  ++flag.sets;
  x.signal(event);
}

void run_flag_wait(Exec& x) {
  const auto [flag, event] = flag_of(x, Action::Acquire);
  if (flag.sets == flag.waits) {
    return x.wait(Scope::Block, {"flag ", event.id, " from ", x.option<PipeType>(0), " (", flag.sets,
                                 " sets, ", flag.waits + 1, " waits)"});
  }
  ++flag.waits;
  x.signal(event);
}

// The locks that the program has issued and not yet unlocked.
struct OpenLocks {
  std::array<bool, kMutexCount> open{};
};

template <bool Locks>
void bind_mutex(Call& call) {
  require_pipe(call, call.option<PipeType>(0));
  bind_id(call, 1, kMutexCount);
  // Tickets follow the program's order, not the pipes', so they are drawn apart from the command.
  Value* ticket = call.builder.call(Locks ? "mutex.open" : "mutex.close", {call[1]});
  Value* id =
      call.builder.call("scalar.and", {call[1], call.builder.integer(kMutexCount - 1)});  // as `checked_id`
  call.forward(Locks ? "mutex.acquire" : "mutex.release", {call[0], id, ticket});
}

void run_open(Exec& x) {
  const int64_t id = checked_id(x, 0, kMutexCount);
  if (std::exchange(x.core->attachments.get<OpenLocks>().open[id], true)) {
    x.fault("deadlock", {"the kernel would hang: mutex ", id, " is locked again before its unlock"},
            {"call pl.system.mutex_unlock on the pipe that locked it first"});
  }
  x.result_as<int64_t>() = x.core->take_ticket(static_cast<int>(id));
}

void run_close(Exec& x) {
  const int64_t id = checked_id(x, 0, kMutexCount);
  const bool was_open = std::exchange(x.core->attachments.get<OpenLocks>().open[id], false);
  if (!was_open)
    x.report(Severity::Error, {"unpaired-mutex", "MUTEX_UNLOCK_BEFORE_LOCK"},
             {"mutex ", id, " is unlocked without a lock"}, {"lock it first, on the same pipe"});
  x.result_as<int64_t>() = was_open ? 1 : 0;
}

void run_release(Exec& x) {
  if (x.integer(2) != 0) x.core->release(x, static_cast<int>(x.integer(1)));
}

constexpr Trait kLocalSync = Trait::Synchronises | Trait::OrdersPipes;

constexpr OpDef flag_op(std::string_view name, std::string_view summary, int variant, void (*run)(Exec&)) {
  return {.name = name,
          .summary = summary,
          .params = {option<PipeType>("set_pipe").keyword(), option<PipeType>("wait_pipe").keyword(),
                     scalar("event_id").keyword()},
          .traits = kLocalSync,
          .variant = variant,
          .bind = bind_flag,
          .run = run};
}

constexpr OpDef barrier(std::string_view name, PipeType pipe, Domain domain) {
  return {.name = name,
          .summary = "Later commands on this pipe start only when the earlier ones have ended.",
          .domain = domain,
          .pipe = pipe,
          .traits = kLocalSync,
          .run = [](Exec& x) { x.signal({Action::Barrier}); }};
}

constexpr OpDef mutex_op(std::string_view name, std::string_view summary, void (*bind)(Call&)) {
  return {.name = name,
          .summary = summary,
          .params = {option<PipeType>("pipe").keyword(), scalar("mutex_id").keyword(),
                     anything("mode").optional().keyword(), anything("max_mutex_id").optional().keyword(),
                     anything("mutex_ids").optional().keyword()},
          .traits = kLocalSync,
          .bind = bind};
}

constexpr OpDef mutex_turn(std::string_view name, void (*run)(Exec&)) {
  return {.name = name,
          .params = {integer("id")},
          .traits = Trait::Internal | Trait::Yields | Trait::OrdersPipes,
          .bind = [](Call& call) { call.result(call.type(0)); },
          .run = run};
}

constexpr OpDef mutex_command(std::string_view name, void (*run)(Exec&)) {
  return {.name = name,
          .params = {option<PipeType>("pipe"), integer("id"), integer("ticket")},
          .traits = Trait::Internal | kLocalSync,
          .bind = [](Call& call) { call.instr.pipe = call.option<PipeType>(0); },
          .run = run};
}

constexpr OpDef kOps[] = {
    flag_op("system.sync_src",
            "Raises flag `event_id` (0 to 7) once everything earlier on `set_pipe` has ended.", 0,
            run_flag_set),
    flag_op("system.sync_dst", "Holds `wait_pipe` until the matching `sync_src`, and lowers the flag.", 1,
            run_flag_wait),
    barrier("system.bar_m", M, Domain::Cube),
    barrier("system.bar_mte1", MTE1, Domain::Cube),
    barrier("system.bar_fix", FIX, Domain::Cube),
    barrier("system.bar_mte2", MTE2, Domain::Kernel),
    barrier("system.bar_mte3", MTE3, Domain::Kernel),
    {.name = "system.bar_all",
     .summary = "Stops the program until every pipe of this core is idle.",
     .pipe = S,
     .traits = kLocalSync,
     .run =
         [](Exec& x) {
           if (pipes_have_drained(x)) x.signal({Action::Drain});
         }},
    mutex_op("system.mutex_lock mutex.mutex_lock",
             "Holds `pipe` until the previous lock of `mutex_id` (0 to 31), in program order, is unlocked.",
             bind_mutex<true>),
    mutex_op("system.mutex_unlock mutex.mutex_unlock",
             "Unlocks `mutex_id` once everything earlier on `pipe` has ended.", bind_mutex<false>),
    mutex_turn("mutex.open", run_open),
    mutex_turn("mutex.close", run_close),
    mutex_command("mutex.acquire",
                  [](Exec& x) { x.core->acquire(x, static_cast<int>(x.integer(1)), x.integer(2)); }),
    mutex_command("mutex.release", run_release),
};

const OpFamily kFamily{"sync", "Between pipes", kOps};

}  // namespace

void count_raised_flags(Core& core, std::span<uint64_t> counts) {
  std::ranges::fill(counts, 0);
  const Flags* flags = core.attachments.find<Flags>();
  for (size_t index = 0; flags != nullptr && index < flags->flags.size(); ++index) {
    const auto [sets, waits] = flags->flags[index];
    counts[index / kFlagIds] |= std::min<uint64_t>(sets - waits, UINT8_MAX) << 8 * (index % kFlagIds);
  }
}

bool has_flag(Side side, PipeType from, PipeType to) {
  return from != to &&
         (side == Side::Vector || (kCubeWaiters[static_cast<size_t>(from)] & set_of({to})) != 0);
}

void require_pipe(Call& call, PipeType pipe) {
  if (pipe == ALL)
    reject(Older::Syntax, Newer::InvalidArgument, {call, " needs one pipe, not PipeType.ALL"},
           {"for all pipes use pl.system.bar_all()"});
  const Side side = call.builder.function().side;
  if (side == Side::Cube ? pipe != V : (kVectorPipes & set_of({pipe})) != 0) return;
  call.builder.hold(
      {Older::Syntax,
       Newer::InvalidArgument,
       {"this line runs on a ", side, " core, which has no pipe ", pipe},
       {"put it inside `with pl.section_", side == Side::Cube ? Side::Vector : Side::Cube, "():`"}});
}

void bind_id(Call& call, size_t arg, int64_t count) {
  const std::string_view name = call.op.params[arg].spelling();
  if (!call[arg]->is_integer())
    reject(Older::Syntax, Newer::InvalidType,
           {"'", name, "' must be an integer, not ", describe(*call[arg])});
  call.convert(arg, DType::Int64);
  if (call[arg]->is_constant() && (call.constant(arg) < 0 || call.constant(arg) >= count)) {
    reject(Older::Syntax, Newer::OutOfRange,
           {"'", name, "' of ", call, " must be in 0..", count - 1, ", not ", call.constant(arg)});
  }
}

int64_t checked_id(const Exec& x, size_t arg, int64_t count) {
  const int64_t id = x.integer(arg);
  if (id >= 0 && id < count) return id;
  x.report(Severity::Error, "bad-sync-id", {"the id ", id, " is outside 0..", count - 1},
           {"here it is taken modulo ", count});
  return id & (count - 1);
}

bool pipes_have_drained(Exec& x) {
  for (const PipeType pipe : {V, M, MTE1, MTE2, MTE3, FIX}) {
    if (x.core->idle(pipe)) continue;
    x.wait_behind({"its pipe ", pipe, " to finish"});
    return false;
  }
  return true;
}

}  // namespace pypto
