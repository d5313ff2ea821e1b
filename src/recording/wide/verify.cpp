#include "recording/wide/verify.h"

#include "recording/flow/tracer.h"
#include "recording/numbers.h"
#include "recording/wide/rules.h"

namespace pypto::recording {
namespace {

bool bit_at(const Port& port, int64_t bit) { return ((port.bytes[bit / 8] >> (bit % 8)) & 1) != 0; }

class Verifier final : public Tracer {
 public:
  bool is_thread_safe() const override { return false; }

  std::set<std::string> found;

 private:
  void took_effect(const Effect& effect) override {
    effect_ = &effect;
    const Wiring& wiring = *effect.wiring();
    covered_.clear();
    for (const Port& port : effect.ports) covered_.emplace_back(port.use == Use::Writes ? port.size : 0);
    for (const Move& move : wiring.moves) verify(move);
    for (const Rule& rule : wiring.rules) verify(rule);
    // These also write padding, identities, or a place twice.
    constexpr std::array kExempt{Shape::Control, Shape::Product, Shape::Atomic, Shape::Sort,
                                 Shape::RegisterReduction};
    if (std::ranges::count(kExempt, effect.facts.shape) != 0 ||
        std::ranges::none_of(effect.ports, &Port::is_data))
      return;
    for (size_t port = 0; port < covered_.size(); ++port) {
      const Port& own = effect.ports[port];
      const bool may_pad = own.is_memory() && own.value->type.pad > TilePad::zero;
      for (int64_t bit = 0;
           !own.bytes.empty() && !may_pad && own.rows != kWarpSize && bit < std::ssize(covered_[port]);
           ++bit) {
        if (!covered_[port][bit] && bit_at(own, bit)) return complain("writes bits that come from nowhere");
      }
    }
  }

  void verify(const Move& move) {
    const Port& to = effect_->ports[move.to_port];
    const Port& from = effect_->ports[move.from_port];
    for (int64_t piece = 0; piece < move.count; ++piece) {
      for (int64_t i = 0, bit = move.target(piece).first; i < move.size; ++i, ++bit) {
        covered_[move.to_port].at(bit) = true;
        const bool has_bytes = !to.bytes.empty() && !from.bytes.empty() && to.dtype != DType::Bool;
        if (has_bytes && bit_at(to, bit) != bit_at(from, move.source(piece) + i))
          return complain("moves other bits");
      }
    }
  }

  WideOperand operand(const Rule& rule, size_t index) {
    const Term& term = rule.terms[index];
    const int64_t length = series_length(rule, index);
    double* values = scratch_.filled(length, term.literal);
    for (int64_t i = 0; term.port != Term::kLiteral && i < length; ++i)
      values[i] = read_element(term, effect_->ports[term.port], term[i]);
    return {values, scratch_.zeros(length)};
  }

  void verify(const Rule& rule) {
    for (int64_t k = 0; k < rule.count && rule.form != Rule::Form::Ranking; ++k)
      std::fill_n(covered_[rule.out.port].begin() + rule.out.bits_of(k).first, rule.out.bits, true);
    const auto has_floats = [](const Term& term) { return is_float(term.dtype); };
    if (rule.is_opaque && rule.form != Rule::Form::Ranking && std::ranges::any_of(rule.terms, has_floats))
      complain("has no exact meaning");
    if (rule.is_opaque || rule.count == 0) return;
    scratch_.reset();
    std::vector<WideOperand> terms;
    for (size_t i = 0; i < rule.terms.size(); ++i) terms.push_back(operand(rule, i));
    const WideOperand wide = evaluate(rule, effect_->ports, terms, false, scratch_);
    const NumberFormat format = format_of(rule.out.dtype);
    const bool is_coarse = effect_->facts.shape == Shape::Fixpipe || rule.form == Rule::Form::Product;
    for (int64_t k = 0; k < rule.count; ++k) {
      const double exact = wide.exact[k];
      const double actual = read_element(rule.out, effect_->ports[rule.out.port], rule.out[k]);
      const double step =
          format.roundoff > 0 ? 8 * half_ulp(format, exact) + format.smallest_normal : (is_coarse ? 1 : 0);
      const double allowed =
          step + 64 * std::sqrt(wide.variance[k]) + (is_coarse ? std::fabs(exact) / 256 : 0);
      const bool is_ordinary = exact >= format.lowest && exact <= format.largest && std::isfinite(actual);
      if (is_ordinary && std::fabs(exact - actual) > allowed && are_ordinary(rule, terms, k))
        return complain(cat({"gives ", actual, ", not ", exact}));
    }
  }

  // Operations differ in what they make of the others.
  static bool are_ordinary(const Rule& rule, std::span<const WideOperand> terms, int64_t result) {
    for (size_t i = 0; i < terms.size(); ++i) {
      const Range part = rule.part(i, result);
      const NumberFormat format = format_of(rule.terms[i].dtype);
      for (const double value : std::span(terms[i].exact + part.first, part.size())) {
        if (!(std::fabs(value) < (format.roundoff > 0 ? std::sqrt(format.largest) : 0x1p26)) ||
            (value != 0 && std::fabs(value) < format.smallest_normal))
          return false;
      }
    }
    return true;
  }

  void complain(const std::string& what) {
    const Location& place = effect_->x.module().at(effect_->x.instr().location);
    if (complained_.insert(&effect_->x.instr()).second)
      found.insert(cat({effect_->x.op().spelling(), " on line ", place.line, " ", what}));
  }

  const Effect* effect_ = nullptr;
  std::vector<std::vector<bool>> covered_;  // by port
  std::set<const Instr*> complained_;
  Scratch scratch_;
};

}  // namespace

std::set<std::string> verify_wirings(Replayer& replayer, int launch) {
  Verifier verifier;
  replayer.run(launch, verifier);
  return verifier.found;
}

}  // namespace pypto::recording
