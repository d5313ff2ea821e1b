#include "machine/schedule.h"

#include "machine/launch.h"

namespace pypto {

class ScheduleSetter final : public Listener {
 public:
  explicit ScheduleSetter(uint64_t seed) : seed_(seed) {}

  void launch_began(Launch& launch) override {
    auto& schedule = launch.shared.get<Schedule>();
    schedule.is_set_ = true;
    schedule.seed_ = schedule.state_ = Schedule::scramble(seed_);
  }

 private:
  uint64_t seed_;
};

Schedule* Schedule::of(Launch& launch) {
  if (launch.listener == nullptr || launch.listener->is_thread_safe()) return nullptr;
  auto& schedule = launch.shared.get<Schedule>();
  return schedule.is_set_ ? &schedule : nullptr;
}

Schedule::Order::Order(Schedule* schedule, int64_t count) : count_(count) {
  if (schedule == nullptr || count < 2) return;
  start_ = static_cast<int64_t>(schedule->pick(count));
  step_ = schedule->pick(2) == 0 ? 1 : count - 1;
}

uint64_t Schedule::rank(size_t pipe) { return pick(16) == 0 ? scramble(++state_) : trait(pipe); }

bool Schedule::interrupts(int64_t core) { return pick(uint64_t{2} << trait(kPipeCount + core) % 7) == 0; }

// SplitMix64, whose results are the same on every platform.
uint64_t Schedule::scramble(uint64_t value) {
  value = (value + 1) * 0x9E3779B97F4A7C15;
  value = (value ^ (value >> 30)) * 0xBF58476D1CE4E5B9;
  value = (value ^ (value >> 27)) * 0x94D049BB133111EB;
  return value ^ (value >> 31);
}

std::unique_ptr<Listener> schedule_setter(uint64_t seed) { return std::make_unique<ScheduleSetter>(seed); }

}  // namespace pypto
