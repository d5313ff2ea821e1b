#include "machine/listener.h"

#include <algorithm>

#include "machine/counting_listener.h"

namespace pypto {
namespace {

class FanOut final : public CountingListener {
 public:
  explicit FanOut(std::vector<Listener*> listeners) : listeners_(std::move(listeners)) {
    for (Listener* listener : listeners_) {
      if (CountingListener* counting = of(listener)) counting_.push_back(counting);
    }
  }

  bool checks() const override { return std::ranges::any_of(listeners_, &Listener::checks); }
  bool sanitizes() const override { return std::ranges::any_of(listeners_, &Listener::sanitizes); }
  bool needs_steps() const override { return true; }
  bool knows(const Exec& /*call*/) override { return false; }
  void ran(const Exec& call, std::span<const StepCount> steps) override {
    for (CountingListener* listener : counting_) listener->ran(call, steps);
  }
  bool is_thread_safe() const override { return std::ranges::all_of(listeners_, &Listener::is_thread_safe); }

  void launch_began(Launch& launch) override { tell(&Listener::launch_began, launch); }
  void launch_ended(Launch& launch, bool completed) override {
    tell(&Listener::launch_ended, launch, completed);
  }
  void block_began(Block& block) override { tell(&Listener::block_began, block); }
  void block_ended(Block& block) override { tell(&Listener::block_ended, block); }
  void issued(Exec& x) override { tell(&Listener::issued, x); }
  void began(Exec& x) override { tell(&Listener::began, x); }
  void ended(Exec& x) override { tell(&Listener::ended, x); }
  Byte* accessing(Exec& x, const Access& access, Byte* buffer) override {
    tell(&Listener::accessing, x, access, buffer);
    return buffer;
  }
  void synchronised(Exec& x, const SyncEvent& event) override { tell(&Listener::synchronised, x, event); }
  void found(const Finding& finding) override { tell(&Listener::found, finding); }
  void faulted(Block& block, const Finding& finding) override { tell(&Listener::faulted, block, finding); }

 private:
  template <class Event, class... Facts>
  void tell(Event event, Facts&... facts) {
    for (Listener* listener : listeners_) (listener->*event)(facts...);
  }

  std::vector<Listener*> listeners_;
  std::vector<CountingListener*> counting_;
};

}  // namespace

std::unique_ptr<Listener> fan_out(std::vector<Listener*> listeners) {
  return std::make_unique<FanOut>(std::move(listeners));
}

}  // namespace pypto
