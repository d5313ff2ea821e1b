// Launches that work here, but not on the device.
#pragma once

#include "ir/module.h"

namespace pypto {

// An argument in host memory, beside one on the device.
Finding describe_host_tensor(const Module& module, size_t index, std::string_view name,
                             std::string_view beside);

// Nothing if the kernel shares its work out by the number of blocks that do run, or never tells them apart.
std::optional<Finding> find_dropped_blocks(const Module& module, std::string_view asked, int64_t blocks);

}  // namespace pypto
