#include "ops/memory/tile_operands.h"

#include <cmath>

#include "ops/scalar/literals.h"

namespace pypto::tiles {
namespace {

const Byte* end_of(const TileView& view) { return view.at(view.rows - 1) + view.row_bytes(); }

// Boxed layouts are copied in runs this short, for which a call would cost more than the copy.
void copy_blocks(const TileView out, const TileView in) {
  for (int64_t row = 0; row < in.rows; ++row)
    store(out.data + row * out.pitch, 0, load<std::array<Byte, kBlockBytes>>(in.data + row * in.pitch));
}

}  // namespace

bool is_representable(const Value& constant, DType dtype) {
  const bool real = is_float(constant.dtype());
  const double number = real ? constant.real : static_cast<double>(constant.integer);
  if (is_float(dtype))
    return std::isinf(number) || !(std::fabs(number) > (dtype == DType::Fp16 ? 65504 : 0x1p128));
  if (number != std::trunc(number)) return false;
  if (!real && bits(dtype) == 64) return is_signed(dtype) || number >= 0 || is_unsigned(constant.dtype());
  const double end = std::ldexp(1, bits(dtype) - (is_signed(dtype) ? 1 : 0));
  return number < end && number >= (is_signed(dtype) ? -end : 0);
}

void require_vec(Call& call, size_t arg) {
  if (call.has(arg)) call.require_space(arg, MemorySpace::Vec, Older::Build);
}

void require_rows(Call& call, size_t arg) {
  require_vec(call, arg);
  if (call.type(arg).layout == TensorLayout::ND || call.type(arg).cols() == 1) return;
  reject(Older::Build, Newer::InvalidFormat,
         {"'", call.op.params[arg].spelling(), "' of ", call, " must be row-major (pl.ND), not ",
          call.type(arg).layout},
         {"declare an ND tile at the same address, and compute on that"});
}

void require_data(Call& call, size_t arg) {
  require_rows(call, arg);
  if (call.type(arg).cols() != 1) return;
  call.builder.remark(
      Severity::Error, "undefined-operation", {call, " on a column vector faults on the device"},
      {"declare a [1, ", call.type(arg).rows(), "] tile at the same address, and compute on that"});
}

void require_dtype_of(Call& call, size_t arg, DTypeSet allowed) {
  if (allowed.contains(call.dtype(arg))) return;
  reject(Older::Build, Newer::InvalidType,
         {"'", call.op.params[arg].spelling(), "' of ", call, " cannot be ", call.dtype(arg)},
         {"it takes ", allowed});
}

void convert_scalar(Call& call, size_t arg, DType dtype) {
  const Value& scalar = *call[arg];
  if (scalar.is_constant() && !is_representable(scalar, dtype)) {
    call.note_portability({describe(scalar), " does not fit ", dtype, "; newer toolchains refuse it"});
  } else if (scalar.is_constant() && spoilt_by_printing(scalar)) {
    call.builder.remark(Severity::Warning, "portability",
                        {"older toolchains keep only six decimal places of ", describe(scalar)},
                        {"pass it as a scalar argument of the kernel"});
  }
  call.convert(arg, dtype);
}

void require_operand(Call& call, size_t arg, size_t like) {
  if (call[arg]->is(Kind::Scalar)) return convert_scalar(call, arg, call.dtype(like));
  require_data(call, arg);
  call.require_same_dtype(like, arg);
}

void forward_by_dim(Call& call, std::string_view name) {
  call.forward(cat({call.named("dim")->integer == 0 ? "row_" : "col_", name}), {call[0], call[1], call[2]});
}

TileView view(Exec& x, Use use, size_t arg, Extent extent, int64_t pitch, DType dtype) {
  // Filled in place, since copying fields that were just written stalls the CPU.
  static constexpr Span kNoSpan;
  Access access = x.access(use, arg, kNoSpan);
  access.span.bytes =
      bits(dtype) == 4 ? packed_bytes(dtype, extent.cols) : far_mul(extent.cols, width(dtype));
  access.span.rows = extent.rows;
  access.span.pitch = pitch;
  return {x.touch(access), dtype, extent.rows, extent.cols, pitch};
}

TileView rows_of(Exec& x, Use use, size_t arg, Extent extent) {
  if (x.type(arg).cols() != 1) check_alignment(x, arg);
  return view(x, use, arg, extent, row_pitch(x.type(arg)), x.dtype(arg));
}

TileView column_of(Exec& x, Use use, size_t arg, int64_t count) {
  return view(x, use, arg, {count, 1}, width(x.dtype(arg)), x.dtype(arg));
}

void check_alignment(const Exec& x, size_t arg) {
  if (x.tile(arg).address % kBlockBytes == 0 || !x.checking()) return;
  x.report(Severity::Error, "misaligned",
           {x.name_of(arg), " starts at byte ", x.tile(arg).address,
            " of UB, but the device needs a multiple of 32"},
           {"start the slice on a 32-byte boundary"});
}

bool overlaps(const TileView& a, const TileView& b) {
  if (end_of(a) <= b.data || end_of(b) <= a.data) return false;
  // Slices of one tile interleave without meeting.
  for (int64_t i = 0, j = 0; i < a.rows && j < b.rows;) {
    if (a.at(i) + a.row_bytes() <= b.at(j)) ++i;
    else if (b.at(j) + b.row_bytes() <= a.at(i)) ++j;
    else return true;
  }
  return false;
}

bool coincides(const TileView& a, const TileView& b) {
  return a.data == b.data && bits(a.dtype) == bits(b.dtype) && a.rows == b.rows && a.cols == b.cols &&
         (a.pitch == b.pitch || a.rows == 1);
}

bool Snapshot::take_if_overwritten(TileView& source, const TileView& out) {
  if (!overlaps(source, out)) return false;
  std::vector<Byte> copy(end_of(source) - source.data + kRegisterBytes);
  std::memcpy(copy.data(), source.data, copy.size() - kRegisterBytes);
  bytes_ = std::move(copy);
  source.data = bytes_.data();
  return true;
}

void Snapshot::guard(const Exec& x, size_t arg, TileView& source, const TileView& out) {
  if (!take_if_overwritten(source, out) || !x.checking()) return;
  x.report(
      Severity::Error, "undefined-operation",
      {x.name_of(0), " is written over ", x.name_of(arg), ", which the device may not have read by then"},
      {"give the result bytes of its own"});
}

void copy_view(const TileView& out, const TileView& in) {
  if (out.data == in.data && out.pitch == in.pitch) return;
  const int64_t bytes = in.row_bytes();
  if (bytes == kBlockBytes && in.rows > 1) return copy_blocks(out, in);
  const bool dense = out.pitch == bytes && in.pitch == bytes;
  for (int64_t row = 0; row < (dense ? 1 : in.rows); ++row)
    std::memmove(out.at(row), in.at(row), dense ? bytes * in.rows : bytes);
}

}  // namespace pypto::tiles
