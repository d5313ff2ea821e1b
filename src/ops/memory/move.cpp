// `pl.move` and `pl.insert`: which of the paths between buffers a call means.
#include "ops/memory/layout.h"

namespace pypto::tiles {
namespace {

using enum MemorySpace;
enum : uint8_t { kTarget, kSource, kOffset, kAccMode, kRelu, kScale, kPhase };

bool has_path(MemorySpace from, MemorySpace to) {
  if (from == Mat) return to != Vec && to != Mat && to != Acc;
  return (from == Vec || from == Acc) && (to == Vec || to == Mat);
}

void check_offset_form(Call& call) {
  if (!call.has(kOffset) || call[kOffset]->elements.size() == 2) return;
  reject(Older::Syntax, Newer::InvalidShape,
         {"'offset' of ", call, " is [row, column], not ", describe(*call[kOffset])});
}

void require_matrices(Call& call) {
  for (const size_t arg : {kTarget, kSource}) {
    if (call.type(arg).is_matrix()) continue;
    reject(Older::Syntax, Newer::InvalidFormat,
           {call, arg == kTarget ? " cannot write" : " cannot read", " this tile in ", call.type(arg).layout,
            " layout"},
           {"pl.load fills the tiles of a convolution; pl.img2col takes a feature map to Left, and pl.move "
            "weights to Right"});
  }
}

bool is_acc_to_mat(const Call& call) {
  return call.type(kSource).space == Acc && call.type(kTarget).space == Mat;
}

void check_offset_inside(Call& call, size_t tile, const std::vector<int64_t>& limits) {
  for (size_t axis = 0; axis < 2; ++axis) {
    const Value& offset = *call[kOffset]->elements[axis];
    if (!offset.is_constant() || (offset.integer >= 0 && offset.integer < limits[axis])) continue;
    reject(Older::Syntax, Newer::OutOfRange,
           {"the ", axis == 0 ? "row" : "column", " offset ", offset.integer, " is outside ",
            describe(*call[tile])});
  }
}

std::vector<int64_t> reversed(const std::vector<int64_t>& shape) { return {shape[1], shape[0]}; }

bool covers(const std::vector<int64_t>& outer, const std::vector<int64_t>& inner) {
  return outer[0] >= inner[0] && outer[1] >= inner[1];
}

// The destination's shape as the source's layout sees its bytes.
std::vector<int64_t> target_shape(const Call& call) {
  const Type& target = call.type(kTarget);
  return are_transposed(target.layout, call.type(kSource).layout) ? reversed(target.shape) : target.shape;
}

void lower_insert(Call& call) {
  const MemorySpace from = call.type(kSource).space;
  const std::vector<int64_t>& declared = call.type(kTarget).shape;
  const std::vector<int64_t> seen = target_shape(call);
  check_offset_inside(call, kTarget, {std::max(declared[0], seen[0]), std::max(declared[1], seen[1])});
  if (from == Acc)
    call.forward("insert.from_acc", {call[kTarget], call[kSource], call[kOffset], nullptr,
                                     call.named("relu_pre_mode"), call.named("scale"), call.named("phase")});
  else call.forward("insert.from_vec", {call[kTarget], call[kSource], call[kOffset]});
}

void bind_insert(Call& call) {
  const MemorySpace from = call.type(kSource).space;
  if (from == Mat || !has_path(from, call.type(kTarget).space)) {
    reject(Older::Syntax, Newer::InvalidType,
           {call, " has no path from ", from, " to ", call.type(kTarget).space},
           {"it goes from Vec or Acc to Vec or Mat"});
  }
  check_offset_form(call);
  require_matrices(call);
  const bool has_options = call.named("relu_pre_mode") != nullptr || call.named("scale") != nullptr ||
                           call.named("phase")->integer != static_cast<int64_t>(STPhase::Unspecified);
  if (has_options && !is_acc_to_mat(call)) {
    reject(Older::Syntax, Newer::InvalidArgument,
           {"'relu_pre_mode', 'scale' and 'phase' of ", call, " apply only from Acc to Mat"});
  }
  lower_insert(call);
}

bool is_origin(const Value& offset) {
  return std::ranges::all_of(offset.elements,
                             [](const Value* item) { return item->is_constant() && item->integer == 0; });
}

bool means_insert(const Call& call) {
  const Type& target = call.type(kTarget);
  const Type& source = call.type(kSource);
  const bool converts = call.has(kRelu) || call.has(kScale);
  if (call.has(kAccMode) || (converts && !is_acc_to_mat(call)) || source.space == Mat) return false;
  const std::vector<int64_t> shape = target_shape(call);
  if (shape != source.shape) return call.has(kOffset) && covers(shape, source.shape);
  if (is_acc_to_mat(call)) return !call.has(kOffset) || is_origin(*call.args[kOffset]);
  return target.space == Mat && are_transposed(target.layout, source.layout);
}

// The extra row that keeps the strips of an NZ tile in different banks.
bool adds_spare_row(const Type& target, const Type& source) {
  return target.space == Vec && source.layout == TensorLayout::ND && target.layout == TensorLayout::NZ &&
         target.shape == std::vector{source.rows() + 1, source.cols()};
}

void check_shapes(Call& call) {
  const Type& target = call.type(kTarget);
  const Type& source = call.type(kSource);
  if (call.has(kOffset)) check_offset_inside(call, kSource, source.shape);
  if (call.has(kAccMode) || target.shape == source.shape) return;
  if (call.has(kOffset)) {
    if (covers(source.shape, target.shape) ||
        (source.space != Mat && covers(source.shape, target_shape(call))))
      return;
    reject(Older::Syntax, Newer::InvalidShape,
           {call, " cannot take ", describe(target), " out of ", describe(source)},
           {"with an offset, one of the two must fit inside the other"});
  }
  if (adds_spare_row(target, source)) {
    return call.note_portability({"some toolchains need equal shapes in ", call, ", even for a spare row"},
                                 {"declare the source with that row too"});
  }
  const bool is_reverse = reversed(target.shape) == source.shape;
  if (is_reverse && source.space != Mat) return;
  reject(is_reverse ? Older::Build : Older::Syntax, Newer::InvalidShape,
         {call, " needs equal shapes, not ", target.shape, " and ", source.shape},
         {is_reverse ? "a move never transposes: load with a descending order"
                     : "pass an offset to move a part"});
}

void bind_move(Call& call) {
  const MemorySpace from = call.type(kSource).space;
  const MemorySpace to = call.type(kTarget).space;
  if (!has_path(from, to)) {
    reject(Older::Syntax, Newer::InvalidType, {call, " has no path from ", from, " to ", to},
           {"it goes from Vec or Acc to Vec or Mat, and from Mat to Left, Right, Bias, Scaling, ScaleLeft or "
            "ScaleRight"});
  }
  check_offset_form(call);
  if (to == Right && is_filter(call.type(kSource).layout)) return call.forward("move.from_mat", call.args);
  require_matrices(call);
  if (means_insert(call)) {
    if (!call.has(kOffset))
      call[kOffset] = call.builder.tuple({call.builder.integer(0), call.builder.integer(0)});
    return lower_insert(call);
  }
  check_shapes(call);
  if (from != Vec) return call.forward(from == Mat ? "move.from_mat" : "move.from_acc", call.args);
  if (call.has(kAccMode) || call.has(kRelu) || call.has(kScale)) {
    reject(Older::Build, Newer::InvalidArgument,
           {"'acc_to_vec_mode', 'relu_pre_mode' and 'scale' apply only to a move from Acc"});
  }
  call.forward(to == Mat ? "move.vec_to_mat" : "move.vec", {call[kTarget], call[kSource], call[kOffset]});
}

constexpr OpDef kOps[] = {
    {.name = "move",
     .summary = "Copies between on-chip tiles, keeping logical indices: Vec to Vec (on V), Vec to Mat "
                "(MTE3), Mat to the "
                "Cube's operand buffers (MTE1), and Acc to Vec or Mat (FIX). With an `offset` it extracts "
                "from a larger "
                "source, or inserts into a larger destination.",
     .pipe = PipeType::V,
     .params = {writes("dst_tile"), reads("src_tile"), integers("offset").optional(),
                option<AccToVecMode>("acc_to_vec_mode").optional().keyword(),
                option<ReluPreMode>("relu_pre_mode").optional().keyword(),
                anything("scale").optional().keyword(), option("phase", STPhase::Unspecified).keyword()},
     .bind = bind_move},
    {.name = "insert",
     .summary = "Copies the valid shape of a Vec or Acc tile to `[row, column]` of a Vec or Mat tile. The "
                "pipe is that of "
                "`move`. From Acc to Mat it takes the fixpipe's options.",
     .pipe = PipeType::MTE3,
     .params = {writes("dst_tile"), reads("src_tile"), integers("offset"),
                option<ReluPreMode>("relu_pre_mode").optional().keyword(),
                anything("scale").optional().keyword(), option("phase", STPhase::Unspecified).keyword()},
     .bind = bind_insert},
};

const OpFamily kFamily{"memory", "Between tiles", kOps};

}  // namespace
}  // namespace pypto::tiles
