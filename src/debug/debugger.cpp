#include "debug/debugger.h"

#include <algorithm>

#include "debug/statements.h"

namespace pypto::debug {
namespace {

constexpr size_t kCounterCell = 3;

struct BufferWriters {
  std::array<std::array<Writers, 2>, kSpaceCount> of;
};

std::deque<Command>& queue_of(CoreState& state, PipeType pipe) {
  return state.queues[static_cast<size_t>(pipe)];
}

// The core has just drawn them.
std::vector<std::pair<int, int64_t>> tickets_of(const Exec& x) {
  const uint32_t ids = x.core->mutexes_of(*x.step);
  std::vector<std::pair<int, int64_t>> tickets;
  for (int id = 0; id < kMutexCount; ++id) {
    if (((ids >> id) & 1U) != 0) tickets.emplace_back(id, x.core->mutexes[id].tickets - 1);
  }
  return tickets;
}

}  // namespace

std::vector<Frame> CoreState::backtrace() const {
  std::vector<Frame> frames;
  Position at = innermost();
  if (at.step == nullptr) return frames;
  const Module& module = at.code->module;
  for (LocationId place = at.step->instr->location; place != LocationId::Unknown;
       place = module.at(place).caller) {
    const Step* statement = statement_at(*at.code, at.step, place);
    if (statement == nullptr && at.code == body.code) {
      at = {program.code, queues[static_cast<size_t>(PipeType::V)].front().step, program.frame};
      statement = statement_at(*at.code, at.step, place);
    }
    if (statement != nullptr) frames.push_back({core, place, statement, at.frame, at.code});
  }
  return frames;
}

std::string CoreState::activity(PipeType pipe) const {
  const Command& command = queues[static_cast<size_t>(pipe)].front();
  for (const auto& [id, ticket] : command.tickets) {
    if (core->mutexes[id].releases < ticket) return cat({"waits for mutex ", id});
  }
  return command.is_running || command.wait_reason.empty() ? "runs" : "waits for " + command.wait_reason;
}

void Debugger::launch_ended(Launch& /*launch*/, bool completed) {
  cores_.clear();
  current_ = nullptr;
  if (completed) stopped(Stop::End, nullptr);
  launch_ = nullptr;
}

void Debugger::block_began(Block& block) {
  for (const auto& core : block.cores) cores_[core->id] = {core.get(), {&core->code, nullptr, core->frame()}};
}

void Debugger::block_ended(Block& block) {
  current_ = nullptr;
  for (const auto& core : block.cores) cores_.erase(core->id);
}

CoreState& Debugger::state_of(const Exec& x) {
  if (current_ == nullptr || current_->core != x.core) current_ = &cores_.at(x.core->id);
  return *current_;
}

std::vector<Trip> Debugger::trips_at(const Position& position) {
  const auto [found, is_new] = loops_.try_emplace(position.step);
  if (is_new) found->second = loops_round(*position.code, position.step);
  std::vector<Trip> trips;
  for (const Step* loop : found->second) {
    const auto* counters = reinterpret_cast<const int64_t*>(position.frame + loop->cells[kCounterCell]);
    if (const Value* counter = loop->instr->results.front(); !counter->name.empty())
      trips.push_back({counter, {counters, counters + position.code->lanes}});
  }
  return trips;
}

void Debugger::issued(Exec& x) {
  CoreState& state = state_of(x);
  state.program.step = x.step;
  queue_of(state, x.pipe).push_back({x.instr().location, x.step, trips_at(state.program), tickets_of(x)});
}

void Debugger::began(Exec& x) {
  CoreState& state = state_of(x);
  if (x.caller != nullptr) {
    state.body = {x.caller->step->callee, x.step, x.frame, x.lanes > 1 ? x.warp : -1, x.active};
  } else if (x.step->kind == StepKind::Command) {
    Command& command = queue_of(state, x.pipe).front();
    command.is_running = true;
    command.wait_reason.clear();
    // Threads that are asked why they poll take it for a deadlock.
    if (x.wait_reason == nullptr && x.step->callee == nullptr) x.wait_reason = &command.wait_reason;
  } else {
    state.program.step = x.step;
  }
  if (!is_statement(*x.step)) return;
  if (has_breakpoint(*x.step)) stopped(Stop::Breakpoint, nullptr);
  else if (is_at_goal()) stopped(Stop::Step, nullptr);
}

void Debugger::ended(Exec& x) {
  if (!hits_.empty()) {
    // The program may have run ahead of the command.
    Position& program = state_of(x).program;
    const Step* const ahead = program.step;
    if (x.caller == nullptr && x.step->kind == StepKind::Command)
      program.step = queue_of(*current_, x.pipe).front().step;
    stopped(Stop::Write, nullptr);
    program.step = ahead;
    hits_.clear();
  }
  if (x.caller != nullptr || x.step->kind != StepKind::Command) return;
  CoreState& state = state_of(x);
  std::deque<Command>& queue = queue_of(state, x.pipe);
  queue.front().is_running = false;
  if (x.step->callee != nullptr) state.body = {};
  if (x.status != Exec::Status::Done) {
    // A deadlock's report asks for the reason itself.
    queue.front().wait_reason = x.wait_reason != nullptr ? *x.wait_reason : "other threads or cores";
    return;
  }
  x.wait_reason = nullptr;
  state.last_done[static_cast<size_t>(x.pipe)] = queue.front().location;
  queue.pop_front();
}

Writers& Debugger::buffer_writers(const Core& core, MemorySpace space, int64_t subblock) {
  return core.block.attachments.get<BufferWriters>()
      .of[static_cast<size_t>(space)][space == MemorySpace::Vec ? subblock : 0];
}

void Debugger::unwatch(int number) {
  std::erase_if(watched_, [&](const Watched& each) { return each.number == number; });
}

void Debugger::note_hits(const Exec& x, const Access& access, const Byte* buffer) {
  for (const Watched& each : watched_) {
    if (each.block != (access.space == MemorySpace::DDR ? -1 : x.core->block.index)) continue;
    const int64_t first =
        reinterpret_cast<intptr_t>(each.first) - reinterpret_cast<intptr_t>(buffer) - access.start;
    std::optional<int> thread;
    access.span.for_each_run([&](int64_t offset, int64_t row) {
      if (offset < first + each.size && first < offset + access.span.bytes)
        thread = x.lanes > 1 ? x.warp * kWarpSize + static_cast<int>(row) : -1;
    });
    if (thread) hits_.emplace_back(each.number, *thread);
  }
}

Byte* Debugger::accessing(Exec& x, const Access& access, Byte* buffer) {
  if (access.use == Use::Reads) return buffer;
  ++write_count_;
  note_hits(x, access, buffer);
  CoreState& state = state_of(x);
  const bool is_command = x.caller != nullptr || x.step->kind == StepKind::Command;
  Write write{x.instr().location,
              x.core->side,
              x.core->index,
              x.pipe,
              x.lanes > 1 ? x.warp : -1,
              is_command ? queue_of(state, x.pipe).front().trips : trips_at(state.program)};
  if (x.caller != nullptr) std::ranges::move(trips_at(state.body), std::back_inserter(write.trips));
  Writers& writers = access.space == MemorySpace::DDR ? gm_writers_[launch_->arguments[access.owner].storage]
                                                      : buffer_writers(*x.core, access.space, access.owner);
  writers.record(access, std::make_shared<const Write>(std::move(write)));
  return buffer;
}

void Debugger::faulted(Block& block, const Finding& finding) {
  // A deadlock is no one core's doing: show the first that still has something to do.
  const auto unfinished = std::ranges::find_if_not(block.cores, &Core::finished);
  if (unfinished != block.cores.end() && (current_ == nullptr || finding.code == "deadlock"))
    current_ = &cores_.at((*unfinished)->id);
  // The program may have run ahead of the command that is to blame.
  for (const std::deque<Command>& queue : current_->queues) {
    const bool is_blamed = !queue.empty() && std::ranges::any_of(finding.parties, [&](const Party& party) {
      return party.location == queue.front().location;
    });
    if (is_blamed) current_->program.step = queue.front().step;
  }
  stopped(Stop::Fault, &finding);
}

void Debugger::set_breakpoints(std::set<std::pair<std::string, int>> places) {
  breakpoints_ = std::move(places);
  breaks_at_.clear();
}

bool Debugger::has_breakpoint(const Step& statement) {
  const Module& module = launch_->executable.module();
  breaks_at_.resize(module.locations.size(), -1);
  int8_t& breaks = breaks_at_[static_cast<size_t>(statement.instr->location)];
  const Location& place = module.at(statement.instr->location);
  if (breaks < 0) breaks = breakpoints_.contains({place.file, place.line}) ? 1 : 0;
  return breaks != 0;
}

bool Debugger::is_at_goal() const {
  if (!goal_ || current_ == nullptr) return false;
  const auto followed = cores_.find(goal_->core);
  if (followed == cores_.end() || followed->second.core->finished()) return true;
  if (&followed->second != current_) return false;
  const Position& at = current_->innermost();
  const int lane = goal_->thread - at.warp * kWarpSize;
  if (goal_->thread >= 0 && at.warp >= 0 &&
      (lane < 0 || lane >= kWarpSize || ((at.active >> lane) & 1U) == 0))
    return false;
  return call_depth(at.code->module, at.step->instr->location) <= goal_->depth;
}

}  // namespace pypto::debug
