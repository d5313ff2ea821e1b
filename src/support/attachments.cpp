#include "support/attachments.h"

#include <atomic>

namespace pypto {

size_t Attachments::new_slot() {
  static std::atomic<size_t> next{0};
  return next++;
}

void Attachments::put(size_t slot, void* value, void (*deleter)(void*)) {
  if (slot >= values_.size()) values_.resize(slot + 1);
  values_[slot] = std::shared_ptr<void>(value, deleter);
}

}  // namespace pypto
