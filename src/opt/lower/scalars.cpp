// Variables, run-time indexing, a core's place in its launch, and its control word.
#include "machine/region_inputs.h"
#include "ops/vf/saturation.h"
#include "opt/lower/lowering.h"

namespace pypto::opt {
namespace {

// A choice among more is a long chain of comparisons.
constexpr size_t kMaxChoices = 256;

bool copy(Lowering& l, Value* to, Value* from) {
  const Args words = l.contents(from);
  if (words.empty() || l.contents(to).size() != words.size())
    return l.refuse({"it copies ", describe(*from)});
  l.set_contents(to, words);
  return true;
}

bool list(Lowering& l, const Instr& instr) {
  for (size_t i = 0; i < instr.args.size(); ++i) l.set_word(instr.results[0], 8 * i, l.get(instr.args[i]));
  return true;
}

// As `checked_index`.
Term checked_index(Lowering& l, const Instr& instr, Term length) {
  const Term index = l.get(instr.args[0]);
  const Term is_inside = (index >= 0) & (index < length);
  if (instr.args[1] == nullptr) {
    l.require(is_inside);
    return index;
  }
  l.require(is_inside | !l.get(instr.args[1]));
  return is_inside.choose(index, 0);
}

bool pick(Lowering& l, const Instr& instr) {
  const std::span<Value* const> choices = std::span(instr.args).subspan(2);
  const Kind kind = instr.results[0]->type.kind;
  const bool has_words =
      kind == Kind::Scalar || kind == Kind::Tile || kind == Kind::Tensor || kind == Kind::Pointer;
  if (choices.size() > kMaxChoices || !has_words)
    return l.refuse({"it chooses among ", choices.size(), " values"});
  const Term index = checked_index(l, instr, l.w(choices.size()));
  std::vector<Args> picks(l.contents(instr.results[0]).size(), Args{index});
  for (Value* choice : choices) {
    const Args words = l.contents(choice);
    for (size_t i = 0; i < picks.size(); ++i) picks[i].push_back(words.at(i));
  }
  Args picked;
  for (const Args& args : picks) picked.push_back(l.w.pure(kPick, args, Type::scalar(args[1]->dtype())));
  l.set_contents(instr.results[0], picked);
  return true;
}

bool yield(Lowering& l, const Instr& instr, Value* result) {
  l.set(instr.results[0], result);
  return true;
}

bool check_index(Lowering& l, const Instr& instr) {
  return yield(l, instr, checked_index(l, instr, l.get(instr.args[2])));
}

template <size_t Offset>
bool input(Lowering& l, const Instr& instr) {
  return yield(l, instr, l.w.input(Offset));
}

bool write_control(Lowering& l, uint64_t which, Term values) {
  l.w.assign(l.control_variable(), (l.w.read(l.control_variable()) & ~which) | (values & which));
  return true;
}

uint64_t named_bits(const Instr& instr) { return bit_range(instr.args[0]->integer, instr.args[1]->integer); }

SaturationBit named_saturation(const Instr& instr) {
  return saturation_bit(static_cast<SaturationFlagMode>(instr.args[0]->integer));
}

bool set_saturation(Lowering& l, const Instr& instr) {
  const SaturationBit bit = named_saturation(instr);
  const Term is_off = l.get(instr.args[1]).equals(0);
  return write_control(l, uint64_t{1} << bit.position,
                       bit.when_on ? is_off.choose(0, -1) : is_off.choose(-1, 0));
}

bool get_saturation(Lowering& l, const Instr& instr) {
  const SaturationBit bit = named_saturation(instr);
  return yield(l, instr, ((l.w.read(l.control_variable()) >> bit.position) & 1).equals(bit.when_on ? 1 : 0));
}

bool get_control(Lowering& l, const Instr& instr) {
  const int64_t first = instr.args[0]->integer;
  return yield(l, instr, (l.w.read(l.control_variable()) >> first) & (named_bits(instr) >> first));
}

// What only the reference machine reads is set when it repeats the scalar steps.
bool nothing(Lowering& /*l*/, const Instr& /*instr*/) { return true; }

// Output is rare in a hot program, and usually behind a condition.
bool unreached(Lowering& l, const Instr& /*instr*/) {
  l.require(l.w.boolean(false));
  return true;
}

const Rules kRules{
    {"assign", [](Lowering& l, const Instr& instr) { return copy(l, instr.args[0], instr.args[1]); }},
    {"copy", [](Lowering& l, const Instr& instr) { return copy(l, instr.results[0], instr.args[0]); }},
    {"list", list},
    {"pick", pick},
    {"index.check", check_index},
    {"tensor_list.check", check_index},
    {"get_block_idx", input<offsetof(RegionInputs, core)>},
    {"get_block_num", input<offsetof(RegionInputs, blocks)>},
    {"get_subblock_idx", input<offsetof(RegionInputs, subblock)>},
    {"get_subblock_num",
     [](Lowering& l, const Instr& instr) {
       return yield(l, instr, l.w(l.unit.source().is_mixed() ? 2 : 1));
     }},
    {"set_ctrl_spr",
     [](Lowering& l, const Instr& instr) {
       return write_control(l, named_bits(instr), l.get(instr.args[2]) << instr.args[0]->integer);
     }},
    {"reset_ctrl_spr",
     [](Lowering& l, const Instr& instr) {
       return write_control(l, named_bits(instr) & kWritableControlBits, l.w(ControlState::kResetWord));
     }},
    {"get_ctrl_spr", get_control},
    {"set_saturation_flag", set_saturation},
    {"get_saturation_flag", get_saturation},
    {"set_vec_mask", nothing},
    {"set_mask_norm", nothing},
    {"set_mask_count", nothing},
    {"system.dcci", nothing},
    {"tile.overwritten", nothing},
    {"printf", unreached},
    {"trap", unreached},
    {"dump_data", unreached},
    {"pto_assert",
     [](Lowering& l, const Instr& instr) {
       l.require(l.get(instr.args[0]));
       return true;
     }},
};

}  // namespace
}  // namespace pypto::opt
