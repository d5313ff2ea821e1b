// What one launch has found. Findings that differ only in core, iteration or address are counted.
#pragma once

#include <atomic>
#include <mutex>
#include <unordered_map>

#include "support/errors.h"

namespace pypto::check {

// What makes two findings the same one.
struct FindingKey {
  FindingCode code = "";
  Severity severity = Severity::Error;
  LocationId first{};
  LocationId second{};
  uint64_t variant = 0;  // tells findings on the same lines apart

  bool operator==(const FindingKey&) const = default;
};

struct Wording {
  std::string message;
  std::string help;
  std::vector<Party> parties;
  int axis = -1;
};

// Its size depends on the kernel's text alone. Thread-safe.
class Findings {
 public:
  explicit Findings(bool wants_notes) : wants_notes_(wants_notes) {}

  bool wants(Severity severity) const { return severity != Severity::Note || wants_notes_; }

  // Calls `describe`, which returns a `Wording`, only for the first occurrence.
  template <class Describe>
  void add(const FindingKey& key, const Describe& describe, uint64_t count = 1) {
    if (!wants(key.severity)) return;
    const std::lock_guard lock(mutex_);
    Finding* finding = find(key);
    if (finding == nullptr) finding = &insert(key, describe());
    finding->count += count;
    ++occurrences_;
  }
  void add(const Finding& finding);

  uint64_t occurrences() const { return occurrences_; }

  // The gravest first, then in the order of the source.
  std::vector<Finding> sorted() const;

 private:
  Finding* find(const FindingKey& key);
  Finding& insert(const FindingKey& key, Wording wording);

  const bool wants_notes_;
  std::atomic<uint64_t> occurrences_{0};
  mutable std::mutex mutex_;
  std::unordered_map<uint64_t, Finding> findings_;
};

}  // namespace pypto::check
