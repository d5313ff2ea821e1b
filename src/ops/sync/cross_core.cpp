// Synchronisation between cores: counted events, and barriers over the whole launch.
#include "ops/sync/cross_core.h"

#include <algorithm>

#include "machine/launch.h"
#include "ops/sync/pipes.h"

namespace pypto::cross_core {
namespace {

using Action = SyncEvent::Action;
using Family = SyncEvent::Family;
using enum CrossCoreSyncMode;

constexpr int64_t kCounterLimit = 15;

// The k-th wait of each member needs the k-th set of all of them.
class Meeting {
 public:
  int64_t sets(int64_t member) const { return member < std::ssize(members_) ? members_[member].sets : 0; }
  int64_t& waits(int64_t member) { return at(member).waits; }
  int64_t set(int64_t member) { return at(member).sets++; }

  // How many of the first `count` members have made their set of this round.
  int64_t arrived(int64_t round, int64_t count) const {
    return std::count_if(members_.begin(), members_.begin() + std::min<int64_t>(count, std::ssize(members_)),
                         [&](const Member& member) { return member.sets > round; });
  }

 private:
  struct Member {
    int64_t sets = 0;
    int64_t waits = 0;
  };
  Member& at(int64_t member) {
    if (member >= std::ssize(members_)) members_.resize(member + 1);
    return members_[member];
  }
  std::vector<Member> members_;
};

// One event id in one direction between a Cube core and one of its Vector cores.
struct Counter {
  int64_t sets = 0;
  int64_t waits = 0;
};

struct BlockEvents {
  Counter counters[2][2][kEventIds];  // by the side that sets, the Vector core and the id
  Meeting subblocks[kEventIds];
};

struct GridEvents {
  Meeting events[2][kEventIds];  // by side
  Meeting barriers[2][3];        // by SyncAllMode and SyncCoreType
};

uint64_t channel_of(CrossCoreSyncMode mode, int64_t block, Side setter, int subblock, int64_t id) {
  const int64_t link = ((block * 4 + static_cast<int>(mode)) * 2 + static_cast<int>(setter)) * 2 + subblock;
  return static_cast<uint64_t>(link * kEventIds + id);
}

// On the device a set never waits, and overflows a full counter. Whether it finds one full depends on
// timing, so here the waiting side gets its chance, and the kernel faults only if it cannot take it.
bool has_room(Exec& x, int64_t id, int64_t sets, int64_t waits) {
  if (sets - waits < kCounterLimit) return true;
  x.report(Severity::Error, "lost-flag",
           {"cross-core event ", id, " can be set more than ", kCounterLimit,
            " times before it is waited for, which overflows its counter"},
           {"let the setting core wait for an event that comes back from the other side"});
  x.wait(Scope::Block, {"room in cross-core event ", id, ", which overflows after ", kCounterLimit,
                        " unconsumed sets (", sets + 1, " sets, ", waits, " waits)"});
  return false;
}

// The counters that a set or wait in INTRA_BLOCK or UNICAST_BLOCK mode acts on.
class Links {
 public:
  Links(Exec& x, Side setter) : x_(x), setter_(setter), first_(x.core->subblock), last_(first_) {
    const bool on_cube = x.core->side == Side::Cube;
    const bool picks_one = on_cube && x.option<CrossCoreSyncMode>(kMode) == UNICAST_BLOCK;
    id_ = checked_id(x, kEvent, picks_one ? 2 * kEventIds : kEventIds);
    if (picks_one) first_ = last_ = static_cast<int>(id_ / kEventIds);
    else if (on_cube) last_ = 1;
    id_ %= kEventIds;
  }

  void set() {
    for (int link = first_; link <= last_; ++link) {
      if (!has_room(x_, id_, counter(link).sets, counter(link).waits)) return;
    }
    for (int link = first_; link <= last_; ++link) signal(Action::Release, link, counter(link).sets++);
  }

  void wait() {
    for (int link = first_; link <= last_; ++link) {
      const auto [sets, waits] = counter(link);
      if (sets > waits) continue;
      const char* sender = link == 0 ? "its first vector core" : "its second vector core";
      return x_.wait(Scope::Block,
                     {"cross-core event ", id_, " from ", setter_ == Side::Cube ? "its cube core" : sender,
                      " (", sets, " sets, ", waits + 1, " waits)"});
    }
    for (int link = first_; link <= last_; ++link) signal(Action::Acquire, link, counter(link).waits++);
  }

 private:
  Counter& counter(int link) const {
    return x_.core->block.attachments.get<BlockEvents>().counters[static_cast<int>(setter_)][link][id_];
  }
  void signal(Action action, int link, int64_t round) const {
    const uint64_t channel = channel_of(INTRA_BLOCK, x_.core->block.index, setter_, link, id_);
    x_.signal({action, Family::CrossCore, channel, round, id_});
  }

  Exec& x_;
  Side setter_;
  int first_;
  int last_;
  int64_t id_;
};

// A core's place in a meeting. One of the launch is locked for as long as this lives.
struct Seat {
  std::unique_lock<std::mutex> lock;
  Meeting* meeting;
  int64_t member;
  int64_t count;
  SyncEvent event;
  bool agrees_on_count = true;  // with every other member

  void set(Exec& x) {
    event.action = Action::Release;
    event.round = meeting->set(member);
    // Before the lock is given up, so that listeners see a set before its wait.
    x.signal(event);
    if (!lock || (agrees_on_count && meeting->arrived(event.round, count) < count)) return;
    lock.unlock();
    x.core->launch.wake();
  }

  void wait(Exec& x, Text what) {
    event.action = Action::Acquire;
    event.round = meeting->waits(member);
    if (const int64_t arrived = meeting->arrived(event.round, count); arrived < count) {
      if (x.wait_reason == nullptr) return x.wait(lock ? Scope::Grid : Scope::Block, {});
      return x.wait(lock ? Scope::Grid : Scope::Block,
                    {cat(what), " (round ", event.round + 1, ": ", arrived, " of ", count, " cores came)"});
    }
    ++meeting->waits(member);
    x.signal(event);
  }
};

Seat seat_at_event(Exec& x) {
  const Core& core = *x.core;
  const int64_t id = checked_id(x, kEvent, kEventIds);
  if (x.option<CrossCoreSyncMode>(kMode) == INTER_SUBBLOCK) {
    const uint64_t channel = channel_of(INTER_SUBBLOCK, core.block.index, Side::Vector, 0, id);
    // A Cube core can only listen.
    return {{},
            &core.block.attachments.get<BlockEvents>().subblocks[id],
            core.side == Side::Cube ? 2 : core.subblock,
            2,
            {{}, Family::CrossCore, channel, 0, id}};
  }
  return {std::unique_lock(core.launch.shared_mutex),
          &core.launch.shared.get<GridEvents>().events[static_cast<int>(core.side)][id],
          core.index,
          core.launch.core_count(core.side),
          {{}, Family::CrossCore, channel_of(INTER_BLOCK, 0, core.side, 0, id), 0, id}};
}

bool is_between_sides(const Exec& x) { return x.option<CrossCoreSyncMode>(kMode) >= INTRA_BLOCK; }

void run_set(Exec& x) {
  if (is_between_sides(x)) return Links(x, x.core->side).set();
  Seat seat = seat_at_event(x);
  if (seat.member >= seat.count) return;
  if (has_room(x, seat.event.id, seat.meeting->sets(seat.member), seat.meeting->waits(seat.member)))
    seat.set(x);
}

void run_wait(Exec& x) {
  if (is_between_sides(x)) return Links(x, x.core->side == Side::Cube ? Side::Vector : Side::Cube).wait();
  Seat seat = seat_at_event(x);
  seat.wait(x, {"cross-core event ", seat.event.id, " in ", x.option<CrossCoreSyncMode>(kMode), " mode"});
}

void bind_event(Call& call) {
  const auto pipe = call.option<PipeType>(kPipe);
  require_pipe(call, pipe);
  bind_id(call, kEvent, kEventIds);
  if (pipe == PipeType::S && call.option<CrossCoreSyncMode>(kMode) != UNICAST_BLOCK)
    call.note_portability({"newer toolchains allow PipeType.S in ", call, " only with UNICAST_BLOCK"});
  call.instr.pipe = pipe;
}

// Checks the list of a SOFT barrier, and returns the number of cores in it, if there is one.
Value* soft_core_count(Call& call, bool takes_part) {
  const MemorySpace staging =
      call.builder.function().side == Side::Cube ? MemorySpace::Mat : MemorySpace::Vec;
  bool has_counters = false;
  bool has_staging = false;
  Value* count = nullptr;
  for (Value* item : call[0]->elements) {
    if (item != nullptr && item->is(Kind::Tensor)) has_counters = true;
    else if (item != nullptr && item->is(Kind::Tile)) has_staging |= item->type.space == staging;
    else if (item != nullptr && item->is_integer()) count = item;
    else
      reject(Older::Syntax, Newer::InvalidArgument,
             {"'workspaces' of ", call, " holds a tensor, tiles and a number of cores, not ",
              item != nullptr ? describe(*item) : "None"});
  }
  if (!has_counters || (takes_part && !has_staging)) {
    reject(Older::Syntax, Newer::InvalidArgument,
           {"'workspaces' of a SOFT ", call, " needs an INT32 tensor and a ", staging, " tile"});
  }
  return count;
}

void bind_sync_all(Call& call) {
  Builder& builder = call.builder;
  if (call.has(0) && !call[0]->is(Kind::Tuple)) {
    reject(Older::Syntax, Newer::InvalidType,
           {"'workspaces' of ", call, " must be a list, not ", describe(*call[0])});
  }
  const bool is_soft = call.option<SyncAllMode>(2) == SyncAllMode::SOFT;
  if (is_soft != (call.has(0) && !call[0]->elements.empty())) {
    reject(Older::Syntax, Newer::InvalidArgument,
           {call, is_soft ? " needs 'workspaces' in SOFT mode" : " takes no 'workspaces' in HARD mode"});
  }
  const auto others = builder.function().side == Side::Cube ? SyncCoreType::AIV_ONLY : SyncCoreType::AIC_ONLY;
  const bool takes_part = call.option<SyncCoreType>(1) != others;
  Value* count = is_soft ? soft_core_count(call, takes_part) : nullptr;
  builder.call("system.bar_all", {});
  if (!takes_part) return;
  builder.call("sync_all.arrive", {call[1], call[2], count});
  builder.call("sync_all.wait", {call[1], call[2], count});
}

Seat seat_at_barrier(Exec& x) {
  const Core& core = *x.core;
  const auto type = x.option<SyncCoreType>(0);
  const auto mode = x.option<SyncAllMode>(1);
  const int64_t cubes = type == SyncCoreType::AIV_ONLY ? 0 : core.launch.core_count(Side::Cube);
  const int64_t vectors = type == SyncCoreType::AIC_ONLY ? 0 : core.launch.core_count(Side::Vector);
  return {std::unique_lock(core.launch.shared_mutex),
          &core.launch.shared.get<GridEvents>().barriers[static_cast<int>(mode)][static_cast<int>(type)],
          core.side == Side::Cube ? core.index : cubes + core.index,
          x.integer(2) > 0 ? x.integer(2) : cubes + vectors,
          {{}, Family::SyncAll, 2 * static_cast<uint64_t>(type) + static_cast<uint64_t>(mode)},
          mode == SyncAllMode::HARD};
}

// A HARD barrier is built from cross-core events, and would take the kernel's own sets for its own.
void check_borrowed_ids(Exec& x) {
  constexpr int64_t kBorrowed[3][2] = {{14, 14}, {11, 11}, {11, 13}};  // by SyncCoreType
  const auto [first, last] = kBorrowed[x.value(0).integer];
  const Side sender = x.core->side == Side::Cube ? Side::Vector : Side::Cube;
  const auto& counters = x.core->block.attachments.get<BlockEvents>().counters[static_cast<int>(sender)];
  for (int64_t id = first; id <= last; ++id) {
    const Counter& counter = counters[x.core->subblock][id];
    if (counter.sets == counter.waits) continue;
    x.report(Severity::Error, "bad-sync-id",
             {"cross-core event ", id, " is still set, but this pl.system.sync_all uses that id itself"},
             {"keep the kernel's own events below 11"});
  }
}

void run_arrive(Exec& x) {
  if (x.option<SyncCoreType>(0) == SyncCoreType::MIX && !x.module().is_mixed()) {
    x.fault("deadlock",
            {"the kernel would hang: pl.system.sync_all waits for both kinds of core, but only ",
             x.core->side, " cores were launched"},
            {"pass core_type=pl.SyncCoreType.",
             x.core->side == Side::Cube ? SyncCoreType::AIC_ONLY : SyncCoreType::AIV_ONLY});
  }
  seat_at_barrier(x).set(x);
}

void run_depart(Exec& x) {
  seat_at_barrier(x).wait(x, {"sync_all of ", x.option<SyncCoreType>(0)});
  if (x.checking() && x.status == Exec::Status::Done && x.option<SyncAllMode>(1) == SyncAllMode::HARD)
    check_borrowed_ids(x);
}

constexpr OpDef event_op(std::string_view name, std::string_view summary, void (*run)(Exec&)) {
  return {.name = name,
          .summary = summary,
          .params = {option<PipeType>("pipe").keyword(), scalar("event_id").keyword(),
                     option("sync_mode", INTRA_BLOCK).keyword()},
          .traits = Trait::Synchronises,
          .bind = bind_event,
          .run = run};
}

constexpr OpDef barrier_half(std::string_view name, void (*run)(Exec&)) {
  return {.name = name,
          .pipe = PipeType::S,
          .params = {option<SyncCoreType>("core_type"), option<SyncAllMode>("mode"),
                     integer("cores").defaults(0)},
          .traits = Trait::Internal | Trait::Synchronises,
          .run = run};
}

constexpr OpDef kOps[] = {
    event_op(
        kSet,
        "Adds one to the counter `event_id` (0 to 15) of the cores that `sync_mode` names, once everything "
        "earlier on `pipe` has ended. By default those are the cores of the other kind in this block.",
        run_set),
    event_op(
        kWait,
        "Holds `pipe` until each core that `sync_mode` names has set `event_id`, and consumes those sets.",
        run_wait),
    {.name = "system.sync_all",
     .summary = "Stops the program until every core of `core_type` has come here and its pipes are idle.",
     .pipe = PipeType::S,
     .params = {anything("workspaces").optional(), option("core_type", SyncCoreType::MIX).keyword(),
                option("mode", SyncAllMode::HARD).keyword()},
     .traits = Trait::Synchronises,
     .bind = bind_sync_all},
    barrier_half("sync_all.arrive", run_arrive),
    barrier_half("sync_all.wait", run_depart),
};

const OpFamily kFamily{"sync", "Between cores", kOps};

}  // namespace
}  // namespace pypto::cross_core
