// The checks that an operation's record implies.
#pragma once

#include "ir/builder.h"

namespace pypto {

// Binds arguments to parameters as Python would. A variadic parameter's go at the end.
Args match_arguments(const OpDef& op, const Args& positional, const std::vector<Keyword>& keywords);

// Checks each argument against its parameter, fills in defaults and converts integers to INT64.
// Returns the dtype of the `typed()` argument.
std::optional<DType> check_arguments(Call& call);

// What a parameter takes, in words: "a tile or a scalar".
std::string describe(const Param& param);

}  // namespace pypto
