// Whether sets pair with waits, and locks with unlocks.
#pragma once

#include <map>

#include "check/context.h"

namespace pypto::check {

// The cross-core events of a launch. Thread-safe.
class EventCounts {
 public:
  void synchronised(const Exec& x, const SyncEvent& event);
  void report_raised(Findings& findings) const;

 private:
  struct Counter {
    int64_t id = 0;
    int64_t sets = 0;
    int64_t waits = 0;
    LocationId set_at{};
  };

  std::mutex mutex_;
  std::map<uint64_t, Counter> counters_;
};

// One core's flags and mutexes, in the order of its program.
class SyncRules {
 public:
  explicit SyncRules(const Context& context) : context_(context) {}

  void issued(const Exec& x);
  void core_ended(const Core& core) const;

 private:
  struct FlagName {
    PipeType from;
    PipeType to;
    int64_t id;

    auto operator<=>(const FlagName&) const = default;
  };
  struct Flag {
    int64_t surplus = 0;  // sets less waits
    LocationId set_at{};
  };
  struct Lock {
    PipeType pipe;
    LocationId location;
  };

  void flag_issued(const Exec& x, bool sets);
  void unlock_issued(const Exec& x);

  const Context& context_;
  std::map<FlagName, Flag> flags_;
  std::map<int64_t, Lock> held_;
};

}  // namespace pypto::check
