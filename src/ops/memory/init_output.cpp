// Filling GM with a scalar.
#include "ops/memory/tile_operands.h"

namespace pypto::tiles {
namespace {

enum : uint8_t { kTensor, kOffset, kSize, kValueArg };

void check_range(Call& call) {
  const auto known = [&](size_t arg, int64_t otherwise) {
    return call[arg]->is_constant() ? call.constant(arg) : otherwise;
  };
  const int64_t offset = known(kOffset, 0);
  const int64_t size = known(kSize, 1);
  if (offset < 0 || size <= 0)
    reject(Older::Syntax, Newer::InvalidVal, {call, " needs an 'offset' of 0 or more and a positive 'size'"});
  // An NZ tensor stores padding as well.
  int64_t elements = call.type(kTensor).layout == TensorLayout::NZ ? kFarAway : 1;
  for (const int64_t axis : call.type(kTensor).shape)
    elements = far_mul(elements, axis == kDynamic ? kFarAway : axis);
  if (far_add(offset, size) > elements) {
    reject(Older::Syntax, Newer::OutOfRange,
           {call, " would fill up to element ", far_add(offset, size) - 1, " of ", describe(*call[kTensor])});
  }
}

void bind_init_output(Call& call) {
  check_range(call);
  const Value& value = *call[kValueArg];
  if (value.is_constant() && value.is_integer() && is_integer(call.dtype(kTensor)) &&
      !is_representable(value, call.dtype(kTensor)))
    reject(Older::Syntax, Newer::OutOfRange, {describe(value), " does not fit ", call.dtype(kTensor)});
  call.convert(kValueArg, call.dtype(kTensor));
  // Outside sections the line is compiled for the Cube core too, which skips it.
  if (call.builder.in_section) call.require_side(Side::Vector);
  if (call.builder.function().side == Side::Cube) call.yield({});
}

void run_init_output(Exec& x) {
  if (x.integer(kOffset) < 0 || x.integer(kSize) <= 0) {
    x.report(Severity::Error, "undefined-operation",
             {x.op(), " got the offset ", x.integer(kOffset), " and the size ", x.integer(kSize)},
             {"it needs an offset of 0 or more and a positive size: skip the call otherwise"});
  }
  const int64_t size = width(x.dtype(kTensor));
  const Span span{far_mul(x.integer(kOffset), size), far_mul(x.integer(kSize), size)};
  if (!span.empty())
    tile_shuffles().fill({x.write(kTensor, span), DType::UInt8, 1, span.bytes}, x.cell(kValueArg), size, 0);
}

constexpr OpDef kOps[] = {
    {.name = "init_output",
     .summary = "Sets `size` elements of a Tensor, from the flat index `offset` on, to `value`. Vector cores "
                "run it, and "
                "it takes no locks.",
     .pipe = PipeType::MTE3,
     .params = {writes("tensor", Takes::Tensor).typed(), integer("offset").keyword().defaults(0),
                integer("size").keyword(), scalar("value").keyword().defaults(0)},
     .dtypes = kNumbers,
     .flow = Flow::Lanewise,
     .bind = bind_init_output,
     .run = run_init_output},
};

const OpFamily kFamily{"memory", "Filling GM", kOps};

}  // namespace
}  // namespace pypto::tiles
