// Kernels rearrange the mask of a tail along with its data. What stays a mask of leading lanes is written as
// one, so that the passes after this can trim accesses and peel the tail.
#include "ir/op_table.h"
#include "numeric/mask_bits.h"
#include "ops/vf/instructions.h"
#include "opt/passes.h"
#include "opt/writer.h"

namespace pypto::opt {
namespace {

using namespace vf;  // NOLINT(google-build-using-namespace): the arguments of each instruction

int64_t width_of(const Value* leading) { return field(leading, 1)->integer; }

// So many lanes of `width` bytes, or as many of them as there are.
Value* leading(Writer& w, Term count, int64_t width) {
  const Term lanes =
      w(w.pure(kLaneCount, {count.max(0), w(kRegisterBytes / width)}, Type::scalar(DType::Int64)));
  return w.add(kLeadingMask, {lanes, w(width)}, Type::of(Kind::Mask, DType::Bool));
}

// One half of its lanes, at twice their width.
Value* unpacked(Writer& w, const Value* mask, bool is_upper) {
  const int64_t width = 2 * width_of(mask);
  return leading(w, w.field(mask, 0) - (is_upper ? kRegisterBytes / width : 0), width);
}

bool is_upper(const Instr& instr) { return static_cast<PackPart>(instr.args[1]->integer) == PackPart::UPPER; }

// The argument that governs an instruction, and the width of the lanes whose first bits it looks at.
using Governed = std::pair<size_t, int64_t>;
const OpTable<Governed (*)(const Instr&)> kGoverned{
    {"vf.lanes", [](const Instr& instr) { return Governed{Lanes::Mask, width(instr.lanes->dtype)}; }},
    {"vf.blend",
     [](const Instr& instr) { return Governed{Blend::Mask, width(instr.args[Blend::Type]->dtype())}; }},
    {"vf.reduce",
     [](const Instr& instr) { return Governed{Reduce::Mask, width(instr.args[Reduce::Source]->dtype())}; }},
    {"vf.convert",
     [](const Instr& instr) {
       const auto& placement = *static_cast<const Placement*>(instr.plan.get());
       return Governed{Convert::Mask, placement.offset == 0 ? placement.slot : 1};
     }},
    {kWrite,
     [](const Instr& instr) {
       const Value* unit = instr.args[AccessArg::Unit];
       return Governed{AccessArg::Mask, unit != nullptr ? unit->integer : 1};
     }},
};

class MaskFolder {
 public:
  explicit MaskFolder(Unit& unit) : editor_(unit) {}

  void visit(Instr& instr) {
    for (Value*& arg : instr.args) {
      if (const auto found = same_.find(arg); found != same_.end()) arg = found->second;
    }
    if (const auto* governed = kGoverned.find(*instr.op)) {
      const auto [arg, width] = (*governed)(instr);
      const auto found = same_for_wide_lanes_.find(instr.args[arg]);
      if (found != same_for_wide_lanes_.end() && width >= width_of(found->second))
        instr.args[arg] = found->second;
    } else if (!instr.args.empty() && is_made_by(instr.args[0], kLeadingMask)) {
      const size_t known = same_.size() + same_for_wide_lanes_.size();
      fold(instr, instr.args[0]);
      if (same_.size() + same_for_wide_lanes_.size() > known)
        editor_.unit.applied(instr, {"its result enables leading lanes"});
    }
  }

 private:
  void fold(const Instr& instr, const Value* mask) {
    static const OpDef& pack = required_op("vf.mask.pack");
    static const OpDef& unpack = required_op("vf.mask.unpack");
    static const OpDef& interleave = required_op("vf.mask.interleave");
    Writer w = editor_.before(instr);
    const int64_t width = width_of(mask);
    if (instr.op == &unpack && width < 8) {
      same_[instr.results[0]] = unpacked(w, mask, is_upper(instr));
    } else if (instr.op == &pack && width > 1 && !is_upper(instr)) {
      same_[instr.results[0]] = leading(w, w.field(mask, 0), width / 2);
    } else if (instr.op == &interleave && width == pypto::width(instr.args[2]->dtype())) {
      // The lanes in between come from the other mask.
      for (size_t part = 0; part < instr.results.size(); ++part)
        same_for_wide_lanes_[instr.results[part]] = unpacked(w, mask, part == 1);
    }
  }

  Editor editor_;
  std::unordered_map<const Value*, Value*> same_;
  std::unordered_map<const Value*, Value*> same_for_wide_lanes_;
};

}  // namespace

void fold_masks(Unit& unit) {
  MaskFolder folder(unit);
  walk(unit.function.body, [&](Instr& instr) { folder.visit(instr); });
}

}  // namespace pypto::opt
