// Every optimisation can be switched off, for tests and for hunting bugs.
#pragma once

#include <string_view>

namespace pypto {

// Takes PYPTO_PRO_JIT_WITHOUT from the environment. Only with the GIL, as Python may be changing that.
void read_switches();

// False if PYPTO_PRO_JIT_WITHOUT lists the optimisation, or says "all".
bool is_switched_on(std::string_view optimisation);

}  // namespace pypto
