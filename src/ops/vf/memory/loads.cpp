// Aligned loads of data and mask registers.
#include "numeric/mask_bits.h"
#include "ops/vf/memory/streams.h"
#include "ops/vf/memory/transfers.h"

namespace pypto::vf {
namespace {

enum Arg : uint8_t {
  kOffset = 1,
  kDist,
  kDType,
  kPostUpdate,
  kCopyMode,
  kBlockStride,
  kRepeatStride,
  kIsReg
};

struct Distribution {
  LoadPattern pattern;
  int64_t unit;
};

// Members without a suffix take their unit from the register's lanes.
Distribution distribution(LoadDist dist, int64_t lane) {
  const auto unit_after = [&](LoadDist first) {
    return int64_t{1} << (static_cast<int>(dist) - static_cast<int>(first));
  };
  const auto family = [&](LoadDist bare, int64_t widest) {
    return dist == bare ? std::min(lane, widest) : unit_after(bare) / 2;
  };
  if (dist == LoadDist::NORM) return {LoadPattern::Whole, lane};
  if (dist <= LoadDist::BRC_B32) return {LoadPattern::Broadcast, family(LoadDist::BRC, 4)};
  if (dist <= LoadDist::US_B16) return {LoadPattern::Upsample, family(LoadDist::US, 2)};
  if (dist <= LoadDist::DS_B16) return {LoadPattern::Downsample, family(LoadDist::DS, 2)};
  if (dist <= LoadDist::UNPK_B32) return {LoadPattern::Unpack, family(LoadDist::UNPK, 4)};
  if (dist == LoadDist::UNPK4) return {LoadPattern::Unpack4, 1};
  if (dist == LoadDist::BLK) return {LoadPattern::Block, lane};
  if (dist == LoadDist::E2B) return {LoadPattern::UnitPerBlock, lane == 2 ? 2 : 4};
  if (dist <= LoadDist::E2B_B32) return {LoadPattern::UnitPerBlock, unit_after(LoadDist::E2B)};
  return {LoadPattern::Deinterleave, unit_after(LoadDist::DINTLV_B8)};
}

LoadDist dist_of(const Call& call) { return call.has(kDist) ? call.option<LoadDist>(kDist) : LoadDist::NORM; }

bool steps(Call& call) {
  return is_set(call[kPostUpdate]) && call.has(kOffset) && !is_address_register(call[kOffset]);
}

Address address_of(Call& call, TilePointer& pointer, int64_t unit) {
  return steps(call) ? pointer.at_cursor(call[kOffset], unit) : pointer.plus(call[kOffset], unit);
}

void bind_mask_load(Call& call) {
  const LoadDist dist = dist_of(call);
  if (dist != LoadDist::NORM && dist != LoadDist::US && dist != LoadDist::DS) {
    refuse({"a mask register cannot be loaded with LoadDist.", dist},
           {"masks take NORM, US and DS; to load data, assign to a name that is not a mask"});
  }
  TilePointer pointer(call);
  call.forward("vf.read.mask", address_of(call, pointer, 1).with({call.builder.member(dist)}));
}

void bind_block_load(Call& call, DType dtype) {
  if (call.target_count() == 2) refuse({call, " loads one register in block mode, not two"});
  if (!call.has(kOffset) || !call[kOffset]->is(Kind::Mask)) {
    refuse({"in block mode the second argument of ", call, " must be a mask"},
           {"for an offset write `tile + k`"});
  }
  const Address address = block_mode_address(call, dtype, is_set(call[kPostUpdate]), call[kRepeatStride]);
  call.forward("vf.read.blocks",
               address.with({call[kBlockStride], call[kOffset], call.builder.dtype(dtype)}));
}

void bind_pair_load(Call& call, TilePointer& pointer, DType dtype) {
  const Distribution how = call.has(kDist)
                               ? distribution(dist_of(call), width(dtype))
                               : Distribution{LoadPattern::Deinterleave, std::min<int64_t>(width(dtype), 4)};
  if (how.pattern != LoadPattern::Deinterleave) {
    refuse({"LoadDist.", dist_of(call), " loads one register, not two"},
           {"two come from LoadDist.DINTLV_B8, _B16 or _B32"});
  }
  if (call.target_count() == 1) {
    refuse({"LoadDist.", dist_of(call), " loads two registers"}, {"write `even, odd = vf.load_align(...)`"});
  }
  if (!call.has(kOffset)) refuse({"a load of two registers needs an offset"}, {"pass 0"});
  const int64_t unit = width(pointer.dtype());
  const Address address =
      steps(call) ? pointer.moving_tile(call[kOffset], unit) : pointer.plus(call[kOffset], unit);
  forward_load(call, address, how.pattern, how.unit, dtype);
}

void bind_load(Call& call) {
  const bool block_mode = is_block_mode(call[kCopyMode]);
  if (!is_set(call[kIsReg])) {
    if (block_mode || call.target_count() == 2)
      refuse({"with is_reg=False, ", call, " loads one mask, and not in block mode"});
    return bind_mask_load(call);
  }
  if (call.target_count() == 1 && call.target() != nullptr && call.target()->is(Kind::Mask) && !block_mode) {
    return bind_mask_load(call);
  }
  TilePointer pointer(call);
  const DType dtype = loaded_dtype(call, call[kDType], pointer.dtype());
  if (block_mode) return bind_block_load(call, dtype);
  const Distribution how = distribution(dist_of(call), width(dtype));
  if (call.target_count() == 2 || how.pattern == LoadPattern::Deinterleave)
    return bind_pair_load(call, pointer, dtype);

  const Value* offset = call[kOffset];
  if (offset == nullptr && how.pattern != LoadPattern::Whole) {
    call.note_portability({"LoadDist.", dist_of(call), " without an offset"}, {"pass 0"});
  }
  if (width(dtype) == 8 && offset != nullptr && offset->is(Kind::Scalar) && !steps(call) &&
      !(offset->is_constant() && offset->integer == 0)) {
    call.builder.remark(Severity::Warning, "portability",
                        {"the vendor's toolchain takes the offset of a 64-bit load in units of 4 bytes"},
                        {"write `tile + k`, which is right everywhere"});
  }
  forward_load(call, address_of(call, pointer, width(pointer.dtype())), how.pattern, how.unit, dtype);
}

void bind_read(Call& call) {
  const DType dtype = call.dtype(kData);
  call.register_result(Kind::Register, dtype);
  if (static_cast<LoadPattern>(call.constant(kPattern)) != LoadPattern::Deinterleave) return;
  const DType second = loaded_dtype(call, call.args.back(), dtype);
  if (width(second) != width(dtype))
    refuse({"the two registers of ", call, " must have lanes of one width, not ", dtype, " and ", second});
  call.register_result(Kind::Register, second);
}

const Byte* read_bytes(Exec& x, int64_t bytes, int64_t alignment) {
  const Byte* memory = x.read(kTile, {aligned_offset(x, alignment), bytes});
  if (x.listener != nullptr) report_load_of_held_bytes(x, ub_address(x), bytes);
  return memory;
}

void run_read(Exec& x) {
  const auto pattern = static_cast<LoadPattern>(x.integer(kPattern));
  const int64_t unit = x.integer(kUnit);
  const Byte* memory = read_bytes(x, footprint(pattern, unit), alignment(pattern, unit));
  distribution_kernels().load(pattern, unit, x.result(),
                              pattern == LoadPattern::Deinterleave ? x.result(1) : nullptr, memory);
}

void run_read_mask(Exec& x) {
  switch (x.option<LoadDist>(kPattern)) {
    case LoadDist::US:
      x.result_as<MaskBits>() = repeat_bits(read_bytes(x, kMaskBytes / 2, kMaskBytes / 2), 2);
      break;
    case LoadDist::DS: halve_bits(x.result(), read_bytes(x, 2 * kMaskBytes, kBlockBytes), 8); break;
    default: std::memcpy(x.result(), read_bytes(x, kMaskBytes, kBlockBytes), kMaskBytes);
  }
}

void run_read_blocks(Exec& x) {
  const StridedBlocks blocks(x, kAfterAddress, kAfterAddress + 1);
  const Span span = blocks.span();
  const Byte* memory = x.read(kTile, span);
  std::memset(x.result(), 0, kRegisterBytes);
  span.for_each_run([&](int64_t offset, int64_t block) {
    std::memcpy(x.result() + block * kBlockBytes, memory + (offset - span.offset), kBlockBytes);
  });
}

constexpr OpDef kOps[] = {
    {.name = "vf.load_align",
     .summary =
         "Loads a register, two registers or a mask from an aligned UB address, spread out as `dist` "
         "says. `offset` is a count of the tile's elements (bytes for a mask), `[row, col]` or an address "
         "register; with `post_update` it is the step of the pointer's cursor, and in block mode the mask. "
         "It loads a mask with `is_reg=False`, or if the assigned name is one.",
     .domain = Domain::Registers,
     .params = {kSourceTile, anything("offset preg mask").optional(),
                option<LoadDist>("dist").keyword().optional(), dtype().keyword().optional(),
                flag("post_update").keyword().defaults(false),
                option<DataCopyMode>("data_copy_mode").keyword().optional(),
                integer("block_stride").keyword().constant().defaults(0),
                integer("repeat_stride").keyword().constant().defaults(0),
                flag("is_reg").keyword().defaults(true)},
     .dtypes = kTransferTypes,
     .traits = Trait::Yields,
     .bind = bind_load},
    lowered("vf.read",
            {reads("tile"), kElementsParam, kBytesParam, integer("pattern"), integer("unit"), dtype(),
             dtype("requested").optional()},
            Flow::Rearrange, run_read, bind_read),
    lowered("vf.read.mask", {reads("tile"), kElementsParam, kBytesParam, option<LoadDist>("dist")},
            Flow::Rearrange, run_read_mask,
            [](Call& call) { call.register_result(Kind::Mask, DType::UInt16); }),
    lowered("vf.read.blocks",
            {reads("tile"), kElementsParam, kBytesParam, integer("stride"), mask("preg"), dtype()},
            Flow::Rearrange, run_read_blocks,
            [](Call& call) { call.register_result(Kind::Register, call.args.back()->dtype()); }),
};

const OpFamily kFamily{"vf", "Aligned loads", kOps};

}  // namespace

void forward_load(Call& call, const Address& address, LoadPattern pattern, int64_t unit, DType dtype) {
  Builder& builder = call.builder;
  call.forward("vf.read", address.with({builder.integer(static_cast<int64_t>(pattern)), builder.integer(unit),
                                        builder.dtype(dtype), call.named("dtype")}));
}

// The strides are unsigned fields of 16 bits.
StridedBlocks::StridedBlocks(const Exec& x, size_t stride_arg, size_t mask_arg)
    : offset_(aligned_offset(x, kBlockBytes)),
      pitch_(static_cast<uint16_t>(x.integer(stride_arg)) * kBlockBytes) {
  for (int64_t block = 0; block < kCount; ++block)
    active_[block] = load<uint32_t>(x.cell(mask_arg), block) != 0 ? 1 : 0;
}

Address block_mode_address(Call& call, DType dtype, bool post_update, Value* repeat_stride) {
  if (width(dtype) == 8)
    refuse({"block mode cannot move a register of ", dtype}, {"view it as 32-bit lanes"});
  TilePointer pointer(call);
  if (!post_update) return pointer.plain();
  return pointer.at_cursor(call.builder.call("scalar.and", {repeat_stride, call.builder.integer(UINT16_MAX)}),
                           kBlockBytes);
}

}  // namespace pypto::vf
