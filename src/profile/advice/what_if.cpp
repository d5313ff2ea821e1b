#include "profile/advice/what_if.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "profile/advice/spread.h"

namespace pypto::profile {
namespace {

using Barrier = TracedCommand::Barrier;

constexpr double kImpossible = std::numeric_limits<double>::infinity();

// Turns changed traces back into the logs of pipes. A wait names a count of another pipe's entries, so a
// first pass counts them and a second writes them.
class LogWriter {
 public:
  LogWriter(const Sites& sites, const DataFlow& flow, std::span<const Command> commands, Order order)
      : sites_(sites),
        flow_(flow),
        commands_(commands),
        order_(std::move(order)),
        starts_(commands.size() + 2),
        counts_(commands.size()) {
    for (const Edge& wait : order_.waits) ++starts_[wait.command + 2];
    for (size_t id = 2; id < starts_.size(); ++id) starts_[id] += starts_[id - 1];
    awaited_.resize(order_.waits.size());
    for (const Edge& wait : order_.waits) awaited_[starts_[wait.command + 1]++] = wait.awaited;
  }

  // Returns the weights of its works, unless each stands only for itself.
  std::vector<float> write(std::span<const Share> shares, Logs& logs) {
    is_weighted_ = !flow_.is_whole || !shares.front().parts.empty();
    for (size_t block = 0; block < shares.size(); ++block) {
      if (!shares[block].is_copy) write_block(shares[block], block, nullptr);
    }
    for (size_t block = 0; block < shares.size(); ++block) {
      if (shares[block].is_copy) write_block(shares[block], block, nullptr);
      write_block(shares[block], block, &logs);
    }
    for (CoreLog& core : logs.cores) {
      for (PipeLog& pipe : core.pipes) pipe.close(logs.store);
    }
    return std::move(weights_);
  }

 private:
  void write_block(const Share& share, size_t block, Logs* logs) {
    share_ = &share;
    logs_ = logs;
    shift_ = static_cast<int32_t>((static_cast<int64_t>(block) - share.source) * flow_.cores_per_block);
    for (int64_t turn = 0; turn < flow_.cores_per_block; ++turn) {
      const int64_t source = share.source * flow_.cores_per_block + turn;
      core_ = static_cast<int32_t>(source) + shift_;
      entries_ = {};
      scalar_ = 0;
      for (CommandId place = flow_.firsts[source]; place < flow_.firsts[source + 1]; ++place) {
        const CommandId id = order_.commands[place];
        const Command& command = commands_[id];
        if (share.keeps(sites_[command.site], command)) write_command(id, command);
        counts_[id] = entries(command.pipe);
      }
    }
  }

  int64_t& entries(PipeType pipe) { return entries_[static_cast<size_t>(pipe)]; }

  template <class Entry>
  void push(PipeType pipe, const Entry& entry) {
    if (entry.kind <= EntryKind::Wait) ++entries(pipe);
    if (logs_ != nullptr) logs_->cores[core_][pipe].push(logs_->store, entry);
  }

  void write_command(CommandId id, const Command& command) {
    const PipeType pipe = command.pipe;
    scalar_ += command.scalar;
    Work work{.cost = command.cost};
    if (is_weighted_ && logs_ != nullptr) {
      work.command = std::ssize(weights_);
      weights_.push_back(share_->weight(sites_[command.site], command));
    }
    // The scalar work before a command counts as often as that command.
    if (pipe == PipeType::S || is_weighted_)
      push(PipeType::S, Work{.cost = {std::exchange(scalar_, 0)}, .command = work.command});
    if (pipe != PipeType::S) work.issued = {entries(PipeType::S), scalar_};
    if (command.is_marker && pipe != PipeType::S)
      work.cost.cycles = static_cast<float>(sites_.part.sync_cycles);
    if (!order_.relaxed[command.site]) write_barrier(command);
    bool meets_others = false;
    for (const CommandId awaited : std::span(awaited_).subspan(starts_[id], starts_[id + 1] - starts_[id])) {
      const Command& other = commands_[awaited];
      if (share_->is_copy && flow_.block_of(awaited) != share_->source) meets_others = true;
      else push(pipe, Wait{.until = {other.core + shift_, other.pipe, counts_[awaited]}});
    }
    // Copies of one block would come to a barrier together.
    if (meets_others) work.cost.cycles += static_cast<float>(sites_.part.handoff_cycles);
    if (!command.demand.empty()) push(pipe, KnownDemand{.demand = command.demand});
    push(pipe, work);
  }

  void write_barrier(const Command& command) {
    for (size_t index = 0; index < kPipeCount && command.barrier != Barrier::None; ++index) {
      const auto other = static_cast<PipeType>(index);
      if (entries(other) > 0 && (command.barrier == Barrier::Core || other == command.pipe))
        push(command.pipe, Wait{.until = {core_, other, entries(other)}});
    }
  }

  const Sites& sites_;
  const DataFlow& flow_;
  std::span<const Command> commands_;
  Order order_;
  std::vector<int32_t> starts_;  // of each command's part of `awaited_`
  std::vector<CommandId> awaited_;
  std::vector<int64_t> counts_;  // of its pipe's entries, up to each command
  std::vector<float> weights_;
  bool is_weighted_ = false;

  const Share* share_ = nullptr;
  Logs* logs_ = nullptr;
  int32_t shift_ = 0;
  int32_t core_ = 0;
  std::array<int64_t, kPipeCount> entries_{};
  float scalar_ = 0;
};

}  // namespace

WhatIf::WhatIf(const Recording& recording, const Outline& outline)
    : flow(recording),
      stages(recording.sites, flow),
      recording_(recording),
      outline_(outline),
      recoster_(recording),
      traced_(traced_cycles({}, recoster_)) {}

double WhatIf::traced_cycles(Changes changes, Recoster& recoster) {
  std::optional<Order> order = reorder(flow, stages, changes);
  if (!order) return kImpossible;
  std::vector<Command> commands = flow.commands;
  recoster.apply(changes, commands);
  std::vector<Share> shares = unchanged_shares(flow);
  for (const Change* change : changes) {
    if (change->cure == Cure::MoreBlocks) shares = spread(recording_, flow, change->count, commands);
    if (change->cure == Cure::LargerTiles) shares = shortened_shares(recording_.sites, flow, *change);
    if (change->cure == Cure::Balance) shares = balance(recording_, flow, commands);
  }
  if (shares.empty()) return kImpossible;
  Logs logs(INT64_MAX, shares.size() * flow.cores_per_block);
  const std::vector<float> weights =
      LogWriter(recording_.sites, flow, commands, std::move(*order)).write(shares, logs);
  return replay_cycles(recording_, logs, outline_.chip_blocks, weights);
}

std::optional<double> WhatIf::try_out(const Change& change) {
  Recoster forgetful(recording_);
  const double saved = traced_ - traced_cycles(std::array{&change}, forgetful);
  return std::isfinite(saved) ? std::optional(saved) : std::nullopt;
}

double WhatIf::saving(std::vector<const Change*> changes) {
  std::ranges::sort(changes);
  const auto [entry, is_new] = known_.try_emplace(changes);
  if (!is_new || changes.empty()) return entry->second;
  if (changes.front()->cure == Cure::Balance && !flow.is_whole) {
    // Windows do not show how the blocks end. All would end with the mean one, if memory lets
    // them.
    const double running = outline_.cycles - recording_.sites.part.launch_cycles;
    return entry->second = running - std::max(running * outline_.mean_end, outline_.shared_cycles);
  }
  const double saved = traced_ - traced_cycles(changes, recoster_);
  // The filling and draining of a window count many times over, though the launch has them once.
  return entry->second = std::isfinite(saved) ? saved * std::min(outline_.cycles / traced_, 1.0) : 0;
}

}  // namespace pypto::profile
