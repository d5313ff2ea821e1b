#include "check/rules/bounds.h"

#include "check/footprint.h"
#include "check/rules/axes.h"
#include "machine/spaces.h"
#include "ops/prelude.h"

namespace pypto::check {
namespace {

const char* verb_of(const Access& access) { return access.use == Use::Reads ? "read" : "write"; }

struct Victim {
  const TileDeclaration* declared = nullptr;
  int64_t slot = 0;
};

// A tile that has some of the stray bytes. One that also holds all of `own` is a wider view, and no victim.
Victim find_victim(const Module& module, MemorySpace space, Range own, Range stray) {
  for (const TileDeclaration& declared : module.tiles) {
    for (int64_t slot = 0; declared.type.space == space && slot < std::ssize(declared.addresses); ++slot) {
      const Range other = slot_range(declared, slot);
      if (!(other & stray).empty() && !other.contains(own)) return {&declared, slot};
    }
  }
  return {};
}

std::string cure_for_tile(const Exec& x, const Access& access) {
  if (access.span.row_offsets != nullptr)
    return "indices do not wrap round: mask the lane off, or clamp its index";
  if (x.caller == nullptr) return "check the index, the offset and the valid shape, or declare a larger tile";
  return "mask the tail with vf.update_mask, or pad the tile to whole registers; an interleaving store "
         "ignores its mask and writes 512 bytes";
}

void report_leaving_tile(const Context& context, const Exec& x, const Access& access, Range own) {
  const Tile& tile = x.tile(access.arg);
  const Type& type = x.type(access.arg);
  const bool is_oversized = x.caller == nullptr && (tile.rows > type.rows() || tile.cols > type.cols());
  const bool is_indexed =
      x.pipe == PipeType::S || (x.caller != nullptr && access.span.row_offsets != nullptr);
  // Other reads past a tile are routine, and count only if their data is used.
  if (access.use == Use::Reads && x.pipe != PipeType::S && !(is_oversized && x.pipe == PipeType::MTE3))
    return;
  Range stray;
  for_each_range(access, [&](Range range, int64_t /*row*/) {
    if (!stray.empty() || own.contains(range)) return;
    stray = range & (range.first < own.first ? Range{0, own.first} : Range{own.end, kFarAway});
  });
  const Victim victim = find_victim(context.module, access.space, own, stray);
  const bool harms = victim.declared != nullptr && access.use != Use::Reads &&
                     (x.caller != nullptr || x.pipe != PipeType::V);
  const Severity severity = is_oversized || is_indexed || harms ? Severity::Error : Severity::Warning;
  const FindingCode code = severity == Severity::Error ? kTileOutOfBounds : kTileOutOfBounds.name;
  context.findings.add({code, severity, x.instr().location}, [&] {
    Wording wording{cat({"a ", verb_of(access), " leaves ",
                         tile_name(context.module.tiles[tile.declaration], tile.slot), ": it touches bytes ",
                         stray.first - own.first, " to ", stray.end - 1 - own.first, " of its ", own.size()}),
                    cure_for_tile(x, access),
                    {{x.instr().location, x.who()}}};
    if (victim.declared == nullptr) return wording;
    const std::string name = tile_name(*victim.declared, victim.slot);
    wording.message += cat({", which belong to ", name});
    wording.parties.push_back({victim.declared->location, cat({name, " is declared here"})});
    return wording;
  });
}

void check_tile(const Context& context, const Exec& x, const Access& access) {
  const Range touched = hull_of(access);
  if (touched.empty()) return;
  const SpaceInfo& space = info(access.space);
  if (touched.end > space.usable && access.use != Use::Reads) {
    x.report(Severity::Error, out_of_bounds(access.space),
             {"a write through ", x.name_of(access.arg), " reaches byte ", touched.end - 1, " of ",
              space.buffer, ", of which only ", space.usable, " belong to the kernel"},
             {"move the tile down, or make it smaller"});
  }
  const Range own = context.range_of(x.tile(access.arg));
  if (has_bounded_tiles(access.space) && !own.contains(touched)) report_leaving_tile(context, x, access, own);
}

// The bytes of a tensor operand, in its storage.
Range view_range(const Exec& x, const Access& access) {
  const Tensor& tensor = x.tensor(access.arg);
  int64_t last = 0;
  for (int64_t axis = 0; axis < x.type(access.arg).rank(); ++axis)
    last = far_add(last, far_mul(far_add(tensor.shape[axis], -1), tensor.stride[axis]));
  return {access.start, far_add(access.start, far_mul(last + 1, width(x.dtype(access.arg))))};
}

// The storage may go on past the tensor, as it does for a slice of a larger array.
void check_tensor(const Context& context, const Exec& x, const Access& access) {
  const Type& type = x.type(access.arg);
  if (type.kind != Kind::Tensor || (type.layout != TensorLayout::ND && !is_channels_first(type.layout)) ||
      bits(type.dtype) < 8 || x.tensor(access.arg).has_steps)
    return;
  const Range touched = hull_of(access);
  if (view_range(x, access).contains(touched)) return;
  const int64_t shift = context.gm.view(access.owner).shift;
  const Range passed = context.gm.extent(access.owner);
  if (passed.contains({touched.first + shift, touched.end + shift})) return;
  const int64_t size = width(type.dtype);
  const int64_t stray = touched.first + shift < passed.first ? touched.first : touched.end - size;
  x.report(Severity::Error, out_of_bounds(access.space),
           {"a ", verb_of(access), " of ", x.name_of(access.arg), " reaches element ",
            (stray + shift - passed.first) / size, ", outside its ", passed.size() / size, " elements"},
           {"check the index or offsets; for a tail, narrow the tile with pl.set_validshape first"});
}

// The device goes by the flat index, so `x[0, cols]` is the first element of the next row.
void check_subscript(const Context& context, const Exec& x, const Access& access) {
  constexpr size_t kFirstIndex = 3;
  const Type& type = x.type(access.arg);
  if ((&x.op() != context.ops.read_element && &x.op() != context.ops.write_element) ||
      x.step->arg_count != kFirstIndex + type.rank())
    return;
  // The first axis can only be left by leaving the whole.
  for (int64_t axis = 1; axis < type.rank(); ++axis) {
    const int64_t index = x.integer(kFirstIndex + axis);
    const int64_t extent = type.kind == Kind::Tensor ? x.tensor(access.arg).shape[axis] : type.shape[axis];
    if (index >= 0 && index < extent) continue;
    return x.report(Severity::Warning, "out-of-bounds",
                    {"the index ", index, " is outside axis ", axis, " of ", x.name_of(access.arg),
                     ", which has ", extent, ", and so names an element of another row"},
                    {"check the index; for a flat one use pl.getval or pl.setval"});
  }
}

}  // namespace

void check_bounds(const Context& context, const Exec& x, const Access& access) {
  if (x.pipe == PipeType::S) check_subscript(context, x, access);
  if (access.space != MemorySpace::DDR) return check_tile(context, x, access);
  check_tensor(context, x, access);
  check_axes(context, x, access);
}

void check_valid_shapes(const Exec& x) {
  for (size_t arg = 0; arg < x.step->arg_count; ++arg) {
    if (!x.has(arg) || !x.value(arg).is(Kind::Tile)) continue;
    const Tile& tile = x.tile(arg);
    if (tile.rows >= 0 && tile.cols >= 0) continue;
    return x.report(
        Severity::Warning, "suspicious",
        {"the valid shape of ", x.name_of(arg), " is [", tile.rows, ", ", tile.cols,
         "]; that counts as empty here, but the device documents no negative size"},
        {"skip the work of a core that has no rows left, or clamp the size with pl.max(size, 0)"});
  }
}

}  // namespace pypto::check
