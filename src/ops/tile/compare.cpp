// Comparisons, which give a bit for each element, and the selection by such bits.
#include <algorithm>

#include "numeric/kernels.h"
#include "numeric/masks.h"
#include "ops/memory/tile_operands.h"
#include "ops/tile/dtypes.h"

namespace pypto::tiles {
namespace {

constexpr int64_t kChunk = 1024;

// A tile's elements, or a chunk of copies of a scalar.
class Operand {
 public:
  Operand(Exec& x, size_t arg, Extent extent) : arg_(arg), is_tile_(x.value(arg).is(Kind::Tile)) {
    if (is_tile_) {
      view_ = rows_of(x, Use::Reads, arg, extent);
    } else {
      view_ = {copies_, x.dtype(arg), 1, std::min(kChunk, extent.cols)};
      tile_shuffles().fill(view_, x.cell(arg), width(view_.dtype), 0);
    }
  }

  void guard(const Exec& x, const TileView& out) {
    if (is_tile_ && !coincides(view_, out)) snapshot_.guard(x, arg_, view_, out);
  }
  const Byte* at(int64_t row, int64_t col) const { return is_tile_ ? view_.at(row, col) : copies_; }

 private:
  size_t arg_;
  bool is_tile_;
  TileView view_;
  Snapshot snapshot_;
  alignas(64) Byte copies_[kChunk * 8];
};

TileView mask_of(Exec& x, Use use, size_t arg, int64_t rows, int64_t bytes) {
  check_alignment(x, arg);
  return view(x, use, arg, {rows, bytes}, row_pitch(x.type(arg)), DType::UInt8);
}

void bind_compare(Call& call) {
  enum : uint8_t { kOut, kLeft, kRight };
  require_data(call, kOut);
  require_dtype_of(call, kOut, kIntegers);
  if (call.dtype(kOut) != DType::UInt8)
    call.note_portability({"the mask of ", call, " should be a DT_UINT8 tile"});
  require_data(call, kLeft);
  require_operand(call, kRight, kLeft);
  call.instr.lanes = &lane_kernel(call.op.lanes, call.dtype(kLeft));
}

void run_compare(Exec& x) {
  enum : uint8_t { kOut, kLeft, kRight };
  const Extent extent = valid_shape(x, kLeft);
  if (extent.empty()) return;
  Operand left(x, kLeft, extent);
  Operand right(x, kRight, extent);
  const int64_t group = compared_together(x.dtype(kLeft));
  const TileView out = mask_of(x, Use::Writes, kOut, extent.rows, round_up(extent.cols, group) / 8);
  left.guard(x, out);
  right.guard(x, out);
  alignas(64) Byte flags[kChunk];
  Byte packed[kChunk / 8];
  for (int64_t row = 0; row < extent.rows; ++row) {
    for (int64_t col = 0; col < extent.cols; col += kChunk) {
      const int64_t count = std::min(kChunk, extent.cols - col);
      (*x.instr().lanes)(flags, left.at(row, col), right.at(row, col), nullptr, count);
      std::memset(flags + count, 0, round_up(count, kRegisterBytes) - count);
      for (int64_t i = 0; i < count; i += kRegisterBytes) mask_kernels().pack(packed + i / 8, flags + i, 1);
      std::memcpy(out.at(row, col / 8), packed, round_up(count, group) / 8);
    }
  }
}

enum : uint8_t { kOut, kMask, kOn, kOff, kTmp };

void bind_select(Call& call) {
  require_data(call, kOut);
  require_rows(call, kMask);
  require_operand(call, kOn, kOut);
  require_operand(call, kOff, kOut);
  require_vec(call, kTmp);
}

void run_select(Exec& x) {
  const Extent extent = valid_shape(x, kOut);
  if (extent.empty()) return;
  Operand on(x, kOn, extent);
  Operand off(x, kOff, extent);
  TileView mask = mask_of(x, Use::Reads, kMask, extent.rows, ceil_div(extent.cols, 8));
  const TileView out = rows_of(x, Use::Writes, kOut, extent);
  Snapshot snapshot;
  snapshot.guard(x, kMask, mask, out);
  on.guard(x, out);
  off.guard(x, out);
  for (int64_t row = 0; row < extent.rows; ++row) {
    for (int64_t col = 0; col < extent.cols; col += kChunk) {
      tile_shuffles().select(out.at(row, col), mask.at(row, col / 8), on.at(row, col), off.at(row, col),
                             std::min(kChunk, extent.cols - col), width(out.dtype));
    }
  }
}

constexpr OpDef comparison(std::string_view name, std::string_view summary) {
  return on_vector_pipe({.name = name,
                         .summary = summary,
                         .params = {writes("out"), reads("lhs").typed(), operand("rhs")},
                         .dtypes = kNumbers,
                         .lanes = name,
                         .bind = bind_compare,
                         .run = run_compare});
}

constexpr OpDef kOps[] = {
    comparison(
        "eq",
        "`lhs == rhs`, as one **bit** for each element at the start of each row of a UINT8 tile. `rhs` may "
        "be a scalar."),
    comparison("ne", "`lhs != rhs`, as in `eq`. It is the only comparison that a NaN passes."),
    comparison("lt", "`lhs < rhs`, as in `eq`."),
    comparison("le", "`lhs <= rhs`, as in `eq`."),
    comparison("gt", "`lhs > rhs`, as in `eq`."),
    comparison("ge", "`lhs >= rhs`, as in `eq`."),
    on_vector_pipe(
        {.name = "select",
         .summary =
             "Copies `lhs` where the element's bit in `mask` is set, and `rhs`, which may be a scalar, "
             "elsewhere. `tmp` is not touched.",
         .params = {writes("out").typed(), mask("mask", Takes::Tile), reads("lhs"), operand("rhs"),
                    kWorkspace},
         .dtypes = kNumbers,
         .flow = Flow::Rearrange,
         .bind = bind_select,
         .run = run_select}),
};

const OpFamily kFamily{"tile", "Compare and select", kOps};

}  // namespace
}  // namespace pypto::tiles
