#pragma once

#include "machine/region_inputs.h"

namespace pypto {

// Sets the functions through which compiled code copies what it could not forward.
void provide_copies(RegionInputs& inputs);

}  // namespace pypto
