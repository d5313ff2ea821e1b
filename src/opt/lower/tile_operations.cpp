// Each Tile operation becomes a sweep over its valid shape.
#include <algorithm>

#include "numeric/lane_function.h"
#include "ops/memory/layout.h"
#include "ops/memory/tile_type.h"
#include "ops/tile/dtypes.h"
#include "ops/tile/formula.h"
#include "ops/vf/saturation.h"
#include "opt/lower/lowering.h"

namespace pypto::opt {
namespace {

using tiles::Formula;
using tiles::Spread;

constexpr size_t kOut = 0;
constexpr size_t kSource = 1;

Type vector_of(DType dtype) { return Type::of(Kind::Register, dtype); }

// The body of one sweep.
class Element {
 public:
  Element(Lowering& lowering, const Instr& instr, Term rows, Term cols)
      : l_(lowering), w_(lowering.w), instr_(instr), rows_(rows), cols_(cols) {}

  Value* load(size_t arg, Spread spread = Spread::Element) {
    Value* operand = instr_.args[arg];
    if (operand->is(Kind::Scalar)) return l_.get(operand);
    const Type& type = operand->type;
    const int64_t size = width(type.dtype);
    const int64_t pitch = spread == Spread::RowValue ? size : tiles::row_pitch(type);
    const Term bytes =
        spread == Spread::RowValue ? w_(size) : (spread == Spread::RowBlock ? w_(pitch) : cols_ * size);
    return load(rect(arg, pitch, spread == Spread::ColumnValue ? w_(1) : rows_, bytes), spread, type.dtype);
  }
  Value* load(Value* rect, Spread spread, DType dtype) {
    return w_.add(kSweepLoad, {rect, w_(static_cast<int>(spread))}, vector_of(dtype));
  }

  void store(Value* value) { store(rect(kOut, rows_, cols_ * width(instr_.args[kOut]->dtype())), value); }
  void store(Value* rect, Value* value) { w_.add(kSweepStore, {rect, value}); }

  // The next instruction is taken to be about this operand.
  Value* rect(size_t arg, int64_t pitch, Term rows, Term bytes, std::optional<Term> offset = std::nullopt) {
    l_.set_operand(arg);
    const Term start = l_.tile(instr_.args[arg]).offset;
    return w_.rect(l_.place_of(instr_.args[arg]), offset ? start + *offset : start, pitch, rows, bytes);
  }
  Value* rect(size_t arg, Term rows, Term bytes) {
    return rect(arg, tiles::row_pitch(instr_.args[arg]->type), rows, bytes);
  }

 private:
  Lowering& l_;
  Writer& w_;
  const Instr& instr_;
  Term rows_;
  Term cols_;
};

void sweep(Lowering& l, Term rows, Term cols, const Writer::Body& body) {
  l.set_operand(kOut);
  l.w.construct(kSweep, {l.w.read(l.control_variable()), rows, cols}, body);
}

bool sweep(Lowering& l, const Instr& instr, Term rows, Term cols, const std::function<void(Element&)>& body) {
  const auto is_unfit = [](const Value* arg) {
    return arg != nullptr && arg->is(Kind::Tile) &&
           (bits(arg->dtype()) == 4 || arg->type.space != MemorySpace::Vec);
  };
  if (std::ranges::any_of(instr.args, is_unfit)) return l.refuse({"it works on 4-bit elements"});
  l.unless_empty(rows, cols, [&] {
    Element element(l, instr, rows, cols);
    sweep(l, rows, cols, [&] { body(element); });
  });
  return true;
}

bool sweep_over(Lowering& l, const Instr& instr, size_t governing,
                const std::function<void(Element&)>& body) {
  const TileWords shape = l.tile(instr.args[governing]);
  return sweep(l, instr, shape.rows, shape.cols, body);
}

Term have_one_shape(Lowering& l, Value* a, Value* b) {
  return l.tile(a).rows.equals(l.tile(b).rows) & l.tile(a).cols.equals(l.tile(b).cols);
}

Value* apply_stage(Lowering& l, const Formula::Stage& stage, const Args& terms) {
  if (stage.lanes == nullptr) {
    const Cast& cast = stage.cast;
    return l.w.add(
        kConvert,
        {terms[stage.terms[0]], l.w(static_cast<int>(cast.rounding)), l.w(static_cast<int>(cast.overflow))},
        vector_of(cast.to));
  }
  Args operands;
  for (int i = 0; i < stage.lanes->arity; ++i) operands.push_back(terms[stage.terms[i]]);
  return l.w.add(kApply, std::move(operands), vector_of(stage.lanes->result), stage.lanes);
}

const Formula& formula_of(const Instr& instr) { return *static_cast<const Formula*>(instr.plan.get()); }

bool sweep_formula(Lowering& l, const Instr& instr, size_t governing) {
  const Formula& formula = formula_of(instr);
  for (const Formula::Stage& stage : formula.stages) {
    if (stage.lanes != nullptr && !l.unit.subject.is_printable({.op = &kApply, .lanes = stage.lanes}))
      return l.refuse({*instr.op, " runs in precompiled code"});
  }
  return sweep_over(l, instr, governing, [&](Element& element) {
    Args terms(Formula::kPrevious + 1);
    for (size_t i = 0; i < formula.inputs.size(); ++i) {
      const Formula::Input& input = formula.inputs[i];
      terms[i] = input.spread == Spread::Constant
                     ? l.w.pure(kFromBits, {l.w(input.constant)}, Type::scalar(input.dtype))
                     : element.load(input.arg, input.spread);
    }
    for (const Formula::Stage& stage : formula.stages)
      terms[Formula::kPrevious] = apply_stage(l, stage, terms);
    element.store(terms[Formula::kPrevious]);
  });
}

// A total that is added to in place stays as it is beyond the other source.
bool partial(Lowering& l, const Instr& instr) {
  Value* out = instr.args[kOut];
  const size_t other = instr.args[1] == out ? 2 : 1;
  if (instr.args[3 - other] != out) {
    l.require(have_one_shape(l, out, instr.args[1]) & have_one_shape(l, out, instr.args[2]));
    return lower_formula(l, instr);
  }
  const TileWords part = l.tile(instr.args[other]);
  l.require((part.rows <= l.tile(out).rows) & (part.cols <= l.tile(out).cols) &
            (l.tile(out).rows <= out->type.rows()) & (l.tile(out).cols <= out->type.cols()));
  return sweep_formula(l, instr, other);
}

bool reduce(Lowering& l, const Instr& instr) {
  const bool by_row = instr.op->flow == Flow::RowReduce;
  const Type& out = instr.args[kOut]->type;
  const Term size = l.w(width(out.dtype));
  const TileWords source = l.tile(instr.args[kSource]);
  l.require((l.w.read(l.control_variable()) & kArithmeticSaturationBits)
                .equals(ControlState::kLaunchWord & kArithmeticSaturationBits));
  return sweep_over(l, instr, kSource, [&](Element& element) {
    Value* value = element.load(kSource);
    const int64_t pitch = by_row && out.layout != TensorLayout::ND ? size->integer : tiles::row_pitch(out);
    Value* rect = by_row ? element.rect(kOut, pitch, source.rows, size)
                         : element.rect(kOut, l.w(1), source.cols * size);
    l.w.add(by_row ? kReduceRows : kReduceColumns, {rect, value})->lanes = instr.lanes;
  });
}

bool repeat(Lowering& l, const Instr& instr) {
  const Type& source = instr.args[kSource]->type;
  return sweep_over(l, instr, kOut, [&](Element& element) {
    if (instr.op->flow == Flow::ColumnExpand)
      return element.store(element.load(kSource, Spread::ColumnValue));
    if (source.layout != TensorLayout::ND) return element.store(element.load(kSource, Spread::RowValue));
    Value* firsts = element.rect(kSource, l.tile(instr.args[kOut]).rows, l.w(width(source.dtype)));
    element.store(element.load(firsts, Spread::RowValue, source.dtype));
  });
}

bool compare(Lowering& l, const Instr& instr) {
  const TileWords shape = l.tile(instr.args[kSource]);
  const int64_t group = tiles::compared_together(instr.args[kSource]->dtype());
  return sweep_over(l, instr, kSource, [&](Element& element) {
    Value* flags = l.w.add(kApply, {element.load(1), element.load(2)}, vector_of(DType::Bool), instr.lanes);
    element.store(element.rect(kOut, shape.rows, shape.cols.divided_up(group) * (group / 8)), flags);
  });
}

bool select(Lowering& l, const Instr& instr) {
  const TileWords shape = l.tile(instr.args[kOut]);
  return sweep_over(l, instr, kOut, [&](Element& element) {
    Value* flags =
        element.load(element.rect(1, shape.rows, shape.cols.divided_up(8)), Spread::Element, DType::Bool);
    element.store(
        l.w.add(kSelect, {flags, element.load(2), element.load(3)}, vector_of(instr.args[kOut]->dtype())));
  });
}

// Rows in ND, and columns in DN.
struct Lines {
  Lines(Lowering& l, Value* tile)
      : by_columns(tile->type.layout == TensorLayout::DN),
        count(by_columns ? l.tile(tile).cols : l.tile(tile).rows),
        length(by_columns ? l.tile(tile).rows : l.tile(tile).cols),
        pitch(tiles::Placement::of(tile->type).line_pitch) {}

  bool by_columns;
  Term count;
  Term length;
  int64_t pitch;
};

bool fill(Lowering& l, const Instr& instr) {
  Value* out = instr.args[kOut];
  if (tiles::is_boxed(out->type.layout)) return l.refuse({"it fills a boxed tile"});
  const Lines lines(l, out);
  return sweep(l, instr, lines.count, lines.length, [&](Element& element) {
    element.store(element.rect(kOut, lines.pitch, lines.count, lines.length * width(out->dtype())),
                  element.load(1));
  });
}

bool count_up(Lowering& l, const Instr& instr) {
  const DType dtype = instr.args[kOut]->dtype();
  const TileWords shape = l.tile(instr.args[kOut]);
  return sweep(l, instr, shape.rows.min(1), shape.cols, [&](Element& element) {
    Value* start = l.w.pure(kFromBits, {l.get(instr.args[1])}, Type::scalar(dtype));
    element.store(l.w.add(kSweepColumn, {start}, vector_of(dtype)));
  });
}

bool copy_lines(Lowering& l, const Instr& instr, Term count, Term length, Term source_offset,
                std::optional<Term> target_offset = std::nullopt) {
  const DType dtype = instr.args[kOut]->dtype();
  const Term bytes = length * width(dtype);
  return sweep(l, instr, count, length, [&](Element& element) {
    Value* source = element.rect(kSource, Lines(l, instr.args[kSource]).pitch, count, bytes, source_offset);
    Value* value = element.load(source, Spread::Element, dtype);
    element.store(element.rect(kOut, Lines(l, instr.args[kOut]).pitch, count, bytes, target_offset), value);
  });
}

bool has_same_lines(Lowering& l, const Instr& instr) {
  const TensorLayout layout = instr.args[kOut]->type.layout;
  return (layout == instr.args[kSource]->type.layout && !tiles::is_boxed(layout)) ||
         l.refuse({"it changes a layout"});
}

bool move(Lowering& l, const Instr& instr) {
  if (!has_same_lines(l, instr)) return false;
  const Lines to(l, instr.args[kOut]);
  const Lines from(l, instr.args[kSource]);
  Value* offsets = instr.args[2];
  if (offsets == nullptr)
    return copy_lines(l, instr, to.count.min(from.count), to.length.min(from.length), l.w(0));
  const Term line = l.item(offsets, from.by_columns ? 1 : 0);
  const Term position = l.item(offsets, from.by_columns ? 0 : 1);
  l.require(line.is_near(from.pitch) & position.is_near());
  return copy_lines(l, instr, to.count, to.length,
                    line * from.pitch + position * width(instr.args[kOut]->dtype()));
}

bool insert(Lowering& l, const Instr& instr) {
  const Type& target = instr.args[kOut]->type;
  if (target.space != MemorySpace::Vec || target.layout != TensorLayout::ND || !has_same_lines(l, instr))
    return l.refuse({"it leaves UB or changes a layout"});
  const Lines from(l, instr.args[kSource]);
  const Term row = l.item(instr.args[2], 0);
  const Term col = l.item(instr.args[2], 1);
  l.require(row.is_between(0, l.w(target.rows()) - from.count.max(0)) &
            col.is_between(0, l.w(target.cols()) - from.length.max(0)));
  return copy_lines(l, instr, from.count, from.length, l.w(0),
                    row * tiles::row_pitch(target) + col * width(target.dtype));
}

bool fill_padding(Lowering& l, const Instr& instr) {
  Value* out = instr.args[kOut];
  const Type& type = out->type;
  if (type.layout != TensorLayout::ND || !has_same_lines(l, instr)) return l.refuse({"it pads a column"});
  const TileWords padded = l.tile(out);
  const Term rows = l.tile(instr.args[kSource]).rows.max(0);
  const Term cols = l.tile(instr.args[kSource]).cols.max(0);
  l.require((rows <= type.rows()) & (cols <= type.cols()));
  if (static_cast<FillPadMode>(instr.args[2]->integer) != FillPadMode::INPLACE)
    copy_lines(l, instr, rows, cols, l.w(0));
  const int64_t pitch = tiles::row_pitch(type);
  const uint64_t padding = pad_bits(type.pad, type.dtype);
  pad(l, out, padded.offset + cols * width(type.dtype), pitch, rows, l.w(type.cols()) - cols, padding);
  pad(l, out, padded.offset + rows * pitch, pitch, padded.rows - rows, l.w(type.cols()), padding);
  return true;
}

const Rules kRules{
    {"partadd", partial},
    {"partmax", partial},
    {"partmin", partial},
    {"partmul", partial},
    {"row_sum", reduce},
    {"row_max", reduce},
    {"row_min", reduce},
    {"col_sum", reduce},
    {"col_prod", reduce},
    {"col_max", reduce},
    {"col_min", reduce},
    {"row_expand", repeat},
    {"col_expand", repeat},
    {"eq", compare},
    {"ne", compare},
    {"lt", compare},
    {"le", compare},
    {"gt", compare},
    {"ge", compare},
    {"select", select},
    {"expands", fill},
    {"fill_index", count_up},
    {"move.vec", move},
    {"fillpad", fill_padding},
    {"insert.from_vec", insert},
};

}  // namespace

bool lower_formula(Lowering& l, const Instr& instr) {
  const Formula& formula = formula_of(instr);
  Value* governing = instr.args[formula.governing];
  if (formula.may_swap) {
    l.require(have_one_shape(l, governing, instr.args[formula.inputs[0].arg]) |
              !have_one_shape(l, governing, instr.args[formula.inputs[1].arg]));
  }
  return sweep_formula(l, instr, formula.governing);
}

void pad(Lowering& l, Value* tile, Term offset, int64_t pitch, Term rows, Term cols, uint64_t pattern) {
  Writer& w = l.w;
  const Term has_elements = (rows > 0) & (cols > 0);
  const Assumption assumption{Claim::NoPadding, w.like->origin};
  if (l.unit.may_assume(assumption)) return w.guard(!has_elements, assumption);
  const DType dtype = unsigned_of_width(width(tile->dtype()));
  w.when(has_elements, [&] {
    l.require(rows <= tile->type.rows() * tile->type.cols());
    sweep(l, rows, cols, [&] {
      w.add(kSweepStore, {w.rect(l.place_of(tile), offset, pitch, rows, cols * width(dtype)),
                          w.pure(kFromBits, {w(pattern)}, Type::scalar(dtype))});
    });
  });
}

}  // namespace pypto::opt
