// The plan of each function of special.cpp: what it computes, before the one rounding.
#pragma once

#include <array>

namespace pypto {

using SpecialFormula = double (*)(const std::array<double, 4>& operands);

}  // namespace pypto
