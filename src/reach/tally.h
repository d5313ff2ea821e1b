// Which steps of a kernel have run, and which ways its branches and loops have gone, over any number of
// launches.
#pragma once

#include <mutex>
#include <unordered_map>

#include "machine/counting_listener.h"

namespace pypto::reach {

// What has happened to one instruction, as bits.
enum Event : uint8_t {
  kRan = 1U << 0,
  kEntered = 1U << 1,   // a condition was true, or a loop made a trip
  kSkipped = 1U << 2,   // it was false, or a `for` loop made none
  kRepeated = 1U << 3,  // a loop made a second trip, or a group came back to a slot
  kExhausted = 1U << 4  // a `for` loop ended after its last trip
};

enum class Subject : uint8_t { Instruction, Branch, Loop, Group };

struct Entry {
  Subject subject;
  LocationId location;
  unsigned events;
};

class Tally {
 public:
  explicit Tally(const Executable& executable);

  // For one launch. Of a VF function it needs only the control steps, and of a SIMT function only `ran`.
  std::unique_ptr<CountingListener> listener();

  // For each step, and for each group that rotates.
  std::vector<Entry> entries() const;

 private:
  class Counter;

  const Executable& executable_;
  std::unordered_map<const Code*, size_t> first_steps_;  // in a list of the steps of all functions
  mutable std::mutex mutex_;
  std::vector<uint8_t> steps_;   // events
  std::vector<uint8_t> groups_;  // events, by declaration
};

}  // namespace pypto::reach
