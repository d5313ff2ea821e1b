// Another legal order for pipes, cores and warps, drawn from a seed, so that a race shows in the numbers.
#pragma once

#include <cstdint>
#include <memory>

#include "machine/listener.h"

namespace pypto {

// A scheduled launch runs on one thread, so the same seed makes the same choices.
class Schedule {
 public:
  // Null for a launch in the ordinary order.
  static Schedule* of(Launch& launch);

  // In 0..count-1.
  uint64_t pick(uint64_t count) { return scramble(++state_) % count; }
  // Of the pipes that could go on, the one of the lowest rank does. Ranks seldom change.
  uint64_t rank(size_t pipe);
  // Whether the core is to let others go first now. Some cores have long turns, and some short ones.
  bool interrupts(int64_t core);

  // Numbers 0..count-1, from some start and in some direction. Without a schedule, from 0 upwards.
  class Order {
   public:
    Order(Schedule* schedule, int64_t count);
    int64_t operator[](int64_t turn) const { return step_ == 0 ? turn : (start_ + turn * step_) % count_; }

   private:
    int64_t count_;
    int64_t start_ = 0;
    int64_t step_ = 0;
  };

 private:
  friend class ScheduleSetter;

  static uint64_t scramble(uint64_t value);
  // A number that stays the same for `subject` throughout the launch.
  uint64_t trait(uint64_t subject) const { return scramble(seed_ ^ scramble(subject)); }

  bool is_set_ = false;
  uint64_t seed_ = 0;
  uint64_t state_ = 0;
};

// A listener that gives its launch the schedule. It is the one listener that may change a result.
std::unique_ptr<Listener> schedule_setter(uint64_t seed);

}  // namespace pypto
