#include "machine/livelock.h"

#include <algorithm>
#include <utility>

#include "analysis/loops.h"
#include "machine/launch.h"

namespace pypto {
namespace {

constexpr int64_t kMaxSavedBytes = 64 * kKiB * kKiB;

}  // namespace

std::vector<CellRange> loop_state_cells(const Code& code, uint32_t back_edge) {
  std::vector<CellRange> cells;
  for (const Value* value : loop_state(*code.steps[back_edge].instr))
    cells.push_back({code.cell(*value), static_cast<uint32_t>(cell_bytes(value->type, code.lanes))});
  return cells;
}

Watchpoint::Watchpoint(Core& core) : core_(core), outer_(std::exchange(core.watchpoint, this)) {
  if (outer_ != nullptr) outer_->trigger();
  if (core.side == Side::Vector && core.launch.executable.declared_bytes(MemorySpace::Vec) > 0)
    before_writing(core.block.buffer(MemorySpace::Vec, core.subblock), info(MemorySpace::Vec).bytes);
}

Watchpoint::~Watchpoint() { core_.watchpoint = outer_; }

void Watchpoint::before_access(const Access& access, const Byte* buffer) {
  // Nobody else reads a core's own UB, so only what is left there at the end counts.
  if (access.use == Use::Reads || (access.space == MemorySpace::Vec && core_.side == Side::Vector)) return;
  access.span.for_each_run([&](int64_t offset, int64_t /*row*/) {
    before_writing(buffer + access.start + offset, access.span.bytes);
  });
}

void Watchpoint::before_writing(const Byte* bytes, int64_t count) {
  if (is_triggered_) return;
  const auto [entry, is_new] = before_.try_emplace({bytes, count});
  if (!is_new) is_triggered_ = !std::ranges::equal(entry->second, std::span(bytes, count));
  else if ((saved_bytes_ += count) > kMaxSavedBytes) is_triggered_ = true;
  else entry->second.assign(bytes, bytes + count);
}

bool Watchpoint::has_seen_change() const {
  return is_triggered_ || std::ranges::any_of(before_, [](const auto& entry) {
           return !std::ranges::equal(entry.second, std::span(entry.first.first, entry.first.second));
         });
}

LivelockDetector::Verdict LivelockDetector::run(Core& core, Spinner& spinner) {
  if (has_repeated_) {
    const Verdict verdict = run_period(core, spinner);
    if (verdict == Verdict::Circling) is_circling_ = true;
    else *this = {};
    return verdict;
  }
  if (!spinner.run_turn()) return Verdict::Stopped;
  observe(spinner);
  return Verdict::Moving;
}

void LivelockDetector::observe(Spinner& spinner) {
  Snapshot now = spinner.snapshot();
  has_repeated_ = now == noted_;
  if (++turns_ < window_ || has_repeated_) return;
  noted_ = std::move(now);
  window_ = std::exchange(turns_, 0) * 2;
  spinner.forget_back_edges();
}

LivelockDetector::Verdict LivelockDetector::run_period(Core& core, Spinner& spinner) {
  const Watchpoint watchpoint(core);
  spinner.forget_back_edges();
  for (int64_t turn = 0; turn < turns_; ++turn) {
    if (!spinner.run_turn()) return Verdict::Stopped;
  }
  return spinner.snapshot() == noted_ && !watchpoint.has_seen_change() ? Verdict::Circling : Verdict::Moving;
}

}  // namespace pypto
