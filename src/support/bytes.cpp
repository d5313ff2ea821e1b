#include "support/bytes.h"

#include <cstdlib>
#include <new>
#include <utility>

namespace pypto {

// calloc, because it leaves large allocations untouched until they are used.
AlignedBytes::AlignedBytes(size_t size) : allocation_(std::calloc(size + 64, 1)), size_(size) {
  if (allocation_ == nullptr) throw std::bad_alloc();
  data_ = static_cast<Byte*>(allocation_) + (-reinterpret_cast<uintptr_t>(allocation_) & 63);
}

AlignedBytes::AlignedBytes(AlignedBytes&& other) noexcept { *this = std::move(other); }

AlignedBytes& AlignedBytes::operator=(AlignedBytes&& other) noexcept {
  std::swap(allocation_, other.allocation_);
  std::swap(data_, other.data_);
  std::swap(size_, other.size_);
  return *this;
}

AlignedBytes::~AlignedBytes() { std::free(allocation_); }

}  // namespace pypto
