// Reductions of one register, and histograms.
#include "ops/vf/lowering.h"

namespace pypto::vf {
namespace {

template <ReduceMode Mode>
void bind_reduction(Call& call) {
  require_zeroing(call);
  note_wide_lanes(call, call.dtype(0));
  call.forward("vf.reduce", {call[0], call[1], call.builder.member(Mode), call.named("datablock")});
  // A 16-bit integer sum has 32 bits, whichever of the two dtypes is asked for.
  const Value* asked = call.named("dtype");
  if (asked != nullptr && asked->dtype() != call.dtype(0))
    require_result_dtype(call, call.instr.results[0]->dtype());
}

void bind_pair_sum(Call& call) {
  Builder& builder = call.builder;
  const DType dtype = call.dtype(0);
  require_zeroing(call);
  require_result_dtype(call, dtype);
  Value* masked = emit_blend(builder, call[0], nullptr, call[1], nullptr);
  const Args halves =
      emit(builder, "vf.unzip",
           {masked, nullptr, builder.integer(width(dtype)), builder.dtype(dtype), builder.dtype(dtype)}, {});
  emit_lanes(builder, {.function = "add", .operands = halves, .out = destination(call, dtype)});
}

void bind_histogram(Call& call) {
  Value* old = call.named("dst");
  if (old != nullptr) {
    note_latest_only(call);
    call.require_dtype(old->dtype(), kInt16s);
  }
  const DType asked = asked_dtype(call).value_or(DType::UInt16);
  const DType dtype = kInt16s.contains(asked) ? asked : DType::UInt16;
  require_result_dtype(call, dtype);
  Value* out = destination(call, dtype);
  emit(call.builder, "vf.count_bins",
       {old != nullptr ? old : out, call.named("src"), call.named("preg"), call.named("bin_type"),
        call.named("hist_type")},
       {out});
}

void count_bins(Exec& x) {
  constexpr int64_t kBins = lane_count(DType::UInt16);
  uint16_t counts[2 * kBins] = {};
  const Byte* values = x.cell(1);
  for (int64_t word = 0; word < kMaskBytes / 8; ++word) {
    for (auto rest = load<uint64_t>(x.cell(2), word); rest != 0; rest &= rest - 1)
      ++counts[values[64 * word + __builtin_ctzll(rest)]];
  }
  const int64_t first = x.option<BinType>(3) == BinType::BIN1 ? kBins : 0;
  if (x.option<HistType>(4) == HistType::ACCUMULATE) {
    uint16_t total = 0;
    for (int64_t bin = 0; bin < first + kBins; ++bin) counts[bin] = total += counts[bin];
  }
  const Byte* old = x.cell(0);
  for (int64_t bin = 0; bin < kBins; ++bin) counts[first + bin] += load<uint16_t>(old, bin);
  std::memcpy(x.result(), counts + first, kRegisterBytes);
}

constexpr OpDef reduction(std::string_view name, std::string_view summary, void (*bind)(Call&)) {
  return operation(name, summary,
                   {reg("src").typed(), kPreg, flag("datablock").defaults(false),
                    option<MergeMode>("merge_mode").optional(), kResultType},
                   kWideIntegers | kFp16Fp32, Flow::RowReduce, bind);
}

constexpr Param kBins = option("bin_type", BinType::BIN0);
constexpr Param kHistType = option("hist_type", HistType::ACCUMULATE);

constexpr OpDef kOps[] = {
    reduction("vf.reduce_sum",
              "The sum of the active lanes in lane 0, added as a tree of adjacent pairs; with "
              "`datablock=True`, the sum of each 32 bytes in lanes 0 to 7. 16-bit integers give 32-bit sums.",
              bind_reduction<ReduceMode::SUM>),
    reduction(
        "vf.reduce_max",
        "The largest active lane in lane 0 and its index, as raw bits, in lane 1; with `datablock=True`, the "
        "largest of each 32 bytes in lanes 0 to 7. A NaN wins.",
        bind_reduction<ReduceMode::MAX>),
    reduction("vf.reduce_min", "As `vf.reduce_max`, for the smallest.", bind_reduction<ReduceMode::MIN>),
    operation("vf.pair_reduce_sum", "The sums of adjacent lanes, in the lower half of the result.",
              {reg("src").typed(), kPreg, kMode, kResultType}, kFp16Fp32, Flow::Mixing, bind_pair_sum),
    operation("vf.histograms",
              "Adds to the 128 UINT16 counters in the assigned register how many active bytes equal each bin "
              "(`FREQUENCY`) or do not exceed it (`ACCUMULATE`). `BIN1` stands for the values from 128.",
              {reg("src").typed(), kPreg, kBins, kHistType, kResultType}, {DType::UInt8}, Flow::Mixing,
              bind_histogram),
    operation("vf.histogram_acc", "As `vf.histograms`, starting from the counters in `dst`.",
              {reg("dst"), reg("src").typed(), kPreg, kBins, kHistType, kResultType}, {DType::UInt8},
              Flow::Mixing, bind_histogram),
    instruction("vf.count_bins", {reg("old"), reg("src"), kPreg, kBins, kHistType}, Flow::Opaque,
                bind_into_target, count_bins),
};

const OpFamily kFamily{"vf", "Reductions and histograms", kOps};

}  // namespace
}  // namespace pypto::vf
