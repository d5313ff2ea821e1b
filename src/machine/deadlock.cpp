#include "machine/deadlock.h"

#include <algorithm>

namespace pypto {
namespace {

struct Crowd {
  Side side;
  Waiter waiter;
  std::vector<int64_t> cores;
};

// "0-3, 7"
std::string ranges(const std::vector<int64_t>& numbers) {
  std::vector<std::string> runs;
  for (size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
    runs.push_back(first == last ? cat({numbers[first]}) : cat({numbers[first], "-", numbers[last]}));
  }
  return join(runs);
}

}  // namespace

Finding describe_deadlock(const std::vector<Block*>& stuck) {
  std::vector<Crowd> crowds;
  for (const Block* block : stuck) {
    for (const auto& core : block->cores) {
      for (Waiter& waiter : core->waiters()) {
        auto crowd = std::ranges::find_if(crowds, [&](const Crowd& other) {
          return other.side == core->side && other.waiter.location == waiter.location &&
                 other.waiter.reason == waiter.reason;
        });
        if (crowd == crowds.end()) crowd = crowds.insert(crowd, {core->side, std::move(waiter), {}});
        crowd->cores.push_back(core->index);
      }
    }
  }
  // A wait for a mutex or a barrier usually just stands behind the wait that nobody answers.
  std::stable_partition(crowds.begin(), crowds.end(),
                        [](const Crowd& crowd) { return !crowd.waiter.is_behind; });
  Finding finding{"deadlock", Severity::Error, "the kernel would hang: no pipe of any core can go on",
                  "every wait needs its set, on every path and in every trip of a loop, zero trips included"};
  if (std::ranges::all_of(crowds, [](const Crowd& crowd) { return crowd.waiter.polls; })) {
    finding.message = "the kernel would hang: a loop polls, and nothing is left to end it";
    finding.help =
        "some core must write what the loop waits for, on every path, and the loop must read it anew";
  }
  for (const Crowd& crowd : crowds) {
    finding.parties.push_back(
        {crowd.waiter.location,
         cat({crowd.side, crowd.cores.size() == 1 ? " core " : " cores ", ranges(crowd.cores), ": ",
              crowd.waiter.pipe, " waits for ", crowd.waiter.reason})});
  }
  return finding;
}

}  // namespace pypto
