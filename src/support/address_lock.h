// Striped spin locks over the process's memory, under which every atomic update of GM is made. One lock for a
// run of elements is much cheaper than an atomic instruction for each.
#pragma once

#include <bit>

#include "support/bytes.h"

namespace pypto {

// A thread has at most one of these at a time, and does not wait for anything else meanwhile.
class AddressLock {
 public:
  // For a thread that takes one lock again and again, for a moment each time. If it stands back for a while,
  // the holder gets many turns with the lock and the data in its own cache.
  enum class Waiting : uint8_t { Spins, BacksOff };

  explicit AddressLock(Waiting waiting = Waiting::Spins) : waiting_(waiting) {}
  AddressLock(const AddressLock&) = delete;
  AddressLock& operator=(const AddressLock&) = delete;
  ~AddressLock() { release(); }

  // Unless it holds these bytes already, it gives up what it has and takes them. `bytes` is positive.
  void hold(const Byte* first, int64_t bytes) {
    const auto address = reinterpret_cast<uintptr_t>(first);
    const uintptr_t stripe = address / kStripeBytes;
    const uintptr_t further = (address + bytes - 1) / kStripeBytes - stripe;
    const uint64_t stripes =
        further >= kStripes ? ~uint64_t{0}
                            : std::rotl((uint64_t{2} << further) - 1, static_cast<int>(stripe % kStripes));
    if ((stripes & ~held_) != 0) acquire(stripes);
  }

  // Fetches the lock of a byte that is about to be held.
  static void prefetch(const Byte* byte);

  static constexpr uintptr_t kStripes = 64;

 private:
  static constexpr uintptr_t kStripeBytes = 4 * kKiB;

  void acquire(uint64_t stripes);
  void release();

  const Waiting waiting_;
  uint64_t held_ = 0;
};

// Takes the line out of other CPUs' caches. Compilers emit this only for CPUs that are said to have it,
// though the others ignore it.
inline void prefetch_for_writing(const void* address) {
#if defined(__x86_64__)
  asm("prefetchw (%0)" : : "r"(address));
#else
  __builtin_prefetch(address, 1);
#endif
}

}  // namespace pypto
