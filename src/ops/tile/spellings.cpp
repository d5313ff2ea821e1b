// Names that the vendor's toolchain resolves inside a kernel, although `pl` has few of them as attributes.
#include "ops/memory/tile_operands.h"

namespace pypto::tiles {
namespace {

struct Spelling {
  std::string_view name;
  // With several, the last parameter chooses one by its position.
  std::string_view meanings;
  std::string_view summary;
  Params params;
  Trait traits = Trait::Unlisted;
  bool swaps_last_two = false;  // of its arguments
  Domain domain = Domain::Vector;
};

constexpr Param kOut = writes("out");
constexpr Params kWithScalar{kOut, reads("src"), scalar("scalar")};
constexpr Params kScalarInMiddle{kOut, reads("a"), scalar("scalar"), reads("b")};
constexpr Param kCompareMode = integer("cmp_mode").constant().keyword().defaults(0);
constexpr Param kOperation = integer("op_type").constant().keyword().defaults(0);
constexpr std::string_view kComparisons = "eq ne lt le gt ge";

constexpr Spelling kSpellings[] = {
    {"adds", "add", "`add` with a scalar.", kWithScalar, Trait::None},
    {"subs", "sub", "`sub` with a scalar.", kWithScalar, Trait::None},
    {"muls", "mul", "`mul` with a scalar.", kWithScalar, Trait::None},
    {"divs", "div", "`div` with a scalar.", kWithScalar},
    {"rems", "rem", "`rem` with a scalar.", kWithScalar},
    {"maxs", "maximum", "`maximum` with a scalar.", kWithScalar},
    {"mins", "minimum", "`minimum` with a scalar.", kWithScalar},
    {"ands", "and_", "`and_` with a scalar.", kWithScalar},
    {"ors", "or_", "`or_` with a scalar.", kWithScalar},
    {"shls", "shl", "`shl` with a scalar.", kWithScalar},
    {"shrs", "shr", "`shr` with a scalar.", kWithScalar},
    {"xors", "xor", "`xor` with a scalar.", {kOut, reads("src"), scalar("scalar"), kWorkspace}},
    {"addsc", "addc", "`out = (a + scalar) + b`.", kScalarInMiddle},
    {"subsc", "subc", "`out = (a - scalar) + b`.", kScalarInMiddle},
    {"full", "expands", "As `expands`.", {kOut, scalar("scalar")}, Trait::Unlisted, false, Domain::Kernel},
    {"cmp",
     kComparisons,
     "`eq`, `ne`, `lt`, `le`, `gt` or `ge`, for a `cmp_mode` of 0 to 5.",
     {kOut, reads("lhs"), reads("rhs"), kCompareMode}},
    {"cmps", kComparisons, "`cmp` with a scalar.", {kOut, reads("lhs"), scalar("scalar"), kCompareMode}},
    {"sel",
     "select",
     "As `select`.",
     {kOut, mask("mask", Takes::Tile), reads("lhs"), reads("rhs"), kWorkspace}},
    {"sels",
     "select",
     "`select` with a scalar, which comes last.",
     {kOut, mask("mask", Takes::Tile), reads("src"), kWorkspace, scalar("scalar")},
     Trait::Unlisted,
     true},
    {"row_reduce",
     "row_sum row_max row_min row_prod",
     "Each row's sum, maximum, minimum or product (`op_type` 0 to 3).",
     {kOut, reads("src"), kWorkspace, kOperation}},
    {"col_reduce",
     "col_sum col_max col_min col_prod",
     "As `row_reduce`, for each column.",
     {kOut, reads("src"), kWorkspace, kOperation}},
    {"row_expand_binop",
     "row_expand_add row_expand_sub row_expand_mul row_expand_div row_expand_max row_expand_min",
     "`row_expand_add`, `_sub`, `_mul`, `_div`, `_max` or `_min`, for an `op_type` of 0 to 5.",
     {kOut, reads("src"), reads("vec"), kOperation}},
    {"col_expand_binop",
     "col_expand_add col_expand_sub col_expand_mul col_expand_div col_expand_max col_expand_min",
     "`col_expand_add`, `_sub`, `_mul`, `_div`, `_max` or `_min`, for an `op_type` of 0 to 5.",
     {kOut, reads("src"), reads("vec"), kOperation}},
    {"ub_copy", "move", "`move` between Vec tiles.", {writes("dst"), reads("src")}},
};

void bind_spelling(Call& call) {
  const std::vector<std::string_view> meanings = words(kSpellings[call.op.variant].meanings);
  Args args = call.args;
  int64_t chosen = 0;
  if (meanings.size() > 1) {
    chosen = args.back()->integer;
    args.pop_back();
  }
  if (chosen < 0 || chosen >= std::ssize(meanings)) {
    reject(Older::Syntax, Newer::InvalidVal,
           {"'", call.op.params[args.size()].name, "' of ", call, " must be in 0..", meanings.size() - 1,
            ", not ", chosen});
  }
  if (kSpellings[call.op.variant].swaps_last_two) std::swap(args[args.size() - 2], args.back());
  call.forward(meanings[chosen], args);
}

constexpr auto kOps = [] {
  std::array<OpDef, std::size(kSpellings)> ops;
  for (int i = 0; i < std::ssize(ops); ++i) {
    ops[i] = {.name = kSpellings[i].name,
              .summary = kSpellings[i].summary,
              .domain = kSpellings[i].domain,
              .pipe = PipeType::V,
              .params = kSpellings[i].params,
              .traits = kSpellings[i].traits,
              .variant = i,
              .bind = bind_spelling};
  }
  return ops;
}();

const OpFamily kFamily{"tile", "Other spellings", kOps};

}  // namespace
}  // namespace pypto::tiles
