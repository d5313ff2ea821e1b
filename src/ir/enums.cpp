#include "ir/enums.h"

#include "support/text.h"

namespace pypto {

std::span<const EnumDef* const> all_enums() {
#define PYPTO_LIST_ENUM(Name, ...) &k##Name##Def,
  static constexpr const EnumDef* kAll[] = {PYPTO_ENUMS(PYPTO_LIST_ENUM)};
#undef PYPTO_LIST_ENUM
  return kAll;
}

std::string_view member_name(const EnumDef& enumeration, int64_t value) {
  return words(enumeration.members).at(static_cast<size_t>(value));
}

}  // namespace pypto
