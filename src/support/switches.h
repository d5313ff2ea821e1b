// Every optimisation can be switched off, for tests and for hunting bugs.
#pragma once

#include <string_view>

namespace pypto {

// False if PYPTO_PRO_JIT_WITHOUT lists the optimisation, or says "all".
bool is_switched_on(std::string_view optimisation);

}  // namespace pypto
