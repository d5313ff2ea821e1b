#include <algorithm>
#include <utility>

#include "opt/geometry.h"
#include "opt/passes.h"
#include "opt/sweeps.h"

namespace pypto::opt {
namespace {

// Beyond this a loop's values spill anyway.
constexpr size_t kMaxFusedInstructions = 128;

Value* rect_of(const Instr& instr) {
  Value* read = place_read_by(instr);
  return read != nullptr ? read : place_written_by(instr);
}

bool is_of_own_element(const Instr& access) {
  return is_element_access(access) && spread_of(access) == Spread::Element;
}

bool start_alike(Value* a, Value* b) {
  return is_same_tile(a, b) && field(a, RectArg::Offset) == field(b, RectArg::Offset);
}

// Given one extent.
bool name_same_element(const Instr& a, const Instr& b) {
  // A comparison also clears the rest of a group of bits, whose size depends on its dtype.
  if (a.op == &kSweepStore && b.op == &kSweepStore && dtype_of(a) == DType::Bool &&
      field(rect_of(a), RectArg::Bytes) != field(rect_of(b), RectArg::Bytes))
    return false;
  return is_of_own_element(a) && is_of_own_element(b) && dtype_of(a) == dtype_of(b) &&
         start_alike(rect_of(a), rect_of(b)) &&
         field(rect_of(a), RectArg::Pitch) == field(rect_of(b), RectArg::Pitch);
}

// Loads take what was stored or loaded before them, and only the last store of an element stays, at the end.
void pass_in_registers(Region& body) {
  Region kept;
  Region stores;
  for (Instr* instr : body) {
    const auto is_same = [&](const Instr* other) { return name_same_element(*instr, *other); };
    if (instr->op == &kSweepStore) {
      std::erase_if(stores, is_same);
      stores.push_back(instr);
      continue;
    }
    if (instr->op == &kSweepLoad) {
      if (const auto store = std::ranges::find_if(stores, is_same); store != stores.end())
        replace_with(*instr, (*store)->args[ElementArg::Data]);
      else if (const auto load = std::ranges::find_if(kept, is_same); load != kept.end())
        replace_with(*instr, (*load)->results[0]);
    }
    kept.push_back(instr);
  }
  kept.insert(kept.end(), stores.begin(), stores.end());
  body = std::move(kept);
}

// A sweep is held back for as long as later ones may join it. Scalar code and independent loads go ahead of
// it, and stores wait behind it.
class Fuser {
 public:
  explicit Fuser(Unit& unit) : unit_(unit) {}

  void run(Region& region) {
    for (Instr* instr : region) {
      if (instr->op != &kSweep && instr->op != &kCompute) {
        for (Region& inner : instr->regions) Fuser(unit_).run(inner);
      }
      if (held_ != nullptr && take(*instr)) continue;
      release();
      if (instr->op == &kSweep) held_ = instr;
      else out_.push_back(instr);
    }
    release();
    region = std::move(out_);
  }

 private:
  void release() {
    if (held_ != nullptr) out_.push_back(std::exchange(held_, nullptr));
    out_.insert(out_.end(), stores_.begin(), stores_.end());
    stores_.clear();
  }

  bool take(Instr& instr) {
    if (instr.op == &kSweep) return fuse(instr);
    if (instr.op == &kCopy && is_in_gm(instr.args[CopyArg::To])) {
      stores_.push_back(&instr);
      return true;
    }
    const bool goes_ahead = is_free_read(instr) || instr.op->has(Trait::Pure) || instr.op == &kGuard ||
                            instr.op == &kDefinition || instr.op == &assign_op();
    if (goes_ahead) out_.push_back(&instr);
    return goes_ahead;
  }

  // Of GM into a tile that the sweep does not use, or of a scalar that it does not write.
  bool is_free_read(const Instr& instr) const {
    if (instr.op != &kCopy && instr.op != &kRead) return false;
    Value* place = instr.args[instr.op == &kCopy ? size_t{CopyArg::To} : size_t{AccessArg::Place}];
    if (!is_in_ub(place)) return stores_.empty();
    return (instr.op == &kRead || stores_.empty()) &&
           std::ranges::none_of(held_->regions[0], [&](const Instr* each) {
             Value* used = instr.op == &kCopy ? rect_of(*each) : place_written_by(*each);
             return used != nullptr && may_overlap(used, place);
           });
  }

  bool decline(const Instr& sweep, const char* reason) {
    unit_.declined(sweep, {"a loop of its own: ", reason});
    return false;
  }

  bool fuse(Instr& sweep) {
    Region& body = held_->regions[0];
    const Assumption assumption = about(sweep, Claim::Fuses);
    const auto differs = [&](size_t arg) {
      return sweep.args[arg] != held_->args[arg] && sweep.args[arg]->is_constant() &&
             held_->args[arg]->is_constant();
    };
    if (differs(SweepArg::Rows) || differs(SweepArg::Cols) ||
        sweep.args[SweepArg::Control] != held_->args[SweepArg::Control])
      return decline(sweep, "its shape or control word is not that of the operation before it");
    if (!unit_.may_assume(assumption))
      return decline(sweep, "its valid shape differs, or its tiles overlap, at run time");
    if (body.size() > kMaxFusedInstructions) return decline(sweep, "the loop before it is long enough");

    std::vector<std::pair<Value*, Value*>> must_be_apart;
    for (const Instr* later : sweep.regions[0]) {
      if (rect_of(*later) == nullptr) continue;
      const bool writes = later->op != &kSweepLoad;
      for (const Instr* earlier : body) {
        const bool depends = rect_of(*earlier) != nullptr && (writes || earlier->op != &kSweepLoad);
        if (depends && !name_same_element(*earlier, *later))
          must_be_apart.emplace_back(rect_of(*earlier), rect_of(*later));
      }
      for (const Instr* store : stores_) {
        if (writes) must_be_apart.emplace_back(store->args[CopyArg::From], rect_of(*later));
      }
    }
    std::erase_if(must_be_apart, [](const auto& pair) { return !may_overlap(pair.first, pair.second); });
    if (std::ranges::any_of(must_be_apart,
                            [](const auto& pair) { return start_alike(pair.first, pair.second); }))
      return decline(sweep, "it needs the operations before it to have finished with a tile");

    Writer w(unit_, out_, sweep);
    for (const size_t arg : {SweepArg::Rows, SweepArg::Cols})
      w.guard(w(sweep.args[arg]).equals(held_->args[arg]), assumption);
    for (const auto& [a, b] : must_be_apart) w.guard(are_apart(w, a, b), assumption);
    body.insert(body.end(), sweep.regions[0].begin(), sweep.regions[0].end());
    pass_in_registers(body);
    unit_.applied(sweep, {"joins the loop of line ", unit_.source().at(held_->location).line});
    return true;
  }

  Unit& unit_;
  Region out_;
  Instr* held_ = nullptr;
  Region stores_;
};

}  // namespace

void fuse_sweeps(Unit& unit) { Fuser(unit).run(unit.function.body); }

}  // namespace pypto::opt
