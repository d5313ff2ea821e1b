// Python numbers and tiling dataclasses, as the bits that a kernel takes.
#pragma once

#include "bindings/bindings.h"
#include "support/bytes.h"

namespace pypto {

struct ScalarBits {
  uint64_t bits = 0;
  bool has_other_signedness = false;  // the bits fit, but the dtype reads them as another number
};

ScalarBits scalar_bits(nb::handle given, DType dtype, std::string_view parameter);

struct RecordField {
  nb::str name;
  DType dtype;
  std::optional<int64_t> length;  // of an array
  int64_t offset;

  int64_t end() const { return offset + width(dtype) * length.value_or(1); }
};

// Copies that attribute of `instance` to its place in `record`.
void pack_field(nb::handle instance, const RecordField& field, Byte* record);

}  // namespace pypto
