// Lanes, votes, shuffles and reductions. They act on the lanes that are active together.
#include <bit>
#include <utility>

#include "numeric/warps.h"
#include "ops/simt/lowering.h"

namespace pypto {
namespace {

enum Shuffle : uint8_t { kIndexed, kUp, kDown, kXor };
enum Vote : uint8_t { kBallot, kAny, kAll };
enum LaneMask : uint8_t { kEqual, kLess, kLessEqual, kGreater, kGreaterEqual };

void bind_lane_mask(Call& call) {
  const Emitted own = own_lane_bit(call.builder);
  const int which = call.op.variant;
  Emitted mask = which == kEqual ? own : (which == kLessEqual || which == kGreater ? own + own : own) - 1;
  if (which == kGreater || which == kGreaterEqual) mask = mask.call("scalar.invert");
  call.yield({mask.as(DType::Int32)});
}

void bind_vote(Call& call) {
  if (!call[0]->is_constant() || is_float(call.dtype(0)))
    require_exact_dtype(call, 0, {DType::Bool, DType::Int32});
  const Emitted predicate(call.builder, call[0]);
  const Emitted votes =
      ballot(call.builder, call.op.variant == kAll ? predicate.call("logical.not") : predicate);
  if (call.op.variant == kBallot) return call.yield({votes});
  call.yield({(call.op.variant == kAll ? votes == 0 : votes != 0).as(DType::Int32)});
}

bool is_width(int64_t width) {
  return width >= 1 && width <= kWarpSize && std::has_single_bit(static_cast<uint64_t>(width));
}

void bind_shuffle(Call& call) {
  enum : uint8_t { kShuffled, kControl, kWidth };
  const int shuffle = call.op.variant;
  const auto is_known = [&](size_t index) { return call[index]->is_constant() && call[index]->is_integer(); };
  if (!is_known(kControl))
    require_exact_dtype(call, kControl, {shuffle == kUp || shuffle == kDown ? DType::UInt32 : DType::Int32});
  if (!is_known(kWidth)) require_exact_dtype(call, kWidth, {DType::Int32});
  check_group_width(call, call[kWidth]);
  const int64_t limit = shuffle == kXor && is_known(kWidth) ? call.constant(kWidth) : kWarpSize;
  if (is_known(kControl) && (call.constant(kControl) < 0 || call.constant(kControl) >= limit)) {
    reject(Older::Type, Newer::OutOfRange,
           {"'", call.op.params[kControl].spelling(), "' of ", call, " must be in 0..", limit - 1, ", not ",
            call.constant(kControl)});
  }
  Builder& builder = call.builder;
  if (!is_known(kControl) || (shuffle == kXor && !is_known(kWidth)))
    builder.call("check.shuffle_control",
                 {call[kControl], shuffle == kXor ? call[kWidth] : builder.integer(kWarpSize)});

  const Emitted lane = own_lane(builder).as(DType::Int32);
  const Emitted control = Emitted(builder, call[kControl]).as(DType::Int32) & (kWarpSize - 1);
  const Emitted last = (Emitted(builder, call[kWidth]).as(DType::Int32) - 1) & (kWarpSize - 1);
  const Emitted rank = lane & last;
  const auto source = [&] {
    if (shuffle == kIndexed) return (lane - rank) | (control & last);
    if (shuffle == kUp) return lane - control.where(control <= rank);
    if (shuffle == kDown) return lane + control.where(rank + control <= last);
    return lane ^ control.where(control <= last);
  };
  call.forward("simt.shuffle", {call[kShuffled], source()});
}

template <class T>
void shuffle_lanes(Exec& x) {
  const T* const values = &x.as<T>(0);
  const int32_t* const sources = &x.as<int32_t>(1);
  T* const results = &x.result_as<T>();
  const uint32_t active = x.active;
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const int source = sources[lane] & (kWarpSize - 1);
    results[lane] = values[((active >> source) & 1U) != 0 ? source : lane];
  }
}

void run_shuffle(Exec& x) {
  static constexpr std::array kByWidth{shuffle_lanes<uint8_t>, shuffle_lanes<uint16_t>,
                                       shuffle_lanes<uint32_t>, shuffle_lanes<uint64_t>};
  const int size_log = __builtin_ctzll(width(x.dtype(0)));
  if (x.active != ~0U) return kByWidth[size_log](x);
  warp_kernels().shuffle[size_log](x.result(), x.cell(0), x.cell(1), nullptr, kWarpSize);
}

template <class T>
void reduce_lanes(Exec& x) {
  const LaneKernel& join = *x.plan<const LaneKernel*>();
  std::array<T, kWarpSize> values{};
  std::memcpy(values.data(), x.cell(0), sizeof(values));
  uint32_t present = x.active;
  for (int count = kWarpSize / 2; count > 0; count /= 2) {
    std::array<T, kWarpSize / 2> left{};
    std::array<T, kWarpSize / 2> right{};
    for (int i = 0; i < count; ++i) {
      left[i] = values[2 * i];
      right[i] = values[2 * i + 1];
    }
    join(values.data(), left.data(), right.data(), nullptr, count);
    if (x.active == ~0U) continue;
    const uint32_t below = std::exchange(present, 0);
    for (int i = 0; i < count; ++i) {
      const uint32_t pair = (below >> (2 * i)) & 3U;
      if (pair != 3) values[i] = pair == 1 ? left[i] : right[i];
      if (pair != 0) present |= 1U << i;
    }
  }
  fill_lanes(x.result(), values[0]);
}

void bind_same_dtype(Call& call) { call.result(Type::scalar(call.dtype(0))); }

// Reports the first active lane whose INT64 operand is `wrong`.
template <class Wrong>
void report_lanes(const Exec& x, const Wrong& wrong, const char* what, const char* help) {
  for (uint32_t lanes = x.checking() ? x.active : 0; lanes != 0; lanes &= lanes - 1) {
    const int lane = std::countr_zero(lanes);
    if (!wrong(x.integers(0)[lane], lane)) continue;
    x.report(Severity::Error, "undefined-operation",
             {what, x.integers(0)[lane], " is undefined on the device"}, {help}, lane);
    return;
  }
}

void check_control(Exec& x) {
  report_lanes(
      x, [&](int64_t control, int lane) { return control < 0 || control >= x.integers(1)[lane]; },
      "a shuffle by ", "keep it in 0..31, and a lane_mask below the width; here it is taken modulo 32");
}

void check_width(Exec& x) {
  report_lanes(
      x, [](int64_t width, int /*lane*/) { return !is_width(width); }, "a group of lanes whose width is ",
      "use 1, 2, 4, 8, 16 or 32");
}

constexpr OpDef variant(OpDef op, int which) {
  op.variant = which;
  return op;
}

constexpr OpDef lane_mask(std::string_view name, LaneMask which, std::string_view summary) {
  return variant(thread_record(name, summary, {}, kValue, bind_lane_mask), which);
}

constexpr OpDef vote(std::string_view name, Vote which, std::string_view summary) {
  return variant(thread_record(name, summary, {scalar("predicate")}, kValue, bind_vote), which);
}

constexpr OpDef shuffle(std::string_view name, Shuffle which, std::string_view control,
                        std::string_view summary) {
  OpDef op = thread_record(name, summary,
                           {scalar("value").typed(), scalar(control), scalar("width").defaults(kWarpSize)},
                           kValue, bind_shuffle);
  op.dtypes = kInt32s | kInt64s | kFloats;
  return variant(op, which);
}

constexpr OpDef reduction(std::string_view name, std::string_view lanes, std::string_view summary) {
  OpDef op = thread_record(name, summary, {scalar("value").typed()}, kValue,
                           [](Call& call) { call.forward("simt.reduce", call.args); });
  op.dtypes = kInt32s | kFp16Fp32;
  op.lanes = lanes;
  return op;
}

constexpr OpDef flowing(OpDef op, Flow flow) {
  op.flow = flow;
  return op;
}

constexpr Trait kCheck = Trait::Internal | Trait::OnlyObserved;

constexpr OpDef kOps[] = {
    thread_record("simt.warp_size", "32, as a run-time INT32.", {}, kValue,
                  [](Call& call) { call.forward("copy", {call.builder.integer(kWarpSize, DType::Int32)}); }),
    thread_record("simt.lane_id", "The thread's number in its warp, as INT32.", {}, kValue,
                  [](Call& call) { call.yield({own_lane(call.builder).as(DType::Int32)}); }),
    lane_mask("simt.lanemask_eq", kEqual, "An INT32 with the bit of this lane set."),
    lane_mask("simt.lanemask_lt", kLess, "An INT32 with the bits of the lower lanes set, active or not."),
    lane_mask("simt.lanemask_le", kLessEqual, "An INT32 with the bits of this lane and the lower ones set."),
    lane_mask("simt.lanemask_gt", kGreater, "An INT32 with the bits of the higher lanes set, active or not."),
    lane_mask("simt.lanemask_ge", kGreaterEqual,
              "An INT32 with the bits of this lane and the higher ones set."),
    thread_record("simt.warp_active_mask",
                  "A UINT32 with the bits of the lanes that execute this call together.", {}, kValue,
                  [](Call& call) { call.yield({ballot(call.builder, call.builder.boolean(true))}); }),
    vote("simt.warp_ballot", kBallot,
         "A UINT32 with the bits of the active lanes whose BOOL or INT32 predicate holds."),
    vote("simt.warp_any", kAny, "1 if the predicate holds in any active lane, and otherwise 0, as INT32."),
    vote("simt.warp_all", kAll, "1 if the predicate holds in every active lane, and otherwise 0, as INT32."),
    shuffle("simt.warp_shfl", kIndexed, "src_lane",
            "The value of lane `src_lane % width` in this lane's group of `width`."),
    shuffle("simt.warp_shfl_up", kUp, "delta",
            "The value of the lane `delta` below, or the lane's own at the start of its group."),
    shuffle("simt.warp_shfl_down", kDown, "delta",
            "The value of the lane `delta` above, or the lane's own at the end of its group."),
    shuffle("simt.warp_shfl_xor", kXor, "lane_mask", "The value of lane `lane_id() ^ lane_mask`."),
    reduction("simt.warp_reduce_add", "add", "The sum over the active lanes, as a tree of adjacent pairs."),
    reduction("simt.warp_reduce_max", "max_number",
              "The largest value of the active lanes. NaNs are ignored."),
    reduction("simt.warp_reduce_min", "min_number",
              "The smallest value of the active lanes. NaNs are ignored."),

    flowing(thread_record("simt.ballot", "", {scalar("predicate")}, kInternalValue, bind_unsigned_result,
                          [](Exec& x) { fill_lanes(x.result(), x.active & true_lanes(x.cell(0))); }),
            Flow::RowReduce),
    flowing(thread_record("simt.shuffle", "", {scalar("value"), steers("source", Takes::Scalar)},
                          kInternalValue, bind_same_dtype, run_shuffle),
            Flow::Rearrange),
    flowing(
        thread_record(
            "simt.reduce", "", {scalar("value")}, kInternalValue,
            [](Call& call) {
              call.plan(&lane_kernel(call.written().lanes, call.dtype(0)));
              bind_same_dtype(call);
            },
            [](Exec& x) { (width(x.dtype(0)) == 2 ? reduce_lanes<uint16_t> : reduce_lanes<uint32_t>)(x); }),
        Flow::RowReduce),
    thread_record("check.shuffle_control", "", {integer("control"), integer("limit")}, kCheck, nullptr,
                  check_control),
    thread_record("check.group_width", "", {integer("width")}, kCheck, nullptr, check_width),
};

const OpFamily kFamily{"simt", "Warps", kOps};

}  // namespace

void check_group_width(Call& call, Value* width) {
  if (!width->is_constant()) {
    call.builder.call("check.group_width", {width});
  } else if (!is_width(width->integer)) {
    reject(Older::Type, Newer::InvalidArgument,
           {"the width of ", call, " must be 1, 2, 4, 8, 16 or 32, not ", width->integer});
  }
}

}  // namespace pypto
