// Finds, for each acquire, the releases that it waits for.
#pragma once

#include <unordered_map>

#include "machine/exec.h"
#include "profile/command_log.h"

namespace pypto::profile {

class Channels {
 public:
  void release(const SyncEvent& event, Progress progress) {
    Round& round = round_of(event);
    if (round.number < event.round) {
      round.number = event.round;
      round.releases.clear();
    }
    round.releases.push_back(progress);
  }

  std::span<const Progress> releases(const SyncEvent& event) { return round_of(event).releases; }

 private:
  // The device's counters hold 15. A kernel that runs further ahead is taken to wait for a later round.
  static constexpr int64_t kRounds = 16;

  struct Round {
    int64_t number = -1;
    std::vector<Progress> releases;
  };

  Round& round_of(const SyncEvent& event) {
    return families_[static_cast<size_t>(event.family)][event.channel][event.round & (kRounds - 1)];
  }

  static constexpr size_t kFamilies = static_cast<size_t>(SyncEvent::Family::UnitFlag) + 1;
  std::array<std::unordered_map<uint64_t, std::array<Round, kRounds>>, kFamilies> families_;
};

}  // namespace pypto::profile
