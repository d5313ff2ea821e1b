#include "ir/lowered.h"

namespace pypto::low {
namespace {

using param::anything;

constexpr Param optional(std::string_view name) { return anything(name).optional(); }

constexpr OpDef effect(std::string_view name, Params params) {
  return {.name = name, .params = params, .traits = Trait::Internal};
}
constexpr OpDef pure(std::string_view name, Params params) {
  return {.name = name, .params = params, .traits = Trait::Internal | Trait::Yields | Trait::Pure};
}

constexpr Params kAccessParams{anything("place"),     anything("offset"),     anything("length"),
                               anything("footprint"), optional("definition"), optional("pattern"),
                               optional("unit"),      optional("stride"),     optional("data"),
                               optional("second"),    optional("mask"),       optional("streams")};
constexpr Params kElementParams{anything("rect"), anything("data")};

}  // namespace

constexpr OpDef kSelect = pure("select", {anything("condition"), anything("a"), anything("b")});
constexpr OpDef kPick = pure("pick", {anything("index"), anything("choices").variadic()});
constexpr OpDef kIsNear = pure("is_near", {anything("a"), anything("b")});
constexpr OpDef kToBits = pure("to_bits", {anything("value")});
constexpr OpDef kFromBits = pure("from_bits", {anything("bits")});
constexpr OpDef kInput = pure("input", {anything("offset")});
constexpr OpDef kReadConstant = pure("read_constant", {anything("address")});
constexpr OpDef kGuard = effect("guard", {anything("condition"), anything("assumption")});

constexpr OpDef kTile =
    pure("tile", {anything("address"), anything("bytes"), anything("candidates").variadic()});
constexpr OpDef kStorage = pure("storage", {anything("address"), anything("bytes"), anything("argument")});
constexpr OpDef kScratch = pure("scratch", {anything("offset")});
constexpr OpDef kRect = pure("rect", {anything("place"), anything("offset"), anything("pitch"),
                                      anything("rows"), anything("bytes"), optional("streams")});
constexpr OpDef kDefinition = effect("definition", {anything("rect")});
constexpr OpDef kCopy = effect("transfer", {anything("to"), anything("from"), optional("defines"),
                                            optional("reads"), optional("sum"), optional("ahead")});
constexpr OpDef kRead = effect("read", kAccessParams);
constexpr OpDef kWrite = effect("write", kAccessParams);
constexpr OpDef kPrefetch = effect("prefetch", {anything("address")});
constexpr OpDef kCompute = effect("compute", {anything("control")});

constexpr OpDef kLaneCount = pure("lane_count", {anything("count"), anything("lanes")});
constexpr OpDef kLeadingMask = pure("leading_mask", {anything("count"), anything("width")});
constexpr OpDef kZeros = pure("zeros", {});
constexpr OpDef kApply = pure("apply", {anything("operands").variadic()});
constexpr OpDef kConvert = pure("cast", {anything("source"), anything("rounding"), anything("overflow")});
constexpr OpDef kKeepLeading =
    pure("keep_leading", {anything("source"), anything("count"), anything("filler")});
constexpr OpDef kFold = pure("fold", {anything("source"), anything("first"), anything("lanes")});
constexpr OpDef kCountUp = pure("count_up", {anything("first")});

constexpr OpDef kSweep = effect("sweep", {anything("control"), anything("rows"), anything("cols")});
constexpr OpDef kSweepLoad = effect("sweep.load", {anything("rect"), anything("spread")});
constexpr OpDef kSweepStore = effect("sweep.store", kElementParams);
constexpr OpDef kSweepColumn = effect("sweep.column", {anything("first")});
constexpr OpDef kReduceRows = effect("sweep.reduce_rows", kElementParams);
constexpr OpDef kReduceColumns = effect("sweep.reduce_columns", kElementParams);
constexpr OpDef kCallBack = effect("call_back", {anything("operands").variadic()});
constexpr OpDef kCommand = effect("command", {anything("control"), anything("words").variadic()});
constexpr OpDef kSettle = effect("settle", {anything("rect"), anything("is_written")});

Value* place_read_by(const Instr& instr) {
  if (instr.op == &kCopy) return instr.args[CopyArg::From];
  return instr.op == &kRead || instr.op == &kSweepLoad ? instr.args[0] : nullptr;
}

Value* place_written_by(const Instr& instr) {
  const bool writes = instr.op == &kCopy || instr.op == &kWrite || instr.op == &kSweepStore ||
                      instr.op == &kReduceRows || instr.op == &kReduceColumns;
  return writes ? instr.args[0] : nullptr;
}

}  // namespace pypto::low
