// Where undefined data came from, and the reports for where it got to.
#pragma once

#include <map>

#include "check/context.h"

namespace pypto::check {

// The least grave first.
enum class Cause : uint8_t {
  None,
  Zeroed,        // by a partial mask, in a register that was being updated
  NotFinite,     // NaN or infinity, when `Options::numerics` asks for them
  Stray,         // read from beyond the tile
  Stale,         // left in a tile by the load before the latest
  Tail,          // the unwritten rest of a tile
  Shuffled,      // taken from an inactive lane
  Unassigned,    // a variable
  UnsetElement,  // of a `pl.array`
  Unwritten,     // a whole tile
};

struct Origin {
  Cause cause = Cause::None;
  const Instr* instr = nullptr;
  std::string_view name;             // of the tile or variable
  const Instr* reduction = nullptr;  // the first that mixed it with other data

  bool operator==(const Origin&) const = default;
};

// Names an origin; 0 is none.
using Mark = uint8_t;

// Thread-safe.
class Origins {
 public:
  explicit Origins(const Context& context) : context_(context) {}

  Mark mark(const Origin& origin);
  const Origin& operator[](Mark mark) const { return origins_[mark]; }
  Mark graver(Mark a, Mark b) const { return origins_[a].cause >= origins_[b].cause ? a : b; }

  // `use` completes "undefined data is used".
  void report_use(const Exec& x, Mark mark, std::string_view use, int lane = -1) const;

  // Judged at the launch's end, since the bytes may yet be overwritten, or turn out to be a workspace.
  void stored_to_gm(const Exec& x, Mark mark, int64_t argument, Range bytes, bool is_atomic);
  void report_outputs() const;

 private:
  struct Sample {
    int64_t argument = 0;
    Range bytes;
    Stamp writer;  // none if nothing can undo the store
    std::string who;
  };
  struct Leak {
    uint64_t count = 0;
    std::vector<Sample> samples;  // the first ones, then the latest in a ring
  };

  Stamp writer_at(int64_t argument, int64_t address) const;
  bool survives(const Sample& sample) const;
  Finding describe(Mark mark, Text fate, Party user) const;

  const Context& context_;
  std::mutex mutex_;
  std::array<Origin, 256> origins_;
  std::atomic<int> count_{1};
  std::map<std::pair<LocationId, Mark>, Leak> leaks_;
};

}  // namespace pypto::check
