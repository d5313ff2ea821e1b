// Names of the language that are refused by name, so that nobody takes them for a misspelling.
#include "ops/prelude.h"

namespace pypto {
namespace {

constexpr OpDef missing(std::string_view name, std::string_view summary) {
  return {.name = name,
          .summary = summary,
          .params = {anything("arguments").variadic()},
          .traits = Trait::IgnoresUnknownKeywords,
          .bind = [](Call& call) {
            reject(Older::Unsupported, Newer::NotSupported, {call, " is not supported yet"},
                   {"write the product out with pl.move and pl.matmul or pl.matmul_mx"});
          }};
}

constexpr OpDef kOps[] = {
    missing("img2col", "Unfolds a feature map for a convolution. Not supported yet."),
    missing("Img2ColConfig", "The window of `img2col`. Not supported yet."),
    missing("gemm", "Shorthand for the moves and the `matmul` of two Mat tiles. Not supported yet."),
    missing("gemm_mx", "As `gemm`, for `matmul_mx`. Not supported yet."),
};

const OpFamily kFamily{"cube", "Not supported yet", kOps};

}  // namespace
}  // namespace pypto
