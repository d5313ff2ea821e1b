// Another legal order for pipes, cores and warps, drawn from a seed, so that a race shows in the numbers.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include "machine/listener.h"

namespace pypto {

// A scheduled launch runs on one thread, so the same seed makes the same choices.
class Schedule {
 public:
  // Null for a launch in the ordinary order.
  static Schedule* of(Launch& launch);

  // In 0..count-1.
  uint64_t pick(uint64_t count) { return scramble(++state_) % count; }
  // A number that stays the same for `subject` throughout the launch.
  uint64_t trait(uint64_t subject) const { return scramble(seed_ ^ scramble(subject)); }

  template <class T>
  void shuffle(std::span<T> items) {
    for (size_t rest = items.size(); rest > 1; --rest) std::swap(items[rest - 1], items[pick(rest)]);
  }

 private:
  friend class ScheduleSetter;

  static uint64_t scramble(uint64_t value);

  bool is_set_ = false;
  uint64_t seed_ = 0;
  uint64_t state_ = 0;
};

// A listener that gives its launch the schedule. It is the one listener that may change a result.
std::unique_ptr<Listener> schedule_setter(uint64_t seed);

}  // namespace pypto
