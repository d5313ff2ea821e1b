// A backward analysis of the values whose NaNs can be told apart.
#include <algorithm>
#include <utility>

#include "analysis/reaching_definitions.h"
#include "analysis/scalar_function.h"
#include "jit/lanes.h"
#include "jit/registers/body.h"
#include "ops/vf/instructions.h"

namespace pypto::jit::registers {
namespace {

using namespace low;
using namespace vf;

enum class Use : uint8_t {
  Number,  // one NaN is as good as another
  Passed,  // on to the result
  Bits,
};

Use by_lane_function(const Instr& instr, size_t arg) {
  if (instr.lanes == nullptr) return Use::Passed;
  if (instr.lanes->dtype != instr.args[arg]->dtype()) return Use::Bits;
  if (instr.lanes->result == DType::Bool || find_inline_lanes(*instr.lanes)->makes_canonical_nans)
    return Use::Number;
  return changes_only_sign(*instr.lanes) ? Use::Passed : Use::Bits;
}

Use as_number(const Instr& /*instr*/, size_t /*arg*/) { return Use::Number; }
Use passed(const Instr& /*instr*/, size_t /*arg*/) { return Use::Passed; }

const OpTable<Use (*)(const Instr&, size_t)> kUses{
    {"vf.lanes", [](const Instr& instr,
                    size_t arg) { return arg <= Lanes::C ? by_lane_function(instr, arg) : Use::Passed; }},
    {kApply, by_lane_function},
    {"vf.convert", as_number},
    {"vf.reduce", as_number},
    {kConvert, as_number},
    {kFold, as_number},
    {"assign", passed},
    {"copy", passed},
    {"vf.blend", passed},
    {"vf.broadcast", passed},
    {kKeepLeading, passed},
    {kSelect, passed},
};

std::unordered_set<const Value*> values_seen_as_bits(const Nesting& nesting) {
  std::unordered_multimap<const Value*, const Value*> sources;
  std::vector<const Value*> pending;
  for (const Instr* instr : nesting.instrs()) {
    const auto* rule = kUses.find(*instr->op);
    for (size_t arg = is_assignment(*instr) ? 1 : 0; arg < instr->args.size(); ++arg) {
      const Value* value = instr->args[arg];
      if (value == nullptr) continue;
      const Use use = rule != nullptr ? (*rule)(*instr, arg) : Use::Bits;
      if (use == Use::Passed && defined_by(*instr)[0]->dtype() == value->dtype())
        sources.emplace(defined_by(*instr)[0], value);
      else if (use != Use::Number) pending.push_back(value);
    }
  }
  std::unordered_set<const Value*> seen;
  while (!pending.empty()) {
    const Value* value = pending.back();
    pending.pop_back();
    if (!seen.insert(value).second) continue;
    const auto [first, last] = sources.equal_range(value);
    for (auto source = first; source != last; ++source) pending.push_back(source->second);
  }
  return seen;
}

// Whether it moves whole elements of its dtype, each of which stays one.
bool keeps_elements(const Instr& access, DType dtype) {
  const Value* unit = access.args[AccessArg::Unit];
  return kFloats.contains(dtype) && access.args[AccessArg::Stride] == nullptr &&
         (unit == nullptr || unit->integer == width(dtype));
}

struct Reader {
  Value* place;
  const Value* definition;      // null if it may see any write
  std::optional<DType> number;  // the dtype in which it only does arithmetic
};

// Whether part of a NaN may have been overwritten.
bool may_see_pieces(const Reader& reader, const Nesting& nesting) {
  return std::ranges::any_of(nesting.instrs(), [&](const Instr* write) {
    Value* place = place_written_by(*write);
    if (place == nullptr || !is_in_ub(place) || !may_overlap(place, reader.place)) return false;
    return write->op != &kWrite || write->args[AccessArg::Data]->dtype() != reader.number ||
           !keeps_elements(*write, *reader.number);
  });
}

std::vector<Reader> readers_of_ub(const Nesting& nesting) {
  const std::unordered_set<const Value*> seen = values_seen_as_bits(nesting);
  std::vector<Reader> readers;
  for (const Instr* instr : nesting.instrs()) {
    Value* place = place_read_by(*instr);
    if (place == nullptr || !is_in_ub(place)) continue;
    if (instr->op == &kCopy) {
      const Value* sum = instr->args[CopyArg::Sum];
      readers.push_back({place, instr->args[CopyArg::Reads],
                         sum != nullptr ? std::optional(static_cast<DType>(sum->integer)) : std::nullopt});
      continue;
    }
    const DType dtype = instr->results[0]->dtype();
    const bool is_number =
        keeps_elements(*instr, dtype) && std::ranges::all_of(instr->results, [&](Value* each) {
          return each->dtype() == dtype && !seen.contains(each);
        });
    readers.push_back(
        {place, instr->args[AccessArg::Definition], is_number ? std::optional(dtype) : std::nullopt});
  }
  for (Reader& reader : readers) {
    if (reader.definition == nullptr && reader.number && may_see_pieces(reader, nesting))
      reader.number.reset();
  }
  return readers;
}

}  // namespace

InstrSet writes_with_unseen_nans(const Function& function) {
  const Nesting nesting(function.body);
  const std::vector<Reader> readers = readers_of_ub(nesting);
  InstrSet writes;
  for (const Instr* write : std::span(nesting.instrs()).subspan(end_of_commands(nesting))) {
    if (write->op != &kWrite || !is_in_ub(write->args[AccessArg::Place])) continue;
    const DType dtype = write->args[AccessArg::Data]->dtype();
    const auto is_blind = [&](const Reader& reader) {
      const bool may_see = reader.definition != nullptr
                               ? reader.definition == write->args[AccessArg::Definition]
                               : may_overlap(reader.place, write->args[AccessArg::Place]);
      return !may_see || reader.number == dtype;
    };
    if (keeps_elements(*write, dtype) && std::ranges::all_of(readers, is_blind)) writes.insert(write);
  }
  return writes;
}

}  // namespace pypto::jit::registers
