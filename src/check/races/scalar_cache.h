// Scalar accesses to GM go through a cache of 64-byte lines that is private to each core and is
// written back whole lines at a time.
#pragma once

#include <map>

#include "check/races/conflict.h"
#include "check/races/pipe_order.h"

namespace pypto::check {

constexpr int64_t kLineBytes = 64;

// The lines that any core has stored to. Thread-safe.
class StoredLines {
 public:
  explicit StoredLines(const Context& context) : context_(context) {}

  // `write_back` is the moment from which the store is safe in GM.
  void stored(const Stamp& stamp, Range range, const Moment& write_back, const PipeOrder& order);
  void written_back(const Moment& scalar_time);
  // An ordered read, on another pipe or core, of what a scalar store wrote.
  void check_visible(const Conflict& conflict);
  void report_lost_stores() const;

 private:
  struct Writer {
    Stamp stamp;
    Moment write_back;
    uint64_t bytes = 0;  // a bit for each
    int rival = -1;      // another writer that may still have held the line
  };

  const Context& context_;
  std::mutex mutex_;
  std::map<std::pair<size_t, int64_t>, std::vector<Writer>> lines_;  // by storage and line
  std::unordered_map<uint32_t, uint32_t> written_back_;              // for each core, up to which time on S
};

// One core's cache.
class ScalarCache {
 public:
  ScalarCache(const Context& context, PipeOrder& order, StoredLines& lines)
      : context_(context), order_(order), lines_(lines) {}

  void accessing(const Exec& x, const Access& access, const Stamp& stamp, const Byte* storage);
  // Every `dcci` is taken to cover the whole cache.
  void flush();

 private:
  struct Line {
    std::array<Byte, kLineBytes> bytes;  // as they were when it was fetched
    uint64_t stored = 0;
    LocationId fetched_at{};
  };

  const Context& context_;
  PipeOrder& order_;
  StoredLines& lines_;
  std::unordered_map<const Byte*, Line> cached_;
};

}  // namespace pypto::check
