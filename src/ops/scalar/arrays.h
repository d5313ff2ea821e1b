// `pl.array` is a record of its own type, which is never copied.
#pragma once

#include "ir/module.h"

namespace pypto {

constexpr std::string_view kArrayTag = "array";

inline bool is_array(const Value* value) {
  return value != nullptr && value->is(Kind::Record) && value->type.tag == kArrayTag;
}

}  // namespace pypto
