#include "profile/advice/reorder.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace pypto::profile {
namespace {

class Reordering {
 public:
  Reordering(const DataFlow& flow, const Stages& stages, Changes changes)
      : flow_(flow),
        slots_(flow.rotations.size()),
        turns_(flow.commands.size()),
        places_(flow.commands.size()) {
    order_.relaxed.resize(stages.of_site.size());
    order_.commands.resize(flow.commands.size());
    std::iota(order_.commands.begin(), order_.commands.end(), 0);
    for (const Change* change : changes) {
      if (!changes_order(change->cure)) continue;
      is_changed_ = true;
      for (const SiteId site : change->sites) order_.relaxed[site] = true;
      if (change->cure == Cure::MoreSlots) slots_[change->subject] = change->count;
      if (change->cure == Cure::Overlap) skew(stages, change->count);
    }
    for (CommandId place = 0; place < std::ssize(places_); ++place) places_[order_.commands[place]] = place;
  }

  std::optional<Order> run() {
    order_.waits = flow_.gaps;
    for (const Edge& wait : flow_.waits) {
      const Command& command = flow_.commands[wait.command];
      const bool is_flag_of_stage = command.is_marker && command.core == flow_.commands[wait.awaited].core &&
                                    turns_[wait.command] == turns_[wait.awaited];
      const bool is_relaxed = (overlaps_ && !is_flag_of_stage) || order_.relaxed[command.site];
      if (!is_relaxed || flow_.block_of(wait.command) != flow_.block_of(wait.awaited))
        order_.waits.push_back(wait);
    }
    if (!is_changed_) return std::move(order_);
    for (const Command& command : flow_.commands) {
      if (command.barrier == TracedCommand::Barrier::Pipe && order_.relaxed[command.site])
        lost_barriers_[static_cast<size_t>(command.pipe)] = true;
    }
    for (const Edge& edge : flow_.dependences) {
      if (edge.carries_data && is_reversed(edge)) return std::nullopt;
      // A hand-off in GM gets more slots too.
      if (!(overlaps_ && edge.in_gm && !edge.carries_data && flow_.crosses_sides(edge))) add(edge);
    }
    for (size_t index = 0; index < flow_.rotations.size(); ++index)
      rotate(flow_.rotations[index], slots_[index]);
    return std::move(order_);
  }

 private:
  void skew(const Stages& stages, int64_t delay) {
    overlaps_ = true;
    for (size_t core = 0; core < flow_.sides.size(); ++core) {
      int64_t task = 0;
      int16_t stage = 0;
      for (CommandId id = flow_.firsts[core]; id < flow_.firsts[core + 1]; ++id) {
        const Command& command = flow_.commands[id];
        const int16_t next = stages.of_site[command.site];
        // No stage is put off into a later window.
        if (command.resumes()) task += delay * stages.last + 1;
        else task += next < stage ? 1 : 0;
        stage = command.resumes() ? int16_t{0} : next;
        turns_[id] = (task + delay * stage) * (stages.last + 1) + stage;
      }
      std::stable_sort(order_.commands.begin() + flow_.firsts[core],
                       order_.commands.begin() + flow_.firsts[core + 1],
                       [&](CommandId a, CommandId b) { return turns_[a] < turns_[b]; });
    }
  }

  bool is_reversed(const Edge& edge) const {
    return flow_.commands[edge.command].core == flow_.commands[edge.awaited].core &&
           places_[edge.awaited] > places_[edge.command];
  }

  // State that two stages of one core share is taken to get the slots that it needs.
  void add(const Edge& edge) {
    const Command& command = flow_.commands[edge.command];
    const bool is_in_order = command.shares_pipe(flow_.commands[edge.awaited]) &&
                             !lost_barriers_[static_cast<size_t>(command.pipe)];
    if (!is_in_order && !is_reversed(edge)) order_.waits.push_back(edge);
  }

  void rotate(const Rotation& rotation, int64_t slots) {
    if (overlaps_) slots = std::max({slots, rotation.used_slots, int64_t{rotation.is_hand_off ? 2 : 1}});
    if (!rotation.is_protected && !(overlaps_ && rotation.is_hand_off)) return;
    for (std::vector<int32_t> list : rotation.fillings) {
      std::ranges::stable_sort(list, {}, [&](int32_t index) {
        const std::vector<CommandId>& writers = flow_.fillings[index].writers;
        return writers.empty() ? 0 : turns_[writers.front()];
      });
      for (int64_t turn = slots; turn < std::ssize(list); ++turn) {
        const Filling& filling = flow_.fillings[list[turn]];
        const int32_t previous = slots > 0 ? list[turn - slots] : filling.previous;
        if (previous >= 0) wait_for_slot(filling, flow_.fillings[previous]);
      }
    }
  }

  void wait_for_slot(const Filling& filling, const Filling& previous) {
    for (const CommandId writer : filling.writers) {
      for (const CommandId user : previous.users) add({writer, user});
    }
  }

  const DataFlow& flow_;
  Order order_;
  std::vector<int64_t> slots_;  // of each rotation; 0 leaves it as it is
  std::vector<int64_t> turns_;  // by which the commands of a core are sorted
  std::vector<CommandId> places_;
  std::array<bool, kPipeCount> lost_barriers_{};
  bool is_changed_ = false;
  bool overlaps_ = false;
};

// Whether a core ever begins a task before it has taken the data that comes back for the one before.
bool runs_ahead(std::span<const Command> program, SiteId producer, SiteId consumer) {
  const auto runs = [&](SiteId site) {
    return static_cast<double>(std::ranges::count(program, site, &Command::site));
  };
  const double handovers = std::max(std::round(runs(producer) / std::max(runs(consumer), 1.0)), 1.0);
  double lead = 0;
  for (const Command& command : program) {
    if (command.site == producer && (lead += 1 / handovers) > 1.5) return true;
    if (command.site == consumer || command.resumes()) lead = 0;
  }
  return false;
}

}  // namespace

Stages::Stages(const Sites& sites, const DataFlow& flow) : of_site(sites.size()) {
  std::vector<bool> produces(sites.size());
  std::vector<bool> consumes(sites.size());
  for (const Edge& edge : flow.dependences) {
    if (!edge.carries_data || !flow.crosses_sides(edge)) continue;
    produces[flow.commands[edge.awaited].site] = true;
    consumes[flow.commands[edge.command].site] = true;
    if (first_consumer == kNoSite) first_consumer = flow.commands[edge.command].site;
  }
  for (int64_t core = 0; core < std::min<int64_t>(flow.cores_per_block, 2); ++core) {
    const Code& program = *sites.executable.program(flow.sides[core]);
    const auto end = static_cast<SiteId>(sites.first(program) + program.steps.size());
    SiteId producer = kNoSite;
    for (SiteId site = sites.first(program); site < end; ++site) {
      if (consumes[site] && producer != kNoSite) {
        for (SiteId later = producer + 1; later < end; ++later) last = std::max(last, ++of_site[later]);
        for (size_t alike = core; alike < flow.sides.size() && of_site[site] == 1;
             alike += flow.cores_per_block)
          are_skewed |= runs_ahead(flow.program(alike), producer, site);
        producer = kNoSite;
      }
      if (produces[site]) producer = site;
    }
  }
}

std::optional<Order> reorder(const DataFlow& flow, const Stages& stages, Changes changes) {
  return Reordering(flow, stages, changes).run();
}

}  // namespace pypto::profile
