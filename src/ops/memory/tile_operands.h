// What transfers and Tile operations share: the rules for tile operands, and the way to reach their bytes.
#pragma once

#include "numeric/tile_kernels.h"
#include "ops/prelude.h"

namespace pypto::tiles {

constexpr OpDef on_vector_pipe(OpDef op) {
  op.domain = Domain::Vector;
  op.pipe = PipeType::V;
  return op;
}

// A tile or a scalar.
constexpr Param operand(std::string_view name) { return reads(name).also(Takes::Scalar); }
constexpr Param kWorkspace = ignores("tmp");
constexpr Param kDim = integer("dim").constant().keyword();

// A Vec tile, in any layout. An omitted argument passes.
void require_vec(Call& call, size_t arg);
// A Vec tile that is row-major, or a column vector, whose bytes can be read as either.
void require_rows(Call& call, size_t arg);
// The same, with the finding for a column vector where the device computes on rows.
void require_data(Call& call, size_t arg);
// As `Call::require_dtype`, for an operand other than the typed one.
void require_dtype_of(Call& call, size_t arg, DTypeSet allowed);
bool is_representable(const Value& constant, DType dtype);
// Converts a scalar, noting constants that a toolchain refuses or changes.
void convert_scalar(Call& call, size_t arg, DType dtype);
// Data of the same dtype as argument `like`, or a scalar, which is converted to it.
void require_operand(Call& call, size_t arg, size_t like);

// Lowers a call of three tiles and `dim` to "row_" or "col_" and the name.
void forward_by_dim(Call& call, std::string_view name);

struct Extent {
  int64_t rows;
  int64_t cols;

  bool empty() const { return rows <= 0 || cols <= 0; }
  bool operator==(const Extent&) const = default;
};

inline Extent valid_shape(const Exec& x, size_t arg) { return {x.tile(arg).rows, x.tile(arg).cols}; }
inline int64_t row_pitch(const Type& tile) { return packed_bytes(tile.dtype, tile.cols()); }
inline int64_t tile_bytes(const Type& tile) { return tile.rows() * row_pitch(tile); }

// These touch an operand, and so check the extent, which must not be empty.
TileView view(Exec& x, Use use, size_t arg, Extent extent, int64_t pitch, DType dtype);
// Its first rows and columns.
TileView rows_of(Exec& x, Use use, size_t arg, Extent extent);
// Its first elements, as a column.
TileView column_of(Exec& x, Use use, size_t arg, int64_t count);

void check_alignment(const Exec& x, size_t arg);

bool overlaps(const TileView& a, const TileView& b);
// Whether each element of one lies exactly on the same element of the other.
bool coincides(const TileView& a, const TileView& b);

// Makes a source that `out` overlaps behave as if it had been read first, by pointing it at a copy.
class Snapshot {
 public:
  // Returns whether they overlap.
  bool take_if_overwritten(TileView& source, const TileView& out);
  // The same where the device's result is undefined, with that finding.
  void guard(const Exec& x, size_t arg, TileView& source, const TileView& out);
  bool is_taken() const { return !bytes_.empty(); }

 private:
  std::vector<Byte> bytes_;
};

void copy_view(const TileView& out, const TileView& in);

}  // namespace pypto::tiles
