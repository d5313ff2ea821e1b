#include "recording/history/tape.h"

#include <utility>

#include "recording/history/range_set.h"
#include "recording/stores.h"

namespace pypto::recording {
namespace {

int64_t bytes_of(const Event& event) {
  size_t bytes = sizeof(Event) +
                 event.occasion.trips.size() * sizeof(int64_t) * (event.occasion.warp < 0 ? 8 : kWarpSize);
  for (const Port& port : event.ports)
    bytes += sizeof(Port) + port.bytes.size() + port.ranges.size() * sizeof(Range);
  if (event.wiring.use_count() <= 2) bytes += event.wiring->moves.size() * sizeof(Move);
  return static_cast<int64_t>(bytes);
}

class TapeWriter final : public Tracer {
 public:
  TapeWriter(const TapePlan& plan, int64_t limit)
      : plan_(plan), room_(limit), unfinished_(std::ssize(plan.marks)) {
    for (const auto& [block, marks] : plan.marks) tapes[block];
  }

  void block_ended(Block& block) override {
    if (tapes.contains(block.index) && --unfinished_ == 0) throw Enough{};
  }

  std::map<int64_t, std::vector<Event>> tapes;  // by block

 private:
  Interest interest_in(const Exec& x) override {
    const int64_t block = x.core->block.index;
    if (!tapes.contains(block)) return Interest::None;
    return x.step->kind != StepKind::Command || plan_.traces(x) ? Interest::Effects : Interest::Writes;
  }

  bool follows_warp(const Exec& x) override {
    const auto found = plan_.warps.find(x.core->block.index);
    return found == plan_.warps.end() || ((found->second >> x.warp) & 1U) != 0;
  }

  Event& add(const Exec& x) {
    Event event{.instr = &x.instr(),
                .block = x.core->block.index,
                .core = x.core->id,
                .sequence = sequence_++,
                .active = x.active};
    return tapes.at(event.block).emplace_back(std::move(event));
  }

  void took_effect(const Effect& effect) override {
    if (!tapes.contains(effect.x.core->block.index)) return;
    Event& event = add(effect.x);
    event.facts = &effect.facts;
    event.occasion = occasion_of(effect.x);
    event.passes_arguments = effect.passes_arguments;
    event.enters_body = effect.enters_body;
    event.wiring = effect.wiring();
    const bool needs_bytes = !event.wiring->rules.empty();
    event.ports.reserve(effect.ports.size());
    for (Port& port : effect.ports) {
      std::vector<Byte> bytes;
      if (!needs_bytes && port.use != Use::Steers) bytes.swap(port.bytes);
      event.ports.push_back(port);
      if (!bytes.empty()) bytes.swap(port.bytes);
    }
    if ((room_ -= bytes_of(event)) < 0)
      throw TooLarge(
          "the history of this element passes the recording's limit; record a smaller launch, or raise it "
          "with recording(limit=...)");
  }

  void wrote(const Exec& x, const Port& port) override {
    std::vector<Event>& tape = tapes.at(x.core->block.index);
    const int64_t command = command_number(x);
    const bool goes_on = !tape.empty() && !tape.back().wiring && tape.back().command == command;
    Event& event = goes_on ? tape.back() : add(x);
    event.command = command;
    const auto same = std::ranges::find(event.ports, port.space, &Port::space);
    if (same == event.ports.end()) return event.ports.push_back(port);
    for (const Range range : port.ranges) append(same->ranges, range);
    if (std::has_single_bit(same->ranges.size()) && same->ranges.size() > 16) normalise(same->ranges);
  }

  const TapePlan& plan_;
  std::atomic<int64_t> room_;
  std::atomic<int64_t> unfinished_;
  std::atomic<int64_t> sequence_ = 0;
};

}  // namespace

bool TapePlan::traces(const Exec& command) const {
  const int64_t number = command_number(command);
  const std::vector<int64_t>& own = marks.at(command.core->block.index);
  const auto next = std::ranges::lower_bound(own, number);
  // What a command writes to a frame is no access, so a slice would not miss it.
  const bool may_write_frame = command.pipe == PipeType::S || !command.instr().results.empty();
  return may_write_frame || (number < reach && command.step->callee == nullptr) ||
         (next != own.end() && *next - number < reach);
}

std::vector<Event> make_tape(Replayer& replayer, int launch, const TapePlan& plan, int64_t limit) {
  if (plan.marks.empty()) return {};
  TapeWriter writer(plan, limit);
  replayer.run(launch, writer);
  std::vector<Event> tape = std::move(writer.tapes.begin()->second);
  if (writer.tapes.size() == 1) return tape;
  writer.tapes.erase(writer.tapes.begin());
  for (auto& [block, own] : writer.tapes) std::ranges::move(std::exchange(own, {}), std::back_inserter(tape));
  std::ranges::sort(tape, {}, &Event::sequence);
  return tape;
}

}  // namespace pypto::recording
