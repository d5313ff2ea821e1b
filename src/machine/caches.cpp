#include "machine/caches.h"

#include "machine/launch.h"
#include "support/switches.h"

namespace pypto {
namespace {

// What a core can count on. Systems report a whole socket's, which on a server is mostly out of reach.
constexpr int64_t kLastLevelCache = 32 * kKiB * kKiB;

}  // namespace

bool outgrows_caches(const Exec& x, int64_t argument) {
  const std::vector<Argument>& arguments = x.core->launch.arguments;
  if (arguments[argument].size < kLastLevelCache / 4) return false;
  int64_t total = 0;
  for (const Argument& each : arguments) total += each.size;
  // In a mixed kernel the other side usually reads the bytes at once.
  return total >= kLastLevelCache && !x.module().is_mixed() && is_switched_on("streaming");
}

}  // namespace pypto
