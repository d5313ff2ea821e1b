// An element-wise Tile operation as a short list of stages, each a lane function or a conversion.
// Argument 0 receives the last stage's result.
#pragma once

#include "numeric/cast.h"
#include "numeric/kernels.h"
#include "ops/memory/tile_operands.h"

namespace pypto::tiles {

// Which of an input's elements goes with element (i, j) of the result.
enum class Spread : uint8_t {
  Element,      // (i, j)
  Scalar,       // the only one
  Constant,     // the same, where the formula supplies it
  RowValue,     // the i-th
  RowBlock,     // (i, j modulo a block)
  ColumnValue,  // (0, j)
};

struct Formula {
  // An input, by its position, or the result of the stage before.
  using Term = uint8_t;
  static constexpr Term kPrevious = 3;

  struct Input {
    size_t arg;
    DType dtype;
    Spread spread;
    Spread swapped;  // see `may_swap`
    uint64_t constant;
  };
  struct Stage {
    const LaneKernel* lanes;  // null for a conversion
    Cast cast;
    std::array<Term, 3> terms;
  };

  Term input(const Call& call, size_t arg);
  Term input(const Call& call, size_t arg, Spread spread);
  Term constant(Call& call, int64_t value, DType dtype);
  // These append a stage, and return kPrevious.
  Term apply(std::string_view function, DType dtype, std::array<Term, 3> terms);
  Term convert(const Cast& cast, Term term);
  // Makes this the plan of a call whose `run` is `run_formula`.
  void attach(Call& call) const;

  std::vector<Input> inputs;
  std::vector<Stage> stages;
  size_t governing = 0;  // the argument whose valid shape is computed
  // The two inputs exchange roles if only the second has the result's valid shape.
  bool may_swap = false;
};

// The spread of a tile that holds something for each row.
Spread row_spread(const Type& tile);

void run_formula(Exec& x);
// The planned formula over the first rows and columns only.
void run_formula_over(Exec& x, Extent extent);

}  // namespace pypto::tiles
