// The instructions that `pl.pipeline` is made of; see passes/pipeline.
#include "ops/prelude.h"

namespace pypto {
namespace {

void run_keep(Exec& x) {
  // A slot of a group stays that slot, so that a stage sees the valid shape that an earlier one set.
  if (x.value(1).is(Kind::Tile) && x.as<TileCell>(1).distance != 0)
    return x.as<TileCell>(0).refer_to(x.tile(1));
  copy_cell(x.type(0), x.cell(0), x.cell(1));
}

void run_rotate(Exec& x) {
  auto& position = x.as<int64_t>(0);
  x.result_as<int64_t>() = x.integers(1)[position];
  position = (position + 1) % x.type(1).count;
}

void run_slot(Exec& x) {
  auto& position = x.as<int64_t>(0);
  Tensor& slot = x.result_as<Tensor>() = x.tensor(1);
  int64_t elements = 0;
  for (int64_t axis = 0; axis < x.type(1).rank(); ++axis)
    elements = std::max(elements, far_mul(slot.shape[axis], slot.stride[axis]));
  slot.start.offset = far_add(slot.start.offset, far_mul(far_mul(position, elements), bits(x.dtype(1))) / 8);
  position = (position + 1) % x.integer(2);
}

constexpr OpDef kOps[] = {
    // Stands first in the block of a stage's call. `order` ranks its section among those of both sides.
    {.name = "pipeline.stage",
     .params = {text("name"), integer("order")},
     .traits = Trait::Internal,
     .run = [](Exec&) { internal_error({"a stage was left out of its pipeline"}); }},
    // Holds a task's value for a delayed stage.
    {.name = "pipeline.keep",
     .params = {writes("variable", Takes::Anything), anything("value")},
     .traits = Trait::Internal,
     .flow = Flow::Rearrange,
     .run = run_keep},
    // The next of `ids`, going round.
    {.name = "pipeline.rotate",
     .params = {ignores("position", Takes::Scalar), integers("ids")},
     .traits = Trait::Internal | Trait::Yields,
     .run = run_rotate},
    // The next slot of a buffer in GM, going round.
    {.name = "pipeline.slot",
     .params = {ignores("position", Takes::Scalar), ignores("first", Takes::Tensor), integer("depth")},
     .traits = Trait::Internal | Trait::Yields,
     .run = run_slot},
};

const OpFamily kFamily{"sync", "Pipelines", kOps};

}  // namespace
}  // namespace pypto
