#include "ops/cube/fixpipe.h"

#include "machine/spaces.h"
#include "ops/cube/history.h"

namespace pypto::cube {
namespace {

constexpr int64_t kWordBytes = sizeof(uint64_t);
constexpr DTypeSet kNewerScaled{DType::UInt8, DType::Bf16};

DTypeSet destinations(DType sum, bool is_scaled) {
  const DTypeSet scaled = kNewerScaled | DTypeSet{DType::Int8, DType::Fp16};
  if (sum == DType::Int32) return is_scaled ? scaled : DTypeSet{DType::Int32};
  return is_scaled ? scaled | DTypeSet{DType::Fp32, DType::Hf8, DType::Fp8E4M3} : kFloats;
}

void check_scaling_tile(Call& call, size_t arg) {
  call.require_space(arg, MemorySpace::Scaling);
  const Type& tile = call.type(arg);
  const int64_t most = info(MemorySpace::Scaling).bytes / kWordBytes;
  if (tile.dtype != DType::Int64)
    reject(Older::Syntax, Newer::InvalidType, {"a Scaling tile holds DT_INT64 words, not ", tile.dtype});
  if (tile.rows() != 1 || tile.cols() % kBoxLines != 0 || tile.cols() > most) {
    reject(Older::Syntax, Newer::InvalidShape,
           {"a Scaling tile is one row of a multiple of 16 columns, up to ", most, ", not ", tile.shape});
  }
}

uint64_t scalar_word(const Exec& x, const DrainArgs& args) {
  const uint64_t sign = x.dtype(args.destination) == DType::Int8 ? kSignedOutputBit : 0;
  if (x.dtype(args.scale) == DType::Fp32) return x.as<uint32_t>(args.scale) | sign;
  // An INT32 extends its sign into the offset, as on the device.
  const int64_t word =
      x.dtype(args.scale) == DType::Int32 ? x.as<int32_t>(args.scale) : x.integer(args.scale);
  return static_cast<uint64_t>(word) | sign;
}

// Names the region's bytes exactly: the columns beside it are often garbage.
const Byte* read_region(Exec& x, size_t arg, const AccRegion& region) {
  Strips whole = region.strips();
  whole.count = region.cols / kBoxLines;
  const Byte* full = touch_strips(x, Use::Reads, arg, whole);
  const Span span = whole.span();
  const Byte* tail = x.read(arg, {span.offset + span.rows * span.pitch,
                                  region.cols % kBoxLines * width(x.dtype(arg)), region.rows, kAccLineBytes});
  check_pitch(x, arg, region.strips());
  return whole.count > 0 ? full : tail;
}

}  // namespace

void bind_scale(Call& call, const DrainArgs& args) {
  if (!call.has(args.scale)) return;
  const Value& scale = *call[args.scale];
  if (scale.is(Kind::Tile)) return check_scaling_tile(call, args.scale);
  const bool is_number = scale.is(Kind::Scalar) && scale.is_constant() && scale.dtype() != DType::Bool;
  const bool is_word = scale.is(Kind::Scalar) &&
                       DTypeSet{DType::Fp32, DType::Int32, DType::Int64}.contains(scale.type.nominal);
  if (!is_number && !is_word) {
    reject(Older::Syntax, Newer::InvalidType, {"'scale' of ", call, " cannot be ", describe(scale)},
           {"it is a number, a run-time DT_FP32, a DT_INT32 or DT_INT64 that holds a float's bits, or a "
            "Scaling tile"});
  }
  if (is_number) call.convert(args.scale, DType::Fp32);
}

void bind_conversion(Call& call, const DrainArgs& args) {
  const DType from = call.dtype(args.acc);
  const DType to = call.dtype(args.destination);
  const bool is_scaled = call.has(args.scale);
  if ((from != DType::Fp32 && from != DType::Int32) || call.type(args.acc).layout != TensorLayout::NZ)
    reject(Older::Build, Newer::InvalidType, {call, " cannot read ", describe(*call[args.acc])},
           {"sums are DT_FP32 or DT_INT32"});
  if (!destinations(from, is_scaled).contains(to)) {
    reject(Older::Build, Newer::InvalidType,
           {call, " cannot convert an Acc tile of ", from, " to ", to, is_scaled ? " with" : " without",
            " 'scale'"},
           {"without one it gives ", destinations(from, false), "; with one, ", destinations(from, true)});
  }
  if (is_scaled && kNewerScaled.contains(to))
    call.note_portability({"older toolchains cannot scale an Acc tile to ", to});
}

int64_t stored_pitch(const Exec& x, size_t acc) {
  return is_compact(x.type(acc)) ? whole_boxes(valid(x, acc).lines) : declared(x.type(acc)).lines;
}

Converted::Converted(Exec& x, const DrainArgs& args, const AccRegion& region)
    : dtype_(x.dtype(args.destination)),
      rows_(region.rows),
      cols_(region.cols),
      bytes_(read_region(x, args.acc, region)),
      pitches_(region.strips().pitches()) {
  if (x.option<STPhase>(args.phase) != STPhase::Partial) note_drained(x, args.acc);
  const Fixpipe fixpipe{x.dtype(args.acc), dtype_, x.has(args.relu), x.has(args.scale)};
  if (fixpipe.only_copies()) return;

  std::array<uint64_t, kBoxLines> words{};
  const bool by_column = fixpipe.is_scaled && x.value(args.scale).is(Kind::Tile);
  const Byte* column_words =
      by_column ? x.read(args.scale, {region.first_word * kWordBytes, cols_ * kWordBytes}) : nullptr;
  if (fixpipe.is_scaled && !by_column) words.fill(scalar_word(x, args));
  const Pitches dense{kBoxLines * width(dtype_), rows_ * kBoxLines * width(dtype_)};
  Byte* out = staging(Stage::First, region.strips().count * dense.strip);
  for (int64_t col = 0, strip = 0; col < cols_; col += kBoxLines, ++strip) {
    if (by_column)
      std::memcpy(words.data(), column_words + col * kWordBytes,
                  std::min(kBoxLines, cols_ - col) * kWordBytes);
    convert_strip(fixpipe, out + strip * dense.strip, bytes_ + strip * pitches_.strip, rows_, words.data());
  }
  bytes_ = out;
  pitches_ = dense;
}

void Converted::to_rows(Byte* out, int64_t pitch) const {
  block_kernels().copy(out, {pitch, pitches_.line}, bytes_, pitches_, rows_, row_bytes(), pitches_.line);
}

void Converted::to_columns(Byte* out, int64_t pitch) const {
  const BoxTransposer transpose = block_kernels().transposer(bits(dtype_), kBoxLines, kBoxLines);
  const int64_t line = pitches_.line;
  alignas(64) Byte tail[kBoxLines * kAccLineBytes] = {};
  alignas(64) Byte turned[kBoxLines * kAccLineBytes];
  for (int64_t col = 0; col < cols_; col += kBoxLines) {
    for (int64_t row = 0; row < rows_; row += kBoxLines) {
      const int64_t rows = std::min(kBoxLines, rows_ - row);
      const Byte* box = bytes_ + col / kBoxLines * pitches_.strip + row * line;
      if (rows < kBoxLines) std::memcpy(tail, box, rows * line);
      transpose(turned, rows < kBoxLines ? tail : box);
      block_kernels().copy(out + col * pitch + row * width(dtype_), {pitch, 0}, turned, {line, 0},
                           std::min(kBoxLines, cols_ - col), rows * width(dtype_), line);
    }
  }
}

void Converted::to_strips(Byte* out, Pitches to) const {
  const int64_t piece = std::min(to.line, pitches_.line);
  for (int64_t at = 0; at < row_bytes(); at += piece) {
    block_kernels().copy(out + at / to.line * to.strip + at % to.line, to,
                         bytes_ + at / pitches_.line * pitches_.strip + at % pitches_.line, pitches_, rows_,
                         piece, piece);
  }
}

}  // namespace pypto::cube
