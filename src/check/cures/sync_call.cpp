#include "check/cures/sync_call.h"

#include <bit>

#include "ops/sync/cross_core.h"
#include "ops/sync/pipes.h"

namespace pypto::check {
namespace {

constexpr uint16_t kIdsOfSyncAll = 0b1111 << 11;
// Ids that are computed nearly always count slots from a low number.
constexpr uint8_t kComputedIds = 0b1111;

std::string lower_case(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::tolower(letter));
  return text;
}

std::string spell_id(int id, const std::string& turn) {
  if (turn.empty()) return cat({id});
  return id == 0 ? turn : cat({id, " + ", turn});
}

std::string spell_event(const SyncCall& call, std::string_view pl) {
  const bool is_default = call.mode == CrossCoreSyncMode::INTRA_BLOCK;
  return cat({pl, ".system.", call.sets() ? "set" : "wait", "_cross_core(pipe=", pl, ".PipeType.",
              call.sets() ? call.from : call.to, ", event_id=", call.id,
              is_default ? std::string() : cat({", sync_mode=", pl, ".CrossCoreSyncMode.", call.mode}), ")"});
}

}  // namespace

SyncCall SyncCall::matching_wait() const {
  SyncCall wait = *this;
  wait.kind = is_flag() ? SyncCall::Kind::WaitFlag : SyncCall::Kind::WaitEvent;
  return wait;
}

std::vector<SyncCall> order_pipes(Side side, PipeType from, PipeType to, int id) {
  if (from == to) return {{SyncCall::Kind::Barrier, from, to}};
  if (id < 0 || !has_flag(side, from, to)) return {{SyncCall::Kind::Barrier}};
  const SyncCall set{SyncCall::Kind::SetFlag, from, to, id};
  return {set, set.matching_wait()};
}

SyncCall sync_all_of(Side first, Side second) {
  const SyncCoreType one_kind = first == Side::Cube ? SyncCoreType::AIC_ONLY : SyncCoreType::AIV_ONLY;
  return {.kind = SyncCall::Kind::SyncAll, .cores = first == second ? one_kind : SyncCoreType::MIX};
}

std::string spell(const SyncCall& call, const Names& names) {
  const std::string_view pl = names.language;
  switch (call.kind) {
    case SyncCall::Kind::SetFlag:
    case SyncCall::Kind::WaitFlag:
      return cat({pl, ".system.sync_", call.sets() ? "src" : "dst", "(set_pipe=", pl, ".PipeType.", call.from,
                  ", wait_pipe=", pl, ".PipeType.", call.to, ", event_id=", spell_id(call.id, names.turn),
                  ")"});
    case SyncCall::Kind::SetEvent:
    case SyncCall::Kind::WaitEvent: return spell_event(call, pl);
    case SyncCall::Kind::Barrier: return cat({pl, ".system.bar_", lower_case(cat({call.to})), "()"});
    case SyncCall::Kind::SyncAll:
      return cat({pl, ".system.sync_all(core_type=", pl, ".SyncCoreType.", call.cores, ")"});
    case SyncCall::Kind::Flush: return cat({pl, ".system.dcci(", call.tensor, ")"});
    case SyncCall::Kind::MemBar:
      return cat({names.registers, ".mem_bar(mode=", pl, ".MemBarMode.", call.accesses, ")"});
    case SyncCall::Kind::SyncThreads: return cat({pl, ".simt.syncthreads()"});
    case SyncCall::Kind::BlockFence: return cat({pl, ".simt.threadfence_block()"});
    case SyncCall::Kind::Fence: break;
  }
  return cat({pl, ".simt.threadfence()"});
}

std::string spell_all(const std::vector<SyncCall>& calls) {
  std::vector<std::string> spelled;
  spelled.reserve(calls.size());
  for (const SyncCall& call : calls) spelled.push_back(to_string(call));
  return join(spelled, " and then ");
}

void TakenIds::add(const Module& module) {
  static const OpDef& kSetFlag = required_op("system.sync_src");
  static const OpDef& kArrive = required_op("sync_all.arrive");
  for (const Function* function : module.functions()) {
    walk(function->body, [&](const Instr& instr) {
      const auto pipe = [&](size_t arg) { return static_cast<PipeType>(instr.args[arg]->integer); };
      const auto ids = [&](size_t arg) {
        return instr.args[arg]->is_constant() ? 1U << instr.args[arg]->integer : kComputedIds;
      };
      if (instr.op == &kArrive) add_sync_all();
      else if (instr.op == &kSetFlag) flags_[index(pipe(0), pipe(1))] |= ids(2);
      else if (cross_core::is_event(instr)) events_ |= ids(cross_core::kEvent);
    });
  }
}

void TakenIds::add(const TakenIds& other) {
  for (size_t pair = 0; pair < flags_.size(); ++pair) flags_[pair] |= other.flags_[pair];
  events_ |= other.events_;
}

void TakenIds::add_sync_all() { events_ |= kIdsOfSyncAll; }

int TakenIds::free_flag(PipeType from, PipeType to, int count) const {
  for (int id = 0; id + count <= kFlagIds; ++id) {
    if ((flags_[index(from, to)] >> id & ((1 << count) - 1)) == 0) return id;
  }
  return -1;
}

int TakenIds::free_event() const {
  const int id = std::countr_one(events_);
  return id < cross_core::kEventIds ? id : -1;
}

}  // namespace pypto::check
