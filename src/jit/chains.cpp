// A chain of Tile operations (ops/tile/chain.h) as one loop.
#include <algorithm>

#include "ir/constants.h"
#include "jit/casts.h"
#include "jit/lanes.h"
#include "jit/prefetches.h"
#include "jit/translate.h"
#include "ops/tile/chain.h"
#include "ops/tile/stages.h"

namespace pypto::jit {
namespace {

using tiles::Chain;
using tiles::Formula;
using tiles::Spread;
using Work = Chain::Work;

constexpr Shape kWord{Element::I64};

struct Term {
  Operand bits;
  DType dtype = DType::Fp32;
  bool is_loose = false;  // any NaN stands for the canonical one

  Operand exact() const { return is_loose ? canonical(bits, dtype) : bits; }
  Operand for_storing() const {
    return is_loose && dtype == DType::Fp32 ? canonical_behind_test(bits) : exact();
  }
};

class ChainTranslator {
 public:
  explicit ChainTranslator(const Chain& chain)
      : chain_(chain), prefetches_(e_, e_.offset(e_.frame, offsetof(Work, prefetches))) {}

  std::string translate() {
    const Operand cols = field(kWord, offsetof(Work, cols));
    const Operand is_streamed = e_.compare("ne", field(kWord, offsetof(Work, is_streamed)), i64(0));
    repeat(field(kWord, offsetof(Work, rows)), 1, [&](const Operand& row) {
      const std::vector<Row> rows = start_row(row);
      repeat(cols, chain_.lanes, [&](const Operand& col) {
        prefetches_.work(chain_.lanes * chain_.length());
        std::vector<Term> terms = load(rows, col);
        for (const Chain::Link& link : chain_.links) terms[link.output] = compute(link, terms);
        store(terms, rows, col, is_streamed);
      });
    });
    return e_.finish();
  }

 private:
  struct Row {
    Operand source;
    Operand target;
    std::optional<Operand> repeated;  // what every trip along the row gets
  };

  Operand field(Shape shape, size_t offset) {
    return e_.load(shape, e_.offset(e_.frame, static_cast<int64_t>(offset)), 8);
  }

  // At least once.
  template <class Body>
  void repeat(const Operand& end, int64_t step, const Body& body) {
    const Operand counter = e_.variable(kWord);
    const Label head = e_.label();
    e_.store(i64(0), counter);
    e_.place(head);
    const Operand at = e_.load(kWord, counter);
    body(at);
    const Operand next = e_.binary("add", at, i64(step));
    e_.store(next, counter);
    e_.jump_if(e_.compare("slt", next, end), head, Emitter::Odds::Likely);
  }

  std::vector<Row> start_row(const Operand& row) {
    std::vector<Row> rows;
    for (const Chain::Operand& operand : chain_.operands) {
      const size_t place = offsetof(Work, places) + rows.size() * sizeof(Work::Place);
      const Spread spread = operand.input.spread;
      const Operand start = spread == Spread::Scalar
                                ? i64(0)
                                : e_.binary("mul", row, field(kWord, place + offsetof(Work::Place, pitch)));
      const Operand source =
          e_.offset(field({Element::Pointer}, place + offsetof(Work::Place, source)), start);
      const Operand target =
          e_.offset(field({Element::Pointer}, place + offsetof(Work::Place, target)), start);
      rows.push_back({source, target, repeated(operand, source)});
    }
    return rows;
  }

  std::optional<Operand> repeated(const Chain::Operand& operand, const Operand& source) {
    const Formula::Input& input = operand.input;
    const Shape all{element_of(input.dtype), chain_.lanes};
    if (input.spread == Spread::Element || input.spread == Spread::ColumnValue) return std::nullopt;
    if (input.spread == Spread::Constant) return constant(all, input.constant);
    if (operand.value->is_constant()) return constant(all, encoded(*operand.value));
    if (input.spread != Spread::RowBlock) return e_.broadcast(e_.load({all.element}, source), all.lanes);
    const auto block = static_cast<int>(kBlockBytes / width(input.dtype));
    std::vector<int64_t> order = sequence(all.lanes);
    for (int64_t& lane : order) lane %= block;
    return e_.shuffle(e_.load({all.element, block}, source), order);
  }

  Operand element(const Operand& row, const Operand& col, DType dtype) {
    return e_.offset(row, e_.binary("mul", col, i64(width(dtype))));
  }

  std::vector<Term> load(const std::vector<Row>& rows, const Operand& col) {
    std::vector<Term> terms(rows.size());
    for (size_t i = 0; i < rows.size(); ++i) {
      const DType dtype = chain_.operands[i].input.dtype;
      if (rows[i].repeated) terms[i] = {*rows[i].repeated, dtype};
      else if (chain_.operands[i].is_read)
        terms[i] = {e_.load({element_of(dtype), chain_.lanes}, element(rows[i].source, col, dtype)), dtype};
    }
    return terms;
  }

  Term compute(const Chain::Link& link, const std::vector<Term>& operands) {
    Term previous;
    for (const Formula::Stage& stage : link.formula->stages) {
      const auto term = [&](int i) {
        return stage.terms[i] == Formula::kPrevious ? previous : operands[link.inputs[stage.terms[i]]];
      };
      if (stage.lanes == nullptr) {
        const Cast cast = tiles::under_control(stage.cast, {});
        previous = {cast_lanes(as(term(0), cast.from, false), cast), cast.to,
                    cast.to == DType::Fp32 && is_float(cast.from)};
        continue;
      }
      const InlineLanes& lanes = *find_inline_lanes(*stage.lanes);
      std::vector<Operand> arguments;
      for (int i = 0; i < stage.lanes->arity; ++i)
        arguments.push_back(as(term(i), stage.lanes->dtype, !lanes.makes_canonical_nans));
      previous = {lanes.emit(stage.lanes->dtype, arguments), stage.lanes->result, lanes.makes_canonical_nans};
    }
    return previous;
  }

  // A stage may take its bits for another dtype of the same width.
  Operand as(const Term& term, DType dtype, bool minds_nans) {
    return e_.cast("bitcast", minds_nans || term.dtype != dtype ? term.exact() : term.bits,
                   element_of(dtype));
  }

  void store(const std::vector<Term>& terms, const std::vector<Row>& rows, const Operand& col,
             const Operand& is_streamed) {
    const size_t last = chain_.links.back().output;
    const auto address = [&](size_t i) { return element(rows[i].target, col, terms[i].dtype); };
    for (size_t i = 0; i < terms.size(); ++i) {
      if (chain_.operands[i].is_written && i != last) e_.store(terms[i].exact(), address(i));
    }
    e_.store_or_stream(terms[last].for_storing(), address(last), is_streamed, kBlockBytes);
  }

  const Chain& chain_;
  Emitter e_;
  Prefetches prefetches_;
};

}  // namespace

std::optional<Translation> translate_chain(const Chain& chain) {
  const bool is_inlined = std::ranges::all_of(chain.links, [](const Chain::Link& link) {
    return std::ranges::all_of(link.formula->stages, [](const Formula::Stage& stage) {
      return stage.lanes == nullptr || find_inline_lanes(*stage.lanes) != nullptr;
    });
  });
  if (!is_inlined) return std::nullopt;
  return Translation{ChainTranslator(chain).translate(), nullptr};
}

}  // namespace pypto::jit
