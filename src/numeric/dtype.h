// The element types of the language.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

namespace pypto {

enum class DType : uint8_t {
  // clang-format off
  Bool, Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64, Fp16, Bf16, Fp32,
  // Storage only: never the type of a scalar.
  Int4, UInt4, Fp8E4M3, Fp8E5M2, Hf8, Fp8E8M0, Fp4E2M1, Fp4E1M2, Fp4, Hf4,
  // clang-format on
};

enum class Category : uint8_t { Boolean, Signed, Unsigned, Float };

struct DTypeInfo {
  std::string_view name;  // after "DT_"
  int bits;
  Category category;
  std::string_view c_name;
};

inline constexpr std::array<DTypeInfo, 22> kDTypes{{
    {"BOOL", 8, Category::Boolean, "bool"},
    {"INT8", 8, Category::Signed, "int8_t"},
    {"INT16", 16, Category::Signed, "int16_t"},
    {"INT32", 32, Category::Signed, "int32_t"},
    {"INT64", 64, Category::Signed, "int64_t"},
    {"UINT8", 8, Category::Unsigned, "uint8_t"},
    {"UINT16", 16, Category::Unsigned, "uint16_t"},
    {"UINT32", 32, Category::Unsigned, "uint32_t"},
    {"UINT64", 64, Category::Unsigned, "uint64_t"},
    {"FP16", 16, Category::Float, "half"},
    {"BF16", 16, Category::Float, "bfloat16_t"},
    {"FP32", 32, Category::Float, "float"},
    {"INT4", 4, Category::Signed, "unknown"},
    {"UINT4", 4, Category::Unsigned, "unknown"},
    {"FP8E4M3FN", 8, Category::Float, "float8_e4m3_t"},
    {"FP8E5M2", 8, Category::Float, "float8_e5m2_t"},
    {"HF8", 8, Category::Float, "hifloat8_t"},
    {"FP8E8M0", 8, Category::Float, "float8_e8m0_t"},
    {"FP4E2M1", 4, Category::Float, "float4_e2m1x2_t"},
    {"FP4E1M2", 4, Category::Float, "float4_e1m2x2_t"},
    {"FP4", 4, Category::Float, "unknown"},
    {"HF4", 4, Category::Float, "unknown"},
}};

constexpr const DTypeInfo& info(DType dtype) { return kDTypes[static_cast<size_t>(dtype)]; }
constexpr int bits(DType dtype) { return info(dtype).bits; }
constexpr bool is_float(DType dtype) { return info(dtype).category == Category::Float; }
constexpr bool is_signed(DType dtype) { return info(dtype).category == Category::Signed; }
constexpr bool is_unsigned(DType dtype) { return info(dtype).category == Category::Unsigned; }
constexpr bool is_integer(DType dtype) { return is_signed(dtype) || is_unsigned(dtype); }
constexpr bool is_storage_only(DType dtype) { return dtype > DType::Fp32; }

// Bytes of one element, with a 4-bit element counted as a whole byte.
constexpr int64_t width(DType dtype) { return (bits(dtype) + 7) / 8; }
// Bytes of `count` packed elements.
constexpr int64_t packed_bytes(DType dtype, int64_t count) {
  return bits(dtype) == 4 ? (count + 1) >> 1 : count * width(dtype);
}

class DTypeSet {
 public:
  constexpr DTypeSet() = default;
  constexpr DTypeSet(std::initializer_list<DType> members) {
    for (const DType member : members) bits_ |= 1U << static_cast<int>(member);
  }
  constexpr bool contains(DType dtype) const { return ((bits_ >> static_cast<int>(dtype)) & 1U) != 0; }
  constexpr bool empty() const { return bits_ == 0; }
  constexpr DTypeSet operator|(DTypeSet other) const { return from_bits(bits_ | other.bits_); }
  constexpr DTypeSet operator-(DTypeSet other) const { return from_bits(bits_ & ~other.bits_); }

 private:
  static constexpr DTypeSet from_bits(uint32_t bits) {
    DTypeSet set;
    set.bits_ = bits;
    return set;
  }
  uint32_t bits_ = 0;
};

inline constexpr DTypeSet kBool{DType::Bool};
inline constexpr DTypeSet kInt8s{DType::Int8, DType::UInt8};
inline constexpr DTypeSet kInt16s{DType::Int16, DType::UInt16};
inline constexpr DTypeSet kInt32s{DType::Int32, DType::UInt32};
inline constexpr DTypeSet kInt64s{DType::Int64, DType::UInt64};
inline constexpr DTypeSet kSignedInts{DType::Int8, DType::Int16, DType::Int32, DType::Int64};
inline constexpr DTypeSet kIntegers = kInt8s | kInt16s | kInt32s | kInt64s;
inline constexpr DTypeSet kHalves{DType::Fp16, DType::Bf16};
inline constexpr DTypeSet kFp16Fp32{DType::Fp16, DType::Fp32};
inline constexpr DTypeSet kFloats = kHalves | kFp16Fp32;
inline constexpr DTypeSet kNumbers = kIntegers | kFloats;
inline constexpr DTypeSet kScalars = kNumbers | kBool;
inline constexpr DTypeSet kFloat8s{DType::Fp8E4M3, DType::Fp8E5M2, DType::Hf8, DType::Fp8E8M0};
inline constexpr DTypeSet kFloat4s{DType::Fp4E2M1, DType::Fp4E1M2};

std::string to_string(DType dtype);  // "DT_FP32"
std::string to_string(DTypeSet dtypes);

}  // namespace pypto
