// The instructions that loads and stores are lowered to, for those who emit or compile them.
#pragma once

#include "numeric/distributions.h"
#include "ops/vf/memory/addresses.h"

namespace pypto::vf {

// "vf.read" and "vf.write" after their address. A load has only the first two, and then its dtypes.
enum TransferArg : uint8_t { kPattern = kAfterAddress, kUnit, kData, kMask, kSecondData };

// Lowers a call to a load that fills its targets.
void forward_load(Call& call, const Address& address, LoadPattern pattern, int64_t unit, DType dtype);

// The eight blocks of a register, `stride` blocks apart, without those that the mask leaves out.
class StridedBlocks {
 public:
  static constexpr int64_t kCount = kRegisterBytes / kBlockBytes;

  StridedBlocks(const Exec& x, size_t stride_arg, size_t mask_arg);
  Span span() const {
    return {.offset = offset_, .bytes = kBlockBytes, .rows = kCount, .pitch = pitch_, .row_active = active_};
  }

 private:
  int64_t offset_;
  int64_t pitch_;
  Byte active_[kCount];
};

// The address of a call in block mode. It checks the register's dtype.
Address block_mode_address(Call& call, DType dtype, bool post_update, Value* repeat_stride);

inline bool is_set(const Value* flag) { return flag != nullptr && flag->integer != 0; }
inline bool is_block_mode(const Value* mode) {
  return mode != nullptr && static_cast<DataCopyMode>(mode->integer) != DataCopyMode::NORM;
}

}  // namespace pypto::vf
