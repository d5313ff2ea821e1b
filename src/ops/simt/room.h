// What threads leave of UB.
#pragma once

#include "support/bytes.h"

namespace pypto {

constexpr int64_t kTileBytesWithThreads = 216 * kKiB;

}  // namespace pypto
