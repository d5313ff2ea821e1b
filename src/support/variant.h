// For `Finding::variant`, where a rule does not choose one itself.
#pragma once

#include "support/text.h"

namespace pypto {

// The pattern of a wording stays the same while its names and numbers change.
inline uint64_t variant_of(Text message, Text help) { return message.size() << 8 | help.size(); }

}  // namespace pypto
