// Records what a kernel's scalar code compares and divides, for the search to learn from.
#pragma once

#include <limits>
#include <map>
#include <set>

#include "machine/listener.h"

namespace pypto::reach {

// The least and the greatest value that an operand has had.
struct Extremes {
  int64_t low = std::numeric_limits<int64_t>::max();
  int64_t high = std::numeric_limits<int64_t>::min();

  void add(int64_t value) {
    low = std::min(low, value);
    high = std::max(high, value);
  }
};

enum class Relation : uint8_t {
  Size,        // an argument, or an axis of one; it has no right operand
  Blocks,      // the same for their number
  Comparison,  // also a minimum, a maximum, and a value against the room that it has
  Division,    // also a remainder
  Loop,        // the distance to its stop, and its step
};

struct Operands {
  Relation relation = Relation::Size;
  Extremes left;
  Extremes right;
  Extremes difference;
  int64_t closest = std::numeric_limits<int64_t>::max();  // the difference that was nearest to 0

  void add(int64_t left_value, int64_t right_value);
};

// Of all launches in one run of the user's function.
struct Observations {
  // A site is a hash of a place in the source, so it is the same in every variant of a kernel.
  Operands& at(uint64_t site, Relation relation);

  std::map<uint64_t, Operands> sites;
  std::set<int64_t> tile_widths;  // also the threads of a block
  std::set<int64_t> unit_widths;  // of registers, warps and the units of alignment, in elements
  int64_t bytes = 0;              // of the arguments
  int64_t most_trips = 0;         // of one loop on one core
};

// A `while` loop counts as a hang once a core has made `patience` trips of it in a row, and one more for each
// byte of the arguments. Any loop may make 16 times as many in all.
std::unique_ptr<Listener> make_probe(Observations& into, int64_t patience);

}  // namespace pypto::reach
