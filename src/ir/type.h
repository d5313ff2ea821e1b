// What is known of a value at compile time.
#pragma once

#include <array>
#include <vector>

#include "ir/enums.h"
#include "numeric/dtype.h"

namespace pypto {

enum class Kind : uint8_t {
  // These have a cell in the frame at run time (machine/cells.h).
  Scalar,
  Integers,  // a list of INT64, which a Tuple of integers becomes as an operand
  Pointer,
  Tensor,
  Tile,
  Group,
  Record,    // a struct: `bytes` bytes, passed by reference
  Register,  // a data register
  Mask,
  State,  // `bytes` bytes whose meaning belongs to a family of operations, which names it in `tag`
  // These exist only at compile time.
  Tuple,
  Config,  // named by `tag`, such as "TileType" or "TilePointer"; its fields are the elements
  DataType,
  Enum,
  Text,
};

constexpr int64_t kDynamic = -1;
constexpr size_t kMaxRank = 8;

struct Type {
  Kind kind = Kind::Scalar;
  DType dtype = DType::Int64;
  // 8- and 16-bit scalar arithmetic is carried in 32 bits. `dtype` is then the carrier, and this the
  // type that the language gives the value. Otherwise the two are equal.
  DType nominal = DType::Int64;
  std::vector<int64_t> shape;  // of a tensor (kDynamic allowed) or a tile
  TensorLayout layout = TensorLayout::ND;

  // Tiles and groups.
  MemorySpace space = MemorySpace::DDR;
  std::array<int64_t, 2> fixed_valid{kDynamic, kDynamic};
  int64_t fractal = 0;
  TilePad pad = TilePad::null;
  int64_t compact = 0;
  int64_t mutex_count = 0;  // ids per slot

  int64_t count = 0;  // a group's slots, a list's length, a vector's lanes
  int64_t bytes = 0;
  std::string tag;

  static Type of(Kind kind, DType dtype = DType::Int64);
  static Type scalar(DType dtype) { return of(Kind::Scalar, dtype); }

  int64_t rank() const { return static_cast<int64_t>(shape.size()); }
  int64_t rows() const { return shape[0]; }
  int64_t cols() const { return shape[1]; }
  int64_t elements() const;  // of a tile
  // Any tile but a convolution's, which has 4 to 6 axes.
  bool is_matrix() const { return shape.size() == 2; }
  bool has_cell() const { return kind < Kind::Tuple; }
  // Whether a variable of this type can be assigned a value of the other.
  bool can_hold(const Type& other) const;

  bool operator==(const Type&) const = default;
};

std::string to_string(const Type& type);  // as in the IR's text: "tile<Vec,8x64,fp32>"
std::string describe(const Type& type);   // for users: "a Vec tile [8, 64] of DT_FP32"

// The type in which scalars of the nominal types `left` and `right` are combined.
DType promote(DType left, DType right);

}  // namespace pypto
