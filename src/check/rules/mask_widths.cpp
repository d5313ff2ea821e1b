#include "check/rules/mask_widths.h"

#include <algorithm>
#include <unordered_set>

#include "check/analysis.h"
#include "check/undefined/marks.h"
#include "ir/op_table.h"
#include "numeric/kernels.h"
#include "numeric/masks.h"
#include "ops/vf/instructions.h"
#include "ops/vf/memory/transfers.h"

namespace pypto::check {
namespace {

using Width = int64_t (*)(const Instr&);

template <size_t kArg>
int64_t width_of_argument(const Instr& instr) {
  return width(instr.args[kArg]->dtype());
}
int64_t width_of_lanes(const Instr& instr) { return width(instr.lanes->dtype); }

const OpTable<Width> kWidthsMadeFor{{"vf.create_mask", width_of_argument<1>},
                                    {"vf.update_mask", width_of_argument<1>},
                                    {"vf.lanes", width_of_lanes}};
const OpTable<Width> kWidthsUsedFor{
    {"vf.lanes", width_of_lanes},
    {"vf.write", [](const Instr& instr) { return instr.args[vf::kUnit]->integer; }},
    {"vf.blend", [](const Instr& instr) -> int64_t { return width(instr.results[0]->dtype()); }},
    {"vf.reduce", width_of_argument<0>},
    {"vf.convert", width_of_argument<0>}};

// 0 where it is unknown.
int64_t width_in(const OpTable<Width>& widths, const Instr& instr) {
  const Width* found = widths.find(*instr.op);
  return found != nullptr ? (*found)(instr) : 0;
}

int64_t width_made_for(const Instr& instr) { return width_in(kWidthsMadeFor, instr); }
int64_t width_used_for(const Instr& instr) { return width_in(kWidthsUsedFor, instr); }

size_t find_argument(const Instr& instr, Kind kind, Use use) {
  size_t arg = 0;
  while (arg < instr.args.size() &&
         (instr.args[arg] == nullptr || !instr.args[arg]->is(kind) || use_of(instr, arg) != use))
    ++arg;
  return arg;
}

// A widening conversion reads one lane of each slot, and so needs only that lane's bit.
bool misses_its_lanes(const Instr& convert, int64_t made_for) {
  const int64_t from = width(convert.args[vf::Convert::Source]->dtype());
  const int64_t to = width(convert.results[0]->dtype());
  return to < made_for || convert.args[vf::Convert::Layout]->integer * from % made_for != 0;
}

// For each register, the width of the slots whose lowest byte alone can hold data, as after an unpacking load
// of bytes; 0 where some instruction writes it otherwise.
std::unordered_map<const Value*, int64_t> widths_of_spread_bytes(const Function& function) {
  static const OpDef& kRead = required_op("vf.read");
  std::unordered_map<const Value*, int64_t> widths;
  walk(function.body, [&](const Instr& instr) {
    int64_t slot = 0;
    if (instr.op == &kRead && instr.args[vf::kUnit]->integer == 1) {
      const auto pattern = static_cast<LoadPattern>(instr.args[vf::kPattern]->integer);
      slot = pattern == LoadPattern::Unpack4 ? 4 : (pattern == LoadPattern::Unpack ? 2 : 0);
    }
    for (size_t i = 0; i < operand_count(instr); ++i) {
      if (!is_output(instr, i)) continue;
      int64_t& known = widths.try_emplace(operand_of(instr, i), slot).first->second;
      known = std::min(known, slot);
    }
  });
  return widths;
}

// Whether an active wide lane holds data in the narrow lanes that its one bit leaves off.
bool skips_data(const Byte* mask, const Byte* data, const MaskMismatch& mismatch) {
  const auto skipped = static_cast<size_t>(mismatch.made_for - mismatch.used_for);
  for (int64_t at = 0; at < kRegisterBytes; at += mismatch.made_for) {
    if (mask_bit(mask, at) && !is_zero({data + at + mismatch.used_for, skipped})) return true;
  }
  return false;
}

}  // namespace

std::vector<MaskMismatch> find_mask_mismatches(const Code& code) {
  std::unordered_map<const Value*, const Instr*> makers;  // null once two disagree
  walk(code.function.body, [&](const Instr& instr) {
    for (size_t i = 0; i < operand_count(instr); ++i) {
      const Value* mask = operand_of(instr, i);
      if (!is_output(instr, i) || !mask->is(Kind::Mask)) continue;
      const Instr*& maker = makers.try_emplace(mask, &instr).first->second;
      if (maker != nullptr && (width_made_for(instr) == 0 || width_made_for(instr) != width_made_for(*maker)))
        maker = nullptr;
    }
  });
  std::vector<MaskMismatch> mismatches(code.steps.size());
  std::unordered_set<const Value*> used_as_made;
  auto spread = widths_of_spread_bytes(code.function);
  for (size_t pc = 0; pc + 1 < code.steps.size(); ++pc) {
    const Instr& instr = *code.steps[pc].instr;
    const size_t mask = find_argument(instr, Kind::Mask, Use::Steers);
    const size_t data = find_argument(instr, Kind::Register, Use::Reads);
    if (mask == instr.args.size() || makers[instr.args[mask]] == nullptr) continue;
    const Instr* maker = makers[instr.args[mask]];
    const MaskMismatch mismatch{maker, mask, data, width_made_for(*maker), width_used_for(instr)};
    static const OpDef& kConvert = required_op("vf.convert");
    const bool converts_well = instr.op == &kConvert && mismatch.made_for > mismatch.used_for &&
                               !misses_its_lanes(instr, mismatch.made_for);
    // A function without mismatches needs no observing once a call of it is known.
    const auto skips_only_zeros = [&] {
      return mismatch.made_for > mismatch.used_for && mismatch.made_for <= spread[instr.args[data]];
    };
    if (mismatch.used_for == 0 || mismatch.used_for == mismatch.made_for)
      used_as_made.insert(instr.args[mask]);
    else if (data < instr.args.size() && !converts_well && !skips_only_zeros()) mismatches[pc] = mismatch;
  }
  // A narrow mask that also governs narrow lanes is the usual way to cover their widened halves.
  for (size_t pc = 0; pc < mismatches.size(); ++pc) {
    MaskMismatch& mismatch = mismatches[pc];
    if (mismatch.made_for < mismatch.used_for &&
        used_as_made.contains(code.steps[pc].instr->args[mismatch.mask]))
      mismatch = {};
  }
  if (std::ranges::none_of(mismatches, [](const MaskMismatch& one) { return one.maker != nullptr; }))
    return {};
  return mismatches;
}

void check_mask_width(const Context& context, const Exec& x, const MaskMismatch& mismatch) {
  const Byte* const mask = x.cell(mismatch.mask);
  const bool is_wider = mismatch.made_for > mismatch.used_for;
  if (is_wider ? !skips_data(mask, x.cell(mismatch.data), mismatch)
               : all_active(mask, mismatch.used_for) || is_zero({mask, kMaskBytes}))
    return;
  context.findings.add({"mask-width", Severity::Warning, x.instr().location, mismatch.maker->location}, [&] {
    return Wording{
        cat({"a mask made for ", 8 * mismatch.made_for, "-bit lanes governs ", 8 * mismatch.used_for,
             "-bit lanes here, so ",
             is_wider ? "lanes in between that hold data are off"
                      : "other lanes are active than it was made for"}),
        "make the mask with the dtype of the lanes that it governs (the default has 32 bits), or convert it "
        "with vf.pack or vf.unpack",
        {{x.instr().location, cat({"used here, ", x.who()})}, {mismatch.maker->location, "made here"}}};
  });
}

}  // namespace pypto::check
