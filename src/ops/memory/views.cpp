// New descriptors for bytes that a tile already names.
#include "ops/memory/tile_type.h"

namespace pypto {
namespace {

enum : uint8_t { kSource, kDType, kShape, kLayout };

int64_t footprint_bits(const Type& tile) { return far_mul(tile.elements(), bits(tile.dtype)); }

// A slice's distance in bytes from a declared tile's aligned address, as far as constants tell it.
int64_t known_offset(const Value& tile) {
  const Instr* slice = tile.producer;
  if (tile.source == nullptr || slice == nullptr || !slice->args[1]->is_constant() ||
      !slice->args[3]->is_constant())
    return 0;
  return far_add(known_offset(*tile.source),
                 slice_offset(tile.type, slice->args[1]->integer, slice->args[3]->integer));
}

Type reinterpreted(Call& call) {
  Builder& builder = call.builder;
  const Type& source = call.type(kSource);
  // A column vector is DN only because of its shape.
  const bool keeps_layout = !call.has(kLayout) && (source.cols() != 1 || !source.is_matrix());
  Args sizes;
  for (const int64_t size : source.shape) sizes.push_back(builder.integer(size));
  const bool keeps_boxes = keeps_layout && source.is_matrix() &&
                           (!call.has(kDType) || width(call.dtype(kDType)) == width(source.dtype));
  Type type = tile_type_from({
      call.has(kShape) ? call[kShape] : builder.tuple(sizes),
      call.has(kDType) ? call[kDType] : builder.dtype(source.dtype),
      builder.member(source.space),
      nullptr,
      keeps_layout ? builder.member(source.layout) : call[kLayout],
      keeps_boxes ? builder.integer(source.fractal) : nullptr,
      builder.member(source.pad),
      builder.integer(source.compact),
  });
  type.kind = source.kind;
  type.count = source.count;
  type.mutex_count = source.mutex_count;
  return type;
}

void bind_reinterpret(Call& call) {
  if (!call.has(kDType) && !call.has(kShape) && !call.has(kLayout))
    reject(Older::Syntax, Newer::InvalidArgument,
           {call, " needs at least one of 'dtype', 'shape' and 'layout'"});
  if (call.has(kDType) && !call.has(kShape)) {
    reject(Older::Syntax, Newer::InvalidArgument, {call, " needs 'shape' together with 'dtype'"},
           {"give the shape in elements of the new dtype"});
  }
  const Type type = reinterpreted(call);
  if (footprint_bits(type) > footprint_bits(call.type(kSource))) {
    reject(Older::Syntax, Newer::InvalidShape, {describe(type), " is larger than ", describe(*call[kSource])},
           {call, " moves no data, so the view must fit in the source's bytes"});
  }
  if (known_offset(*call[kSource]) % width(type.dtype) != 0)
    reject(Older::Syntax, Newer::InvalidVal,
           {"the address of this slice is not aligned to an element of ", type.dtype});
  if (call.builder.domain() == Domain::Registers) {
    const Value* origin = call[kSource];
    while (origin->source != nullptr) origin = origin->source;
    call.builder.remark(origin->slot == 0 ? Severity::Note : Severity::Warning, "portability",
                        {"inside a vector function, some toolchains make ", call, " view slot 0 of a group"},
                        {"reinterpret in the kernel, and pass the view"});
  }
  check_buildable(call.builder, type);
  Value* view = call.result(type);
  view->declaration = call[kSource]->declaration;
  view->slot = call[kSource]->slot;
}

void run_reinterpret(Exec& x) {
  const Type& type = x.result_type();
  const auto whole = [&](Tile tile) {
    tile.set_valid_shape(type.shape);
    return tile;
  };
  if (type.kind == Kind::Tile) {
    x.result_as<TileCell>() = {0, whole(x.tile(kSource))};
    return;
  }
  auto& source = x.as<GroupCell>(kSource);
  auto& view = x.result_as<GroupCell>();
  view.distance = &source.cursor() - &view.own_cursor;
  for (int64_t slot = 0; slot < type.count; ++slot) view.slots()[slot] = whole(source.slots()[slot]);
}

void bind_reshape(Call& call) {
  call.require_space(1, call.type(0).space, Older::Build);
  if (footprint_bits(call.type(0)) <= footprint_bits(call.type(1))) return;
  reject(Older::Build, Newer::InvalidShape, {describe(*call[0]), " is larger than ", describe(*call[1])});
}

void run_reshape(Exec& x) {
  Tile& view = x.tile(0);
  const Tile& source = x.tile(1);
  view.address = source.address;
  view.declaration = source.declaration;
  view.slot = source.slot;
}

constexpr OpDef kOps[] = {
    {.name = "reinterpret",
     .summary =
         "Another view of a tile's or group's bytes, with the same mutex ids. No data moves. Its valid shape "
         "starts full, and a group shares its cursor with the original.",
     .domain = Domain::Kernel | Domain::Registers,
     .params = {ignores("tile", Takes::Tile | Takes::Group), dtype().optional().keyword(),
                anything("shape").optional().keyword(), option<TensorLayout>("layout").optional().keyword()},
     .traits = kValue,
     .bind = bind_reinterpret,
     .run = run_reinterpret},
    {.name = "reshape",
     .summary = "Makes `dst` a view of the bytes of `src`. Its own type gives the shape.",
     .params = {ignores("dst"), ignores("src"), integers("shape").optional()},
     .traits = Trait::Unlisted,
     .bind = bind_reshape,
     .run = run_reshape},
};

const OpFamily kFamily{"memory", "Views", kOps};

}  // namespace
}  // namespace pypto
