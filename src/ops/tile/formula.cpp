#include "ops/tile/formula.h"

#include <algorithm>

#include "ir/constants.h"
#include "machine/dry_run.h"
#include "ops/tile/dtypes.h"
#include "ops/tile/stages.h"

namespace pypto::tiles {
namespace {

// Formulas are worked through in strips, so that intermediate results stay in the first-level cache.
constexpr int64_t kStripBytes = 4 * kKiB;
constexpr size_t kMaxStages = 3;
constexpr size_t kMaxInputs = Formula::kPrevious;

// Whole rows, or a part of one that starts on a multiple of 64 elements.
struct Strip {
  int64_t row;
  int64_t col;
  int64_t rows;
  int64_t cols;
};

template <class Visit>
void for_each_strip(Extent extent, int64_t widest, const Visit& visit) {
  // Most tiles are one strip, which spares the divisions.
  if (extent.rows * extent.cols * widest <= kStripBytes) return visit(Strip{0, 0, extent.rows, extent.cols});
  const int64_t elements = kStripBytes / widest;
  const int64_t height = std::max<int64_t>(elements / extent.cols, 1);
  const int64_t length = round_up(ceil_div(extent.cols, ceil_div(extent.cols, elements)), 64);
  for (int64_t row = 0; row < extent.rows; row += height) {
    for (int64_t col = 0; col < extent.cols; col += length)
      visit(Strip{row, col, std::min(height, extent.rows - row), std::min(length, extent.cols - col)});
  }
}

bool swaps_roles(const Exec& x, const Formula& formula, Extent extent) {
  if (!formula.may_swap || valid_shape(x, formula.inputs[0].arg) == extent) return false;
  if (valid_shape(x, formula.inputs[1].arg) == extent) return true;
  if (x.checking()) {
    x.report(Severity::Warning, "suspicious",
             {"neither source has the valid shape of ", x.name_of(0),
              ", by which the device tells which one to repeat"},
             {"give ", x.name_of(formula.inputs[0].arg), " and the result the same valid shape"});
  }
  return false;
}

TileView touch_input(Exec& x, const Formula::Input& input, Spread spread, Extent extent) {
  switch (spread) {
    case Spread::Element: return rows_of(x, Use::Reads, input.arg, extent);
    case Spread::RowValue: return column_of(x, Use::Reads, input.arg, extent.rows);
    case Spread::RowBlock: return rows_of(x, Use::Reads, input.arg, {extent.rows, x.type(input.arg).cols()});
    case Spread::ColumnValue: return rows_of(x, Use::Reads, input.arg, {1, extent.cols});
    case Spread::Scalar: return {x.cell(input.arg), input.dtype, 1, 1};
    case Spread::Constant: break;
  }
  return {reinterpret_cast<Byte*>(const_cast<uint64_t*>(&input.constant)), input.dtype, 1, 1};
}

// One execution of a formula.
class Sweep {
 public:
  Sweep(Exec& x, Extent extent)
      : formula_(x.plan<Formula>()),
        count_(formula_.inputs.size()),
        is_swapped_(swaps_roles(x, formula_, extent)),
        inputs_{open(x, 0, extent), open(x, 1, extent), open(x, 2, extent)},
        out_(rows_of(x, Use::Writes, 0, extent)),
        dense_(out_.is_dense()),
        widest_(width(out_.dtype)),
        stages_{stage(x, 0), stage(x, 1), stage(x, 2)} {
    for (size_t i = 0; i < count_; ++i) {
      Input& input = inputs_[i];
      if (!works_in_place(input)) input.snapshot.guard(x, formula_.inputs[i].arg, input.view, out_);
      if (input.spread == Spread::Element) dense_ &= input.view.is_dense();
      widest_ = std::max(widest_, width(input.view.dtype));
    }
  }

  // Bytes of the widest element.
  int64_t widest() const { return widest_; }

  void run(const Strip& strip) {
    if (dense_ || strip.rows == 1) return run_dense(strip);
    for (int64_t row = 0; row < strip.rows; ++row) run_dense({strip.row + row, strip.col, 1, strip.cols});
  }

 private:
  struct Input {
    TileView view;
    Spread spread = Spread::Constant;
    int64_t repeated_row = -1;  // whose values are in `repeated_`
    Snapshot snapshot;
  };

  // These two are built in place, since copying fields that were just written stalls the CPU.
  Input open(Exec& x, size_t index, Extent extent) const {
    if (index >= count_) return {};
    const Formula::Input& input = formula_.inputs[index];
    const Spread spread = is_swapped_ ? input.swapped : input.spread;
    return {touch_input(x, input, spread, extent), spread};
  }
  ControlledStage stage(const Exec& x, size_t index) const {
    return index < formula_.stages.size() ? ControlledStage(x, formula_.stages[index]) : ControlledStage();
  }

  // Work ascends, so a narrower result may also start where its source does.
  bool works_in_place(const Input& input) const {
    const TileView& in = input.view;
    const bool narrows = bits(out_.dtype) < bits(in.dtype) && out_.pitch <= in.pitch && out_.data == in.data;
    return coincides(in, out_) || (input.spread == Spread::Element && narrows);
  }

  // The first strip of a row is never shorter than the others, nor the first strip of all.
  const Byte* elements(Input& input, Byte* repeated, const Strip& strip) const {
    const TileView& in = input.view;
    if (input.spread == Spread::Element) return in.at(strip.row, strip.col);
    if (input.spread == Spread::ColumnValue && strip.rows == 1) return in.at(0, strip.col);
    const bool by_row = input.spread == Spread::RowValue || input.spread == Spread::RowBlock;
    const int64_t row = by_row ? strip.row : 0;
    if (input.repeated_row == row) return repeated;
    input.repeated_row = row;
    const TileView target{repeated, in.dtype, strip.rows, strip.cols, strip.cols * width(in.dtype)};
    if (input.spread == Spread::ColumnValue)
      copy_view(target, {in.data, in.dtype, strip.rows, strip.cols, 0});
    else tile_shuffles().fill(target, in.at(row), in.row_bytes(), in.pitch);
    return repeated;
  }

  void run_dense(const Strip& strip) {
    alignas(64) Byte previous[kMaxStages - 1][kStripBytes];
    const Byte* terms[kMaxInputs + 1];
    for (size_t i = 0; i < count_; ++i) terms[i] = elements(inputs_[i], repeated_[i], strip);
    const size_t last = formula_.stages.size() - 1;
    for (size_t i = 0; i <= last; ++i) {
      Byte* result = i == last ? out_.at(strip.row, strip.col) : previous[i];
      const auto [a, b, c] = formula_.stages[i].terms;
      stages_[i].run(result, terms[a], terms[b], terms[c], strip.rows * strip.cols);
      terms[Formula::kPrevious] = result;
    }
  }

  const Formula& formula_;
  const size_t count_;
  const bool is_swapped_;
  Input inputs_[kMaxInputs];
  const TileView out_;
  bool dense_;
  int64_t widest_;
  const ControlledStage stages_[kMaxStages];
  alignas(64) Byte repeated_[kMaxInputs][kStripBytes];
};

}  // namespace

Formula::Term Formula::input(const Call& call, size_t arg) {
  return input(call, arg, call.args[arg]->is(Kind::Scalar) ? Spread::Scalar : Spread::Element);
}

Formula::Term Formula::input(const Call& call, size_t arg, Spread spread) {
  ensure(inputs.size() < kMaxInputs, {"a formula has too many inputs"});
  inputs.push_back({arg, call.dtype(arg), spread, spread, 0});
  return static_cast<Term>(inputs.size() - 1);
}

Formula::Term Formula::constant(Call& call, int64_t value, DType dtype) {
  const Term term = input(call, 0, Spread::Constant);
  inputs.back().dtype = dtype;
  inputs.back().constant = encoded(*call.builder.convert(call.builder.integer(value), dtype));
  return term;
}

Formula::Term Formula::apply(std::string_view function, DType dtype, std::array<Term, 3> terms) {
  stages.push_back(
      {&lane_kernel(function == kDivide && is_float(dtype) ? "divide_flushed" : function, dtype), {}, terms});
  return kPrevious;
}

Formula::Term Formula::convert(const Cast& cast, Term term) {
  stages.push_back({nullptr, cast, {term}});
  return kPrevious;
}

void Formula::attach(Call& call) const {
  ensure(stages.size() <= kMaxStages, {"a formula has too many stages"});
  call.instr.lanes = stages.back().lanes;
  call.instr.plan = std::make_shared<const Formula>(*this);
}

Spread row_spread(const Type& tile) {
  return tile.layout == TensorLayout::ND && row_pitch(tile) == kBlockBytes ? Spread::RowBlock
                                                                           : Spread::RowValue;
}

void run_formula(Exec& x) { run_formula_over(x, valid_shape(x, x.plan<Formula>().governing)); }

void run_formula_over(Exec& x, Extent extent) {
  if (extent.empty()) return;
  Sweep sweep(x, extent);
  if (is_dry(x)) return;
  for_each_strip(extent, sweep.widest(), [&](const Strip& strip) { sweep.run(strip); });
}

}  // namespace pypto::tiles
