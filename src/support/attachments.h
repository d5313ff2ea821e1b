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
    if (find<T>() == nullptr) put(slot<T>(), new T(), destroy<T>);
    return *find<T>();
  }
  // Null until then.
  template <class T>
  T* find() const {
    return slot<T>() < values_.size() ? static_cast<T*>(values_[slot<T>()].get()) : nullptr;
  }

  void clear() { values_.clear(); }

 private:
  template <class T>
  static void destroy(void* value) {
    delete static_cast<T*>(value);
  }
  template <class T>
  static size_t slot() {
    static const size_t kSlot = new_slot();
    return kSlot;
  }
  static size_t new_slot();
  void put(size_t slot, void* value, void (*deleter)(void*));

  std::vector<std::shared_ptr<void>> values_;
};

}  // namespace pypto
