#include "machine/core.h"

#include <algorithm>
#include <bit>
#include <deque>
#include <utility>

#include "analysis/loops.h"
#include "machine/launch.h"
#include "machine/livelock.h"
#include "machine/schedule.h"

namespace pypto {
namespace {

constexpr int kTicksPerPoll = 256;
// Back-edges in a turn, and those of loops that may poll. Both are prime, so that turns end in every phase of
// nested loops.
constexpr int kTurnBudget = 65521;
constexpr int kPollingTripCost = ceil_div(kTurnBudget, 251);
// Turns of its block for which a program stands at a command that waits, while something else keeps moving.
constexpr int kPatience = 1024;
// Commands that may be queued in a whole launch, and at least on each core.
constexpr int64_t kQueueDepthPerLaunch = 131072;
constexpr int64_t kLeastQueueDepth = 2048;
// How many commands a seeded schedule lets the program run ahead of its pipes.
constexpr int64_t kMostDeferred = 256;

template <class Visit>
void for_each_id(uint32_t ids, const Visit& visit) {
  for (; ids != 0; ids &= ids - 1) visit(std::countr_zero(ids));
}

// For each thread, so that a core seldom allocates.
struct SpareMemory {
  AlignedBytes frame;
  AlignedBytes scratch;
};
thread_local SpareMemory spare;

}  // namespace

struct Core::Command {
  // The arguments as they were at issue, once the program has moved on.
  struct Captured {
    Step step;
    std::vector<uint32_t> cells;
    AlignedBytes frame;
    ControlState control;
  };

  void capture() {
    if (captured) return;
    captured = std::make_unique<Captured>(Captured{*x.step, {}, {}, *x.control});
    int64_t size = 8;
    for (const Value* arg : x.instr().args) {
      const bool stored = arg != nullptr && arg->type.has_cell();
      captured->cells.push_back(stored ? static_cast<uint32_t>(size) : 0);
      size += stored ? cell_bytes(arg->type, 1) : 0;
    }
    captured->frame = AlignedBytes(size);
    for (size_t arg = 0; arg < captured->cells.size(); ++arg) {
      if (captured->cells[arg] != 0)
        copy_cell(x.type(arg), captured->frame.data() + captured->cells[arg], x.cell(arg));
    }
    captured->step.cells = captured->cells.data();
    x.step = &captured->step;
    x.frame = captured->frame.data();
    x.control = &captured->control;
  }

  Exec x;
  uint32_t mutexes = 0;
  uint32_t unacquired = 0;
  std::array<int64_t, kMutexCount> tickets;
  std::unique_ptr<Captured> captured;
};

struct Core::Pipes {
  std::deque<Command>& operator[](PipeType pipe) { return queues[static_cast<size_t>(pipe)]; }
  // The queue to try next, of those not `held`: the one with the oldest command, which keeps to program
  // order as far as the waits allow. A schedule has its favourite pipes instead, so that others lag.
  std::deque<Command>* choose(uint32_t held) {
    std::deque<Command>* best = nullptr;
    uint64_t best_rank = 0;
    for (size_t pipe = 0; pipe < kPipeCount; ++pipe) {
      if (queues[pipe].empty() || ((held >> pipe) & 1U) != 0) continue;
      const uint64_t rank = schedule == nullptr ? queues[pipe].front().x.serial : schedule->rank(pipe);
      if (best != nullptr && rank >= best_rank) continue;
      best = &queues[pipe];
      best_rank = rank;
    }
    if (best != nullptr && schedule != nullptr && may_overtake(*best) && schedule->pick(2) == 0)
      std::swap((*best)[0], (*best)[1]);
    return best;
  }

  static bool may_overtake(const std::deque<Command>& queue) {
    const auto is_plain_transfer = [](const Command& command) {
      const bool transfers = command.x.pipe == PipeType::MTE2 || command.x.pipe == PipeType::MTE3;
      return transfers && command.captured && command.mutexes == 0 &&
             !command.x.op().has(Trait::Synchronises);
    };
    return queue.size() > 1 && is_plain_transfer(queue[0]) && is_plain_transfer(queue[1]);
  }

  std::array<std::deque<Command>, kPipeCount> queues;
  Schedule* schedule = nullptr;
};

// The program as `LivelockDetector` sees it.
class Core::Loops final : Spinner {
 public:
  explicit Loops(Core& core) : core_(core) {
    // Descriptors and records may refer to each other, so all of them count, but for idle fields.
    const auto note = [&](const Value* value) {
      if (value == nullptr || value->is(Kind::Scalar) || value->is_constant() || !value->type.has_cell())
        return;
      descriptors_.push_back({core.code.cell(*value), static_cast<uint32_t>(cell_bytes(value->type, 1))});
    };
    walk(core.code.function.body, [&](const Instr& instr) {
      std::ranges::for_each(instr.args, note);
      std::ranges::for_each(instr.results, note);
    });
    std::ranges::sort(descriptors_);
    descriptors_.erase(std::unique(descriptors_.begin(), descriptors_.end()), descriptors_.end());
  }

  Outcome run() {
    const uint64_t progress = core_.progress_;
    if (detector_.run(core_, *this) != LivelockDetector::Verdict::Circling) return outcome_;
    core_.progress_ = progress;
    return Outcome::Blocked;
  }

  bool is_circling() const { return detector_.is_circling(); }

 private:
  bool run_turn() override {
    outcome_ = core_.run_turn();
    return core_.turn_left_ <= 0;
  }

  Snapshot snapshot() override {
    Snapshot state;
    const ControlState& control = core_.control;
    for (const uint64_t number :
         {uint64_t{core_.pc_}, uint64_t{core_.back_edge_}, static_cast<uint64_t>(core_.queued_), control.word,
          control.mask_high, control.mask_low})
      state.add(number);
    const auto [entry, is_new] = cells_.try_emplace(core_.back_edge_);
    if (is_new) entry->second = state_cells(core_.back_edge_);
    state.add(core_.frame(), entry->second);
    return state;
  }

  std::vector<CellRange> state_cells(uint32_t back_edge) const {
    std::vector<CellRange> idle;
    for (const Field& field : idle_fields(*core_.code.steps[back_edge].instr)) {
      idle.push_back(
          {static_cast<uint32_t>(core_.code.cell(*field.record) + sizeof(RecordCell) + field.offset),
           static_cast<uint32_t>(field.bytes)});
    }
    std::ranges::sort(idle);
    std::vector<CellRange> cells = loop_state_cells(core_.code, back_edge);
    for (const CellRange cell : descriptors_) {
      uint32_t start = cell.offset;
      const uint32_t end = cell.offset + cell.bytes;
      for (const CellRange gap : idle) {
        if (gap.offset < cell.offset || gap.offset >= end) continue;
        if (gap.offset > start) cells.push_back({start, gap.offset - start});
        start = std::max(start, gap.offset + gap.bytes);
      }
      cells.push_back({start, end - start});
    }
    return cells;
  }

  void forget_back_edges() override { core_.back_edge_ = 0; }

  Core& core_;
  LivelockDetector detector_;
  Outcome outcome_ = Outcome::Spun;
  std::vector<CellRange> descriptors_;
  std::map<uint32_t, std::vector<CellRange>> cells_;  // by back-edge
};

Core::Core(Block& block, Side side, int subblock)
    : block(block),
      launch(block.launch),
      code(*launch.executable.program(side)),
      side(side),
      subblock(subblock),
      index(code.module.is_mixed() && side == Side::Vector ? 2 * block.index + subblock : block.index),
      id(block.index * launch.cores_per_block() + static_cast<int64_t>(block.cores.size())),
      control(launch.first_control),
      frame_(std::exchange(spare.frame, {})),
      scratch_(std::exchange(spare.scratch, {})),
      ticks_(kTicksPerPoll),
      turn_left_(kTurnBudget) {
  if (frame_.size() < code.image.size()) frame_ = AlignedBytes(code.image.size());
  std::memcpy(frame(), launch.first_frame(side), code.image.size());
  if (side == Side::Vector) region_starts_ = launch.region_starts();
  if (Schedule* schedule = Schedule::of(launch)) {
    pipes_ = std::make_unique<Pipes>();
    pipes_->schedule = schedule;
  }
}

Core::~Core() { spare = {std::move(frame_), std::move(scratch_)}; }

std::string Core::name() const { return cat({side, " core ", index}); }

Byte* Core::scratch(size_t bytes) {
  if (scratch_.size() < bytes) scratch_ = AlignedBytes(bytes);
  return scratch_.data();
}

void Core::poll() {
  ticks_ = kTicksPerPoll;
  launch.poll();
}

Exec Core::exec() {
  return {.core = this, .frame = frame(), .listener = launch.listener, .control = &control};
}

bool Core::finished() const { return queued_ == 0 && code.steps[pc_].kind == StepKind::End; }

bool Core::idle(PipeType pipe) const { return !pipes_ || (*pipes_)[pipe].empty(); }

Core::Outcome Core::run() {
  paused_ = false;
  drain();
  if (turn_left_ <= 0 && !loops_) loops_ = std::make_unique<Loops>(*this);
  return loops_ ? loops_->run() : run_turn();
}

Core::Outcome Core::run_turn() {
  if (turn_left_ <= 0) turn_left_ = kTurnBudget;
  return launch.listener != nullptr ? interpret<true>() : interpret<false>();
}

bool Core::is_circling() const { return loops_ && loops_->is_circling(); }

template <bool Observed>
Core::Outcome Core::interpret() {
  const auto standing = [&] { return paused_ ? Outcome::Spun : Outcome::Blocked; };
  if (stalled_ && !idle(*stalled_)) return standing();
  stalled_.reset();
  const Step* const steps = code.steps.data();
  if (steps[pc_].kind != StepKind::End) ++progress_;
  const bool is_watched = watchpoint != nullptr;
  const bool takes_turns = side == Side::Vector && code.module.is_mixed() && !is_watched;
  Exec x = exec();
  for (;;) {
    if (!Observed && region_starts_ != nullptr && passes_compiled_region()) continue;
    const Step& step = steps[pc_];
    x.step = &step;
    if (step.kind == StepKind::End) return queued_ == 0 ? Outcome::Finished : standing();
    if (step.kind == StepKind::Command) {
      touched_gm = false;
      issue(step);
      ++pc_;
      if (is_watched && step.instr->op->has(Trait::Synchronises) && !step.instr->op->has(Trait::OrdersPipes))
        watchpoint->trigger();
      if (stalled_) return standing();
      // The two Vector cores of a block often update the same GM bytes in step with each other.
      if (takes_turns && touched_gm) return Outcome::Yielded;
      if (Observed && !is_watched && pipes_ && pipes_->schedule != nullptr &&
          pipes_->schedule->interrupts(id))
        return Outcome::Spun;
      continue;
    }
    if constexpr (Observed) x.listener->began(x);
    if (step.kind == StepKind::Op) {
      if (!take_shortcut(step, x.frame)) step.run(x);
      ++pc_;
    } else {
      pc_ = follow(step, x.frame, pc_);
      tick();
    }
    if constexpr (Observed) x.listener->ended(x);
    if (step.kind == StepKind::Op || steps + pc_ > &step) continue;
    back_edge_ = std::max(back_edge_, static_cast<uint32_t>(&step - steps));
    if ((turn_left_ -= step.polls ? kPollingTripCost : 1) <= 0) return Outcome::Spun;
  }
}

// Returns whether it has moved on.
inline bool Core::passes_compiled_region() {
  using Way = RegionVisit::Way;
  if (region_.way != Way::Outside && pc_ == region_.end) launch.leave_region(std::exchange(region_, {}));
  if (region_.way == Way::Outside && region_starts_[pc_] != 0) {
    region_ = launch.enter_region(*this, pc_);
    region_starts_ = launch.region_starts();
  }
  if (region_.way == Way::Skipped) pc_ = region_.end;
  else if (region_.way == Way::Replayed && code.steps[pc_].moves_data) ++pc_;
  else return false;
  if (watchpoint != nullptr) watchpoint->trigger();
  return true;
}

uint32_t Core::mutexes_of(const Step& step) const {
  uint32_t ids = 0;
  for (size_t i = 0; step.locks && i < step.arg_count; ++i) {
    const Value* arg = step.args[i];
    const bool exempt = i < 32 && ((step.instr->unlocked >> i) & 1U) != 0;
    if (arg == nullptr || !arg->is(Kind::Tile) || exempt) continue;
    ids |= reinterpret_cast<TileCell*>(frame() + step.cells[i])->get().mutexes;
  }
  return ids;
}

void Core::issue(const Step& step) {
  Command command;
  command.x = exec();
  command.x.step = &step;
  command.x.pipe = *step.instr->pipe;
  command.x.serial = serial_++;
  // Locks that are granted and undone at once need no tickets.
  const bool is_tried = launch.listener == nullptr && queued_ == 0 && (held_mutexes_ == 0 || !step.locks) &&
                        !(pipes_ && pipes_->schedule != nullptr);
  if (is_tried && complete(command.x)) return;
  command.mutexes = command.unacquired = mutexes_of(step);
  for_each_id(command.mutexes, [&](int id) { command.tickets[id] = take_ticket(id); });
  if (launch.listener != nullptr) launch.listener->issued(command.x);

  const PipeType pipe = command.x.pipe;
  const bool defers = pipes_ && pipes_->schedule != nullptr && pipe != PipeType::S && watchpoint == nullptr;
  if (!is_tried && !defers && idle(pipe) && attempt(command)) {
    drain();
    return;
  }
  if (!pipes_) pipes_ = std::make_unique<Pipes>();
  (*pipes_)[pipe].push_back(std::move(command));
  ++queued_;
  if (defers && queued_ < kMostDeferred) (*pipes_)[pipe].back().capture();
  else stalled_ = pipe;
}

bool Core::attempt(Command& command, std::string* reason) {
  Exec& x = command.x;
  x.status = Exec::Status::Done;
  x.wait_reason = reason;
  for (; command.unacquired != 0; command.unacquired &= command.unacquired - 1) {
    const int id = std::countr_zero(command.unacquired);
    if (!acquire(x, id, command.tickets[id])) return false;
  }
  if (!complete(x)) return false;
  for_each_id(command.mutexes, [&](int id) { release(x, id); });
  return true;
}

inline bool Core::complete(Exec& x) {
  if (x.listener != nullptr) x.listener->began(x);
  x.step->run(x);
  if (x.listener != nullptr) x.listener->ended(x);
  paused_ |= x.status == Exec::Status::Paused;
  if (x.status != Exec::Status::Done) return false;
  ++progress_;
  tick();
  return true;
}

// Under a schedule it may stop early, but never before it has run a command that could run.
void Core::drain() {
  for (uint32_t held = 0; queued_ > 0;) {
    std::deque<Command>* const queue = pipes_->choose(held);
    if (queue == nullptr) return;
    if (!attempt(queue->front())) {
      held |= 1U << static_cast<int>(queue->front().x.pipe);
      continue;
    }
    queue->pop_front();
    --queued_;
    held = 0;
    turns_waited_ = 0;
    if (pipes_->schedule != nullptr && pipes_->schedule->interrupts(id)) return;
  }
}

int64_t Core::take_ticket(int id) {
  held_mutexes_ |= 1U << id;
  return mutexes[id].tickets++;
}

bool Core::acquire(Exec& x, int id, int64_t ticket) {
  if (mutexes[id].releases < ticket) {
    x.wait_behind({"mutex ", id, " (", ticket, " earlier locks, ", mutexes[id].releases, " unlocks)"});
    return false;
  }
  const auto channel = static_cast<uint64_t>(this->id * kMutexCount + id);
  if (ticket > 0) x.signal({SyncEvent::Action::Acquire, SyncEvent::Family::Mutex, channel, ticket - 1, id});
  return true;
}

void Core::release(Exec& x, int id) {
  const auto channel = static_cast<uint64_t>(this->id * kMutexCount + id);
  x.signal({SyncEvent::Action::Release, SyncEvent::Family::Mutex, channel, mutexes[id].releases++, id});
  if (mutexes[id].releases == mutexes[id].tickets) held_mutexes_ &= ~(1U << id);
}

bool Core::waits_for_grid() const {
  const auto waits = [](const auto& queue) {
    return !queue.empty() && queue.front().x.status == Exec::Status::WaitingForGrid;
  };
  return is_circling() || (queued_ > 0 && std::ranges::any_of(pipes_->queues, waits));
}

bool Core::can_run_ahead() const {
  if (!stalled_ || *stalled_ == PipeType::S) return false;
  const int64_t cores = launch.options.blocks * launch.cores_per_block();
  return queued_ < std::max(kLeastQueueDepth, kQueueDepthPerLaunch / cores);
}

void Core::wear_patience() {
  if (!stalled_) return;
  if (turns_waited_ < kPatience) ++turns_waited_;
  else if (can_run_ahead()) run_ahead();
}

void Core::run_ahead() {
  if (!idle(*stalled_)) (*pipes_)[*stalled_].back().capture();
  stalled_.reset();
  ++progress_;
}

std::vector<Waiter> Core::waiters() {
  std::vector<Waiter> found;
  if (is_circling())
    found.push_back(
        {PipeType::S, code.steps[back_edge_].instr->location, "a write that ends this loop", true});
  if (queued_ == 0) return found;
  for (auto& queue : pipes_->queues) {
    if (queue.empty()) continue;
    Waiter& waiter = found.emplace_back(Waiter{queue.front().x.pipe, queue.front().x.instr().location, ""});
    ensure(!attempt(queue.front(), &waiter.reason), {"a deadlocked command went on"});
    waiter.is_behind = queue.front().x.waits_behind;
  }
  return found;
}

}  // namespace pypto
