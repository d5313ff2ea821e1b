#include "interp/interpreted_threads.h"

#include <bit>
#include <utility>

#include "interp/deferred_atomics.h"
#include "interp/registers.h"
#include "machine/attention.h"
#include "machine/counting_listener.h"
#include "machine/launch.h"
#include "machine/schedule.h"
#include "numeric/warps.h"
#include "ops/simt/element_site.h"

namespace pypto {
namespace {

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

class InterpretedBlock final : public ThreadBlock {
 public:
  void start(Exec& first_call, const BodyFacts& facts);
  bool run_turn() override;
  Snapshot snapshot() override;
  void forget_back_edges() override;
  Poller find_poller() const override;

 private:
  bool run_rounds();
  void give_turn(Exec& x, int index);
  template <bool Observed>
  void interpret(Exec& x, Warp& warp);
  void access_elements(Exec& x, ElementSite& site, bool reports_all) const;
  void enter_fast_path(Exec& x, Warp& warp) const;
  void count(uint32_t first, uint32_t end, uint32_t lanes);
  void count_jump(uint32_t pc, uint32_t lanes) {
    if (counting_ != nullptr) counts_[pc].jumping_lanes += lanes == ~0U ? kWarpSize : std::popcount(lanes);
  }
  void report_counts();
  Byte* take_frame();

  bool pass_barrier(Exec& x);
  bool pass_grid_barrier(const Exec& x);
  void check_arrivals(const Exec& x) const;

  const Code* code_ = nullptr;
  const BodyFacts* facts_ = nullptr;
  std::vector<Warp> warps_;
  std::vector<ElementSite> sites_;
  DeferredAtomics atomics_;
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
  const Attention* attention_ = nullptr;  // if the listener is told of steps
};

void InterpretedBlock::start(Exec& first_call, const BodyFacts& facts) {
  code_ = first_call.step->callee;
  facts_ = &facts;
  frames_used_ = 0;
  free_frames_.clear();
  grid_round_.reset();
  sites_.assign(facts_->sites, {});
  atomics_.start(first_call, facts.accumulated);
  counting_ = CountingListener::of(first_call.listener);
  if (counting_ != nullptr) counts_.assign(code_->steps.size(), {});
  attention_ = needs_steps(first_call.listener) ? &Attention::of(*first_call.core) : nullptr;

  Exec x = body_exec(first_call, take_frame());
  enter_body(first_call, x.frame);
  x.active = ~0U;
  // Listeners are told of every step of every warp.
  first_pc_ = first_call.listener == nullptr ? facts_->first_pc : 0;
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
    warp.is_prepared = warp.took_fast_path = false;
    warp.budget = kWarpTurnBudget;
    warp.back_edge = 0;
    threads -= kWarpSize;
  }
}

Byte* InterpretedBlock::take_frame() {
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

bool InterpretedBlock::run_turn() {
  try {
    const bool goes_on = run_rounds();
    atomics_.apply();
    return goes_on;
  } catch (...) {
    atomics_.apply();
    throw;
  }
}

bool InterpretedBlock::run_rounds() {
  Exec x = body_exec(*call, nullptr);
  Schedule* const schedule = Schedule::of(x.core->launch);
  const int64_t count = std::ssize(warps_);
  int rounds = 0;
  while (rounds < kRoundsPerTurn) {
    bool expired = false;
    bool at_barrier = false;
    const Schedule::Order order(schedule, count);
    for (int64_t place = 0; place < count; ++place) {
      const auto index = static_cast<int>(order[place]);
      if (!warps_[index].ready.empty()) give_turn(x, index);
      expired |= !warps_[index].ready.empty();
      at_barrier |= !warps_[index].arrived.empty();
    }
    if (expired) {
      ++rounds;
    } else if (!at_barrier || !pass_barrier(x)) {
      if (!at_barrier && counting_ != nullptr) report_counts();
      break;
    }
  }
  if (x.listener == nullptr) x.core->launch.interpreted(*code_, work_);
  work_ = 0;
  return rounds == kRoundsPerTurn;
}

void InterpretedBlock::give_turn(Exec& x, int index) {
  Warp& warp = warps_[index];
  if (warp.frame == nullptr) warp.frame = take_frame();
  x.frame = warp.frame;
  x.warp = index;
  if (x.listener != nullptr) interpret<true>(x, warp);
  else interpret<false>(x, warp);
  if (warp.finished()) free_frames_.push_back(warp.frame);
}

void InterpretedBlock::enter_fast_path(Exec& x, Warp& warp) const {
  warp.took_fast_path = true;
  if (!std::exchange(warp.is_prepared, true)) facts_->fast_path.prepare(x, first_pc_);
}

inline void InterpretedBlock::access_elements(Exec& x, ElementSite& site, bool reports_all) const {
  if (x.listener == nullptr || (site.is_ignored && !reports_all)) return site.run(x, false);
  site.run(x, true);
  if (attention_ == nullptr) return;
  x.listener->ended(x);
  site.is_ignored = attention_->ignored_load == x.step;
}

// The lanes have run the steps from `first` up to `end`.
[[gnu::always_inline]] inline void InterpretedBlock::count(uint32_t first, uint32_t end, uint32_t lanes) {
  work_ += end - first;
  if (counting_ == nullptr) return;
  const int active = lanes == ~0U ? kWarpSize : std::popcount(lanes);
  ++counts_[first].runs;
  counts_[first].active_lanes += active;
  --counts_[end].runs;
  counts_[end].active_lanes -= active;
}

void InterpretedBlock::report_counts() {
  for (size_t pc = 1; pc < counts_.size(); ++pc) {
    counts_[pc].runs += counts_[pc - 1].runs;
    counts_[pc].active_lanes += counts_[pc - 1].active_lanes;
  }
  counting_->ran(*call, counts_);
}

// Until its lanes have all returned or reached a barrier, or its turn is over.
template <bool Observed>
void InterpretedBlock::interpret(Exec& x, Warp& warp) {
  const Step* const steps = code_->steps.data();
  const BodyFacts::StepFacts* const facts = facts_->steps.data();
  const FastPath& fast_path = facts_->fast_path;
  const auto end = static_cast<uint32_t>(facts_->steps.size());
  const Attention* const attention = Observed ? attention_ : nullptr;
  while (!warp.ready.empty()) {
    auto [pc, lanes] = warp.ready.take_lowest();
    x.active = lanes;
    uint32_t first = pc;
    const auto jumped = [&](uint32_t from, uint32_t to) {
      count(std::exchange(first, to), from + 1, x.active);
      count_jump(from, x.active);
    };
    // Straight on, until these lanes meet others or come to a control step that splits them or jumps.
    for (const uint32_t stop = std::min(warp.ready.lowest_pc(), end); pc < stop && lanes == x.active; ++pc) {
      const bool reports_all = attention != nullptr && !attention->skips_computing;
      if (!reports_all) {
        if (!warp.took_fast_path) enter_fast_path(x, warp);
        pc = fast_path.take(x.frame, lanes, pc, stop, jumped);
        if (pc == stop) break;
      } else if (std::exchange(warp.took_fast_path, false)) {
        fast_path.spread(x.frame);
      }
      if (reports_all) atomics_.apply();

      const Step& step = steps[pc];
      x.step = &step;
      // A shuffle among some of the lanes may make garbage.
      const bool is_reported = attention != nullptr && (reports_all || facts[pc].is_always_reported ||
                                                        (lanes != ~0U && facts[pc].op == ThreadOp::Shuffle));
      if (reports_all) x.listener->began(x);
      if (facts[pc].op == ThreadOp::Load || facts[pc].op == ThreadOp::Store) {
        access_elements(x, sites_[facts[pc].site], reports_all);
        continue;
      }
      if (step.kind != StepKind::Op) {
        const uint32_t jumping = fast_path.is_uniform(pc) ? jumping_together(step, x.frame, pc, lanes)
                                                          : jumping_lanes(step, x.frame, lanes);
        if (jumping != 0 && step.target != end) warp.ready.add({step.target, jumping});
        lanes &= ~jumping;
        count_jump(pc, jumping);
        if (step.target <= pc && jumping != 0) {
          x.core->tick();
          warp.budget -= facts[pc].cost;
          warp.back_edge = std::max(warp.back_edge, pc);
        }
      } else if (is_barrier(facts[pc].op)) {
        warp.arrived.add({pc, std::exchange(lanes, 0)});
      } else if (facts[pc].op == ThreadOp::Atomic && !reports_all) {
        atomics_.run(x);
      } else {
        step.run(x);
      }
      if (is_reported) x.listener->ended(x);
    }
    count(first, pc, x.active);
    if (counting_ != nullptr && lanes != 0 && lanes != x.active) ++counts_[pc - 1].partings;
    if (lanes != 0 && pc != end) warp.ready.add({pc, lanes});
    if (warp.budget > 0) continue;
    warp.budget = kWarpTurnBudget;
    return;
  }
}

Snapshot InterpretedBlock::snapshot() {
  Snapshot state;
  for (const Warp& warp : warps_) {
    for (const LaneGroups* groups : {&warp.ready, &warp.arrived}) {
      state.add(groups->all().size());
      state.add(reinterpret_cast<const Byte*>(groups->all().data()), groups->all().size_bytes());
    }
    if (warp.finished()) continue;
    state.add(warp.budget);
    state.add(warp.back_edge);
    if (warp.back_edge != 0) state.add(warp.frame, facts_->loop_states.at(warp.back_edge));
  }
  return state;
}

void InterpretedBlock::forget_back_edges() {
  for (Warp& warp : warps_) warp.back_edge = 0;
}

ThreadBlock::Poller InterpretedBlock::find_poller() const {
  const auto warp = std::ranges::find_if(warps_, [](const Warp& each) { return !each.ready.empty(); });
  const std::span<const LaneGroup> groups = warp->ready.all();
  return {warp - warps_.begin(),
          {warp->back_edge, groups.back().lanes},
          groups.size() > 1 ? std::optional(groups[groups.size() - 2]) : std::nullopt};
}

// Every thread that has not returned is at a barrier.
bool InterpretedBlock::pass_barrier(Exec& x) {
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
  if (facts_->steps[group.pc].op == ThreadOp::GridSync && !pass_grid_barrier(x)) return false;
  for (Warp& warp : warps_) {
    for (const LaneGroup& waiting : warp.arrived.all()) warp.ready.add({waiting.pc + 1, waiting.lanes});
    warp.arrived.clear();
  }
  return true;
}

bool InterpretedBlock::pass_grid_barrier(const Exec& x) {
  constexpr uint64_t kChannel = ~uint64_t{0};
  Launch& launch = x.core->launch;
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
      call->signal({SyncEvent::Action::Release, SyncEvent::Family::SyncAll, kChannel, *grid_round_});
    }
    missing = (*grid_round_ + 1) * blocks - arrivals;
  }
  if (missing > 0) {
    call->wait(Scope::Grid, {missing, " of ", blocks, " blocks to reach the grid's sync()"});
    return false;
  }
  if (arrives) launch.wake();
  if (x.core->watchpoint != nullptr) x.core->watchpoint->trigger();
  call->signal({SyncEvent::Action::Acquire, SyncEvent::Family::SyncAll, kChannel, *grid_round_});
  grid_round_.reset();
  return true;
}

void InterpretedBlock::check_arrivals(const Exec& x) const {
  const auto pc = static_cast<uint32_t>(x.step - code_->steps.data());
  const auto is_whole_here = [&](const Warp& warp) {
    return warp.arrived.all().size() == 1 && warp.arrived.all()[0] == LaneGroup{pc, warp.lanes};
  };
  if (std::ranges::all_of(warps_, is_whole_here)) return;
  std::vector<Party> parties{party_at(*call, x.warp, {pc, x.active}, {"waits here"})};
  int64_t here = 0;
  int64_t returned = facts_->shape.threads();
  for (int64_t warp = 0; warp < facts_->shape.warps(); ++warp) {
    for (const LaneGroup group : warps_[warp].arrived.all()) {
      returned -= std::popcount(group.lanes);
      if (group.pc == pc) here += std::popcount(group.lanes);
      else if (parties.size() == 1)
        parties.push_back(party_at(*call, warp, group, {"waits at this one instead"}));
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

}  // namespace

void start_interpreted_threads(Exec& call, const BodyFacts& facts, std::unique_ptr<ThreadBlock>& block) {
  if (!block) block = std::make_unique<InterpretedBlock>();
  static_cast<InterpretedBlock&>(*block).start(call, facts);
}

}  // namespace pypto
