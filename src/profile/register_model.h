// The time of a VF call: its instructions in an out-of-order window, with dual issue and dependent chains.
#pragma once

#include <mutex>
#include <unordered_map>

#include "profile/repeats.h"

namespace pypto::profile {

// One step that a call ran: its program counter, and above it the bank conflicts that it met.
using TracedStep = uint32_t;
constexpr int kConflictShift = 24;

// Calls nearly always repeat a trace, so each is scheduled once. Thread-safe.
class RegisterModel {
 public:
  explicit RegisterModel(const Sites& sites) : sites_(sites) {}

  // Adds the cycles of a whole call or a long stretch of one, without the cost of calling, and shares
  // them out among its steps.
  void add_cycles(SiteId call, std::span<const TracedStep> trace, CallCounts& counts);

 private:
  struct CallTiming {
    double cycles = 0;
    double port_cycles = 0;
    std::vector<float> shares;  // for each step of the body
  };

  CallTiming schedule(SiteId call, std::span<const TracedStep> trace) const;

  const Sites& sites_;
  std::mutex mutex_;
  std::unordered_map<uint64_t, CallTiming> schedules_;  // by the trace's hash
  size_t remembered_ = 0;
};

}  // namespace pypto::profile
