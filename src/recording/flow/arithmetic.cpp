#include "recording/flow/arithmetic.h"

#include "numeric/lane_function.h"
#include "numeric/masks.h"
#include "numeric/product.h"
#include "numeric/shuffles.h"
#include "ops/memory/transfer.h"
#include "ops/simt/instructions.h"
#include "ops/tile/formula.h"
#include "ops/tile/reduce.h"
#include "ops/vf/instructions.h"
#include "recording/numbers.h"

namespace pypto::recording {
namespace {

using Form = Rule::Form;

Wiring only(Rule rule) {
  Wiring wiring;
  if (rule.count > 0) wiring.rules.push_back(std::move(rule));
  return wiring;
}

Term repeated(Term term) {
  term.step = 0;
  return term;
}

int64_t row_length(const Port& port) { return port.row_bits() / bits(port.dtype); }

// Element (i, j) of a result with so many columns goes with `i * row_step + j % period`.
void spread(Term& term, int64_t count, int64_t cols, int64_t row_step, int64_t period) {
  if (row_step != cols || period != cols)
    term.list = listed(count, [&](int64_t k) { return k / cols * row_step + k % cols % period; });
}

Term formula_input(const Ran& ran, const tiles::Formula::Input& input, int32_t port, tiles::Spread how,
                   tiles::Extent extent) {
  using enum tiles::Spread;
  if (how == Constant)
    return {.step = 0, .literal = decode_one(input.dtype, reinterpret_cast<const Byte*>(&input.constant), 0)};
  Term term = ran.term(port);
  if (how == Scalar) return repeated(term);
  const int64_t length = row_length(ran.ports[port]);
  spread(term, extent.rows * extent.cols, extent.cols, how == ColumnValue ? 0 : length,
         std::min(length, extent.cols));
  return term;
}

// Empty if the mask is omitted.
std::span<const Byte> mask_of(const Ran& ran, size_t operand) {
  const int32_t port = find_port(ran.ports, Use::Steers, operand);
  return port >= 0 ? ran.ports[port].bytes : std::span<const Byte>();
}

template <class Bit>
std::vector<int32_t> enabled_lanes(std::span<const Byte> mask, int64_t count, const Bit& bit_of) {
  std::vector<int32_t> lanes;
  for (int32_t lane = 0; lane < count; ++lane) {
    if (mask.empty() || mask_bit(mask.data(), bit_of(lane))) lanes.push_back(lane);
  }
  return lanes;
}

std::vector<int32_t> lanes_in(uint32_t lanes) {
  std::vector<int32_t> list;
  list.reserve(std::popcount(lanes));
  for (; lanes != 0; lanes &= lanes - 1) list.push_back(std::countr_zero(lanes));
  return list;
}

// Null for those that replace the element, or work on its bits.
const Meaning* join_of(AtomicKind kind) {
  constexpr std::string_view kJoins[] = {"add", "sub", "max_number", "min_number"};
  return kind <= AtomicKind::Min ? &meaning_of(kJoins[static_cast<size_t>(kind)]) : nullptr;
}

// The lanes of an atomic, one after another. `Row` counts the active ones.
class AtomicLanes {
 public:
  explicit AtomicLanes(const Ran& ran)
      : ran_(ran),
        is_scalar_(ran.x.op().has(Trait::ScalarAtomic)),
        kind_(is_scalar_ ? static_cast<AtomicKind>(ran.x.op().variant) : ran.x.plan<AtomicKind>()),
        old_(ran.in(0)),
        operand_(ran.in(is_scalar_ ? ran.x.step->arg_count - 1 : 2)),
        lanes_(lanes_in(ran.ports[old_].lanes)),
        size_(bits(ran.ports[old_].dtype)) {
    addresses_.reserve(lanes_.size());
    for (const Range range : ran.ports[old_].ranges) {
      for (int64_t at = range.first; at < range.end; at += size_) addresses_.push_back(at);
    }
  }

  // What each lane leaves in memory, or else what it finds there.
  void wire(Wiring& wiring, int32_t port, bool leaves) const {
    Rule rule{.form = Form::Fold, .out = ran_.term(port), .terms = {ran_.term(old_), ran_.term(operand_)}};
    rule.stages = {{join_of(kind_)}};
    rule.is_opaque = rule.stages[0].meaning == nullptr;
    std::vector<int32_t> applied;
    rule.out.list.reserve(lanes_.size());
    for (Term& term : rule.terms) {
      term.list.reserve(lanes_.size());
      term.starts.reserve(lanes_.size() + 1);
      term.starts.push_back(0);
    }
    for (int32_t row = 0; row < std::ssize(lanes_); ++row) {
      const int32_t at = leaves ? row : lanes_[row];
      if (leaves && std::count(addresses_.begin() + row, addresses_.end(), addresses_[row]) > 1) continue;
      find_applied(row, leaves ? row + 1 : row, applied);
      if (applied.empty()) {
        wiring.add({port, old_, at * size_, row * size_, size_});
      } else if (kind_ == AtomicKind::Exch || kind_ == AtomicKind::Cas) {
        wiring.add({port, operand_, at * size_, applied.back() * size_, size_});
      } else {
        ++rule.count;
        rule.out.list.push_back(at);
        rule.terms[0].list.push_back(row);
        rule.terms[1].list.insert(rule.terms[1].list.end(), applied.begin(), applied.end());
        for (Term& term : rule.terms) term.starts.push_back(static_cast<int32_t>(term.list.size()));
      }
    }
    if (rule.count > 0) wiring.rules.push_back(std::move(rule));
  }

 private:
  // Those before row `end` that changed the element of `row`.
  void find_applied(int32_t row, int32_t end, std::vector<int32_t>& applied) const {
    applied.clear();
    for (int32_t other = 0; other < end; ++other) {
      if (addresses_[other] == addresses_[row] && succeeds(lanes_[other])) applied.push_back(lanes_[other]);
    }
  }

  bool succeeds(int32_t lane) const {
    const int64_t at = lane * size_ / 8;
    return kind_ != AtomicKind::Cas ||
           std::memcmp(ran_.x.result() + at, &ran_.ports[ran_.in(is_scalar_ ? 2 : 3)].bytes[at], size_ / 8) ==
               0;
  }

  const Ran& ran_;
  bool is_scalar_;
  AtomicKind kind_;
  int32_t old_;
  int32_t operand_;
  std::vector<int32_t> lanes_;
  int64_t size_;
  std::vector<int64_t> addresses_;
};

int32_t port_in(const Ran& ran, MemorySpace space) {
  const auto found = std::ranges::find_if(ran.ports, [&](const Port& port) {
    return port.is_data() && port.is_memory() && port.value->type.space == space;
  });
  return found != ran.ports.end() ? static_cast<int32_t>(found - ran.ports.begin()) : -1;
}

Term factor(const Ran& ran, int32_t port, int64_t lines, int64_t depth) {
  Term term = ran.term(port);
  const int64_t block = kBlockBytes * 8 / term.bits;
  term.list = listed(lines * depth, [&](int64_t i) {
    return (i % depth / block * round_up(lines, kBoxLines) + i / depth) * block + i % depth % block;
  });
  return term;
}

Term scales(const Ran& ran, int32_t port, int64_t lines, int64_t depth) {
  Term term = ran.term(port);
  term.list = listed(lines * depth, [&](int64_t i) {
    return scale_position(i / depth, i % depth / kScaleGroup, scale_groups(depth));
  });
  return term;
}

void apply(Rule& rule, const Meaning& meaning, std::optional<Term> second = {}) {
  const uint8_t first = rule.stages.empty() ? 0 : Stage::kPrevious;
  rule.stages.push_back({&meaning, {first, second ? static_cast<uint8_t>(rule.terms.size()) : first, first}});
  if (second) rule.terms.push_back(std::move(*second));
}

// The scaled sum is cut to nine bits before its offset is added. A word without the signed bit gives no
// negatives.
void quantise(Rule& rule, Term words) {
  apply(rule, integral_meaning(Rounding::NearestEven));
  apply(rule, meaning_of("max"), Term{.step = 0, .literal = -256});
  apply(rule, meaning_of("min"), Term{.step = 0, .literal = 255});
  words.field = Term::Field::Offset;
  apply(rule, meaning_of("add"), words);
  words.field = Term::Field::Lowest;
  if (rule.out.dtype == DType::Int8) apply(rule, meaning_of("max"), words);
}

// Takes the quantisation words out of the rule, if it has any.
std::optional<Term> take_words(const Ran& ran, Rule& rule) {
  if (rule.terms.size() > 1) {
    Term words = std::move(rule.terms.back());
    rule.terms.pop_back();
    return words;
  }
  for (int32_t i = 0; i < std::ssize(ran.ports); ++i) {
    if (ran.ports[i].is_data() && !ran.ports[i].is_memory()) return repeated(ran.term(i));
  }
  return std::nullopt;
}

}  // namespace

Rule Ran::rule_for(int32_t port, Rule::Form form) const {
  return {.form = form,
          .count = ports[port].size / bits(ports[port].dtype),
          .out = term(port),
          .stages = facts.stages};
}

Wiring wire_fill(const Ran& ran) {
  Wiring wiring;
  for (int32_t i = 0; i < std::ssize(ran.ports); ++i) {
    if (ran.ports[i].use != Use::Writes) continue;
    wiring.rules.push_back(ran.rule_for(i));
    wiring.rules.back().terms = {repeated(ran.term(ran.in()))};
  }
  return wiring;
}

Wiring wire_scalars(const Ran& ran) {
  Rule rule = ran.rule_for(ran.out());
  for (int32_t i = 0; i < std::ssize(ran.ports); ++i) {
    if (ran.ports[i].is_data()) rule.terms.push_back(ran.term(i));
  }
  return only(std::move(rule));
}

// The operations that combine only where both sources are valid go on to copy the margins.
Wiring wire_formula(const Ran& ran) {
  const auto& formula = ran.x.plan<tiles::Formula>();
  std::vector<int32_t> accesses;
  for (int32_t i = 0; i < std::ssize(ran.ports); ++i) {
    if (ran.ports[i].is_memory()) accesses.push_back(i);
  }
  auto next = accesses.begin();
  const int32_t out = ran.out();
  const auto tiles = std::ranges::count_if(formula.inputs, [](const tiles::Formula::Input& input) {
    return input.spread != tiles::Spread::Scalar && input.spread != tiles::Spread::Constant;
  });
  Wiring wiring;
  if (std::ranges::find(accesses, out) - next == tiles) {
    Rule rule = ran.rule_for(out);
    const int64_t length = row_length(ran.ports[out]);
    const tiles::Extent extent{ran.ports[out].rows, std::min(length, ran.x.tile(formula.governing).cols)};
    const bool swaps = formula.may_swap && tiles::valid_shape(ran.x, formula.inputs[0].arg) != extent &&
                       tiles::valid_shape(ran.x, formula.inputs[1].arg) == extent;
    rule.count = extent.rows * extent.cols;
    spread(rule.out, rule.count, extent.cols, length, extent.cols);
    for (const tiles::Formula::Input& input : formula.inputs) {
      const bool is_tile = input.spread != tiles::Spread::Scalar && input.spread != tiles::Spread::Constant;
      rule.terms.push_back(formula_input(ran, input, is_tile ? *next++ : ran.in(input.arg),
                                         swaps ? input.swapped : input.spread, extent));
    }
    wiring = only(std::move(rule));
    ++next;
  }
  for (; accesses.end() - next >= 2; next += 2) wiring.add({next[1], next[0], 0, 0, ran.ports[*next].size});
  return wiring;
}

Wiring wire_tile_comparison(const Ran& ran) {
  const Port& left = ran.ports[ran.in(1)];
  Rule rule = ran.rule_for(ran.out());
  rule.count = left.size / bits(left.dtype);
  rule.out.dtype = DType::Bool;
  rule.out.bits = 1;
  spread(rule.out, rule.count, row_length(left), ran.ports[ran.out()].row_bits(), row_length(left));
  rule.terms = {ran.term(ran.in(1)), ran.term(ran.in(2))};
  if (!ran.ports[ran.in(2)].is_memory()) rule.terms[1].step = 0;
  return only(std::move(rule));
}

Wiring wire_tile_reduction(const Ran& ran) {
  const Port& source = ran.ports[ran.in()];
  const int64_t cols = row_length(source);
  const bool locates = tiles::finds_positions(ran.x.op());
  Rule rule = ran.rule_for(ran.out(), locates ? Form::Position : Form::Fold);
  Term& term = rule.terms.emplace_back(ran.term(ran.in()));
  const bool by_row = ran.x.op().flow == Flow::RowReduce;
  if (!by_row)
    term.list =
        listed(source.rows * cols, [&](int64_t k) { return k % source.rows * cols + k / source.rows; });
  cut_evenly(term, rule.count, by_row ? cols : source.rows);
  return only(std::move(rule));
}

Wiring wire_register_lanes(const Ran& ran) {
  const LaneKernel& kernel = *ran.x.instr().lanes;
  const int64_t size = width(kernel.dtype);
  const std::span<const Byte> mask = mask_of(ran, vf::Lanes::Mask);
  std::vector<int32_t> lanes =
      enabled_lanes(mask, kRegisterBytes / size, [&](int64_t lane) { return lane * size; });
  Rule rule = ran.rule_for(ran.out());
  rule.count = std::ssize(lanes);
  rule.out = term_of(ran.out(), kernel.result);
  if (kernel.result == DType::Bool) rule.out.bits = size;
  if (rule.count < kRegisterBytes / size) rule.out.list = std::move(lanes);
  for (int i = 0; i < kernel.arity; ++i) {
    Term& term = rule.terms.emplace_back(term_of(ran.in(i), kernel.dtype));
    if (ran.x.has(i) && ran.x.value(i).is(Kind::Register)) term.list = rule.out.list;
    else term.step = 0;
  }
  Wiring wiring = only(std::move(rule));
  for (int64_t at = 0; ran.x.has(vf::Lanes::Old) && !mask.empty() && at < kRegisterBytes; at += size) {
    if (!mask_bit(mask.data(), at)) wiring.add({ran.out(), ran.in(vf::Lanes::Old), at * 8, at * 8, size * 8});
  }
  return wiring;
}

Wiring wire_register_conversion(const Ran& ran) {
  const auto& placement = ran.x.plan<Placement>();
  Rule rule = ran.rule_for(ran.out());
  Term& source = rule.terms.emplace_back(ran.term(ran.in(vf::Convert::Source)));
  const bool widens = source.bits < rule.out.bits;
  Term& narrow = widens ? source : rule.out;
  Term& wide = widens ? rule.out : source;
  const int64_t per_slot = placement.slot * 8 / wide.bits;
  wide.list = enabled_lanes(
      mask_of(ran, vf::Convert::Mask), kRegisterBytes * 8 / wide.bits,
      [&](int64_t lane) { return lane / per_slot * placement.slot + (widens ? placement.offset : 0); });
  rule.count = std::ssize(wide.list);
  narrow.list = listed(rule.count, [&](int64_t i) {
    return (wide[i] / per_slot * placement.slot + placement.offset) * 8 / narrow.bits + wide[i] % per_slot;
  });
  return only(std::move(rule));
}

Wiring wire_register_reduction(const Ran& ran) {
  Rule rule = ran.rule_for(ran.out(), Form::Fold);
  Term& term = rule.terms.emplace_back(ran.term(ran.in(vf::Reduce::Source)));
  const int64_t size = term.bits / 8;
  const bool per_block = ran.x.value(vf::Reduce::PerBlock).integer != 0;
  const int64_t group = (per_block ? kBlockBytes : kRegisterBytes) / size;
  term.list = enabled_lanes(mask_of(ran, vf::Reduce::Mask), kRegisterBytes / size,
                            [&](int64_t lane) { return lane * size; });
  for (int32_t i = 0; i < std::ssize(term.list); ++i) {
    if (i > 0 && term[i] / group == term[i - 1] / group) continue;
    rule.out.list.push_back(static_cast<int32_t>(term[i] / group));
    term.starts.push_back(i);
  }
  rule.count = std::ssize(term.starts);
  term.starts.push_back(static_cast<int32_t>(term.list.size()));
  Wiring wiring = only(rule);
  if (rule.count == 0 || per_block || rule.stages[0].meaning->role != Meaning::Role::Chooses) return wiring;
  rule.form = Form::Position;
  rule.out = term_of(ran.out(), unsigned_of_width(size));
  rule.out.first = 1;
  wiring.rules.push_back(std::move(rule));
  return wiring;
}

Wiring wire_warp_reduction(const Ran& ran) {
  Rule rule = ran.rule_for(ran.out(), Form::Fold);
  const std::vector<int32_t> lanes = lanes_in(ran.x.active);
  Term& term = rule.terms.emplace_back(ran.term(ran.in()));
  term.list = listed(rule.count * std::ssize(lanes), [&](int64_t k) { return lanes[k % lanes.size()]; });
  cut_evenly(term, rule.count, std::ssize(lanes));
  return only(std::move(rule));
}

Wiring wire_atomic(const Ran& ran) {
  Wiring wiring;
  if (ran.in(0) < 0) return wiring;
  const AtomicLanes lanes(ran);
  lanes.wire(wiring, ran.out(0), true);
  if (const int32_t result = ran.out(ran.x.step->arg_count); result >= 0) lanes.wire(wiring, result, false);
  return wiring;
}

Wiring wire_product(const Ran& ran) {
  const int32_t left = port_in(ran, MemorySpace::Left);
  const int32_t right = port_in(ran, MemorySpace::Right);
  const int32_t bias = port_in(ran, MemorySpace::Bias);
  // Whole boxes are computed, but a bias is read for the valid columns only.
  const int64_t rows = round_up(ran.x.tile(ran.ports[left].operand).rows, kBoxLines);
  Rule rule = ran.rule_for(ran.out(), Form::Product);
  rule.depth = ran.x.tile(ran.ports[left].operand).cols;
  const int64_t cols = rule.columns =
      round_up(ran.x.tile(ran.ports[right].operand).cols, bias >= 0 ? 1 : kBoxLines);
  rule.count = rows * cols;
  rule.out.list = listed(rule.count, [&](int64_t i) {
    return (i % cols / kBoxLines * round_up(rows, kBoxLines) + i / cols) * kBoxLines + i % cols % kBoxLines;
  });
  Term addend{.step = 0};
  if (const int32_t sums = port_in(ran, MemorySpace::Acc); sums >= 0) {
    addend = ran.term(sums);
    addend.list = rule.out.list;
  } else if (bias >= 0) {
    addend = ran.term(bias);
    spread(addend, rule.count, cols, 0, cols);
  }
  rule.terms = {factor(ran, left, rows, rule.depth), factor(ran, right, cols, rule.depth), std::move(addend)};
  if (const int32_t port = port_in(ran, MemorySpace::ScaleLeft); port >= 0) {
    rule.terms.push_back(scales(ran, port, rows, rule.depth));
    rule.terms.push_back(scales(ran, port_in(ran, MemorySpace::ScaleRight), cols, rule.depth));
  }
  return only(std::move(rule));
}

Wiring wire_fixpipe(const Ran& ran, std::vector<Rule> drained) {
  const bool rectifies = std::ranges::any_of(ran.x.instr().args, [](const Value* arg) {
    return arg != nullptr && arg->enumeration == &definition(ReluPreMode{});
  });
  for (Rule& rule : drained) {
    std::optional<Term> words = take_words(ran, rule);
    if (rectifies) apply(rule, meaning_of("relu"));
    if (words) {
      words->field = Term::Field::Multiplier;
      apply(rule, meaning_of("mul"), words);
    }
    if (words && kInt8s.contains(rule.out.dtype)) quantise(rule, *words);
    combine_with_memory(ran, rule);
  }
  return {.rules = std::move(drained)};
}

void combine_with_memory(const Ran& ran, Rule& rule) {
  const int32_t before = rule.out.port - 1;
  const Port& out = ran.ports[rule.out.port];
  if (out.space.area != Area::Global || before < 0 || !ran.ports[before].is_data() ||
      ran.ports[before].operand != out.operand)
    return;
  Term old = rule.out;
  old.port = before;
  const Meaning* join = meaning_of(*combiner(ran.x, ran.x.option<AtomicType>(transfer::kAtomic)));
  apply(rule, *join, std::move(old));
}

}  // namespace pypto::recording
