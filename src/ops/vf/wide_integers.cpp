// The parts from which kernels build integer arithmetic wider than 32 bits.
#include "numeric/masks.h"
#include "ops/vf/lowering.h"

namespace pypto::vf {
namespace {

constexpr int64_t kWidth = 4;
constexpr int64_t kLanes = kRegisterBytes / kWidth;

template <Kind First>
void bind_wide(Call& call) {
  call.require_same_dtype(0, 1);
  require_result_dtype(call, call.dtype(0));
  if (First == Kind::Mask) call.note_portability({"some toolchains cannot build ", call});
  call.register_result(First, call.dtype(0));
  call.register_result(Kind::Register, call.dtype(0));
}

void store_active(Byte* out, const uint32_t* lanes, const Byte* mask) {
  mask_kernels().blend(out, reinterpret_cast<const Byte*>(lanes), nullptr, mask, kWidth);
}

void run_long_multiply(Exec& x) {
  const uint32_t sign = is_signed(x.dtype(0)) ? 1U << 31 : 0;
  const Byte* left = x.cell(0);
  const Byte* right = x.cell(1);
  uint32_t low[kLanes];
  uint32_t high[kLanes];
  for (int64_t i = 0; i < kLanes; ++i) {
    const auto a = load<uint32_t>(left, i);
    const auto b = load<uint32_t>(right, i);
    const uint64_t product = uint64_t{a} * b;
    low[i] = static_cast<uint32_t>(product);
    // Read as unsigned, a negative factor is 2^32 too large.
    high[i] = static_cast<uint32_t>(product >> 32) - ((a & sign) != 0 ? b : 0) - ((b & sign) != 0 ? a : 0);
  }
  store_active(x.result(0), low, x.cell(2));
  store_active(x.result(1), high, x.cell(2));
}

// A subtraction adds the complement, so that a set carry means no borrow.
template <uint32_t Complement>
void run_with_carry(Exec& x) {
  const Byte* left = x.cell(0);
  const Byte* right = x.cell(1);
  Byte carries[kLanes];
  uint32_t sums[kLanes];
  mask_kernels().unpack(carries, x.cell(2), kWidth);
  for (int64_t i = 0; i < kLanes; ++i) {
    const uint64_t sum =
        uint64_t{load<uint32_t>(left, i)} + (load<uint32_t>(right, i) ^ Complement) + carries[i];
    sums[i] = static_cast<uint32_t>(sum);
    carries[i] = static_cast<Byte>(sum >> 32);
  }
  store_active(x.result(1), sums, x.cell(3));
  Byte packed[kMaskBytes];
  mask_kernels().pack(packed, carries, kWidth);
  for (int64_t i = 0; i < kMaskBytes / 8; ++i)
    store(x.result(0), i, load<uint64_t>(packed, i) & load<uint64_t>(x.cell(3), i));
}

constexpr OpDef with_carry(std::string_view name, std::string_view summary, std::string_view carry,
                           void (*run)(Exec&)) {
  return operation(name, summary,
                   {reg("src0").typed(), reg("src1"), reads(carry, Takes::Mask), kPreg, kMode, kResultType},
                   kInt32s, Flow::Opaque, bind_wide<Kind::Mask>, run);
}

constexpr OpDef kOps[] = {
    operation("vf.mull", "`low, high = ...`: the two halves of the 64-bit product.",
              {reg("src0").typed(), reg("src1"), kPreg, kMode, kResultType}, kInt32s, Flow::Lanewise,
              bind_wide<Kind::Register>, run_long_multiply),
    with_carry("vf.addc", "`carry, sum = ...`: `src0 + src1 + carry_src`. The carries are masks.",
               "carry_src carry_in", run_with_carry<0>),
    with_carry(
        "vf.subc",
        "`carry, difference = ...`: `src0 + ~src1 + borrow_src`. A set bit means no borrow, in and out.",
        "borrow_src borrow_in", run_with_carry<~0U>),
};

const OpFamily kFamily{"vf", "Wide integer arithmetic", kOps};

}  // namespace
}  // namespace pypto::vf
