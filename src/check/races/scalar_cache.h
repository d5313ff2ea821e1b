// Scalar accesses to GM go through a cache of 64-byte lines that is private to each core and is
// written back whole lines at a time.
#pragma once

#include <map>

#include "check/races/conflict.h"
#include "check/races/pipe_order.h"

namespace pypto::check {

constexpr int64_t kLineBytes = 64;

using LineId = std::pair<size_t, int64_t>;  // a storage's number, and the line's in its shadow

// The lines that any core has stored to. Thread-safe.
class StoredLines {
 public:
  explicit StoredLines(const Context& context);

  void stored(const Stamp& stamp, Range range, const PipeOrder& order);
  // `flush` is the moment of the `dcci` on S, and `write_back` that from which the line is safe in GM.
  void written_back(LineId line, const Moment& flush, const Moment& write_back);
  // An ordered read, on another pipe or core, of what a scalar store wrote.
  void check_visible(const Conflict& conflict, const Clock& reader);
  // A write that goes past the caches.
  void check_bypassed(const Stamp& stamp, Range range, const Clock& writer) {
    if (has_stores_[storage_of(stamp)].load(std::memory_order_relaxed))
      check_dirty_lines(stamp, range, writer);
  }
  void launch_ended() const;

 private:
  struct Writer {
    Stamp stamp;  // of its latest store
    Moment write_back;
    std::vector<uint32_t> flushes;  // their times on S
    uint64_t bytes = 0;             // a bit for each
    int rival = -1;                 // another writer that may still have held the line
    std::optional<Conflict> poll;   // the latest that has waited for it

    bool is_flushed(uint32_t store, const Clock& clock, int64_t block) const;
  };

  size_t storage_of(const Stamp& stamp) const { return context_.gm.view(stamp.container).storage->number; }
  Writer* find(LineId line, const Moment& core);
  void check_dirty_lines(const Stamp& stamp, Range range, const Clock& clock);
  void report_lost_store(const Writer& writer, const Writer& rival, Range line) const;

  const Context& context_;
  std::vector<std::atomic<bool>> has_stores_;  // for each storage
  std::mutex mutex_;
  std::map<LineId, std::vector<Writer>> lines_;
};

// One core's cache.
class ScalarCache {
 public:
  ScalarCache(const Context& context, PipeOrder& order, StoredLines& lines)
      : context_(context), order_(order), lines_(lines) {}

  void accessing(const Exec& x, const Access& access, const Stamp& stamp, const Byte* storage);
  void flush(const Exec& dcci);
  void core_ended();

 private:
  struct Line {
    std::array<Byte, kLineBytes> bytes;  // as they were when it was fetched
    LocationId fetched_at{};
    Clock known;           // at that time
    uint32_t flushes = 0;  // likewise
  };
  struct DirtyLine {
    uint64_t stored = 0;    // a bit for each byte
    uint64_t outdated = 0;  // others may have written these since the fetch
    Conflict conflict;      // with one such write
  };

  void store(LineId id, const Line& line, const Stamp& stamp, Range range);
  void write_back(LineId id, const DirtyLine& line, const Moment& flush);
  void judge(const DirtyLine& line) const;

  const Context& context_;
  PipeOrder& order_;
  StoredLines& lines_;
  std::map<LineId, Line> cached_;
  std::map<LineId, DirtyLine> dirty_;
};

}  // namespace pypto::check
