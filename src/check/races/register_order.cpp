#include "check/races/register_order.h"

#include <algorithm>
#include <bit>

#include "check/analysis.h"
#include "check/cures/sync_log.h"
#include "check/footprint.h"

namespace pypto::check {
namespace {

constexpr int64_t kBlocks = info(MemorySpace::Vec).bytes / kBlockBytes;

// Calls `visit(block, bytes)`, with a bit for each of the block's bytes in the range.
template <class Visit>
[[gnu::always_inline]] inline void for_each_block(Range range, const Visit& visit) {
  if (range.empty()) return;
  const int64_t last = (range.end - 1) >> 5;
  uint32_t bytes = ~0U << (range.first & 31);
  for (int64_t block = range.first >> 5; block < last; ++block, bytes = ~0U) visit(block, bytes);
  visit(last, bytes & (~0U >> (-range.end & 31)));
}

// The register that a store takes its data from, or that a load fills.
const Value* data_register(const Instr& instr) {
  if (!instr.results.empty()) return instr.results.front();
  for (size_t arg = 0; arg < instr.args.size(); ++arg) {
    const Value* value = instr.args[arg];
    if (value != nullptr && value->is(Kind::Register) && use_of(instr, arg) == Use::Reads) return value;
  }
  return nullptr;
}

}  // namespace

// Turns only grow, so a ledger needs no clearing between calls, and a thread keeps its own.
struct RegisterOrder::Ledger {
  std::vector<Entry> loads = std::vector<Entry>(kBlocks);
  std::vector<Entry> stores = std::vector<Entry>(kBlocks);
  uint32_t turn = 0;
};

std::vector<RegisterStep> plan_register_steps(const Code& code) {
  std::vector<RegisterStep> plan(code.steps.size());
  std::unordered_map<const Instr*, uint32_t> positions;
  for (uint32_t pc = 0; pc < plan.size(); ++pc) {
    const Step& step = code.steps[pc];
    positions[step.instr] = pc;
    if (step.kind != StepKind::ForNext && step.kind != StepKind::Repeat) continue;
    for (uint32_t inner = step.target; inner < pc; ++inner) plan[inner].in_loop = true;
  }
  for (const auto& [store, loads] : load_sources(code.function)) {
    for (const Instr* load : loads) plan[positions[store]].sources.push_back(positions[load]);
  }
  return plan;
}

RegisterOrder::RegisterOrder(const Context& context, Races& races) : context_(context), races_(races) {}
RegisterOrder::~RegisterOrder() = default;

// Nested `checking()` blocks each need one.
std::vector<std::unique_ptr<RegisterOrder::Ledger>>& RegisterOrder::spare_ledgers() {
  thread_local std::vector<std::unique_ptr<Ledger>> spares;
  return spares;
}

void RegisterOrder::call_began(const Exec& call, std::span<const RegisterStep> plan,
                               CallFootprint* footprint) {
  auto& spares = spare_ledgers();
  if (spares.empty()) spares.push_back(std::make_unique<Ledger>());
  ledger_ = std::move(spares.back());
  spares.pop_back();
  if (ledger_->turn > UINT32_MAX / 2) *ledger_ = {};
  footprint_ = footprint;
  compared_values_ = has_barrier_ = false;
  call_ = &call;
  steps_ = call.step->callee->steps.data();
  plan_ = plan;
  if (trails_.size() < plan.size()) trails_.resize(plan.size());
  call_start_ = store_load_ = store_store_ = load_store_ = consumed_ = reported_turn_ = ledger_->turn;
  reliances_.fill({nullptr, call_start_, call_start_});
  trip_ends_.clear();
}

void RegisterOrder::call_ended(const Exec& call) {
  // Loads first, so that they meet the stamps of the commands that wrote their bytes.
  for (const bool stores : {false, true}) {
    for (const uint32_t step : walked_) {
      if (trails_[step].stamp.writes() == stores) hand_over(call, step);
    }
  }
  for (const uint32_t step : walked_) trails_[step] = {};
  walked_.clear();
  if (has_barrier_ && context_.options.notes) races_.fence_registers(call);
  spare_ledgers().push_back(std::move(ledger_));
}

void RegisterOrder::hand_over(const Exec& call, uint32_t step) {
  const Trail& trail = trails_[step];
  Stamp stamp = trail.stamp;
  if (context_.options.notes && stamp.writes() && trail.turn > store_load_) stamp.flags |= Stamp::kUnfenced;
  ranges_.clear();
  if (trail.is_dense) ranges_.push_back(trail.hull);
  else add_touched(ranges_, trail, step);
  races_.accessed(call, stamp, ranges_);
  if (footprint_ == nullptr) return;
  footprint_->visits.push_back({stamp, ranges_});
  add_touched(stamp.writes() ? footprint_->written : footprint_->read, trail, std::nullopt);
}

// The bytes in the trail's hull that the call has touched in the same way; with a step, only in the
// blocks that it touched last.
void RegisterOrder::add_touched(std::vector<Range>& ranges, const Trail& trail,
                                std::optional<uint32_t> step) const {
  const std::vector<Entry>& entries = trail.stamp.writes() ? ledger_->stores : ledger_->loads;
  for_each_block(trail.hull, [&](int64_t block, uint32_t /*bytes*/) {
    const Entry& entry = entries[block];
    if (entry.turn <= call_start_ || (step && entry.step != *step)) return;
    for (uint64_t bytes = entry.touched; bytes != 0; bytes &= bytes + (bytes & -bytes)) {
      const int64_t first = block * kBlockBytes + std::countr_zero(bytes);
      const int64_t end = first + std::countr_one(bytes >> std::countr_zero(bytes));
      if (!ranges.empty() && ranges.back().end == first) ranges.back().end = end;
      else ranges.push_back({first, end});
    }
  });
}

void RegisterOrder::note_needed(MemBarMode pair) {
  Reliance& reliance = reliances_[static_cast<size_t>(pair)];
  context_.log.barriers.needed(*reliance.barrier, 1U << static_cast<int>(pair));
  reliance = {nullptr, reliance.turn, reliance.turn};
}

void RegisterOrder::trip_ended(const Exec& back_edge) {
  trip_ends_[static_cast<uint32_t>(back_edge.step - steps_)] = ledger_->turn;
}

// The outermost loop round both steps that has begun a new trip since that turn.
const Instr* RegisterOrder::loop_between(uint32_t earlier, uint32_t later, uint32_t since) const {
  for (auto end = trip_ends_.rbegin(); end != trip_ends_.rend(); ++end) {
    const Step& back_edge = steps_[end->first];
    if (end->second >= since && back_edge.target <= std::min(earlier, later) &&
        std::max(earlier, later) < end->first)
      return back_edge.instr;
  }
  return nullptr;
}

void RegisterOrder::barrier(const Exec& x) {
  using enum MemBarMode;
  const auto mode = x.option<MemBarMode>(0);
  const auto orders = [&](MemBarMode pair) { return mode == pair || mode == MemBarMode::VV_ALL; };
  for (const MemBarMode pair : {VST_VLD, VLD_VST, VST_VST}) {
    if (!context_.options.notes || !orders(pair)) continue;
    Reliance& reliance = reliances_[static_cast<size_t>(pair)];
    const bool is_needed = (context_.log.barriers.passed(x.instr()) >> static_cast<int>(pair) & 1U) != 0;
    reliance = {is_needed ? nullptr : &x.instr(), ledger_->turn,
                is_needed ? ledger_->turn : reliance.ordered_anyway};
    if (pair == VST_VLD) races_.passed_register_fence(x.instr());
  }
  has_barrier_ |= orders(MemBarMode::VST_VLD);
  if (orders(MemBarMode::VST_VLD)) store_load_ = ledger_->turn;
  if (orders(MemBarMode::VLD_VST)) load_store_ = ledger_->turn;
  if (!orders(MemBarMode::VST_VST)) return;
  store_store_ = ledger_->turn;
  load_store_ = std::max(load_store_, consumed_);
}

RegisterOrder::Trail& RegisterOrder::trail_of(const Exec& x, const Access& access, uint32_t step) {
  Trail& trail = trails_[step];
  const Tile& tile = x.tile(access.arg);
  if (trail.stamp.empty()) walked_.push_back(step);
  else if (trail.stamp.container == tile.declaration && trail.stamp.slot == tile.slot) return trail;
  else hand_over(*call_, step);
  trail = {races_.stamp_of(x, access), context_.range_of(tile)};
  if (context_.options.notes && !trail.stamp.writes() && !has_barrier_) trail.stamp.flags |= Stamp::kUnfenced;
  const Span& span = access.span;
  const bool is_plain =
      span.row_offsets == nullptr && (access.use != Use::Reads || span.bytes == kRegisterBytes);
  if (is_plain && !plan_[step].in_loop) trail.plain_address = access.start + span.offset;
  return trail;
}

void RegisterOrder::accessing(const Exec& x, const Access& access, const Byte* buffer) {
  const auto step = static_cast<uint32_t>(x.step - steps_);
  Trail& trail = trail_of(x, access, step);
  trail.turn = ++ledger_->turn;
  trail.stores_before = store_load_;
  memory_ = buffer;
  uint32_t loads_before = load_store_;
  uint32_t stores_before = store_store_;
  for (const uint32_t source : plan_[step].sources) {
    loads_before = std::max(loads_before, trails_[source].turn);
    stores_before = std::max(stores_before, trails_[source].stores_before);
  }
  consumed_ = std::max(consumed_, loads_before);
  for_each_range(access, [&](Range range, int64_t /*row*/) {
    if (access.use == Use::Reads) range = range & trail.tile;
    if (range.empty()) return;
    if (access.use == Use::Reads) load(step, range);
    else store(step, range, loads_before, stores_before);
    if (trail.hull.empty()) trail.hull = range;
    trail.is_dense = trail.is_dense && range.first <= trail.hull.end && range.end >= trail.hull.first;
    trail.hull = trail.hull.hull(range);
  });
}

void RegisterOrder::load(uint32_t step, Range range) {
  const uint32_t turn = ledger_->turn;
  const uint32_t ordered = load_store_;
  const uint32_t start = call_start_;
  for_each_block(range, [&](int64_t block, uint32_t bytes) {
    const Entry& stored = ledger_->stores[block];
    if (stored.turn > store_load_ && (stored.unordered & bytes) != 0)
      report(stored, step, block, stored.unordered & bytes);
    relies_on(MemBarMode::VST_VLD, stored, bytes);
    // Only the last load's own bytes, since an earlier one may be ordered where this one is not.
    Entry& entry = ledger_->loads[block];
    entry = {turn, step, entry.turn == turn && turn > ordered ? entry.unordered | bytes : bytes,
             entry.turn > start ? entry.touched | bytes : bytes};
  });
}

// For a store. What its own operands wait for needs no barrier.
void RegisterOrder::note_reliances(uint32_t step, const Entry& loaded, const Entry& stored, uint32_t bytes) {
  uint32_t own_loads = 0;
  uint32_t stores_before_those = 0;
  for (const uint32_t source : plan_[step].sources) {
    own_loads = std::max(own_loads, trails_[source].turn);
    stores_before_those = std::max(stores_before_those, trails_[source].stores_before);
  }
  if (loaded.turn > own_loads) {
    const bool is_direct = loaded.turn <= reliances_[static_cast<size_t>(MemBarMode::VLD_VST)].turn;
    relies_on(is_direct ? MemBarMode::VLD_VST : MemBarMode::VST_VST, loaded, bytes);
  }
  relies_on(stored.turn <= stores_before_those ? MemBarMode::VST_VLD : MemBarMode::VST_VST, stored, bytes);
}

void RegisterOrder::store(uint32_t step, Range range, uint32_t loads_before, uint32_t stores_before) {
  const uint32_t turn = ledger_->turn;
  const uint32_t ordered = std::max(store_load_, store_store_);
  const uint32_t start = call_start_;
  for_each_block(range, [&](int64_t block, uint32_t bytes) {
    const Entry& loaded = ledger_->loads[block];
    if (loaded.turn > loads_before && (loaded.unordered & bytes) != 0)
      report(loaded, step, block, loaded.unordered & bytes);
    Entry& entry = ledger_->stores[block];
    if (context_.options.notes) note_reliances(step, loaded, entry, bytes);
    if (entry.turn > stores_before && entry.turn != turn && (entry.unordered & bytes) != 0) {
      restores_.push_back({entry, step, block, entry.unordered & bytes});
      std::copy_n(memory_ + block * kBlockBytes, kBlockBytes, restores_.back().before.begin());
    }
    entry = {turn, step, entry.turn > ordered ? entry.unordered | bytes : bytes,
             entry.turn > start ? entry.touched | bytes : bytes};
  });
}

void RegisterOrder::judge_restores() {
  compared_values_ = true;
  for (const Restore& restore : restores_) {
    uint32_t changed = 0;
    for (int byte = 0; byte < kBlockBytes; ++byte)
      changed |= static_cast<uint32_t>(memory_[restore.block * kBlockBytes + byte] != restore.before[byte])
                 << byte;
    if ((changed & restore.bytes) != 0)
      report(restore.earlier, restore.later, restore.block, changed & restore.bytes);
  }
  restores_.clear();
}

void RegisterOrder::report(const Entry& earlier, uint32_t later, int64_t block, uint32_t bytes) {
  const Trail& first = trails_[earlier.step];
  const Trail& second = trails_[later];
  const bool after_load = !first.stamp.writes();
  if (reported_turn_ == second.turn) return;
  if (!after_load) reported_turn_ = second.turn;
  // The device usually gets these two right, but nothing promises it.
  const bool same_register = data_register(*first.stamp.instr) == data_register(*second.stamp.instr);
  const bool same_address = first.plain_address >= 0 && first.plain_address == second.plain_address;
  const Severity severity = after_load || same_register || same_address ? Severity::Warning : Severity::Error;
  const FindingKey key{"missing-mem-bar", severity, second.stamp.instr->location,
                       first.stamp.instr->location};
  const MemBarMode after_store = second.stamp.writes() ? MemBarMode::VST_VST : MemBarMode::VST_VLD;
  const SyncCall cure{.kind = SyncCall::Kind::MemBar,
                      .accesses = after_load ? MemBarMode::VLD_VST : after_store};
  if (context_.log.is_for_cures) {
    context_.log.trace->raced({first.stamp.instr, second.stamp.instr, cure.kind, cure.accesses,
                               loop_between(earlier.step, later, earlier.turn)});
  }
  context_.findings.add(key, [&] {
    const auto kind = [](const Trail& trail) { return trail.stamp.writes() ? "store" : "load"; };
    const TileDeclaration& tile = context_.tile(second.stamp);
    const int64_t base = block * kBlockBytes;
    const Range range{base + std::countr_zero(bytes), base + std::bit_width(bytes)};
    return Wording{cat({"a ", kind(second), " may overtake the ", kind(first),
                        " before it in this vector function: both touch ", tile_name(tile, second.stamp.slot),
                        ", ", tile_elements(tile, second.stamp.slot, range)}),
                   cat({"put ", cure, " between the two"}),
                   {{key.first, cat({"the later ", kind(second), ", ", call_->who()})},
                    {key.second, cat({"the earlier ", kind(first)})}}};
  });
}

}  // namespace pypto::check
