// A stopped kernel's data in logical order. Nothing here goes through `Exec`, so no listener is told of it.
#pragma once

#include "machine/code.h"

namespace pypto::debug {

// Dense elements. Those of a dtype that NumPy lacks are widened, exactly.
struct Elements {
  DType dtype;
  std::vector<int64_t> shape;
  std::vector<Byte> bytes;
};

// Four-bit elements are packed, low nibble first.
Elements widened(DType dtype, std::vector<int64_t> shape, std::vector<Byte> bytes);

// The byte of its buffer that holds an element. Throws `std::out_of_range` if there is none.
int64_t element_address(const Type& type, const Tile& tile, std::span<const int64_t> index);

// The valid shape, whatever the layout.
Elements tile_elements(const Type& type, const Tile& tile, const Byte* buffer);
Elements register_elements(const Type& type, const Byte* cell);
// A mask has a bit for each byte. Its lanes are taken to be those of the first instruction that it steers.
Elements mask_elements(const Code& code, const Value& mask, const Byte* cell);

}  // namespace pypto::debug
