// What SIMT threads have published. A fence followed by an atomic is a release, and a later atomic on the
// same element acquires it, with all that the releasing thread had acquired.
#pragma once

#include <unordered_map>

#include "check/races/clock.h"
#include "support/bytes.h"

namespace pypto::check {

// A set of releases, which are numbered in the order in which they ran: for each element, those up to a
// number. Copies share their memory.
class Acquired {
 public:
  bool empty() const { return !known_; }
  void join(const Acquired& other);
  void add(uint32_t element, uint64_t number);

  uint64_t at(uint32_t element) const;
  uint64_t latest() const { return known_ ? known_->latest : 0; }

 private:
  struct Known {
    std::vector<std::pair<uint32_t, uint64_t>> elements;  // sorted
    uint64_t floor = 0;  // stands for elements that were dropped to save room, so it errs towards silence
    uint64_t latest = 0;
  };

  bool includes(const Known& other) const;
  void merge(const Known& other);

  std::shared_ptr<const Known> known_;
};

class Publications {
 public:
  static constexpr int kAllThreads = 0xFFFF;
  using Times = std::array<uint32_t, kAgentsPerCore>;  // of the releasing core's pipes

  struct Element {
    uint32_t id = 0;
    Acquired released;
  };
  Element* find(const Byte* address);
  Element& at(const Byte* address);

  // Publishes what the thread did up to those times.
  void release(Element& element, const Moment& core, int thread, const Times& times, bool reaches_device);
  bool covers(const Acquired& acquired, const Moment& earlier, int thread, bool same_core) const;

 private:
  static constexpr uint32_t kAnyElement = ~0U;

  struct Release {
    uint64_t number;
    uint32_t element;
    bool reaches_device;
    Times times;
  };

  std::unordered_map<uint64_t, std::vector<Release>> by_thread_;
  std::unordered_map<const Byte*, Element> elements_;
  uint64_t count_ = 0;
};

}  // namespace pypto::check
