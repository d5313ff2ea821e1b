// A run whose results nobody will look at. Operations still name all their memory, and may then leave their
// work undone. The listener that asks for it must keep writes away from GM.
#pragma once

#include "machine/core.h"

namespace pypto {

struct DryRun {};  // as an attachment of a core

inline bool is_dry(const Exec& x) {
  return x.listener != nullptr && x.core->attachments.find<DryRun>() != nullptr;
}

}  // namespace pypto
