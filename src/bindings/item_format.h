// What the items of a host array are, and which dtypes of a kernel would read them as they are meant.
#pragma once

#include <optional>

#include "analysis/parameter_uses.h"

namespace pypto {

struct ItemFormat {
  std::string name;            // as NumPy, ml_dtypes and torch write it
  std::optional<DType> dtype;  // the language's name for the same thing
  bool is_swapped = false;     // has the other byte order
  bool is_padded = false;      // has fewer than 8 bits, and a byte to itself
};

// The same object for the same name.
const ItemFormat& item_format(const std::string& name);

// Empty if the items suit. Otherwise what is needed, what was given, and the cure.
std::string tensor_mismatch(DType declared, const ItemFormat& items);
std::string pointer_mismatch(DType declared, const ParameterUse& use, const ItemFormat& items);

}  // namespace pypto
