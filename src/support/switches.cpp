#include "support/switches.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "support/text.h"

namespace pypto {

namespace {

constexpr const char* kVariable = "PYPTO_PRO_JIT_WITHOUT";
std::atomic<bool> is_set{true};

}  // namespace

void read_switches() {
  const char* listed = std::getenv(kVariable);
  is_set.store(listed != nullptr && *listed != 0, std::memory_order_relaxed);
}

bool is_switched_on(std::string_view optimisation) {
  const char* listed = is_set.load(std::memory_order_relaxed) ? std::getenv(kVariable) : nullptr;
  return listed == nullptr || std::ranges::none_of(words(listed), [&](std::string_view name) {
           return name == optimisation || name == "all";
         });
}

}  // namespace pypto
