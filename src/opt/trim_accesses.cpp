// A load has no mask, and brings bytes from beyond a row's end. Where no lane of those can reach a store,
// they need not be the ones that UB holds. This is a backward analysis of the lanes that are demanded.
#include <algorithm>

#include "analysis/nesting.h"
#include "ir/op_table.h"
#include "numeric/distributions.h"
#include "ops/vf/instructions.h"
#include "opt/passes.h"
#include "opt/writer.h"
#include "support/reversed.h"

namespace pypto::opt {
namespace {

// The first `count` lanes of `width` bytes, rounded up to a multiple of `granule` bytes.
struct Demand {
  Value* count = nullptr;  // null: all
  int64_t width = 1;
  int64_t granule = 1;

  Term bytes(Writer& w, Value* known_count, int64_t unit) const {
    const int64_t step = std::max(granule, unit);
    return step <= width ? w(known_count) * width : (w(known_count) * width).divided_up(step) * step;
  }
};

bool is_full(const Value* mask) {
  const Value* count = field(mask, 0);
  return count->is_constant() && count->integer * field(mask, 1)->integer == kRegisterBytes;
}

class Demands {
 public:
  void visit(const Instr& instr);
  std::optional<Demand> of(const Value* value) const {
    const auto found = demands_.find(value);
    return found == demands_.end() ? std::nullopt : std::optional(found->second);
  }

  void add(const Value* value, Demand demand) {
    if (value == nullptr || value->is(Kind::Scalar) || value->role == Role::Constant) return;
    Demand& known = demands_.emplace(value, demand).first->second;
    const bool agree = known.count == demand.count && known.width == demand.width;
    known = agree ? Demand{demand.count, demand.width, std::max(known.granule, demand.granule)} : Demand{};
  }

  // For an operation whose lanes of `width` bytes do not meet. `masked` matter only where the mask is set.
  void lanewise(const Instr& instr, int64_t width, std::initializer_list<size_t> masked, size_t mask,
                Value* others) {
    Demand result = of(instr.results[0]).value_or(Demand{});
    result.granule = std::max(result.granule, width);
    for (const size_t arg : masked) add(instr.args[arg], under(instr.args[mask], width, result));
    add(instr.args[mask], result);
    add(others, result);
  }

  static Demand under(const Value* mask, int64_t width, Demand otherwise) {
    if (!is_made_by(mask, kLeadingMask) || is_full(mask)) return otherwise;
    return {field(mask, 0), field(mask, 1)->integer, width};
  }

 private:
  std::unordered_map<const Value*, Demand> demands_;
};

using namespace vf;  // NOLINT(google-build-using-namespace): the arguments of each instruction

const OpTable<void (*)(Demands&, const Instr&)> kTransfers{
    {"vf.lanes",
     [](Demands& demands, const Instr& instr) {
       demands.lanewise(instr, width(instr.lanes->dtype), {Lanes::A, Lanes::B, Lanes::C}, Lanes::Mask,
                        instr.args[Lanes::Old]);
     }},
    {"vf.blend",
     [](Demands& demands, const Instr& instr) {
       demands.lanewise(instr, width(instr.args[Blend::Type]->dtype()), {Blend::On}, Blend::Mask,
                        instr.args[Blend::Off]);
     }},
    {"vf.convert",
     [](Demands& demands, const Instr& instr) {
       demands.lanewise(instr, static_cast<const Placement*>(instr.plan.get())->slot, {Convert::Source},
                        Convert::Mask, nullptr);
     }},
    {"vf.reduce",
     [](Demands& demands, const Instr& instr) {
       const Value* source = instr.args[Reduce::Source];
       demands.add(source, Demands::under(instr.args[Reduce::Mask], width(source->dtype()), {}));
       demands.add(instr.args[Reduce::Mask], {});
     }},
};

void Demands::visit(const Instr& instr) {
  if (const auto* transfer = kTransfers.find(*instr.op)) return (*transfer)(*this, instr);
  if (instr.op == &kWrite && is_made_by(instr.args[AccessArg::Length], kLaneCount))
    return add(instr.args[AccessArg::Data], {instr.args[AccessArg::Length]});
  const bool is_lanewise_write = instr.op == &kWrite && instr.args[AccessArg::Unit] != nullptr;
  for (size_t i = 0; i < instr.args.size(); ++i) {
    const bool is_stored = is_lanewise_write && i == AccessArg::Data;
    add(instr.args[i],
        is_stored ? under(instr.args[AccessArg::Mask], instr.args[AccessArg::Unit]->integer, {}) : Demand{});
  }
}

// The bytes of memory that go with some leading bytes of a register.
Term in_memory(const Instr& access, Term bytes) {
  const int64_t footprint = access.args[AccessArg::Footprint]->integer;
  return footprint >= kRegisterBytes ? bytes * (footprint / kRegisterBytes)
                                     : bytes / (kRegisterBytes / footprint);
}

// Where the mask says it all, the length takes its place.
void trim_masked(Editor& editor, Instr& access) {
  Value*& mask = access.args[AccessArg::Mask];
  if (access.args[AccessArg::Stride] != nullptr) {
    if (is_made_by(mask, kLeadingMask) && is_full(mask)) mask = nullptr;
    return;
  }
  const int64_t unit = access.args[AccessArg::Unit]->integer;
  if (!is_leading(mask, unit)) return;
  Writer w = editor.before(access);
  const Demand active{field(mask, 0), field(mask, 1)->integer};
  const int64_t per_lane = access.args[AccessArg::Footprint]->integer * unit / kRegisterBytes;
  access.args[AccessArg::Length] =
      (active.width == unit ? w(active.count) : active.bytes(w, active.count, unit) / unit) * per_lane;
  mask = nullptr;
}

bool keeps_order(LoadPattern pattern) {
  return pattern != LoadPattern::Broadcast && pattern != LoadPattern::Block &&
         pattern != LoadPattern::UnitPerBlock;
}

void trim_read(Editor& editor, const Nesting& nesting, const Demands& demands, Instr& read) {
  const Value* pattern = read.args[AccessArg::Pattern];
  if (pattern == nullptr || !keeps_order(static_cast<LoadPattern>(pattern->integer))) return;
  Demands both;
  for (const Value* result : read.results) {
    if (const std::optional<Demand> demand = demands.of(result)) both.add(read.results[0], *demand);
  }
  const Demand demand = both.of(read.results[0]).value_or(Demand{});
  if (demand.count == nullptr) return;
  Writer w = editor.before(read);
  Value* count = Cloner(w).recompute(demand.count,
                                     [&](const Value& value) { return nesting.is_made_before(value, read); });
  if (count == nullptr) return;
  const int64_t spread = std::max<int64_t>(kRegisterBytes / read.args[AccessArg::Footprint]->integer, 1);
  const int64_t slot = read.args[AccessArg::Unit]->integer * spread;
  const bool is_whole = demand.granule <= demand.width && slot <= demand.width;
  read.args[AccessArg::Length] =
      is_whole ? w(count) * in_memory(read, w(demand.width)) : in_memory(read, demand.bytes(w, count, slot));
  editor.unit.applied(read, {"only the lanes that a mask keeps are read"});
}

}  // namespace

void trim_accesses(Unit& unit) {
  const Nesting nesting(unit.function.body);
  Editor editor(unit);
  Demands demands;
  for (Instr* instr : reversed(nesting.instrs())) {
    if (instr->op == &kRead) trim_read(editor, nesting, demands, *instr);
    demands.visit(*instr);
    if ((instr->op == &kRead || instr->op == &kWrite) && instr->args[AccessArg::Mask] != nullptr)
      trim_masked(editor, *instr);
  }
}

}  // namespace pypto::opt
