#include "support/address_lock.h"

#include <pthread.h>

#include <array>
#include <atomic>
#include <chrono>
#include <thread>

namespace pypto {
namespace {

constexpr int kSpinsBeforeYielding = 2000;
constexpr std::chrono::microseconds kBackOff{3};

struct alignas(64) Stripe {
  std::atomic<bool> is_held{false};
};
std::array<Stripe, AddressLock::kStripes> locks;

// The threads that held them do not exist in a forked child.
const int kFreedInChild = pthread_atfork(nullptr, nullptr, [] {
  for (Stripe& stripe : locks) stripe.is_held = false;
});

void back_off() {
  const auto end = std::chrono::steady_clock::now() + kBackOff;
  while (std::chrono::steady_clock::now() < end) continue;
}

}  // namespace

void AddressLock::prefetch(const Byte* byte) {
  prefetch_for_writing(&locks[reinterpret_cast<uintptr_t>(byte) / kStripeBytes % kStripes]);
}

// In ascending order, so that two holders never wait for each other.
void AddressLock::acquire(uint64_t stripes) {
  release();
  for (held_ = stripes; stripes != 0; stripes &= stripes - 1) {
    std::atomic<bool>& is_held = locks[std::countr_zero(stripes)].is_held;
    while (is_held.exchange(true, std::memory_order_acquire)) {
      if (waiting_ == Waiting::BacksOff) back_off();
      for (int spins = kSpinsBeforeYielding; is_held.load(std::memory_order_relaxed);) {
        if (spins > 0) --spins;
        else std::this_thread::yield();
      }
    }
  }
}

void AddressLock::release() {
  for (; held_ != 0; held_ &= held_ - 1)
    locks[std::countr_zero(held_)].is_held.store(false, std::memory_order_release);
}

}  // namespace pypto
