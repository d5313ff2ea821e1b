// State that one family of operations, or one tool, keeps on an object that knows nothing of it.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

namespace pypto {

// At most one value of each type, default-constructed on first use. Not thread-safe.
class Attachments {
 public:
  template <class T>
  T& get() {
    static const size_t kSlot = new_slot();
    if (kSlot >= values_.size() || !values_[kSlot]) put(kSlot, new T(), destroy<T>);
    return *static_cast<T*>(values_[kSlot].get());
  }

  void clear() { values_.clear(); }

 private:
  template <class T>
  static void destroy(void* value) {
    delete static_cast<T*>(value);
  }
  static size_t new_slot();
  void put(size_t slot, void* value, void (*deleter)(void*));

  std::vector<std::shared_ptr<void>> values_;
};

}  // namespace pypto
