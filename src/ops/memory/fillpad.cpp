// Padding what lies outside a tile's valid shape.
#include <algorithm>

#include "ops/memory/layout.h"
#include "ops/memory/tile_type.h"

namespace pypto::tiles {
namespace {

enum : uint8_t { kOut, kSource, kMode };

// Those that the tile may have; none if they are not known.
std::vector<int64_t> addresses_of(Call& call, size_t arg) {
  const Value& tile = *call[arg];
  if (tile.declaration < 0 || tile.source != nullptr) return {};
  const std::vector<int64_t>& all = call.builder.module().tiles[tile.declaration].addresses;
  return tile.slot >= 0 ? std::vector{all[tile.slot]} : all;
}

void check_in_place(Call& call) {
  const std::vector<int64_t> out = addresses_of(call, kOut);
  const std::vector<int64_t> source = addresses_of(call, kSource);
  const bool may_meet = out.empty() || source.empty() || std::ranges::find_first_of(out, source) != out.end();
  if (may_meet && call.type(kOut).space == call.type(kSource).space) return;
  reject(Older::Syntax, Newer::InvalidArgument, {"FillPadMode.INPLACE needs two tiles at one address"},
         {"to copy as well, use FillPadMode.NORMAL"});
}

void bind_fillpad(Call& call) {
  const Type& out = call.type(kOut);
  const Type& source = call.type(kSource);
  const auto mode = call.option<FillPadMode>(kMode);
  if (out.pad == TilePad::null) {
    reject(Older::Syntax, Newer::InvalidArgument, {"'out' of ", call, " has no pad value"},
           {"declare it with pad=pl.TilePad.zero, min or max"});
  }
  const bool covers = out.rows() >= source.rows() && out.cols() >= source.cols();
  if (mode == FillPadMode::EXPAND ? !covers : out.shape != source.shape) {
    reject(Older::Syntax, Newer::InvalidShape,
           {"FillPadMode.", mode, " cannot pad ", source.shape, " to ", out.shape},
           {"the shapes must be equal; with FillPadMode.EXPAND, 'out' may be larger"});
  }
  if (mode == FillPadMode::INPLACE) check_in_place(call);
  if (out.space == MemorySpace::Mat) return call.forward("fillpad.mat", {call[kOut], call[kSource]});
  call.require_side(Side::Vector);
  require_rows(call, kOut);
  require_rows(call, kSource);
  if (bits(out.dtype) != bits(source.dtype)) call.require_same_dtype(kOut, kSource);
  if (mode == FillPadMode::EXPAND && call[kOut] == call[kSource])
    reject(Older::Build, Newer::InvalidArgument, {"FillPadMode.EXPAND needs two different tiles"});
}

void run_fillpad(Exec& x) {
  const Type& type = x.type(kOut);
  const Extent kept{std::max<int64_t>(x.tile(kSource).rows, 0), std::max<int64_t>(x.tile(kSource).cols, 0)};
  check_alignment(x, kOut);
  if (x.option<FillPadMode>(kMode) != FillPadMode::INPLACE) {
    copy_patch(x, {kOut, Placement::of(type)}, {kSource, Placement::of(x.type(kSource))}, kept);
  } else if (x.tile(kOut).address != x.tile(kSource).address && x.checking()) {
    x.report(Severity::Error, "undefined-operation",
             {"FillPadMode.INPLACE copies nothing, but ", x.name_of(kOut), " and ", x.name_of(kSource),
              " are at different addresses"});
  }
  const uint64_t padding = pad_bits(type.pad, type.dtype);
  fill_patch(x, kOut, {0, kept.cols, {kept.rows, type.cols() - kept.cols}}, padding);
  fill_patch(x, kOut, {kept.rows, 0, {x.tile(kOut).rows - kept.rows, type.cols()}}, padding);
}

void bind_in_l1(Call& call) {
  const Type& out = call.type(kOut);
  call.require_space(kSource, MemorySpace::Mat, Older::Build);
  call.require_same_dtype(kOut, kSource);
  if (out.layout != TensorLayout::NZ || out.pad != TilePad::zero || out.shape != call.type(kSource).shape) {
    reject(Older::Build, Newer::InvalidFormat,
           {call, " on Mat needs two NZ tiles of one type, with pad=pl.TilePad.zero"});
  }
  call.note_portability({"some toolchains fail to build ", call, " on a Mat tile"});
}

void run_in_l1(Exec& x) {
  const Type& type = x.type(kOut);
  const int64_t rows = std::clamp<int64_t>(x.tile(kOut).rows, 0, type.rows());
  const int64_t cols =
      round_up(std::clamp<int64_t>(x.tile(kOut).cols, 0, type.cols()), block_elements(type.dtype));
  fill_patch(x, kOut, {rows, 0, {type.rows() - rows, cols}}, 0);
  fill_patch(x, kOut, {0, cols, {type.rows(), type.cols() - cols}}, 0);
}

constexpr OpDef with_mode(std::string_view name, std::string_view summary, FillPadMode mode) {
  return {.name = name,
          .summary = summary,
          .pipe = PipeType::V,
          .params = {writes("out"), reads("src")},
          .traits = Trait::Unlisted,
          .variant = static_cast<int>(mode),
          .bind = [](Call& call) {
            call.forward("fillpad", {call[kOut], call[kSource],
                                     call.builder.member(static_cast<FillPadMode>(call.op.variant))});
          }};
}

constexpr OpDef kOps[] = {
    {.name = "fillpad",
     .summary = "Copies the valid shape of `src`, and fills the rest of the valid rows of `out`, to their "
                "declared width, "
                "with its `pad` value. `EXPAND` allows a larger `out`; `INPLACE` copies nothing. A Mat tile "
                "is zeroed "
                "outside its valid shape, on MTE2.",
     .pipe = PipeType::V,
     .params = {writes("out").typed(), reads("src"), option("mode", FillPadMode::NORMAL).keyword()},
     .dtypes = (kNumbers - kInt64s) | kFloat8s,
     .flow = Flow::Copy,
     .bind = bind_fillpad,
     .run = run_fillpad},
    with_mode("fillpad_inplace", "`fillpad` with `FillPadMode.INPLACE`.", FillPadMode::INPLACE),
    with_mode("fillpad_expand", "`fillpad` with `FillPadMode.EXPAND`.", FillPadMode::EXPAND),
    {.name = "fillpad.mat",
     .domain = Domain::Cube,
     .pipe = PipeType::MTE2,
     .params = {writes("out"), ignores("src")},
     .traits = Trait::Internal,
     .bind = bind_in_l1,
     .run = run_in_l1},
};

const OpFamily kFamily{"memory", "Padding", kOps};

}  // namespace
}  // namespace pypto::tiles
