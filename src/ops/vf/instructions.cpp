#include "ops/vf/instructions.h"

#include <algorithm>

#include "numeric/masks.h"
#include "numeric/reduce.h"
#include "ops/vf/lowering.h"
#include "ops/vf/saturation.h"

namespace pypto::vf {
namespace {

// Null if every lane is active.
const Byte* partial_mask(const Exec& x, size_t arg, int64_t lane_width) {
  return x.has(arg) && !all_active(x.cell(arg), lane_width) ? x.cell(arg) : nullptr;
}

void bind_lanes(Call& call) {
  const LaneKernel& kernel = lane_kernel(call[Lanes::Function]->text, call.dtype(Lanes::Type));
  call.instr.lanes = &kernel;
  // The dtype of the first register keeps the result's, where only its bits are worked on.
  call.register_result(kernel.result == DType::Bool ? Kind::Mask : Kind::Register, call.dtype(Lanes::A));
}

void run_lanes(Exec& x) {
  const LaneKernel& kernel = *x.instr().lanes;
  const int64_t size = width(kernel.dtype);
  alignas(64) Byte scratch[3][kRegisterBytes];
  const Byte* operands[3] = {};
  for (int i = 0; i < kernel.arity; ++i) {
    operands[i] = x.cell(i);
    if (!x.value(i).is(Kind::Scalar)) continue;
    shuffle_kernels().splat(scratch[i], operands[i], size);
    operands[i] = scratch[i];
  }
  const Byte* mask = partial_mask(x, Lanes::Mask, size);
  const bool predicate = kernel.result == DType::Bool;
  // The first operand is always a register, so its scratch is free.
  Byte* out = mask != nullptr || predicate ? scratch[0] : x.result();
  const bool saturating = saturates_arithmetic(*x.control) && x.value(Lanes::Plain).integer == 0;
  const ControlledLanes lanes = saturating ? saturating_lanes(kernel, *x.control) : ControlledLanes{&kernel};
  lanes(out, operands[0], operands[1], operands[2], kRegisterBytes >> __builtin_ctzll(size));
  if (predicate) {
    uint64_t words[kMaskBytes / 8];
    mask_kernels().pack(reinterpret_cast<Byte*>(words), out, size);
    for (int64_t i = 0; i < kMaskBytes / 8; ++i)
      store(x.result(), i, mask != nullptr ? words[i] & load<uint64_t>(mask, i) : words[i]);
  } else if (mask != nullptr) {
    mask_kernels().blend(x.result(), out, x.cell(Lanes::Old), mask, size);
  }
}

template <size_t TypeArg>
void bind_register(Call& call) {
  call.register_result(Kind::Register, call.dtype(TypeArg));
}

void run_blend(Exec& x) {
  if (!x.has(Blend::Mask)) {
    std::memmove(x.result(), x.cell(Blend::On), kRegisterBytes);
    return;
  }
  mask_kernels().blend(x.result(), x.cell(Blend::On), x.cell(Blend::Off), x.cell(Blend::Mask),
                       width(x.dtype(Blend::Type)));
}

void run_broadcast(Exec& x) {
  const int64_t size = width(x.dtype(Broadcast::Type));
  const Byte* mask = partial_mask(x, Broadcast::Mask, size);
  alignas(64) Byte lanes[kRegisterBytes];
  const Byte* value = x.cell(Broadcast::Source) + x.value(Broadcast::Lane).integer * size;
  shuffle_kernels().splat(mask != nullptr ? lanes : x.result(), value, size);
  if (mask != nullptr) mask_kernels().blend(x.result(), lanes, x.cell(Broadcast::Old), mask, size);
}

void bind_iota(Call& call) {
  const DType dtype = call.dtype(Iota::Type);
  std::array<int64_t, kRegisterBytes> numbers{};
  for (int64_t i = 0; i < lane_count(dtype); ++i)
    numbers[i] = call.constant(Iota::First) + i * call.constant(Iota::Step);
  RegisterBytes bytes{};
  cast_array({DType::Int64, dtype}, bytes.data(), numbers.data(), lane_count(dtype));
  call.plan(bytes);
  call.register_result(Kind::Register, dtype);
}

void run_iota(Exec& x) { std::memcpy(x.result(), x.plan<RegisterBytes>().data(), kRegisterBytes); }

void bind_zip(Call& call) {
  bind_register<Zip::FirstType>(call);
  bind_register<Zip::SecondType>(call);
}

template <auto Kernel>
void run_zip(Exec& x) {
  (shuffle_kernels().*Kernel)(x.result(0), x.result(1), x.cell(Zip::A), x.cell(Zip::B),
                              x.value(Zip::Width).integer);
}

static_assert(static_cast<int>(ReduceMode::MAX) == static_cast<int>(Reduction::Max) &&
              static_cast<int>(ReduceMode::MIN) == static_cast<int>(Reduction::Min));

void bind_reduce(Call& call) {
  const auto reduction = static_cast<Reduction>(call.constant(Reduce::Operation));
  const ReduceKernel& kernel = reduce_kernel(reduction, call.dtype(Reduce::Source));
  call.plan(kernel);
  call.register_result(Kind::Register, kernel.result);
}

int64_t first_active_lane(const Byte* mask, int64_t size) {
  for (int64_t bit = 0; bit < kRegisterBytes; bit += size) {
    if (mask_bit(mask, bit)) return bit / size;
  }
  return 0;
}

void run_reduce(Exec& x) {
  const auto& kernel = x.plan<ReduceKernel>();
  const int64_t size = width(x.dtype(Reduce::Source));
  const Byte* lanes = x.cell(Reduce::Source);
  const Byte* mask = partial_mask(x, Reduce::Mask, size);
  alignas(64) Byte masked[kRegisterBytes];
  if (mask != nullptr) {
    shuffle_kernels().splat(masked, reinterpret_cast<const Byte*>(&kernel.identity), size);
    mask_kernels().blend(masked, lanes, masked, mask, size);
    lanes = masked;
  }
  const bool per_block = x.value(Reduce::PerBlock).integer != 0;
  alignas(64) Byte results[64] = {};
  (per_block ? kernel.blocks : kernel.whole)(results, lanes);
  if (!per_block && kernel.locate != nullptr) {
    // Inactive lanes hold the identity too, but never count.
    const bool all_tie = mask != nullptr && load<uint64_t>(results) == kernel.identity;
    const int64_t lane = all_tie ? first_active_lane(mask, size) : kernel.locate(lanes, results);
    store(results + size, 0, lane);
  }
  saturate_results(*x.control, kernel.result, results, per_block ? kRegisterBytes / kBlockBytes : 1);
  constexpr Byte kZero = 0;
  shuffle_kernels().splat(x.result(), &kZero, 1);
  std::memcpy(x.result(), results, sizeof(results));
}

void bind_convert(Call& call) {
  const DType from = call.dtype(Convert::Source);
  const DType to = call.dtype(Convert::Type);
  const int64_t piece = std::min(width(from), width(to));
  call.plan(Placement{piece * width_ratio(from, to), piece, piece * call.constant(Convert::Layout)});
  call.register_result(Kind::Register, to);
}

void run_convert(Exec& x) {
  const auto& placement = x.plan<Placement>();
  const Cast cast = cast_of(x.instr(), *x.control);
  const int64_t count = lane_count(bits(cast.from) > bits(cast.to) ? cast.from : cast.to);
  const Byte* mask = x.has(Convert::Mask) ? x.cell(Convert::Mask) : nullptr;
  uint64_t moved_mask[kMaskBytes / 8];
  alignas(64) Byte dense[kRegisterBytes];
  if (bits(cast.from) < bits(cast.to)) {
    if (mask != nullptr) {
      for (int64_t i = 0; i < kMaskBytes / 8; ++i)
        moved_mask[i] = load<uint64_t>(mask, i) >> placement.offset;
      mask = reinterpret_cast<const Byte*>(moved_mask);
    }
    shuffle_kernels().collect(dense, x.cell(Convert::Source), placement);
    cast_array(cast, x.result(), dense, count);
  } else if (bits(cast.from) > bits(cast.to)) {
    cast_array(cast, dense, x.cell(Convert::Source), count);
    shuffle_kernels().place(x.result(), dense, placement);
  } else {
    cast_array(cast, x.result(), x.cell(Convert::Source), count);
  }
  if (mask != nullptr && !all_active(mask, placement.slot))
    mask_kernels().blend(x.result(), x.result(), nullptr, mask, placement.slot);
}

constexpr Param operand(std::string_view name) { return reg(name).also(Takes::Scalar); }
constexpr Param kMask = mask("preg").optional();
constexpr Param kOld = reg("old").optional();
constexpr Params kZipParams{reg("a").optional(), reg("b").optional(), integer("width"), dtype("first"),
                            dtype("second")};

constexpr OpDef kOps[] = {
    instruction("vf.lanes",
                {reg("a"), operand("b").optional(), operand("c").optional(), kMask, kOld, text("function"),
                 dtype(), flag("plain")},
                Flow::Lanewise, bind_lanes, run_lanes),
    instruction("vf.blend", {reg("on"), reg("off").optional(), kMask, dtype()}, Flow::Rearrange,
                bind_register<Blend::Type>, run_blend),
    instruction("vf.broadcast", {operand("src"), integer("lane").defaults(0), kMask, kOld, dtype()},
                Flow::Rearrange, bind_register<Broadcast::Type>, run_broadcast),
    instruction("vf.iota", {integer("first"), integer("step"), dtype()}, Flow::Opaque, bind_iota, run_iota),
    instruction("vf.zip", kZipParams, Flow::Rearrange, bind_zip, run_zip<&ShuffleKernels::zip>),
    instruction("vf.unzip", kZipParams, Flow::Rearrange, bind_zip, run_zip<&ShuffleKernels::unzip>),
    instruction("vf.reduce", {reg("src"), kMask, option<ReduceMode>("operation"), flag("per_block")},
                Flow::RowReduce, bind_reduce, run_reduce),
    instruction(
        "vf.convert",
        {reg("src"), kMask, dtype(), integer("layout"), integer("rounding"), flag("saturate").optional()},
        Flow::Opaque, bind_convert, run_convert),
};

const OpFamily kFamily{"vf", "Instructions", kOps};

}  // namespace

Cast cast_of(const Instr& convert, const ControlState& control) {
  const DType from = convert.args[Convert::Source]->dtype();
  const DType to = convert.args[Convert::Type]->dtype();
  std::optional<bool> requested;
  if (const Value* flag = convert.args[Convert::Saturate]) requested = flag->integer != 0;
  return {from, to, static_cast<Rounding>(convert.args[Convert::Mode]->integer),
          cast_overflow(control, from, to, requested)};
}

}  // namespace pypto::vf
