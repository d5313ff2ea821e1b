#include "support/switches.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <set>

#include "support/text.h"

namespace pypto {
namespace {

std::atomic<const std::string*> switched_off{nullptr};

}  // namespace

void read_switches() {
  // Other launches may still be reading an earlier list.
  static auto& lists = *new std::set<std::string>();
  const char* listed = std::getenv("PYPTO_PRO_JIT_WITHOUT");
  switched_off.store(listed == nullptr ? nullptr : &*lists.emplace(listed).first, std::memory_order_release);
}

bool is_switched_on(std::string_view optimisation) {
  const std::string* listed = switched_off.load(std::memory_order_acquire);
  return listed == nullptr || std::ranges::none_of(words(*listed), [&](std::string_view name) {
           return name == optimisation || name == "all";
         });
}

}  // namespace pypto
