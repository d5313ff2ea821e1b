#include "ops/memory/tile_type.h"

#include <algorithm>

namespace pypto {
namespace {

enum Field : uint8_t { kShape, kDType, kSpace, kValid, kLayout, kFractal, kPad, kCompact };
using enum TensorLayout;

std::vector<int64_t> constant_list(const Value* list, Field field) {
  if (list == nullptr || !list->is(Kind::Tuple)) {
    reject(Older::Syntax, Newer::InvalidType,
           {"'", kTileTypeFields[field], "' of a TileType must be a list of integers"});
  }
  std::vector<int64_t> items;
  for (const Value* item : list->elements) {
    if (item == nullptr || !item->is_integer() || !item->is_constant()) {
      reject(Older::Type, Newer::InvalidType,
             {"'", kTileTypeFields[field], "' of a TileType needs compile-time integers, not ",
              item != nullptr ? describe(*item) : "None"},
             {"declare the largest shape, and narrow it at run time with pl.set_validshape"});
    }
    items.push_back(item->integer);
  }
  return items;
}

template <LanguageEnum E>
E member_of(const Args& fields, Field field, E fallback) {
  if (fields[field] == nullptr) return fallback;
  if (fields[field]->enumeration != &definition(fallback)) {
    reject(Older::FinalType, Newer::InvalidType,
           {"'", kTileTypeFields[field], "' of a TileType must be a member of pl.", definition(fallback).name,
            ", not ", describe(*fields[field])});
  }
  return static_cast<E>(fields[field]->integer);
}

int64_t number_of(const Args& fields, Field field, int64_t fallback, int64_t highest) {
  const Value* value = fields[field];
  if (value == nullptr) return fallback;
  if (!value->is_constant() || !value->is(Kind::Scalar) || is_float(value->dtype())) {
    reject(Older::Syntax, Newer::InvalidType,
           {"'", kTileTypeFields[field], "' of a TileType cannot be ", describe(*value)});
  }
  if (value->integer < 0 || value->integer > highest) {
    reject(
        Older::Syntax, Newer::InvalidVal,
        {"'", kTileTypeFields[field], "' of a TileType must be in 0..", highest, ", not ", value->integer});
  }
  return value->integer;
}

TilePad pad_of(const Args& fields) {
  const bool is_member = fields[kPad] != nullptr && fields[kPad]->is(Kind::Enum);
  return is_member ? member_of(fields, kPad, TilePad::null)
                   : static_cast<TilePad>(number_of(fields, kPad, 0, 3));
}

// The default first.
std::vector<TensorLayout> layouts_for(MemorySpace space, DType dtype) {
  switch (space) {
    case MemorySpace::Mat:
      if (kInt64s.contains(dtype)) return {NZ, ZN, ND};
      if (dtype == DType::Fp8E8M0) return {NZ, ZN, ZZ, NN};
      return {NZ, ZN};
    case MemorySpace::Left:
    case MemorySpace::Acc: return {NZ};
    case MemorySpace::Right: return {ZN};
    case MemorySpace::ScaleLeft: return {ZZ};
    case MemorySpace::ScaleRight: return {NN};
    case MemorySpace::Bias:
    case MemorySpace::Scaling: return {ND};
    default: return {ND, DN, NZ, ZN, ZZ, NN};
  }
}

void read_layout(const Args& fields, Type& tile) {
  const std::vector<TensorLayout> allowed = layouts_for(tile.space, tile.dtype);
  tile.layout = member_of(fields, kLayout, allowed.front());
  if (std::ranges::count(allowed, tile.layout) == 0) {
    std::vector<std::string> names;
    for (const TensorLayout layout : allowed) names.push_back(to_string(layout));
    reject(Older::Syntax, Newer::InvalidFormat,
           {"a ", tile.space, " tile of ", tile.dtype, " cannot have the layout ", tile.layout},
           {"it takes ", join(names)});
  }
  const bool holds_scales = tile.space != MemorySpace::Vec && (tile.layout == ZZ || tile.layout == NN);
  const bool accumulates = tile.space == MemorySpace::Acc && width(tile.dtype) == 4;
  tile.fractal = number_of(fields, kFractal, holds_scales ? 32 : (accumulates ? 1024 : 512), kFarAway);
  if (tile.cols() == 1) tile.layout = DN;
}

void read_valid_shape(const Args& fields, Type& tile) {
  if (fields[kValid] == nullptr) return;
  std::vector<int64_t> valid = constant_list(fields[kValid], kValid);
  if (valid.size() == 1) valid.push_back(kDynamic);
  const auto fits = [&](size_t axis) {
    return valid[axis] == kDynamic || (valid[axis] > 0 && valid[axis] <= tile.shape[axis]);
  };
  if (valid.size() != 2 || !fits(0) || !fits(1)) {
    reject(Older::Syntax, Newer::InvalidShape,
           {"the valid_shape ", valid, " does not fit the shape ", tile.shape},
           {"each entry is -1, or from 1 to the size of its axis"});
  }
  tile.fixed_valid = {valid[0], valid[1]};
}

void check_convolution_shape(const Type& tile) {
  const auto form = [&]() -> std::pair<bool, const char*> {
    const bool has_boxes = tile.rank() == 4 && tile.shape[2] == 16;
    switch (tile.layout) {
      case NC1HWC0: return {tile.rank() == 5, "[N, C1, H, W, C0]"};
      case NDC1HWC0: return {tile.rank() == 6, "[N, D, C1, H, W, C0]"};
      case FRACTAL_Z:
        return {has_boxes || (tile.rank() == 5 && tile.shape[3] % 16 == 0),
                "[C1*Kh*Kw, N1, 16, C0], or [C1, Kh, Kw, N, C0] with N a multiple of 16"};
      default: return {has_boxes, "[C1*Kd*Kh*Kw, N1, 16, C0]"};
    }
  }();
  if (form.first && std::ranges::min(tile.shape) > 0 && tile.shape.back() == block_elements(tile.dtype))
    return;
  reject(Older::Syntax, Newer::InvalidShape,
         {"a tile in ", tile.layout, " layout cannot have the shape ", tile.shape},
         {"it is ", form.second, ", where C0 is ", block_elements(tile.dtype), " for ", tile.dtype});
}

void read_convolution_type(const Args& fields, Type& tile) {
  constexpr DTypeSet kElements = (kNumbers - kInt64s) | DTypeSet{DType::Fp8E4M3, DType::Fp8E5M2};
  if (tile.space != MemorySpace::Mat) {
    reject(Older::Syntax, Newer::InvalidVal, {"a ", tile.space, " tile cannot have the layout ", tile.layout},
           {"the tiles of a convolution have target_memory=pl.MemorySpace.Mat"});
  }
  if (!kElements.contains(tile.dtype)) {
    reject(Older::Syntax, Newer::InvalidType, {"a tile in ", tile.layout, " layout cannot hold ", tile.dtype},
           {"it takes ", kElements});
  }
  check_convolution_shape(tile);
  // Either generation's default is accepted for `compact`, which does nothing in L1.
  if (fields[kFractal] != nullptr || pad_of(fields) != TilePad::null ||
      number_of(fields, kCompact, 0, 2) == 2) {
    reject(Older::Syntax, Newer::InvalidArgument,
           {"a tile in ", tile.layout, " layout takes no 'fractal', 'pad' or 'compact'"});
  }
  if (fields[kValid] != nullptr &&
      constant_list(fields[kValid], kValid) != std::vector(tile.shape.size(), kDynamic)) {
    reject(Older::Syntax, Newer::InvalidShape,
           {"the valid_shape of a tile in ", tile.layout, " layout is -1 for each of its ", tile.rank(),
            " axes"},
           {"leave it out, and narrow the tile with pl.set_validshape"});
  }
}

constexpr OpDef kOps[] = {
    {.name = "TileType",
     .params = {anything("fields").variadic()},
     .traits = Trait::Internal,
     .bind = [](Call& call) { tile_type_from(call.args); }},
};

const OpFamily kFamily{"memory", "Tile types", kOps};

}  // namespace

Type tile_type_from(const Args& fields) {
  if (fields[kDType] == nullptr || !fields[kDType]->is(Kind::DataType)) {
    reject(Older::FinalType, Newer::InvalidType,
           {"'dtype' of a TileType must be a dtype such as pl.DT_FP32"});
  }
  Type tile = Type::of(Kind::Tile, fields[kDType]->dtype());
  tile.shape = constant_list(fields[kShape], kShape);
  tile.space = member_of(fields, kSpace, MemorySpace::Vec);
  tile.layout = member_of(fields, kLayout, ND);
  if (is_feature_map(tile.layout) || is_filter(tile.layout)) {
    read_convolution_type(fields, tile);
    return tile;
  }
  if (tile.shape.empty() || tile.shape.size() > 2 || std::ranges::min(tile.shape) <= 0) {
    reject(Older::Syntax, Newer::InvalidShape,
           {"a tile's shape is one or two positive integers, not ", tile.shape},
           {tile.rank() > 2 ? "only the layouts of a convolution, such as pl.NC1HWC0, have more axes" : ""});
  }
  tile.shape.resize(2, 1);
  read_layout(fields, tile);
  read_valid_shape(fields, tile);
  tile.pad = pad_of(fields);
  tile.compact = number_of(fields, kCompact, 0, 2);
  return tile;
}

void check_buildable(Builder& builder, const Type& tile) {
  if (!tile.is_matrix()) return;
  const auto refuse = [&](Newer newer, Text problem, Text hint = {}) {
    builder.hold({Older::Build, newer, {describe(tile), " ", cat(problem)}, hint});
  };
  if (tile.space == MemorySpace::DDR)
    return refuse(Newer::InvalidType, {"is not in an on-chip buffer"}, {"use MemorySpace.Vec"});
  if (tile.fractal != 32 && tile.fractal != 512 && tile.fractal != 1024) {
    return refuse(Newer::InvalidVal, {"cannot have the fractal ", tile.fractal}, {"it is 512, 1024 or 32"});
  }
  if (bits(tile.dtype) == 64 && tile.pad > TilePad::zero)
    return refuse(Newer::InvalidVal, {"can only be padded with zero"});

  const int64_t block = kBlockBytes / width(tile.dtype);
  if (tile.layout == ND || tile.layout == DN) {
    const int64_t extent = tile.layout == ND ? tile.cols() : tile.rows();
    if (extent % block == 0) return;
    return refuse(Newer::InvalidShape,
                  {"has ", tile.layout == ND ? "rows" : "columns", " that are not a multiple of 32 bytes"},
                  {"declare ", round_up(clamp_far(extent), block),
                   " elements, and narrow the tile with valid_shape or pl.set_validshape"});
  }
  const int64_t inner = tile.fractal == 32 ? 2 : (tile.fractal == 1024 ? 16 : block);
  const bool row_major_boxes = tile.layout == NZ || tile.layout == ZZ;
  const int64_t box_rows = row_major_boxes ? 16 : inner;
  const int64_t box_cols = row_major_boxes ? inner : 16;
  const bool any_rows = tile.space == MemorySpace::Vec || tile.fractal == 32 || tile.rows() == 1;
  if (tile.cols() % box_cols != 0 || (!any_rows && tile.rows() % box_rows != 0)) {
    refuse(Newer::InvalidShape,
           {"is not made of whole ", tile.layout, " boxes of ", box_rows, " x ", box_cols},
           {"round the shape up, and narrow the tile with pl.set_validshape"});
  }
}

uint64_t pad_bits(TilePad pad, DType dtype) {
  if (pad != TilePad::min && pad != TilePad::max) return 0;
  const uint64_t sign = uint64_t{1} << (bits(dtype) - 1);
  const bool lowest = pad == TilePad::min;
  if (is_signed(dtype)) return lowest ? sign : sign - 1;
  if (is_unsigned(dtype)) return lowest ? 0 : sign | (sign - 1);
  if (!kFloats.contains(dtype)) return 0;
  const uint64_t infinity = dtype == DType::Fp32 ? 0x7F800000 : (dtype == DType::Fp16 ? 0x7C00 : 0x7F80);
  return lowest ? infinity | sign : infinity;
}

}  // namespace pypto
