// Striped spin locks over the process's memory, under which every atomic update of GM is made. One lock for a
// run of elements is much cheaper than an atomic instruction for each.
#pragma once

#include <bit>

#include "support/bytes.h"

namespace pypto {

// A thread has at most one of these at a time, and does not wait for anything else meanwhile.
class AddressLock {
 public:
  AddressLock() = default;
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

  static constexpr uintptr_t kStripes = 64;

 private:
  static constexpr uintptr_t kStripeBytes = 4 * kKiB;

  void acquire(uint64_t stripes);
  void release();

  uint64_t held_ = 0;
};

}  // namespace pypto
