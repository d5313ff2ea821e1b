#include "interp/threads.h"

#include <bit>
#include <utility>

#include "interp/body_facts.h"
#include "interp/native_threads.h"
#include "interp/registers.h"
#include "interp/warp.h"
#include "machine/attention.h"
#include "machine/counting_listener.h"
#include "machine/launch.h"
#include "machine/schedule.h"
#include "numeric/warps.h"
#include "ops/simt/element_site.h"

namespace pypto {
namespace {

// Trips of loops that may poll: those of one warp's turn, and the turns before other cores get theirs.
constexpr int kTripsPerTurn = 32;
constexpr int kTurnsPerPause = 8;

struct ThreadPlan {
  mutable std::once_flag once;
  mutable std::optional<BodyFacts> facts;
};

// Counts arrivals over the whole launch, so it needs no reset between rounds.
struct GridBarrier {
  int64_t arrivals = 0;
};

// Of the lanes at a control step, those that go to its target.
uint32_t jumping_lanes(const Step& step, Byte* frame, uint32_t lanes) {
  if (step.kind == StepKind::Branch) return lanes & ~true_lanes(frame + step.cells[0]);
  const auto operand = [&](size_t index) { return reinterpret_cast<int64_t*>(frame + step.cells[index]); };
  const bool next = step.kind == StepKind::ForNext;
  const uint32_t trips =
      warp_kernels().count(operand(3), operand(next ? 3 : 0), operand(1), operand(2), next, lanes);
  return next ? trips : lanes & ~trips;
}

// The same where lane 0 decides for all, as it does for every jump.
[[gnu::always_inline]] inline uint32_t jumping_together(const Step& step, Byte* frame, uint32_t pc,
                                                        uint32_t lanes) {
  const bool jumps = follow(step, frame, pc) != pc + 1;
  if (step.kind == StepKind::ForBegin || step.kind == StepKind::ForNext) {
    Byte* const counter = frame + step.cells[3];
    warp_kernels().spread.back()(counter, counter, nullptr, nullptr, kWarpSize);
  }
  return jumps ? lanes : 0;
}

// One block of threads, from its start to its end. Its memory is kept for the next.
class ThreadBlock {
 public:
  void start(Exec& call);
  // True once every thread has returned; otherwise `call` has been told to pause or wait.
  bool resume(Exec& call);

 private:
  enum class Turn : uint8_t {
    Ended,    // the lanes have all returned or reached a barrier
    Expired,  // in a loop that may poll
    Idle,     // the same, and the turn changed nothing
  };

  Turn give_turn(Exec& x, int index);
  template <bool Watched>
  Turn interpret(Exec& x, Warp& warp);
  void begin_shortcuts(Exec& x, Warp& warp) const;
  void count(uint32_t first, uint32_t end, uint32_t lanes);
  void report_counts(const Exec& call);
  bool is_unchanged(Warp& warp) const;
  Byte* take_frame();

  bool pass_barrier(Exec& call, Exec& x);
  bool pass_grid_barrier(Exec& call, const Exec& x);
  void check_arrivals(const Exec& x) const;
  void wait_for_other_cores(Exec& call) const;
  Party party_at(const Exec& x, size_t warp, LaneGroup group, Text doing) const;

  const Code* code_ = nullptr;
  const BodyFacts* facts_ = nullptr;
  std::vector<Warp> warps_;
  std::vector<ElementSite> sites_;
  // The first frame is the one that the others start as. A warp holds one only until it finishes, so
  // without barriers or polling all warps use the same.
  std::vector<AlignedBytes> frames_;
  size_t frames_used_ = 0;
  std::vector<Byte*> free_frames_;
  std::optional<int64_t> grid_round_;  // of the grid barrier at which the block waits
  int64_t work_ = 0;
  uint32_t first_pc_ = 0;
  CountingListener* counting_ = nullptr;
  std::vector<StepCount> counts_;         // `runs` and `active_lanes` as the difference from the step before
  const Attention* attention_ = nullptr;  // if the listener hears steps
};

void ThreadBlock::start(Exec& call) {
  code_ = call.step->callee;
  const auto& plan = call.plan<ThreadPlan>();
  std::call_once(plan.once, [&] { plan.facts.emplace(*code_); });
  facts_ = &*plan.facts;
  frames_used_ = 0;
  free_frames_.clear();
  grid_round_.reset();
  sites_.assign(facts_->sites, {});
  counting_ = CountingListener::of(call.listener);
  if (counting_ != nullptr) counts_.assign(code_->steps.size(), {});
  attention_ = needs_steps(call.listener) ? &Attention::of(*call.core) : nullptr;

  Exec x = body_exec(call, take_frame());
  enter_body(call, x.frame);
  x.active = ~0U;
  // Listeners hear every step of every warp.
  first_pc_ = call.listener == nullptr ? facts_->first_pc : 0;
  for (const Step& step : std::span(code_->steps).first(first_pc_)) {
    x.step = &step;
    step.run(x);
  }
  warps_.resize(facts_->shape.warps());
  int64_t threads = facts_->shape.threads();
  for (Warp& warp : warps_) {
    warp.ready.clear();
    warp.arrived.clear();
    warp.lanes = threads >= kWarpSize ? ~0U : (1U << threads) - 1;
    warp.ready.add({first_pc_, warp.lanes});
    warp.frame = nullptr;
    warp.is_prepared = warp.took_shortcuts = false;
    warp.trips_left = kTripsPerTurn;
    warp.last_state.clear();
    threads -= kWarpSize;
  }
}

Byte* ThreadBlock::take_frame() {
  if (!free_frames_.empty()) {
    Byte* frame = free_frames_.back();
    free_frames_.pop_back();
    for (const CellRange cell : facts_->variables) std::memset(frame + cell.offset, 0, cell.bytes);
    return frame;
  }
  if (frames_used_ == frames_.size()) frames_.emplace_back();
  AlignedBytes& frame = frames_[frames_used_++];
  if (frame.size() < code_->image.size()) frame = AlignedBytes(code_->image.size());
  if (frames_used_ > 1) std::memcpy(frame.data(), frames_.front().data(), code_->image.size());
  return frame.data();
}

bool ThreadBlock::resume(Exec& call) {
  Exec x = body_exec(call, nullptr);
  Schedule* const schedule = Schedule::of(call.core->launch);
  const int64_t count = std::ssize(warps_);
  bool finished = false;
  for (int turns = 0, rounds = 0; !finished; ++rounds) {
    bool changed = false;
    bool polling = false;
    bool at_barrier = false;
    const Schedule::Order order(schedule, count);
    for (int64_t place = 0; place < count; ++place) {
      const auto index = static_cast<int>(order[place]);
      if (!warps_[index].ready.empty()) {
        const Turn turn = give_turn(x, index);
        changed |= turn != Turn::Idle;
        polling |= turn != Turn::Ended;
      }
      at_barrier |= !warps_[index].arrived.empty();
    }
    if (!polling) {
      finished = !at_barrier;
      if (at_barrier && !pass_barrier(call, x)) break;
    } else if (!changed && rounds == 0) {
      wait_for_other_cores(call);
      break;
    } else if (!changed || ++turns == kTurnsPerPause) {
      call.pause();
      break;
    }
  }
  if (finished && counting_ != nullptr) report_counts(call);
  call.core->launch.interpreted(*code_, std::exchange(work_, 0));
  return finished;
}

ThreadBlock::Turn ThreadBlock::give_turn(Exec& x, int index) {
  Warp& warp = warps_[index];
  if (warp.frame == nullptr) warp.frame = take_frame();
  x.frame = warp.frame;
  x.warp = index;
  const bool watched = x.listener != nullptr || !warp.last_state.empty();
  const Turn turn = watched ? interpret<true>(x, warp) : interpret<false>(x, warp);
  if (warp.finished()) free_frames_.push_back(warp.frame);
  return turn;
}

void ThreadBlock::begin_shortcuts(Exec& x, Warp& warp) const {
  warp.took_shortcuts = true;
  if (!std::exchange(warp.is_prepared, true)) facts_->shortcuts.prepare(x, first_pc_);
}

// The lanes have run the steps from `first` up to `end`.
[[gnu::always_inline]] inline void ThreadBlock::count(uint32_t first, uint32_t end, uint32_t lanes) {
  work_ += end - first;
  if (counting_ == nullptr) return;
  const int active = lanes == ~0U ? kWarpSize : std::popcount(lanes);
  ++counts_[first].runs;
  counts_[first].active_lanes += active;
  --counts_[end].runs;
  counts_[end].active_lanes -= active;
}

void ThreadBlock::report_counts(const Exec& call) {
  for (size_t pc = 1; pc < counts_.size(); ++pc) {
    counts_[pc].runs += counts_[pc - 1].runs;
    counts_[pc].active_lanes += counts_[pc - 1].active_lanes;
  }
  counting_->ran(call, counts_);
}

// `Watched` tells the listener, if there is one, and notices what happens to memory.
template <bool Watched>
ThreadBlock::Turn ThreadBlock::interpret(Exec& x, Warp& warp) {
  const Step* const steps = code_->steps.data();
  const BodyFacts::StepFacts* const facts = facts_->steps.data();
  const Shortcuts& shortcuts = facts_->shortcuts;
  const auto end = static_cast<uint32_t>(facts_->steps.size());
  const Attention* const attention = Watched ? attention_ : nullptr;
  bool wrote = !Watched;
  while (!warp.ready.empty()) {
    auto [pc, lanes] = warp.ready.take_lowest();
    x.active = lanes;
    uint32_t first = pc;
    const auto jumped = [&](uint32_t from, uint32_t to) {
      count(std::exchange(first, to), from + 1, x.active);
      if (to <= from) x.core->tick();
    };
    // Straight on, until these lanes meet others or come to a control step that splits them or jumps.
    for (const uint32_t stop = std::min(warp.ready.lowest_pc(), end); pc < stop && lanes == x.active; ++pc) {
      const bool hears_all = attention != nullptr && !attention->skips_computing;
      if (!hears_all) {
        if (!warp.took_shortcuts) begin_shortcuts(x, warp);
        pc = shortcuts.take(x.frame, lanes, pc, stop, jumped);
        if (pc == stop) break;
      } else if (std::exchange(warp.took_shortcuts, false)) {
        shortcuts.spread(x.frame);
      }

      const Step& step = steps[pc];
      x.step = &step;
      // A shuffle among some of the lanes may make garbage.
      const bool is_heard = attention != nullptr && (hears_all || facts[pc].needs_hearing ||
                                                     (lanes != ~0U && facts[pc].op == ThreadOp::Shuffle));
      if (hears_all) x.listener->began(x);
      if (facts[pc].op == ThreadOp::Load || facts[pc].op == ThreadOp::Store) {
        sites_[facts[pc].site].run(x);
        if (Watched) wrote |= facts[pc].op == ThreadOp::Store;
      } else if (step.kind != StepKind::Op) {
        const uint32_t jumping = shortcuts.is_uniform(pc) ? jumping_together(step, x.frame, pc, lanes)
                                                          : jumping_lanes(step, x.frame, lanes);
        if (jumping != 0 && step.target != end) warp.ready.add({step.target, jumping});
        lanes &= ~jumping;
        if (step.target <= pc) x.core->tick();
        if (facts[pc].polls && jumping != 0) --warp.trips_left;
      } else if (is_barrier(facts[pc].op)) {
        warp.arrived.add({pc, std::exchange(lanes, 0)});
      } else if (Watched && facts[pc].op == ThreadOp::Atomic) {
        wrote |= apply_atomic(x);
      } else {
        step.run(x);
      }
      if (is_heard) x.listener->ended(x);
    }
    count(first, pc, x.active);
    if (counting_ != nullptr && lanes != 0 && lanes != x.active) ++counts_[pc - 1].partings;
    if (lanes != 0 && pc != end) warp.ready.add({pc, lanes});
    if (warp.trips_left > 0) continue;

    warp.trips_left = kTripsPerTurn;
    return is_unchanged(warp) && !wrote ? Turn::Idle : Turn::Expired;
  }
  // What it does after the barrier is not a continuation of the state that was noted.
  warp.last_state.clear();
  return Turn::Ended;
}

// Notes the warp's state, and tells whether that is the one noted last.
bool ThreadBlock::is_unchanged(Warp& warp) const {
  const auto* groups = reinterpret_cast<const Byte*>(warp.ready.all().data());
  std::vector<Byte> state(groups, groups + warp.ready.all().size_bytes());
  state.reserve(warp.last_state.size());
  for (const CellRange cell : facts_->steering)
    state.insert(state.end(), warp.frame + cell.offset, warp.frame + cell.offset + cell.bytes);
  std::swap(state, warp.last_state);
  return state == warp.last_state;
}

Party ThreadBlock::party_at(const Exec& x, size_t warp, LaneGroup group, Text doing) const {
  const size_t thread = warp * kWarpSize + std::countr_zero(group.lanes);
  return {code_->steps[group.pc].instr->location,
          cat({"block ", x.core->index, ", thread ", thread, " ", cat(doing)}), static_cast<int64_t>(thread)};
}

// Every thread that has not returned is at a barrier.
bool ThreadBlock::pass_barrier(Exec& call, Exec& x) {
  const Warp& first = *std::ranges::find_if_not(warps_, &Warp::finished);
  const LaneGroup group = first.arrived.all().back();
  x.step = &code_->steps[group.pc];
  x.frame = first.frame;
  x.warp = static_cast<int>(&first - warps_.data());
  x.active = group.lanes;
  if (!grid_round_) {
    if (x.checking()) check_arrivals(x);
    x.signal({SyncEvent::Action::Barrier});
  }
  if (facts_->steps[group.pc].op == ThreadOp::GridSync && !pass_grid_barrier(call, x)) return false;
  for (Warp& warp : warps_) {
    for (const LaneGroup& waiting : warp.arrived.all()) warp.ready.add({waiting.pc + 1, waiting.lanes});
    warp.arrived.clear();
  }
  return true;
}

bool ThreadBlock::pass_grid_barrier(Exec& call, const Exec& x) {
  constexpr uint64_t kChannel = ~uint64_t{0};
  Launch& launch = call.core->launch;
  const int64_t blocks = launch.core_count(Side::Vector);
  if (const auto cores = x.as<uint32_t>(0); blocks > cores) {
    x.fault(
        "deadlock",
        {"the grid's sync() would hang: it has ", blocks, " blocks, but only ", cores, " can run at once"},
        {"start no more blocks than there are Vector cores, and loop over the work"});
  }
  const bool arrives = !grid_round_;
  int64_t missing = 0;
  {
    const std::lock_guard lock(launch.shared_mutex);
    int64_t& arrivals = launch.shared.get<GridBarrier>().arrivals;
    if (arrives) {
      grid_round_ = arrivals++ / blocks;
      call.signal({SyncEvent::Action::Release, SyncEvent::Family::SyncAll, kChannel, *grid_round_});
    }
    missing = (*grid_round_ + 1) * blocks - arrivals;
  }
  if (missing > 0) {
    call.wait(Scope::Grid, {missing, " of ", blocks, " blocks to reach the grid's sync()"});
    return false;
  }
  if (arrives) launch.wake();
  call.signal({SyncEvent::Action::Acquire, SyncEvent::Family::SyncAll, kChannel, *grid_round_});
  grid_round_.reset();
  return true;
}

void ThreadBlock::check_arrivals(const Exec& x) const {
  const auto pc = static_cast<uint32_t>(x.step - code_->steps.data());
  const auto is_whole_here = [&](const Warp& warp) {
    return warp.arrived.all().size() == 1 && warp.arrived.all()[0] == LaneGroup{pc, warp.lanes};
  };
  if (std::ranges::all_of(warps_, is_whole_here)) return;
  std::vector<Party> parties{party_at(x, x.warp, {pc, x.active}, {"waits here"})};
  int64_t here = 0;
  int64_t returned = facts_->shape.threads();
  for (int64_t warp = 0; warp < facts_->shape.warps(); ++warp) {
    for (const LaneGroup group : warps_[warp].arrived.all()) {
      returned -= std::popcount(group.lanes);
      if (group.pc == pc) here += std::popcount(group.lanes);
      else if (parties.size() == 1)
        parties.push_back(party_at(x, warp, group, {"waits at this one instead"}));
    }
  }
  const int64_t elsewhere = facts_->shape.threads() - here - returned;
  std::vector<std::string> others;
  if (returned > 0) others.push_back(cat({returned, " have returned"}));
  if (elsewhere > 0) others.push_back(cat({elsewhere, " wait at another"}));
  x.listener->found(
      {"divergent-barrier", Severity::Error,
       cat({"only ", here, " of the block's ", facts_->shape.threads(), " threads reach this barrier; ",
            join(others, " and ")}),
       "the device may hang: put the barrier where every thread passes, and guard only the work around it",
       std::move(parties)});
}

// Every warp that can run goes round in a circle, so only another core can help.
void ThreadBlock::wait_for_other_cores(Exec& call) const {
  call.wait(Scope::Grid, {"a write that ends its threads' polling"});
  // The reason is asked for once no core can move. The loop then says more than the launch would.
  if (call.wait_reason == nullptr) return;
  Finding finding{"deadlock", Severity::Error,
                  "the kernel would hang: threads poll in a loop, and nothing is left to end it",
                  "some thread must write what the loop waits for, on every path"};
  for (int64_t warp = 0; warp < facts_->shape.warps() && finding.parties.empty(); ++warp) {
    const std::span<const LaneGroup> groups = warps_[warp].ready.all();
    if (groups.empty()) continue;
    uint32_t back_edge = groups.back().pc;
    while (!facts_->steps[back_edge].polls || code_->steps[back_edge].target != groups.back().pc) ++back_edge;
    finding.parties.push_back(party_at(call, warp, {back_edge, groups.back().lanes}, {"polls here"}));
    if (groups.size() == 1) continue;
    finding.parties.push_back(party_at(call, warp, groups[groups.size() - 2], {"is masked off before this"}));
    finding.help =
        "a warp runs one branch at a time, so a lane cannot wait for another lane of its own warp: "
        "do the work and release a lock inside the loop that takes it, or let one lane of each warp wait";
  }
  if (call.listener != nullptr) call.listener->faulted(call.core->block, finding);
  throw Fault(std::move(finding));
}

// The block that a core has left unfinished. Pipe V runs one command at a time.
struct Suspended {
  std::unique_ptr<ThreadBlock> block;
};

}  // namespace

std::shared_ptr<const void> new_thread_plan() { return std::make_shared<const ThreadPlan>(); }

void run_threads(Exec& call) {
  thread_local std::unique_ptr<ThreadBlock> spare;
  // The core owns it while it runs, so that the debugger can still read its frames after a fault.
  std::unique_ptr<ThreadBlock>& block = call.core->attachments.get<Suspended>().block;
  if (!block) {
    void* entry = call.core->launch.native_entry(*call.step->callee);
    if (entry != nullptr && run_native_threads(call, entry)) return;
    block = spare ? std::move(spare) : std::make_unique<ThreadBlock>();
    block->start(call);
  }
  if (block->resume(call)) spare = std::move(block);
}

}  // namespace pypto
