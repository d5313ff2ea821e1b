#include "check/races/conflict.h"

#include "check/cures/sync_log.h"
#include "check/footprint.h"
#include "check/rules/shared_slots.h"
#include "ir/operands.h"
#include "machine/spaces.h"

namespace pypto::check {
namespace {

enum class Between : uint8_t { Pipes, Cores, Threads };

Between parties_of(const Conflict& conflict) {
  const Stamp& earlier = conflict.earlier;
  const Stamp& later = conflict.later;
  if (earlier.has(Stamp::kByThread) && later.has(Stamp::kByThread)) return Between::Threads;
  return earlier.moment().shares_core(later.moment()) ? Between::Pipes : Between::Cores;
}

std::string_view code_of(Between between) {
  return between == Between::Pipes ? "pipe-race" : (between == Between::Cores ? "core-race" : "thread-race");
}

std::string participle(Touch touch) {
  constexpr std::array kWords{"read", "written", "updated", "atomically updated"};
  return kWords[static_cast<size_t>(touch)];
}

std::string name_of(const Context& context, const Conflict& conflict, const Stamp& stamp) {
  if (conflict.in_shared_scalars) return "the shared scalar buffer";
  return conflict.in_gm ? context.gm.name(stamp.container) : tile_name(context.tile(stamp), stamp.slot);
}

// "tile `row`, elements [0, 0] to [3, 63]"
std::string subject_of(const Context& context, const Conflict& conflict, const Stamp& stamp) {
  if (conflict.in_shared_scalars)
    return cat({name_of(context, conflict, stamp), ", bytes ", conflict.range.first, " to ",
                conflict.range.end - 1});
  return cat({name_of(context, conflict, stamp), ", ",
              conflict.in_gm ? context.gm.elements(stamp.container, conflict.range)
                             : tile_elements(context.tile(stamp), stamp.slot, conflict.range)});
}

// The pipe, the core or the thread, whichever tells the two parties apart.
std::string actor_of(const Context& context, const Conflict& conflict, const Stamp& stamp) {
  const PipeType pipe = stamp.moment().pipe();
  switch (parties_of(conflict)) {
    case Between::Pipes: return cat({"on ", pipe});
    case Between::Cores: return cat({"by ", context.core_name(stamp.moment()), " on ", pipe});
    case Between::Threads: break;
  }
  std::string thread = cat({"by thread ", stamp.thread_at(conflict.range.first)});
  if (conflict.earlier.moment().shares_core(conflict.later.moment())) return thread;
  return cat({thread, " of ", context.core_name(stamp.moment())});
}

TakenIds ids_of(const Context& context) {
  TakenIds ids;
  ids.add(context.module);
  return ids;
}

// Why `auto_mutex` did not order two accesses of one core.
std::string gap_in_auto_mutex(const Context& context, const Conflict& conflict) {
  if (!context.module.auto_mutex) return "";
  if (conflict.in_gm) return "; auto_mutex orders tiles, never GM";
  const TileDeclaration& first = context.tile(conflict.earlier);
  const TileDeclaration& second = context.tile(conflict.later);
  if (first.mutexes.empty() || second.mutexes.empty())
    return "; auto_mutex manages only the tiles of a pl.make_tile_group with mutex_ids";
  if ((first.mutexes[conflict.earlier.slot] & second.mutexes[conflict.later.slot]) == 0) {
    if ((slot_range(first, conflict.earlier.slot) & slot_range(second, conflict.later.slot)).empty())
      return "";
    return cat({"; ", tile_name(first, conflict.earlier.slot), " and ",
                tile_name(second, conflict.later.slot),
                " overlap but share no mutex id, and auto_mutex goes by ids, not by addresses"});
  }
  if (first.type.space != MemorySpace::Acc) return "";
  return "; a call with phase= does not lock its Acc tile, so give phase= to both the matmul and the drain, "
         "or to neither";
}

// A race through two different tiles is more often a wrong address or size than a missing flag.
std::string cure_by_moving(const Context& context, const Conflict& conflict) {
  if (conflict.in_gm || conflict.in_shared_scalars) return "";
  const SharedSlots slots(context.module);
  const Slot& first = slots[slots.number(conflict.earlier.container, conflict.earlier.slot)];
  const Slot& second = slots[slots.number(conflict.later.container, conflict.later.slot)];
  if (&first == &second) return "";
  if ((first.range & second.range).empty()) return "; but first keep each access inside its own tile";
  if (first.declared == second.declared) return "";
  return "; if the tiles are not meant to share bytes, " + slots.cure_for_overlap(first, second);
}

std::string cure_for_pipes(const Context& context, const Conflict& conflict) {
  const PipeType from = conflict.earlier.moment().pipe();
  const PipeType to = conflict.later.moment().pipe();
  const std::string calls =
      spell_all(order_pipes(side_of(context, conflict.later), from, to, ids_of(context).free_flag(from, to)));
  if (from == to)
    return cat({"transfers on ", from, " may overtake each other: put ", calls, " between them"});
  return cat({"order ", from, " before ", to, ": put ", calls, " between the two",
              gap_in_auto_mutex(context, conflict)});
}

// Orders `first` before `second`, which is on another core of its block.
std::string event_between(const Context& context, const Conflict& conflict, const Stamp& first,
                          const Stamp& second) {
  const auto noun = [](const Stamp& stamp) { return stamp.touch == Touch::Read ? "read" : "write"; };
  SyncCall set{SyncCall::Kind::SetEvent, first.moment().pipe(), second.moment().pipe(),
               std::max(ids_of(context).free_event(), 0)};
  if (side_of(context, first) == side_of(context, second)) {
    set.mode = CrossCoreSyncMode::INTER_SUBBLOCK;
    return cat({"let both Vector cores run ", set, " and then ", set.matching_wait(), ", the one after its ",
                noun(first), " and the other before its ", noun(second)});
  }
  std::string cure = cat({"put ", set, " after the ", noun(first), " on the ", side_of(context, first),
                          " side, and ", set.matching_wait(), " before the ", noun(second), " on the ",
                          side_of(context, second), " side, where both Vector cores come"});
  if (conflict.flow != Conflict::Flow::FreesSlot) return cure;
  const bool is_tile = !conflict.in_gm && !conflict.in_shared_scalars;
  const size_t slots = is_tile ? context.tile(second).addresses.size() : 1;
  return cat({cure, "; all slots start free, so also put the set ", slots, slots == 1 ? " time" : " times",
              " before the reader's loop, and the wait as often after the writer's"});
}

std::string cure_for_cores(const Context& context, const Conflict& conflict) {
  const bool reads_last = conflict.later.touch == Touch::Read;
  const bool is_reversed =
      conflict.flow == Conflict::Flow::Backward || (conflict.flow == Conflict::Flow::FreesSlot && reads_last);
  const Stamp& first = is_reversed ? conflict.later : conflict.earlier;
  const Stamp& second = is_reversed ? conflict.earlier : conflict.later;
  std::string cure;
  if (first.writes() && second.writes())
    cure =
        "give each core its own part (on the Vector side of a mixed kernel, get_block_idx() is 2 * block + "
        "subblock), or ";
  if (first.block != second.block) {
    const SyncCall barrier = sync_all_of(side_of(context, first), side_of(context, second));
    return cat({cure, "put ", barrier, " between the two, on every core",
                barrier.cores == SyncCoreType::MIX ? " of both sections" : ""});
  }
  cure += event_between(context, conflict, first, second);
  if (conflict.in_gm || conflict.in_shared_scalars) return cure;
  if (context.tile(conflict.earlier).forward_ids.empty())
    return cure + "; mutex ids order nothing between cores";
  return cure +
         "; fwd_ids and bwd_ids do nothing without @pl.pipeline.stage on both stages and a PipelineConfig";
}

std::string cure_for_threads(const Context& context, const Conflict& conflict) {
  if (!conflict.earlier.moment().shares_core(conflict.later.moment()))
    return "syncthreads() does not reach other blocks: give each block its own elements, use atomics, or "
           "publish with pl.simt.threadfence() and then an atomic";
  const Location& first = context.module.at(conflict.earlier.instr->location);
  const Location& second = context.module.at(conflict.later.instr->location);
  if (first.line == second.line && first.caller == second.caller)
    return "give each thread its own element, or update it with an atomic; if threads take turns at it, put "
           "pl.simt.syncthreads() between the turns";
  return "put pl.simt.syncthreads() between the two, or update the element with an atomic; running in one "
         "warp is no guarantee";
}

std::string cure_for(const Context& context, const Conflict& conflict) {
  switch (parties_of(conflict)) {
    case Between::Pipes: return cure_for_pipes(context, conflict) + cure_by_moving(context, conflict);
    case Between::Cores: return cure_for_cores(context, conflict);
    case Between::Threads: break;
  }
  return cure_for_threads(context, conflict);
}

std::string danger_of(const Context& context, const Conflict& conflict) {
  const std::string first = actor_of(context, conflict, conflict.earlier);
  const std::string second = actor_of(context, conflict, conflict.later);
  const std::string verb = participle(conflict.later.touch);
  if (conflict.earlier.touch == Touch::Read)
    return cat({"may be ", verb, " ", second, " while still being read ", first});
  if (conflict.later.touch != Touch::Write)
    return cat(
        {"may be ", verb, " ", second, " before being ", participle(conflict.earlier.touch), " ", first});
  if (first == second) return cat({"is written twice ", first, ", in no fixed order"});
  return cat({"is written both ", first, " and ", second, ", in no fixed order"});
}

FindingKey key_of(const Conflict& conflict, Severity severity) {
  const Between between = parties_of(conflict);
  FindingKey key{code_of(between), severity, conflict.later.instr->location,
                 conflict.earlier.instr->location};
  // Between pipes each direction has its own cure; elsewhere it is chance which party ran first.
  if (between != Between::Pipes && key.first > key.second) std::swap(key.first, key.second);
  return key;
}

std::vector<Party> with_reader(const Context& context, const Conflict& conflict, const Stamp& reader) {
  std::vector<Party> parties = both_parties(context, conflict);
  parties.push_back(party_of(context, conflict, reader));
  return parties;
}

// For `check --fix`.
void trace_race(const Context& context, const Conflict& conflict) {
  Trace* const trace = context.log.trace.get();
  if (trace == nullptr) return;
  const Stamp& later = conflict.later;
  const bool on_one_core = conflict.earlier.moment().shares_core(later.moment());
  if (parties_of(conflict) == Between::Threads) {
    trace->raced({conflict.earlier.instr, later.instr,
                  on_one_core ? SyncCall::Kind::SyncThreads : SyncCall::Kind::Fence});
    if (on_one_core || context.has_fences) return;
  }
  trace->raced(conflict.earlier.instr, later.instr,
               on_one_core ? std::nullopt : std::optional(conflict.memory));
}

}  // namespace

Side side_of(const Context& context, const Stamp& stamp) {
  return stamp.moment().core() == 0 && context.module.cube_program != nullptr ? Side::Cube : Side::Vector;
}

bool only_loads(const Stamp& atomic) {
  return atomic.instr->op->has(Trait::ScalarAtomic) && use_of(*atomic.instr, 0) == Use::Reads;
}

Party party_of(const Context& context, const Conflict& conflict, const Stamp& stamp) {
  std::string label = cat({participle(stamp.touch), " on ", stamp.moment().pipe()});
  if (conflict.earlier.container != conflict.later.container ||
      (!conflict.in_gm && conflict.earlier.slot != conflict.later.slot))
    label += cat({" through ", name_of(context, conflict, stamp)});
  label += cat({", ", context.core_name(stamp.moment())});
  if (stamp.has(Stamp::kByThread)) label += cat({", thread ", stamp.thread_at(conflict.range.first)});
  return {stamp.instr->location, label};
}

void report_race(const Context& context, const Conflict& conflict, uint64_t count) {
  trace_race(context, conflict);
  context.findings.add(
      key_of(conflict, Severity::Error),
      [&] {
        return Wording{
            cat({subject_of(context, conflict, conflict.later), ", ", danger_of(context, conflict)}),
            cure_for(context, conflict), both_parties(context, conflict)};
      },
      count);
}

std::vector<Party> both_parties(const Context& context, const Conflict& conflict) {
  return {party_of(context, conflict, conflict.later), party_of(context, conflict, conflict.earlier)};
}

void report_unfenced(const Context& context, const Conflict& conflict) {
  FindingKey key = key_of(conflict, Severity::Note);
  key.code = "missing-mem-bar";
  context.findings.add(key, [&] {
    return Wording{
        cat({subject_of(context, conflict, conflict.later),
             ", is stored by one vector function call and loaded by a later one, with no barrier between"}),
        "calls are taken to run in order; to be strict, end the first with vf.mem_bar()",
        both_parties(context, conflict)};
  });
}

void report_duplicate(const Context& context, const Conflict& conflict) {
  context.findings.add(key_of(conflict, Severity::Note), [&] {
    return Wording{cat({subject_of(context, conflict, conflict.later), ", ", danger_of(context, conflict),
                        ", with equal values"}),
                   "harmless as long as the values stay equal; one store would do",
                   both_parties(context, conflict)};
  });
}

void report_contested(const Context& context, const Conflict& conflict, const Stamp& reader) {
  const auto bytes = [&](const Stamp& stamp) { return slot_range(context.tile(stamp), stamp.slot); };
  const bool are_two_tiles = (conflict.earlier.flags & conflict.later.flags & Stamp::kLoad) != 0 &&
                             conflict.earlier.container != conflict.later.container;
  // No order would cure that: it is a `tile-overlap`.
  const auto is_first = [&](const Value* arg) {
    return arg != nullptr && arg->declaration == conflict.earlier.container;
  };
  if (are_two_tiles &&
      (reader.container == conflict.earlier.container || std::ranges::any_of(reader.instr->args, is_first)) &&
      bytes(conflict.later).contains(bytes(conflict.earlier)))
    return;
  trace_race(context, conflict);
  context.findings.add(key_of(conflict, Severity::Error), [&] {
    return Wording{cat({subject_of(context, conflict, conflict.later), ", ", danger_of(context, conflict),
                        ", and then read"}),
                   cure_for_pipes(context, conflict) + "; a shared mutex id does not order them" +
                       cure_by_moving(context, conflict),
                   with_reader(context, conflict, reader)};
  });
}

void report_handoff(const Context& context, const Conflict& conflict) {
  FindingKey key = key_of(conflict, Severity::Warning);
  key.code = "suspicious";
  context.findings.add(key, [&] {
    return Wording{
        cat({"the two sides disagree on the extent of ", name_of(context, conflict, conflict.later),
             ": it is handed over whole, but read with a narrower valid shape"}),
        "each core has its own valid shapes: call pl.set_validshape on the producer's side too",
        both_parties(context, conflict)};
  });
}

}  // namespace pypto::check
