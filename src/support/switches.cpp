#include "support/switches.h"

#include <algorithm>
#include <cstdlib>

#include "support/text.h"

namespace pypto {

bool is_switched_on(std::string_view optimisation) {
  const char* listed = std::getenv("PYPTO_PRO_JIT_WITHOUT");
  return listed == nullptr || std::ranges::none_of(words(listed), [&](std::string_view name) {
           return name == optimisation || name == "all";
         });
}

}  // namespace pypto
