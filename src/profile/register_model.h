// The time of a VF call: its instructions in an out-of-order window, with dual issue and dependent chains.
#pragma once

#include <mutex>
#include <unordered_map>

#include "profile/counters.h"
#include "profile/sites.h"

namespace pypto::profile {

// One step that a call ran: its program counter, and above it the bank conflicts that it met.
using TracedStep = uint32_t;
constexpr int kConflictShift = 24;

// Calls nearly always repeat a trace, so each is scheduled once. Thread-safe.
class RegisterModel {
 public:
  explicit RegisterModel(const Sites& sites) : sites_(sites), tallies_(sites.size()) {}

  // Of a whole call or a long stretch of one, without the cost of calling.
  double cycles(SiteId call, std::span<const TracedStep> trace);
  // Shares those cycles out among the bodies' sites.
  void add_to(std::vector<Tally>& tallies);

 private:
  struct Schedule {
    SiteId call = 0;
    int64_t cycles = 0;
    int64_t port_cycles = 0;
    std::vector<int32_t> shares;  // for each step of the body
    int64_t uses = 0;
  };
  struct Share {
    double cycles = 0;
    double port_cycles = 0;
  };

  Schedule schedule(SiteId call, std::span<const TracedStep> trace) const;
  void settle();

  const Sites& sites_;
  std::mutex mutex_;
  std::unordered_map<uint64_t, Schedule> schedules_;  // by the trace's hash
  size_t remembered_ = 0;
  std::vector<Share> tallies_;
};

}  // namespace pypto::profile
