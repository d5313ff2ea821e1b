#include "numeric/dtype.h"

#include "support/text.h"

namespace pypto {

std::string to_string(DType dtype) { return cat({"DT_", info(dtype).name}); }

std::string to_string(DTypeSet dtypes) {
  std::vector<std::string> names;
  for (size_t i = 0; i < kDTypes.size(); ++i) {
    const auto dtype = static_cast<DType>(i);
    if (dtypes.contains(dtype)) names.push_back(to_string(dtype));
  }
  return join(names);
}

}  // namespace pypto
