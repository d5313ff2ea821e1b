// Transfers between GM and UB, and access to single elements.
#include "ops/memory/transfer.h"

#include <algorithm>

#include "machine/launch.h"
#include "machine/region_inputs.h"
#include "ops/memory/tile_operands.h"
#include "ops/memory/tile_type.h"
#include "opt/lower/lowering.h"

namespace pypto::opt {
namespace {

// As `packed_bytes`.
Term bytes_of(DType dtype, Term count) { return bits(dtype) == 4 ? (count + 1) >> 1 : count * width(dtype); }

// As `start_of_nibbles`, for a kernel that counts elements throughout.
Term start_of_nibbles(Lowering& l, Value* tensor, Term first) {
  static const std::array kViewMakers{&required_op("make_tensor"), &required_op("tensor_view")};
  l.require(!l.word(tensor, offsetof(Tensor, has_steps), DType::Bool));
  if (tensor->producer == nullptr || std::ranges::count(kViewMakers, tensor->producer->op) == 0) {
    const size_t last = 8 * (tensor->type.shape.size() - 1);
    const Term given = l.argument_field(l.word(tensor, offsetof(Pointer, argument)),
                                        offsetof(Argument, shape) + last, DType::Int64);
    l.require(l.word(tensor, offsetof(Tensor, shape) + last).equals(given));
  }
  return first >> 1;
}

// In elements of the tensor's dtype, from where it points. For 4-bit elements, in bytes.
Value* rect_in_gm(Lowering& l, Value* tensor, Term first, Term step, Term rows, Term bytes, bool is_written) {
  Writer& w = l.w;
  const int64_t size = width(tensor->dtype());
  Value* storage = l.storage_of(tensor);
  const Term capacity = w.field(storage, StorageArg::Bytes);
  const Term offset = l.word(tensor, offsetof(Pointer, offset)) + first * size;
  const Term pitch = step * size;
  l.require(step.is_near(rows) & (step >= 0));
  l.require((offset >= 0) & (offset + (rows - 1) * pitch + bytes <= capacity));
  const Term argument = w.field(storage, StorageArg::Argument);
  // Compiled code cannot give the other Vector core its turn.
  if (l.unit.source().is_mixed())
    l.require(!l.argument_field(argument, offsetof(Argument, is_contended), DType::Bool));
  if (!is_written) return w.rect(storage, offset, pitch, rows, bytes);
  l.require(l.argument_field(argument, offsetof(Argument, writable), DType::Bool));
  const Term run = pitch.equals(bytes).choose(rows * bytes, bytes);
  // Streamed stores are not ordered with later ones until the code ends.
  const Term streams = w.boolean(!l.unit.subject.may_be_polled) &
                       (capacity >= w.input(offsetof(RegionInputs, least_streamed))) &
                       (run >= kLeastStreamedRun);
  return w.place(kRect, {storage, offset, pitch, rows, bytes, streams});
}

// As `gm_span`.
Value* transferred_rect(Lowering& l, const Instr& instr, Term runs, Term bytes, bool by_columns,
                        bool stores) {
  Value* tensor = instr.args[transfer::kTensor];
  const auto stride = [&](size_t axis) { return l.word(tensor, offsetof(Tensor, stride) + 8 * axis); };
  Term first = l.w(0);
  for (size_t axis = 0; axis < tensor->type.shape.size(); ++axis) {
    const Term offset = l.item(instr.args[transfer::kOffsets], axis);
    l.require(offset.is_near(stride(axis)));
    first = first + offset * stride(axis);
  }
  const size_t outer = by_columns ? 1 : 0;
  const Term step = l.word(tensor, offsetof(Tensor, has_steps), DType::Bool)
                        .choose(l.word(tensor, offsetof(Tensor, steps) + 8 * outer),
                                stride(instr.args[transfer::kOrder]->elements[outer]->integer));
  if (bits(tensor->dtype()) != 4) return rect_in_gm(l, tensor, first, step, runs, bytes, stores);
  l.require(step.is_near());
  return rect_in_gm(l, tensor, start_of_nibbles(l, tensor, first), bytes_of(tensor->dtype(), step), runs,
                    bytes, stores);
}

template <bool Stores>
bool lower_transfer(Lowering& l, const Instr& instr) {
  Writer& w = l.w;
  Value* tile = instr.args[transfer::kTile];
  const Type& type = tile->type;
  const bool by_columns = type.layout == TensorLayout::DN;
  if (bits(type.dtype) == 4 && type.pad != TilePad::null) return l.refuse({"it pads 4-bit elements"});
  if (Stores && by_columns && type.cols() != 1) return l.refuse({"it stores a DN tile"});
  const TileWords words = l.tile(tile);
  l.unless_empty(words.rows, words.cols, [&] {
    const Term runs = by_columns ? words.cols : words.rows;
    const Term length = by_columns ? words.rows : words.cols;
    const Term bytes = bytes_of(instr.args[transfer::kTensor]->dtype(), length);
    const int64_t pitch = packed_bytes(type.dtype, by_columns ? type.rows() : type.cols());
    Value* in_ub = w.rect(l.place_of(tile), words.offset, pitch, runs, bytes);
    Value* in_gm = transferred_rect(l, instr, runs, bytes, by_columns, Stores);
    if constexpr (Stores) {
      const DType dtype = instr.args[transfer::kTensor]->dtype();
      const bool adds =
          static_cast<AtomicType>(instr.args[transfer::kAtomic]->integer) == AtomicType::AtomicAdd;
      if (!adds) l.require((w.read(l.control_variable()) & kAtomicTypeBits).equals(0));
      w.add(kCopy, {in_gm, in_ub, nullptr, nullptr,
                    adds ? w(static_cast<int>(dtype)) : static_cast<Value*>(nullptr)});
    } else {
      w.add(kCopy, {in_ub, in_gm, w.place(kDefinition, {in_ub})});
      if (type.pad == TilePad::null) return;
      pad(l, tile, words.offset + bytes, pitch, runs, (w(0) - length) & (block_elements(type.dtype) - 1),
          pad_bits(type.pad, type.dtype));
    }
  });
  return true;
}

template <bool Writes>
Args element_access(Lowering& l, const Instr& instr) {
  Value* container = instr.args[0];
  const Term size = l.w(width(container->dtype()));
  const Term index = l.get(instr.args[1]);
  l.require(index.is_near(size));
  if (container->is(Kind::Tile))
    return {l.place_of(container), l.tile(container).offset + index * size, size, size};
  return {rect_in_gm(l, container, index, l.w(1), l.w(1), size, Writes), l.w(0), size, size};
}

bool read_element(Lowering& l, const Instr& instr) {
  if (!l.unit.subject.ends_program) return l.refuse({"code that is not compiled may use what it reads"});
  Value* result = instr.results[0];
  const Type type = Type::scalar(result->dtype());
  l.set(result, l.w.pure(kFromBits, {l.w(0)}, type));
  l.w.when(instr.args[2] != nullptr ? l.get(instr.args[2]) : l.w.boolean(true),
           [&] { l.set(result, l.w.add(kRead, element_access<false>(l, instr), type)); });
  return true;
}

bool write_element(Lowering& l, const Instr& instr) {
  Args args = element_access<true>(l, instr);
  args.resize(AccessArg::Data);
  args.push_back(l.get(instr.args[2]));
  l.w.add(kWrite, std::move(args));
  return true;
}

const Rules kRules{
    {"load.vec", lower_transfer<false>},
    {"store.vec", lower_transfer<true>},
    {"element.read", read_element},
    {"element.write", write_element},
};

}  // namespace
}  // namespace pypto::opt
