// The time of a VF call: its instructions in an out-of-order window, with dual issue and dependent chains.
#pragma once

#include <mutex>
#include <unordered_map>

#include "profile/repeats.h"

namespace pypto::profile {

// One step that a call ran: its program counter, and above it the bank conflicts that it met.
using TracedStep = uint32_t;
constexpr int kConflictShift = 24;
constexpr uint32_t step_of(TracedStep traced) { return traced & ((1U << kConflictShift) - 1); }

struct CallTiming {
  double cycles = 0;
  double port_cycles = 0;     // that it would take with its busiest ports always full
  std::vector<float> shares;  // for each step of the body
};

// Without the cost of calling. With several `copies`, each step is done for so many independent pieces of
// work.
CallTiming schedule_call(const Part& part, std::span<const Site> body, std::span<const TracedStep> trace,
                         int copies = 1);

// The longest call of each body, by the body's first site.
struct LongestCall {
  double cycles = 0;
  std::vector<TracedStep> trace;
};
using LongestCalls = std::map<SiteId, LongestCall>;

// Calls nearly always repeat a trace, so each is scheduled once. Thread-safe.
class RegisterModel {
 public:
  RegisterModel(const Sites& sites, LongestCalls& longest) : sites_(sites), longest_(longest) {}

  // Adds the cycles of a whole call or a long stretch of one, without the cost of calling, and shares
  // them out among its steps.
  void add_cycles(SiteId call, std::span<const TracedStep> trace, CallCounts& counts);

 private:
  const Sites& sites_;
  LongestCalls& longest_;
  std::mutex mutex_;
  std::unordered_map<uint64_t, CallTiming> schedules_;  // by the trace's hash
  size_t remembered_ = 0;
};

}  // namespace pypto::profile
