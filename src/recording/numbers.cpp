#include "recording/numbers.h"

#include <limits>

#include "numeric/cast.h"
#include "numeric/lane_function.h"

namespace pypto::recording {
namespace {

int nibble(const Byte* bytes, int64_t index) { return (bytes[index / 2] >> (index % 2 * 4)) & 15; }

template <DType D>
void widen(const Byte* bytes, int64_t count, double* out) {
  for (int64_t i = 0; i < count; ++i) out[i] = static_cast<double>(load<Stored<D>>(bytes, i));
}

void widen_through_floats(DType dtype, const Byte* bytes, int64_t count, double* out) {
  constexpr int64_t kChunk = 512;
  alignas(64) Byte floats[kChunk * sizeof(float)];
  for (int64_t at = 0; at < count; at += kChunk) {
    const int64_t size = std::min(kChunk, count - at);
    cast_array({dtype, DType::Fp32}, floats, bytes + packed_bytes(dtype, at), size);
    wide_kernels().widen(out + at, floats, size);
  }
}

bool has_float_values(DType dtype) {
  return is_float(dtype) && (bits(dtype) > 4 || kFloat4s.contains(dtype));
}

// Rounding this to a narrower float gives what rounding the double would.
float rounded_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  if (!std::isfinite(nearest) || nearest == value) return nearest;
  const uint32_t truncated =
      std::bit_cast<uint32_t>(nearest) - (std::fabs(nearest) > std::fabs(value) ? 1 : 0);
  return std::bit_cast<float>(truncated | 1);
}

uint64_t bits_of(DType dtype, double value) {
  if (dtype == DType::Fp32) return std::bit_cast<uint32_t>(static_cast<float>(value));
  if (!has_float_values(dtype)) {
    const NumberFormat format = format_of(dtype);
    const double whole = std::isnan(value) ? 0 : std::clamp(std::rint(value), format.lowest, format.largest);
    return whole < 0 ? static_cast<int64_t>(whole) : static_cast<uint64_t>(whole);
  }
  const float single = rounded_to_odd(value);
  uint64_t code = 0;
  cast_array({DType::Fp32, dtype, dtype == DType::Hf8 ? Rounding::NearestAway : Rounding::NearestEven}, &code,
             &single, 1);
  return code;
}

constexpr NumberFormat float_format(double roundoff, double smallest_normal, double largest) {
  return {roundoff, smallest_normal, -largest, largest};
}

}  // namespace

void decode(DType dtype, const Byte* bytes, int64_t count, double* out) {
  using enum DType;
  switch (dtype) {
    case Fp32: return wide_kernels().widen(out, bytes, count);
    case Bool:
    case UInt8: return widen<UInt8>(bytes, count, out);
    case Int8: return widen<Int8>(bytes, count, out);
    case Int16: return widen<Int16>(bytes, count, out);
    case UInt16: return widen<UInt16>(bytes, count, out);
    case Int32: return widen<Int32>(bytes, count, out);
    case UInt32: return widen<UInt32>(bytes, count, out);
    case Int64: return widen<Int64>(bytes, count, out);
    case UInt64: return widen<UInt64>(bytes, count, out);
    default: break;
  }
  if (has_float_values(dtype)) return widen_through_floats(dtype, bytes, count, out);
  for (int64_t i = 0; i < count; ++i) {
    const int code = nibble(bytes, i);
    out[i] = is_signed(dtype) && code > 7 ? code - 16 : code;
  }
}

double decode_one(DType dtype, const Byte* bytes, int64_t index) {
  const auto low = static_cast<Byte>(bits(dtype) == 4 ? nibble(bytes, index) : 0);
  double value = 0;
  decode(dtype, bits(dtype) == 4 ? &low : bytes + index * width(dtype), 1, &value);
  return value;
}

void encode_one(DType dtype, Byte* bytes, int64_t index, double value) {
  const uint64_t code = bits_of(dtype, value);
  if (bits(dtype) > 4) {
    std::memcpy(bytes + index * width(dtype), &code, width(dtype));
    return;
  }
  const int64_t shift = index % 2 * 4;
  bytes[index / 2] = static_cast<Byte>((bytes[index / 2] & ~(15 << shift)) | (code & 15) << shift);
}

double rounded(DType dtype, double value) {
  Byte bytes[sizeof(uint64_t)] = {};
  encode_one(dtype, bytes, 0, value);
  return decode_one(dtype, bytes, 0);
}

NumberFormat format_of(DType dtype) {
  switch (dtype) {
    case DType::Fp32: return float_format(0x1p-24, 0x1p-126, std::numeric_limits<float>::max());
    case DType::Fp16: return float_format(0x1p-11, 0x1p-14, 65504);
    case DType::Bf16: return float_format(0x1p-8, 0x1p-126, 0x1.FEp127);
    case DType::Fp8E4M3: return float_format(0x1p-4, 0x1p-6, 448);
    case DType::Fp8E5M2: return float_format(0x1p-3, 0x1p-14, 57344);
    case DType::Hf8: return float_format(0x1p-3, 0x1p-15, 32768);  // in the middle of its taper
    case DType::Fp8E8M0: return float_format(0x1p-1, 0x1p-127, 0x1p127);
    case DType::Fp4E2M1: return float_format(0x1p-2, 1, 6);
    case DType::Fp4E1M2: return float_format(0x1p-3, 1, 1.75);
    default: break;
  }
  const double end = std::ldexp(1, bits(dtype) - (is_signed(dtype) ? 1 : 0));
  return {0, 0, is_signed(dtype) ? -end : 0, std::min(end - 1, end - end * 0x1p-53)};
}

uint64_t digest(const Byte* bytes, int64_t size) {
  uint64_t hash = mix(0, size);
  int64_t at = 0;
  for (; at + 8 <= size; at += 8) hash = mix(hash, load<uint64_t>(bytes + at));
  for (; at < size; ++at) hash = mix(hash, bytes[at]);
  return hash;
}

}  // namespace pypto::recording
