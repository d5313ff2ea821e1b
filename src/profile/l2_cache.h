// What L2 holds, from one launch to the next. Whether a line is still there depends on how many other
// bytes were used since it was: certainly below a fraction of the capacity, and never above it. Lines that
// a hint retains stay, and take their room from the others.
//
// A line has four sectors, which are fetched as they are needed. A store only fills sectors; they cost GM's
// time when their line is pushed out, in whichever launch that happens.
#pragma once

#include <map>

#include "profile/command_log.h"

namespace pypto::profile {

constexpr int64_t kL2LineBytes = 512;
constexpr int64_t kSectorBytes = 128;

// In bytes.
struct GmTraffic {
  double absent = 0;   // of the access, and not in L2
  double fetched = 0;  // from GM, with what short runs waste
  double written = 0;  // to GM
};

class L2Cache {
 public:
  // For each line of an array's storage: the period in which it was last used, and below that a bit for each
  // sector that is written, and one for each that is present.
  using Stamps = std::vector<uint32_t>;

  explicit L2Cache(const Part& part);

  // Valid until `forget_stale` is called.
  Stamps& storage(const void* address, int64_t size);
  void touch(Stamps& stamps, const L2Access& footprint, GmTraffic& traffic);
  void forget_stale();
  void clear();

 private:
  // Periods are as long as it takes to use 1/128 of the capacity. Older ones than these have left.
  static constexpr uint32_t kPeriods = 1024;
  static constexpr int kPeriodShift = 8;
  static constexpr uint32_t kRetained = UINT32_MAX >> kPeriodShift;  // as a period

  struct Period {
    int64_t lines = 0;    // last used in it
    int64_t written = 0;  // sectors of those
    double gone = 0;      // the share of them that has been pushed out
  };

  // The `sectors` of so many lines, which all have the stamp of the first.
  void touch_alike(std::span<uint32_t> lines, uint32_t sectors, const L2Access& access, GmTraffic& traffic);
  Period* recent(uint32_t period) {
    return period_ - period < kPeriods ? &periods_[period % kPeriods] : nullptr;
  }
  void begin_period();

  double capacity_;  // in lines
  double sure_;
  double least_run_;
  int64_t period_lines_;
  int64_t retained_ = 0;
  double owed_ = 0;  // bytes that have been pushed out, and that no transfer has waited for yet
  uint32_t period_ = kPeriods;
  std::array<Period, kPeriods> periods_{};
  std::map<std::pair<const void*, int64_t>, std::pair<Stamps, uint32_t>> storages_;  // and its latest period
};

}  // namespace pypto::profile
