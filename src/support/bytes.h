// Sizes, and typed access to raw bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace pypto {

using Byte = unsigned char;

constexpr int64_t kKiB = 1024;
constexpr int64_t kBlockBytes = 32;      // the unit of on-chip alignment
constexpr int64_t kRegisterBytes = 256;  // a data register; a mask register has one bit for each
constexpr int64_t kMaskBytes = kRegisterBytes / 8;
constexpr int kWarpSize = 32;

constexpr int64_t ceil_div(int64_t value, int64_t unit) { return (value + unit - 1) / unit; }
constexpr int64_t round_up(int64_t value, int64_t unit) { return ceil_div(value, unit) * unit; }

// Address arithmetic on a kernel's own numbers. Results stay within +-2^61, which no buffer
// reaches, so a wild index is caught by the bounds check and never wraps back into range.
constexpr int64_t kFarAway = int64_t{1} << 61;
constexpr int64_t clamp_far(int64_t value) {
  return value > kFarAway ? kFarAway : (value < -kFarAway ? -kFarAway : value);
}
constexpr int64_t far_add(int64_t a, int64_t b) { return clamp_far(clamp_far(a) + clamp_far(b)); }
constexpr int64_t far_mul(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) return (a < 0) == (b < 0) ? kFarAway : -kFarAway;
  return clamp_far(product);
}

template <class T>
[[gnu::always_inline]] inline T load(const void* address, int64_t index = 0) {
  T value;
  std::memcpy(&value, static_cast<const Byte*>(address) + index * int64_t{sizeof(T)}, sizeof(T));
  return value;
}

template <class T>
[[gnu::always_inline]] inline void store(void* address, int64_t index, T value) {
  std::memcpy(static_cast<Byte*>(address) + index * int64_t{sizeof(T)}, &value, sizeof(T));
}

// Zeroed bytes that start on a cache line.
class AlignedBytes {
 public:
  AlignedBytes() = default;
  explicit AlignedBytes(size_t size);
  AlignedBytes(AlignedBytes&& other) noexcept;
  AlignedBytes& operator=(AlignedBytes&& other) noexcept;
  ~AlignedBytes();

  Byte* data() const { return data_; }
  size_t size() const { return size_; }

 private:
  void* allocation_ = nullptr;
  Byte* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace pypto
