// Every optimisation can be switched off, for tests and for hunting bugs.
#pragma once

#include <string_view>

namespace pypto {

// Takes PYPTO_PRO_JIT_WITHOUT as it is now. Reading the environment is too slow for each command.
void read_switches();

// False if PYPTO_PRO_JIT_WITHOUT lists the optimisation, or says "all".
bool is_switched_on(std::string_view optimisation);

}  // namespace pypto
