#include "recording/replay.h"

#include "machine/attention.h"
#include "machine/schedule.h"
#include "runtime/running_launch.h"

namespace pypto::recording {
namespace {

// Whether the steps of the body that this thread has last begun are wanted.
thread_local bool wants_steps = false;

struct Commands {
  std::optional<Exec> latest;                             // that was issued, until it ends or is left behind
  std::unordered_map<uint64_t, std::vector<Trip>> trips;  // of those left behind, by serial
};

void add_trips(std::vector<Trip>& trips, const Facts& facts, const Code& code, const Byte* frame) {
  for (const Value* counter : facts.counters) {
    const auto* values = reinterpret_cast<const int64_t*>(frame + code.cell(*counter));
    trips.push_back({counter, {values, values + code.lanes}});
  }
}

// Beside another listener, it has the launch run on one thread and step by step, as it first did.
class Pacer final : public Listener {
 public:
  explicit Pacer(std::optional<int64_t> writes) : left_(writes.value_or(INT64_MAX)) {}

  void began(Exec& /*x*/) override {
    if (left_ <= 0) throw Enough{};
  }
  Byte* accessing(Exec& /*x*/, const Access& access, Byte* buffer) override {
    if (access.use != Use::Reads) --left_;
    return buffer;
  }

 private:
  int64_t left_;
};

bool needs_pacing(const RecordedLaunch& launch) {
  return launch.schedule || launch.last_write || Repeatability::of(*launch.executable).depends_on_order;
}

}  // namespace

std::string describe(const Occasion& occasion, int lane) {
  std::string text = occasion.warp < 0
                         ? cat({occasion.side, " core ", occasion.core})
                         : cat({"block ", occasion.core, ", thread ", occasion.warp * kWarpSize + lane});
  for (const Trip& trip : occasion.trips)
    text += cat({", ", trip.counter->name, " = ", trip.values[trip.values.size() > 1 ? lane : 0]});
  return text;
}

uint32_t lanes_of(const Span& span) {
  uint32_t lanes = 0;
  for (int64_t row = 0; row < std::min<int64_t>(span.rows, kWarpSize); ++row)
    lanes |= span.row_active == nullptr || span.row_active[row] != 0 ? 1U << row : 0;
  return lanes;
}

bool ReplayListener::needs_steps() const { return wants_steps; }

void ReplayListener::ask_for(Detail detail, const Exec& call) const {
  const Code& body = *call.step->callee;
  const bool of_registers = body.lanes == 1;
  wants_steps = detail == Detail::Steps || (detail == Detail::Writes && (of_registers || is_alone_));
  Attention& attention = Attention::of(*call.core);
  attention.skips_computing = is_alone_ && detail == Detail::Writes;
  attention.skips_call = is_alone_ && detail == Detail::None && !of_registers && !body.polls &&
                         !Repeatability::of(*launch_->executable).shares_memory;
}

void ReplayListener::note_running_ahead(Core& core) {
  auto& commands = core.attachments.get<Commands>();
  if (!commands.latest) return;
  const Exec command = *commands.latest;
  commands.latest.reset();
  add_trips(commands.trips[command.serial], facts_->of(command.instr()), core.code, core.frame());
  running_ahead(command);
}

void ReplayListener::issued(Exec& x) {
  note_running_ahead(*x.core);
  x.core->attachments.get<Commands>().latest = x;
}

void ReplayListener::began(Exec& x) {
  // A command whose arguments were captured has a frame of its own.
  if (x.caller == nullptr && (x.step->kind != StepKind::Command || x.frame != x.core->frame()))
    note_running_ahead(*x.core);
  if (x.step->callee != nullptr) ask_for(Detail::None, x);
  step_began(x);
}

void ReplayListener::ended(Exec& x) {
  if (x.status != Exec::Status::Done) return;
  step_ended(x);
  if (x.lanes > 1 && !x.instr().results.empty() && Attention::of(*x.core).skips_computing)
    Attention::of(*x.core).ignored_load = x.step;
  if (x.caller != nullptr || x.step->kind != StepKind::Command) return;
  auto& commands = x.core->attachments.get<Commands>();
  if (commands.latest && commands.latest->serial == x.serial) commands.latest.reset();
  else commands.trips.erase(x.serial);
}

Occasion ReplayListener::occasion_of(const Exec& x) const {
  const Facts& own = facts_->of(x.instr());
  Occasion occasion{number_, own.line, x.core->side, x.core->index, x.lanes > 1 ? x.warp : -1};
  const Exec& outer = x.caller != nullptr ? *x.caller : x;
  const auto& queued = x.core->attachments.get<Commands>().trips;
  const auto found = outer.step->kind == StepKind::Command ? queued.find(outer.serial) : queued.end();
  if (found != queued.end()) occasion.trips = found->second;
  else add_trips(occasion.trips, facts_->of(outer.instr()), x.core->code, x.core->frame());
  if (x.caller != nullptr) add_trips(occasion.trips, own, *outer.step->callee, x.frame);
  return occasion;
}

Memory Replayer::fresh_memory(const RecordedLaunch& launch) {
  Memory memory = launch.before;
  for (size_t i = 0; i < memory.size(); ++i) {
    if (!launch.is_written[i]) continue;
    const Range range = memory[i]->range;
    const auto spare = std::ranges::find_if(
        spare_, [&](const auto& copy) { return copy->range == range && copy.use_count() == 1; });
    memory[i] = spare != spare_.end() ? *spare : std::make_shared<const Copy>(range);
    memory[i]->fill(launch.before[i]->at(range.first), threads);
  }
  spare_ = memory;
  return memory;
}

Memory Replayer::run_under(const RecordedLaunch& launch, Listener* listener) {
  poll();
  Memory memory = fresh_memory(launch);
  std::vector<Argument> arguments = launch.arguments;
  for (int64_t i = 0; i < std::ssize(arguments); ++i) {
    Argument& argument = arguments[i];
    if (argument.storage == nullptr || argument.size == 0) continue;
    const Range range{launch.origin(i), launch.origin(i) + argument.size};
    argument.storage = find_copy(memory, range)->at(range.first);
    argument.writable &= launch.writes(range);
  }

  Pacer pacer(launch.last_write);
  std::vector<Listener*> all{&pacer};
  if (listener != nullptr) all.push_back(listener);
  const std::unique_ptr<Listener> setter = launch.schedule ? schedule_setter(*launch.schedule) : nullptr;
  if (setter) all.push_back(setter.get());
  const std::unique_ptr<Listener> paced = fan_out(all);
  RunningLaunch running(
      *launch.executable, std::move(arguments),
      {launch.blocks, threads, engine_, needs_pacing(launch) ? paced.get() : listener, launch.saturates_fp16},
      host_);
  was_cut_short = true;
  try {
    running.run();
    was_cut_short = false;
  } catch (const Fault&) {   // NOLINT(bugprone-empty-catch): the launch itself has reported it
  } catch (const Enough&) {  // NOLINT(bugprone-empty-catch)
  }
  return memory;
}

Memory Replayer::run(int number) { return run_under(recording.launches[number], nullptr); }

Memory Replayer::run(int number, ReplayListener& listener) {
  const RecordedLaunch& launch = recording.launches[number];
  listener.launch_ = &launch;
  listener.facts_ = &recording.facts(launch);
  listener.number_ = number;
  listener.is_alone_ = !needs_pacing(launch);
  return run_under(launch, &listener);
}

}  // namespace pypto::recording
