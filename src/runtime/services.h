#pragma once

#include "machine/region_inputs.h"

namespace pypto {

// Sets the functions that compiled code calls.
void provide_services(RegionInputs& inputs);

}  // namespace pypto
