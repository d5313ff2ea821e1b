// Where undefined data came from, and the reports for where it is used.
#pragma once

#include "check/context.h"

namespace pypto::check {

// The least grave first.
enum class Cause : uint8_t {
  None,
  Zeroed,     // by a partial mask, in a register that was being updated
  Surplus,    // loaded from past the end of an axis, which may be meant
  NotFinite,  // NaN or infinity, when `Options::numerics` asks for them

  // Numbers that were meant for something else.
  Stray,         // read from beyond the tile
  Skipped,       // in the valid shape of an operation that has no value for it
  Stale,         // left in a tile from before its latest load
  CarriedStale,  // any of those, stored to GM by an earlier launch

  // From here on the bits are arbitrary, so a float may be NaN.
  Tail,         // the unwritten rest of a tile
  CarriedTail,  // that, stored to GM by an earlier launch
  Gap,          // the unwritten rest of a tensor from `torch.empty`

  // From here on the data cannot be padding.
  Shuffled,      // taken from an inactive lane
  Unassigned,    // a variable
  UnsetElement,  // of a `pl.array`
  CarriedFault,  // parked in a workspace by an earlier launch
  Empty,         // a whole tensor from `torch.empty`
  Unwritten,     // a whole tile
};

struct Origin {
  Cause cause = Cause::None;
  const Instr* instr = nullptr;
  std::string_view name;         // of the tile, tensor or variable
  const Instr* mixer = nullptr;  // the first that combined it with defined data

  bool is_garbage() const { return cause > Cause::NotFinite; }
  bool may_be_nan() const { return cause >= Cause::Tail; }
  bool may_be_padding() const { return cause < Cause::Shuffled && mixer == nullptr; }
  bool operator==(const Origin&) const = default;
};

// Names an origin; 0 is none.
using Mark = uint8_t;

// Thread-safe.
class Origins {
 public:
  // `mark` gives lower ones only.
  static constexpr Mark kFirstReserved = 255;

  explicit Origins(const Context& context) : context_(context) {}

  Mark mark(const Origin& origin);
  // The mark of the same data, once `mixer` has combined it with defined data.
  Mark mixed(Mark mark, const Instr& mixer);
  const Origin& operator[](Mark mark) const { return origins_[mark]; }
  Mark graver(Mark a, Mark b) const { return gravity(origins_[a]) >= gravity(origins_[b]) ? a : b; }

  // `use` completes "undefined data is used".
  void report_use(const Exec& x, Mark mark, std::string_view use, int lane = -1) const;
  // An error, whose message ends with the data's `fate`.
  Finding describe(Mark mark, Text fate, Party user) const;

 private:
  static int gravity(const Origin& origin) {
    return 2 * static_cast<int>(origin.cause) + (origin.mixer != nullptr ? 1 : 0) +
           (origin.may_be_padding() ? 0 : 64);
  }

  const Context& context_;
  std::mutex mutex_;
  std::array<Origin, 256> origins_;
  std::atomic<int> count_{1};
};

}  // namespace pypto::check
