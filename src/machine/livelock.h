// Proves that running code goes round in a circle, so that only a write from elsewhere can help it.
//
// Code runs in turns of a fixed number of back-edges. Brent's algorithm looks for a period in the states at
// the ends of turns. One more period, in which no byte of memory changes, is the proof.
#pragma once

#include <map>
#include <vector>

#include "machine/exec.h"

namespace pypto {

// Some bytes of a frame.
struct CellRange {
  uint32_t offset;
  uint32_t bytes;

  auto operator<=>(const CellRange&) const = default;
};

// The cells of `loop_state`, for the loop that ends with this step.
std::vector<CellRange> loop_state_cells(const Code& code, uint32_t back_edge);

class Snapshot {
 public:
  void add(const Byte* bytes, size_t count) { bytes_.insert(bytes_.end(), bytes, bytes + count); }
  void add(uint64_t number) { add(reinterpret_cast<const Byte*>(&number), sizeof(number)); }
  void add(const Byte* frame, std::span<const CellRange> cells) {
    for (const CellRange cell : cells) add(frame + cell.offset, cell.bytes);
  }

  bool operator==(const Snapshot&) const = default;

 private:
  std::vector<Byte> bytes_;
};

// While it lives, it is `Core::watchpoint` and tells whether the core has changed any memory. Fast paths
// that write GM without `Exec::touch` must then be off.
class Watchpoint {
 public:
  explicit Watchpoint(Core& core);
  Watchpoint(const Watchpoint&) = delete;
  Watchpoint& operator=(const Watchpoint&) = delete;
  ~Watchpoint();

  void before_access(const Access& access, const Byte* buffer);
  void before_writing(const Byte* bytes, int64_t count);
  // For any other effect that another core could notice.
  void trigger() { is_triggered_ = true; }
  bool has_seen_change() const;

 private:
  Core& core_;
  Watchpoint* const outer_;
  std::map<std::pair<const Byte*, int64_t>, std::vector<Byte>> before_;
  int64_t saved_bytes_ = 0;
  bool is_triggered_ = false;
};

// A core's program, or a block of threads.
class Spinner {
 public:
  virtual ~Spinner() = default;

  // False if it has stopped for another reason than the end of its turn.
  virtual bool run_turn() = 0;
  // All but memory that its future depends on, as long as it stays inside the outermost loop whose back-edge
  // it has taken since `forget_back_edges`. That includes which loop this is.
  virtual Snapshot snapshot() = 0;
  virtual void forget_back_edges() = 0;
};

class LivelockDetector {
 public:
  enum class Verdict : uint8_t {
    Stopped,  // `run_turn` returned false
    Moving,
    Circling,
  };

  // Runs a turn, or a whole period if it suspects one.
  Verdict run(Core& core, Spinner& spinner);
  bool is_circling() const { return is_circling_; }

 private:
  void observe(Spinner& spinner);
  Verdict run_period(Core& core, Spinner& spinner);

  Snapshot noted_;
  int64_t turns_ = 0;   // since then
  int64_t window_ = 0;  // after which it notes another
  bool has_repeated_ = false;
  bool is_circling_ = false;
};

}  // namespace pypto
