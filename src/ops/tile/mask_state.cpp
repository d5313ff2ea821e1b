// The Vector core's mask register. No Tile operation looks at it; `vf.get_mask_spr` does.
#include "machine/core.h"
#include "ops/prelude.h"

namespace pypto::tiles {
namespace {

void run_set_mask(Exec& x) {
  x.core->control.mask_high = x.as<uint64_t>(0);
  x.core->control.mask_low = x.as<uint64_t>(1);
}

void bind_reset_mask(Call& call) {
  call.forward("set_vec_mask", {call.builder.integer(-1), call.builder.integer(-1)});
}

constexpr OpDef mask_op(std::string_view name, std::string_view summary, Params params = {},
                        void (*bind)(Call&) = nullptr, void (*run)(Exec&) = nullptr) {
  return {.name = name,
          .summary = summary,
          .domain = Domain::Vector,
          .pipe = PipeType::S,
          .params = params,
          .bind = bind,
          .run = run};
}

constexpr OpDef kOps[] = {
    mask_op("set_vec_mask",
            "Sets the two halves of the mask register. Only `vf.get_mask_spr` reads it: Tile operations are "
            "limited by valid shapes alone.",
            {integer("mask_high"), integer("mask_low")}, nullptr, run_set_mask),
    mask_op("reset_mask", "Sets every bit of the mask register.", {}, bind_reset_mask),
    mask_op("set_mask_norm", "Puts the mask register in bit mode, which changes no result on this device."),
    mask_op("set_mask_count",
            "Puts the mask register in counter mode, which changes no result on this device."),
};

const OpFamily kFamily{"tile", "Mask state", kOps};

}  // namespace
}  // namespace pypto::tiles
