#include "recording/flow/wiring.h"

#include "ir/operands.h"
#include "numeric/fixpipe.h"
#include "numeric/tile_kernels.h"
#include "recording/flow/arithmetic.h"
#include "recording/flow/probe.h"
#include "recording/numbers.h"

namespace pypto::recording {
namespace {

constexpr int64_t kMostKnownBits = int64_t{1} << 28;

void move_lanes(Wiring& wiring, Ports ports, int32_t to, int32_t from, uint32_t lanes) {
  const int64_t size = ports[to].row_bits();
  for (int64_t lane = 0; lane < ports[to].rows; ++lane) {
    if (((lanes >> lane) & 1U) != 0) wiring.add({to, from, lane * size, lane * size, size});
  }
}

// Where the tracer has added a port for what a cell held, the inactive lanes keep that. A branch keeps all.
void keep_lanes(Wiring& wiring, const Ran& ran, bool keeps_all) {
  for (int32_t i = 1; i < std::ssize(ran.ports); ++i) {
    const Port& out = ran.ports[i];
    const Port& old = ran.ports[i - 1];
    if (out.use != Use::Writes || out.is_memory() || !old.is_data() || old.operand != out.operand ||
        old.value != out.value)
      continue;
    const bool is_variable = out.space.area == Area::Cells && out.value->role == Role::Variable;
    move_lanes(wiring, ran.ports, i, i - 1, keeps_all && is_variable ? ~0U : ~ran.x.active);
  }
}

Wiring wire_assignment(const Ran& ran) {
  Wiring wiring;
  const int32_t from = ran.in(ran.x.step->arg_count - 1);
  if (from >= 0)
    move_lanes(wiring, ran.ports, ran.out(), from, ran.x.instr().results.empty() ? ran.x.active : ~0U);
  keep_lanes(wiring, ran, false);
  return wiring;
}

// A bias may be widened on its way, and an atomic store adds.
void transfer(Wiring& wiring, const Ran& ran, const Move& move) {
  const Port& out = ran.ports[move.to_port];
  const int64_t size = bits(ran.ports[move.from_port].dtype);
  Rule rule{.count = move.size / size, .out = ran.term(move.to_port), .terms = {ran.term(move.from_port)}};
  rule.out.first = move.to / size;
  rule.terms[0].first = move.from / size;
  combine_with_memory(ran, rule);
  const bool widens = out.value->type.space == MemorySpace::Bias && bits(out.dtype) != size;
  if (rule.stages.empty() && !widens) wiring.add(move);
  else wiring.rules.push_back(std::move(rule));
}

Wiring wire_transfer(const Ran& ran) {
  Wiring wiring;
  if (ran.out() < 0) return wiring;
  const size_t target = ran.ports[ran.out()].operand;
  int32_t to = ran.out();
  int64_t written = 0;
  for (int32_t from = 0; from < std::ssize(ran.ports); ++from) {
    const Port& source = ran.ports[from];
    for (int64_t read = 0; source.is_data() && source.operand != target && read < source.size;) {
      for (;
           to < std::ssize(ran.ports) && (ran.ports[to].use != Use::Writes || written == ran.ports[to].size);
           ++to)
        written = 0;
      if (to == std::ssize(ran.ports)) return wiring;
      const int64_t size = std::min(source.size - read, ran.ports[to].size - written);
      transfer(wiring, ran, {to, from, written, read, size});
      read += size;
      written += size;
    }
  }
  return wiring;
}

Wiring wire_element(const Ran& ran) {
  Wiring wiring;
  const bool loads = !ran.x.instr().results.empty();
  const int32_t memory = loads ? ran.in(0) : ran.out(0);
  const int32_t cell = loads ? ran.out() : ran.in();
  const int64_t size = bits(ran.x.dtype(0));
  int64_t row = 0;
  for (uint32_t lanes = memory >= 0 ? ran.ports[memory].lanes : 0; lanes != 0;
       lanes &= lanes - 1, row += size) {
    const int64_t lane = std::countr_zero(lanes) * size;
    wiring.add(loads ? Move{cell, memory, lane, row, size} : Move{memory, cell, row, lane, size});
  }
  keep_lanes(wiring, ran, false);
  return wiring;
}

// The parts of a result, each of which depends only on the same part of the operands.
int64_t independent_parts(const Ran& ran, const Port& out) {
  if (ran.x.op().flow == Flow::RowReduce) return 1;
  if (out.kind() == Kind::Register && ran.x.op().flow == Flow::Lanewise) return out.size / bits(out.dtype);
  const bool joins_masks = std::ranges::all_of(
      ran.ports, [](const Port& port) { return port.use == Use::Steers || port.kind() == Kind::Mask; });
  return joins_masks ? out.size : out.rows;
}

Wiring wire_opaque(const Ran& ran) {
  Wiring wiring;
  for (int32_t i = 0; i < std::ssize(ran.ports); ++i) {
    const Port& out = ran.ports[i];
    if (out.use != Use::Writes) continue;
    Rule rule{.count = independent_parts(ran, out), .out = ran.term(i), .is_opaque = true};
    rule.out.bits = out.size / rule.count;
    for (int32_t k = 0; k < std::ssize(ran.ports); ++k) {
      const Port& in = ran.ports[k];
      if (!in.is_data()) continue;
      Term& term = rule.terms.emplace_back(ran.term(k));
      term.step = in.rows == rule.count || (!in.is_memory() && in.size == out.size) ? 1 : 0;
      term.bits = term.step == 0 ? in.size : in.size / rule.count;
    }
    wiring.rules.push_back(std::move(rule));
  }
  return wiring;
}

// A sort of runs takes its indices as an operand, and a merge of groups their length.
Rule ranking(const Ran& ran) {
  constexpr int64_t kRecordBits = 64;
  const Port& out = ran.ports[ran.out(0)];
  const bool sorts_runs = ran.in(2) >= 0 && is_integer(ran.ports[ran.in(2)].dtype);
  int64_t group = sorts_runs ? kSortRun * kRecordBits : out.size;
  if (ran.x.value(2).is(Kind::Scalar))
    group = 4 * (ran.x.integer(2) * bits(out.dtype) / kRecordBits) * kRecordBits;
  Rule rule{
      .form = Rule::Form::Ranking, .count = out.size / group, .out = ran.term(ran.out(0)), .is_opaque = true};
  rule.out.bits = group;
  for (int32_t i = 0; i < std::ssize(ran.ports); ++i) {
    const Port& in = ran.ports[i];
    if (!in.is_data() || !is_float(in.dtype)) continue;
    Term& keys = rule.terms.emplace_back(ran.term(i));
    keys.step = sorts_runs ? 1 : kRecordBits / keys.bits;
    const int64_t length = in.row_bits() / keys.bits / keys.step;
    const int64_t groups = rule.count / in.rows;
    keys.starts = listed(rule.count + 1,
                         [&](int64_t k) { return k / groups * length + k % groups * group / kRecordBits; });
  }
  return rule;
}

// In place of a list, if that will do.
void use_step(Term& term) {
  if (term.list.size() < 2) return;
  const int64_t step = term.list[1] - term.list[0];
  const auto differs = [&](int32_t a, int32_t b) { return b - a != step; };
  if (std::ranges::adjacent_find(term.list, differs) != term.list.end()) return;
  term.first = term.list[0];
  term.step = step;
  term.list = {};
}

// Nothing if the wiring depends on more than an instruction's cells and the sizes of its ports.
std::optional<uint64_t> key_of(const Exec& x, const Facts& facts, Ports ports) {
  const bool is_probed = facts.shape == Shape::Probed;
  if (facts.shape == Shape::Sort || facts.shape == Shape::Fixpipe || (is_probed && x.instr().pipe))
    return std::nullopt;
  uint64_t key = mix(mix(0, reinterpret_cast<uintptr_t>(&x.instr())), x.control->word);
  if (facts.shape != Shape::Scalars) key = mix(key, x.active);
  for (const Port& port : ports) {
    key = mix(key, port.size ^ port.rows << 24 ^ uint64_t{port.lanes} << 32);
    if (port.use == Use::Steers && (is_probed || port.kind() == Kind::Mask) && !port.bytes.empty())
      key = mix(key, digest(port.bytes.data(), std::ssize(port.bytes)));
    if (facts.shape == Shape::Atomic && port.is_indexed) return std::nullopt;
    if (port.is_memory() && port.kind() == Kind::Tile) {
      const Tile& tile = x.tile(port.operand);
      key = is_probed ? mix(key, tile.address) : mix(mix(key, tile.rows), tile.cols);
    }
  }
  for (size_t arg = 0; is_probed && arg < x.step->arg_count; ++arg) {
    if (x.has(arg) && x.value(arg).is(Kind::Scalar) && !x.value(arg).is_constant() &&
        use_of(x.instr(), arg) == Use::Steers)
      key = mix(key, digest(x.cell(arg), width(x.dtype(arg)) * x.lanes));
  }
  // Whether a compare-and-swap succeeds depends on the data.
  const bool swaps = facts.shape == Shape::Atomic && x.has(3);
  return swaps ? std::nullopt : std::optional(key);
}

}  // namespace

Range Move::pieces_in(Range bits) const {
  if (bits.end <= to) return {};
  if (count == 1) return {0, bits.first < to + size ? 1 : 0};
  return {std::max<int64_t>(bits.first - to, 0) / to_step, std::min(count, ceil_div(bits.end - to, to_step))};
}

Range Rule::part(size_t term, int64_t result) const {
  if (form == Form::Lanes || (form == Form::Product && term == kAddend)) return {result, result + 1};
  if (form != Form::Product) return {terms[term].starts[result], terms[term].starts[result + 1]};
  const int64_t line = term == kLeft || term == kLeftScales ? result / columns : result % columns;
  return {line * depth, (line + 1) * depth};
}

void Wiring::add(const Move& move) {
  Move* last = moves.empty() ? nullptr : &moves.back();
  if (last != nullptr && last->to_port == move.to_port && last->from_port == move.from_port &&
      last->to + last->size == move.to && last->from + last->size == move.from)
    last->size += move.size;
  else moves.push_back(move);
}

void Wiring::compact() {
  std::vector<Move> joined;
  for (const Move& move : moves) {
    Move* last = joined.empty() ? nullptr : &joined.back();
    const bool is_alike = last != nullptr && last->to_port == move.to_port &&
                          last->from_port == move.from_port && last->size == move.size && move.to > last->to;
    if (is_alike && last->count == 1) {
      last->to_step = move.to - last->to;
      last->from_step = move.from - last->from;
    }
    if (is_alike && last->target(last->count).first == move.to && last->source(last->count) == move.from)
      ++last->count;
    else joined.push_back(move);
  }
  moves = std::move(joined);
}

double read_element(const Term& term, const Port& port, int64_t index) {
  constexpr int kOffsetShift = 37;
  constexpr int kOffsetBits = 9;
  const int64_t bit = index * term.bits;
  const Byte* bytes = port.bytes.data();
  if (term.field == Term::Field::Multiplier) return load<float>(bytes + bit / 8);
  if (term.field == Term::Field::Lowest)
    return !port.is_memory() || (load<uint64_t>(bytes, index) & kSignedOutputBit) != 0 ? INT8_MIN : 0;
  if (term.field == Term::Field::Offset) {
    const int64_t extended = term.dtype == DType::Int32 ? load<int32_t>(bytes, index) : 0;
    const uint64_t word = term.bits == 64 ? load<uint64_t>(bytes, index) : extended;
    return static_cast<double>(static_cast<int64_t>(word << (64 - kOffsetShift - kOffsetBits)) >>
                               (64 - kOffsetBits));
  }
  if (term.bits == 1 || port.kind() == Kind::Mask) return (bytes[bit / 8] >> (bit % 8)) & 1;
  return decode_one(term.dtype, bytes, index);
}

int32_t find_port(Ports ports, Use use, size_t operand) {
  for (int32_t i = 0; i < std::ssize(ports); ++i) {
    if (ports[i].use == use && (operand == Port::kNoOperand || ports[i].operand == operand)) return i;
  }
  return -1;
}

void cut_evenly(Term& term, int64_t results, int64_t length) {
  term.starts = listed(results + 1, [&](int64_t k) { return k * length; });
}

Wirer::Wirer() : probe_(std::make_unique<Probe>()) {}
Wirer::~Wirer() = default;

Wiring Wirer::wire_sort(const Exec& x, Ports ports, const SortKeys& keys) {
  return probe_->sorted(x, ports, keys);
}

Wiring Wirer::build(const Exec& x, const Facts& facts, Ports ports) {
  const Ran ran{x, facts, ports};
  Wiring wiring;
  switch (facts.shape) {
    case Shape::Assignment: return wire_assignment(ran);
    case Shape::Transfer: return wire_transfer(ran);
    case Shape::Element: return wire_element(ran);
    case Shape::Probed: return probe_->moves(x, ports);
    case Shape::Fill: return wire_fill(ran);
    case Shape::Scalars: return wire_scalars(ran);
    case Shape::Formula: return wire_formula(ran);
    case Shape::TileComparison: return wire_tile_comparison(ran);
    case Shape::RegisterLanes: return wire_register_lanes(ran);
    case Shape::RegisterConversion: return wire_register_conversion(ran);
    case Shape::TileReduction: return wire_tile_reduction(ran);
    case Shape::RegisterReduction: return wire_register_reduction(ran);
    case Shape::WarpReduction: return wire_warp_reduction(ran);
    case Shape::Atomic: return wire_atomic(ran);
    case Shape::Product: return wire_product(ran);
    case Shape::Fixpipe: return wire_fixpipe(ran, probe_->drained(x, ports));
    case Shape::Control: keep_lanes(wiring, ran, true); return wiring;
    case Shape::Sort:
      wiring = wire_sort(x, ports, [](const Port& port) {
        std::vector<double> keys(port.size / bits(port.dtype));
        decode(port.dtype, port.bytes.data(), std::ssize(keys), keys.data());
        return keys;
      });
      wiring.rules.push_back(ranking(ran));
      return wiring;
    default: return wire_opaque(ran);
  }
}

const std::shared_ptr<const Wiring>& Wirer::wire(const Exec& x, const Facts& facts, Ports ports) {
  const std::optional<uint64_t> key = key_of(x, facts, ports);
  if (const auto found = key ? known_.find(*key) : known_.end(); found != known_.end()) return found->second;
  Wiring wiring = build(x, facts, ports);
  wiring.compact();
  for (Rule& rule : wiring.rules) std::ranges::for_each(rule.terms, use_step);
  latest_ = std::make_shared<const Wiring>(std::move(wiring));
  if (!key) return latest_;
  for (const Port& port : ports) known_bits_ += std::max(port.size, kPageBits);
  if (known_bits_ > kMostKnownBits) {
    known_.clear();
    known_bits_ = 0;
  }
  return known_[*key] = latest_;
}

}  // namespace pypto::recording
