// What a stage knows of single operations, keyed by their records.
#pragma once

#include <mutex>
#include <unordered_map>

#include "ir/op.h"

namespace pypto {

// Entries are added at load, when the records may not be registered yet. So names are resolved at the first
// look-up, where one that no record has is an internal error.
template <class T>
class OpTable {
 public:
  struct Entry {
    Entry(const char* name, T value) : name(name), value(std::move(value)) {}
    Entry(const OpDef& op, T value) : op(&op), value(std::move(value)) {}

    const char* name = nullptr;
    const OpDef* op = nullptr;
    T value;
  };

  OpTable() = default;
  OpTable(std::initializer_list<Entry> entries) : added_(entries) {}
  void add(std::initializer_list<Entry> entries) { added_.insert(added_.end(), entries); }

  const T* find(const OpDef& op) const {
    std::call_once(resolved_, [&] {
      for (const Entry& entry : added_)
        values_.emplace(entry.op != nullptr ? entry.op : &required_op(entry.name), &entry.value);
    });
    const auto found = values_.find(&op);
    return found == values_.end() ? nullptr : found->second;
  }

 private:
  std::vector<Entry> added_;
  mutable std::once_flag resolved_;
  mutable std::unordered_map<const OpDef*, const T*> values_;
};

}  // namespace pypto
