// Broadcasts, copies, and the operations that move lanes within registers.
#include "numeric/masks.h"
#include "numeric/shuffles.h"
#include "numeric/widths.h"
#include "ops/vf/lowering.h"

namespace pypto::vf {
namespace {

constexpr DTypeSet kNarrowIntegers = kIntegers - kInt64s;

// The dtype of a register made from the scalar in argument 0.
DType dtype_for_scalar(const Call& call) {
  if (const std::optional<DType> asked = asked_dtype(call)) return *asked;
  const bool has_none = call.args[0]->is_constant() && call.dtype(0) == DType::Int64;
  return has_none ? required_dtype(call) : call.type(0).nominal;
}

void bind_full(Call& call) {
  const bool of_scalar = call[0]->is(Kind::Scalar);
  const DType dtype = of_scalar ? dtype_for_scalar(call) : call.dtype(0);
  call.require_dtype(dtype, of_scalar ? kNumbers : call.op.dtypes);
  require_result_dtype(call, dtype);
  note_wide_lanes(call, dtype);
  if (bits(dtype) == 4) call.note_portability({call, " of a 4-bit dtype"});
  const bool highest =
      !of_scalar && static_cast<DuplicatePos>(call.named("pos")->integer) == DuplicatePos::HIGHEST;
  Value* out = destination(call, dtype);
  emit(call.builder, "vf.broadcast",
       {of_scalar ? lane_scalar(call, call[0], dtype) : call[0],
        call.builder.integer(highest ? lane_count(dtype) - 1 : 0), call[1], is_merging(call) ? out : nullptr,
        call.builder.dtype(dtype)},
       {out});
}

void merge_into(Call& call, Value* old, Value* source, Value* mask) {
  if (mask != nullptr && call.named("mode") != nullptr && !is_merging(call)) {
    refuse(Newer::InvalidArgument, {call, " does not support MergeMode.ZEROING: it keeps the inactive lanes"},
           {"to clear them, write vf.and_(src, src, preg)"});
  }
  require_result_dtype(call, source->dtype());
  Value* out = destination(call, source->dtype());
  emit_blend(call.builder, source, mask == nullptr ? nullptr : (old != nullptr ? old : out), mask, out);
}

void bind_move(Call& call) {
  if (!forwarded_to_masks(call, 1, {call[1]})) merge_into(call, nullptr, call[0], call[1]);
}

void bind_move_acc(Call& call) {
  note_latest_only(call);
  call.require_same_dtype(0, 1);
  merge_into(call, call[0], call[1], call[2]);
}

void bind_bit_cast(Call& call) {
  emit_blend(call.builder, call[0], nullptr, nullptr, destination(call, required_dtype(call)));
}

void bind_arange(Call& call) {
  Builder& builder = call.builder;
  const DType dtype = dtype_for_scalar(call);
  call.require_dtype(dtype, call.op.dtypes);
  note_wide_lanes(call, dtype);
  const bool falls =
      static_cast<IndexOrder>(call.named("index_order")->integer) == IndexOrder::DECREASE_ORDER;
  const int64_t first = falls && bits(dtype) < 64 ? lane_count(dtype) - 1 : 0;
  Value* offsets = builder.call(
      "vf.iota", {builder.integer(first), builder.integer(falls ? -1 : 1), builder.dtype(dtype)});
  emit_lanes(builder, {.function = "add",
                       .operands = {offsets, lane_scalar(call, call[0], dtype)},
                       .out = destination(call, dtype),
                       .plain = is_integer(dtype)});
}

template <bool Zips>
void bind_interleaving(Call& call) {
  if (forwarded_to_masks(call, 2, {call.named("dtype")})) return;
  if (Zips || !asked_dtype(call)) require_same_width(call, 0, 1);
  Value* first = destination(call, reinterpreted_dtype(call, call.dtype(0), Zips));
  const bool has_own = asked_dtype(call) && width(*asked_dtype(call)) == width(first->dtype());
  Value* second = destination(call, has_own ? *asked_dtype(call) : first->dtype());
  note_wide_lanes(call, first->dtype());
  Builder& builder = call.builder;
  emit(builder, Zips ? "vf.zip" : "vf.unzip",
       {call[0], call[1], builder.integer(width(first->dtype())), builder.dtype(first->dtype()),
        builder.dtype(second->dtype())},
       {first, second});
}

// The result's dtype, which has `wanted` bits.
DType repacked_dtype(const Call& call, int wanted) {
  const DType dtype = required_dtype(call);
  if (bits(dtype) == wanted) return dtype;
  refuse(Newer::InvalidType, {call, " of ", call.dtype(0), " gives lanes of ", wanted, " bits, not ", dtype});
}

bool is_upper(const Call& call) {
  return static_cast<PackPart>(call.named("part")->integer) == PackPart::UPPER;
}

// The low halves of the lanes are the even lanes of half the width.
void bind_pack(Call& call) {
  if (forwarded_to_masks(call, 1, {call.named("part")})) return;
  const DType dtype = repacked_dtype(call, bits(call.dtype(0)) / 2);
  Value* type = call.builder.dtype(dtype);
  emit(call.builder, "vf.unzip",
       {is_upper(call) ? nullptr : call[0], is_upper(call) ? call[0] : nullptr,
        call.builder.integer(width(dtype)), type, type},
       {destination(call, dtype)});
}

// Each lane is followed by its sign, or by zeros.
void bind_unpack(Call& call) {
  if (forwarded_to_masks(call, 1, {call.named("part")})) return;
  Builder& builder = call.builder;
  const DType narrow = call.dtype(0);
  const DType dtype = repacked_dtype(call, 2 * bits(narrow));
  Value* signs =
      is_signed(narrow)
          ? emit_lanes(builder, {"shift_right", {call[0], builder.integer(bits(narrow) - 1, narrow)}})
          : nullptr;
  Value* out = destination(call, dtype);
  emit(builder, "vf.zip",
       {call[0], signs, builder.integer(width(narrow)), builder.dtype(dtype), builder.dtype(dtype)},
       is_upper(call) ? Args{nullptr, out} : Args{out});
}

void bind_squeeze(Call& call) {
  const DType dtype = reinterpreted_dtype(call, call.dtype(0), false);
  call.require_dtype(dtype, kNarrowIntegers | kFp16Fp32);
  emit(call.builder, "vf.compress", {call[0], call[1]}, {destination(call, dtype)});
  if (static_cast<SqueezeMode>(call.named("gather_mode")->integer) == SqueezeMode::STORE_REG)
    call.builder.call("vf.squeeze.record", {call[1], call.builder.integer(width(dtype))});
}

void bind_unsqueeze(Call& call) {
  const DType remembered = kNarrowIntegers.contains(call.dtype(0)) ? call.dtype(0) : DType::UInt16;
  const DType asked = asked_dtype(call).value_or(remembered);
  call.register_result(Kind::Register, kNarrowIntegers.contains(asked) ? asked : remembered);
}

void run_unsqueeze(Exec& x) {
  const Byte* mask = x.cell(0);
  Byte* out = x.result();
  with_unsigned(width(x.result_type().dtype), [=]<class T>(T count) {
    for (int64_t byte = 0; byte < kRegisterBytes; byte += sizeof(T)) {
      store(out + byte, 0, count);
      count += mask_bit(mask, byte) ? 1 : 0;
    }
  });
}

void bind_gather(Call& call) {
  if (!call[0]->is(Kind::Register)) return call.forward("vf.gather.tile", call.args);
  if (call.has(2) || call.has(3)) {
    refuse(Newer::InvalidArgument,
           {call, " from a register takes no ", call.has(2) ? "mask" : "data_copy_mode"},
           {"only a gather from a tile does"});
  }
  call.require_dtype(call.dtype(0), kWholeBytes - kInt64s);
  call.require_dtype(call.dtype(1), kNarrowIntegers);
  require_same_width(call, 0, 1);
  emit(call.builder, "vf.look_up", {call[0], call[1]},
       {destination(call, reinterpreted_dtype(call, call.dtype(0), true))});
}

template <auto Kernel>
void run_steered(Exec& x) {
  (shuffle_kernels().*Kernel)(x.result(), x.cell(0), x.cell(1), width(x.result_type().dtype));
}

constexpr Param kPart = option("part", PackPart::LOWER);
constexpr Params kTwoSources{either("src0").typed(), either("src1"), kResultType};

constexpr OpDef moving(std::string_view name, std::string_view summary, const Params& params, DTypeSet dtypes,
                       void (*bind)(Call&)) {
  return operation(name, summary, params, dtypes, Flow::Rearrange, bind);
}

constexpr OpDef kOps[] = {
    moving("vf.full",
           "A scalar, or the lowest or highest lane of a register, in every active lane. It supports "
           "`mode=MERGING`. Floats of 8 bits or fewer need a register.",
           {reg("src scalar_or_src").also(Takes::Scalar), kPreg.optional(), kResultType.typed(), kMode,
            option("pos", DuplicatePos::LOWEST)},
           kWholeBytes | kNibbles, bind_full),
    moving("vf.move",
           "A copy of a register or a mask. Under a mask, a register's inactive lanes keep what the target "
           "held.",
           {either("src").typed(), kPreg.optional(), kMode, kResultType}, kScalars, bind_move),
    moving("vf.move_acc vf.move_merg", "`src` in the active lanes and `dst` in the others.",
           {reg("dst").typed(), reg("src"), kPreg, kMode, kResultType}, kScalars, bind_move_acc),
    moving("vf.bit_cast", "The same 256 bytes under another dtype.", {reg("src").typed(), kResultType},
           kWholeBytes | kNibbles, bind_bit_cast),
    operation("vf.arange", "`start + i` in lane `i`; with `DECREASE_ORDER`, the same values in reverse.",
              {scalar("start"), kResultType.typed(), option("index_order", IndexOrder::INCREASE_ORDER)},
              kIntegers | kFp16Fp32, Flow::Opaque, bind_arange),
    moving("vf.interleave", "`low, high = ...`: lanes taken in turn from two registers, or from two masks.",
           kTwoSources, kWholeBytes, bind_interleaving<true>),
    moving("vf.de_interleave",
           "`even, odd = ...`: the even and the odd lanes of `src0` followed by `src1`, registers or masks.",
           kTwoSources, kWholeBytes | kNibbles, bind_interleaving<false>),
    moving("vf.pack",
           "The low half of each lane, side by side in one half of the result; the other half is 0. It also "
           "packs a mask.",
           {either("src").typed(), kResultType, kPart, kMode}, kWideIntegers | kFloats, bind_pack),
    moving("vf.unpack",
           "The lanes of one half of `src`, extended to twice their width. It also unpacks a mask.",
           {either("src").typed(), kResultType, kPart, kMode}, kNarrowIntegers | kHalves, bind_unpack),
    moving("vf.squeeze",
           "The active lanes, in order, followed by zeros. `STORE_REG` records their size for a squeeze "
           "store. Other floats than FP16 and FP32 need an integer `dtype=`.",
           {reg("src").typed(), kPreg, option("gather_mode", SqueezeMode::STORE_REG), kResultType},
           kWholeBytes - kInt64s, bind_squeeze),
    operation("vf.unsqueeze", "In every lane, the number of active lanes before it.",
              {kPreg, kResultType.typed()}, kNarrowIntegers, Flow::Opaque, bind_unsqueeze, run_unsqueeze),
    moving("vf.gather",
           "`src[indices[i]]` in lane `i`. From a register, indices wrap round and there is no mask. From a "
           "tile it needs a mask, and `DATA_BLOCK_LOAD` fetches blocks of 32 bytes at byte offsets.",
           {reads("src", Takes::Register | Takes::Tile | Takes::Config).typed(),
            steers("indices index", Takes::Register), kPreg.optional(),
            option<DataCopyMode>("data_copy_mode").optional(), kResultType},
           kWholeBytes | kNibbles, bind_gather),
    instruction("vf.compress", {reg("src"), kPreg}, Flow::Rearrange, bind_into_target,
                run_steered<&ShuffleKernels::compress>),
    instruction("vf.look_up", {reg("table"), steers("indices", Takes::Register)}, Flow::Rearrange,
                bind_into_target, run_steered<&ShuffleKernels::look_up>),
};

const OpFamily kFamily{"vf", "Broadcast, copy and rearrangement", kOps};

}  // namespace
}  // namespace pypto::vf
