#include "debug/views.h"

#include <algorithm>

#include "debug/statements.h"
#include "machine/spaces.h"
#include "numeric/cast.h"
#include "numeric/masks.h"
#include "ops/cube/convolution.h"
#include "ops/memory/layout.h"

namespace pypto::debug {
namespace {

constexpr int64_t kBoxLines = 16;

// A line is a row or a column, as the layout has it; a position is counted along a line.
struct Oriented {
  Oriented(const Type& type, int64_t row, int64_t col) : line(row), position(col) {
    using enum TensorLayout;
    if (type.layout == DN || type.layout == ZN || type.layout == NN) std::swap(line, position);
  }
  int64_t line;
  int64_t position;
};

int64_t valid_rows(const Type& type, const Tile& tile) {
  return std::clamp<int64_t>(tile.rows, 0, type.rows());
}
int64_t valid_cols(const Type& type, const Tile& tile) {
  return std::clamp<int64_t>(tile.cols, 0, type.cols());
}

int64_t element_offset(const Type& type, const Tile& tile, Oriented at) {
  // Only L0's tiles are packed to their valid shape.
  const bool is_packed =
      type.compact == 1 && type.space != MemorySpace::Vec && type.space != MemorySpace::Mat;
  const Oriented size = is_packed ? Oriented(type, valid_rows(type, tile), valid_cols(type, tile))
                                  : Oriented(type, type.rows(), type.cols());
  if (type.layout == TensorLayout::ZZ || type.layout == TensorLayout::NN) {
    // MX scales: a block holds a pair of groups for each of 16 lines.
    const int64_t block = at.line / kBoxLines * ceil_div(size.position, 2) + at.position / 2;
    return block * kBlockBytes + at.line % kBoxLines * 2 + at.position % 2;
  }
  tiles::Placement placement = tiles::Placement::of(type);
  if (is_packed && tiles::is_boxed(type.layout))
    placement = placement.with_pitch(round_up(size.line, kBoxLines));
  return placement.offset(at.line, bits(type.dtype) == 4 ? at.position & ~1 : at.position);
}

Elements packed_elements(const Type& type, const Tile& tile, const Byte* buffer) {
  Type packed = type;
  packed.shape = cube::packed_shape(type, tile);
  const int64_t end = far_add(tile.address, reserved_bytes(packed));
  if (end > info(type.space).bytes) throw std::out_of_range("the tile reaches outside its buffer");
  return widened(type.dtype, packed.shape, {buffer + tile.address, buffer + end});
}

std::optional<int64_t> steered_width(const Code& code, const Value& mask) {
  for (const Step& step : code.steps) {
    bool steers = false;
    int64_t widest = 0;
    const auto widen = [&](const Value* value) {
      if (value != nullptr && value->is(Kind::Register))
        widest = std::max<int64_t>(widest, width(value->dtype()));
    };
    if (step.instr == nullptr || is_statement(step)) continue;
    for (const Value* arg : step.instr->args) {
      steers |= arg == &mask;
      widen(arg);
    }
    std::ranges::for_each(step.instr->results, widen);
    if (steers && widest > 0) return widest;
  }
  return std::nullopt;
}

// The widest lanes, up to 32 bits, at which every set bit shows.
int64_t sparsest_width(const Byte* mask) {
  int64_t size = 4;
  for (int64_t bit = 0; bit < kRegisterBytes; ++bit) {
    while (mask_bit(mask, bit) && bit % size != 0) size /= 2;
  }
  return size;
}

}  // namespace

Elements widened(DType dtype, std::vector<int64_t> shape, std::vector<Byte> bytes) {
  if (!is_storage_only(dtype) && dtype != DType::Bf16) return {dtype, std::move(shape), std::move(bytes)};
  int64_t count = 1;
  for (const int64_t size : shape) count *= size;
  Elements wide{DType::Fp32, std::move(shape), std::vector<Byte>(count * sizeof(float))};
  const bool has_values = bits(dtype) > 4 || kFloat4s.contains(dtype);
  if (has_values) cast_array({dtype, DType::Fp32}, wide.bytes.data(), bytes.data(), count);
  for (int64_t i = 0; !has_values && i < count; ++i) {
    const int code = (bytes[i / 2] >> (i % 2 * 4)) & 15;
    store(wide.bytes.data(), i, static_cast<float>(is_signed(dtype) && code > 7 ? code - 16 : code));
  }
  return wide;
}

int64_t element_address(const Type& type, const Tile& tile, std::span<const int64_t> index) {
  const std::vector<int64_t> packed =
      type.is_matrix() ? std::vector<int64_t>() : cube::packed_shape(type, tile);
  const std::vector<int64_t>& shape = type.is_matrix() ? type.shape : packed;
  if (index.size() != shape.size())
    throw std::out_of_range(cat({"an element of this tile has ", shape.size(), " indices"}));
  int64_t flat = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (index[axis] < 0 || index[axis] >= shape[axis])
      throw std::out_of_range(cat({to_string(index), " is outside the tile's shape ", shape}));
    flat = far_add(far_mul(flat, shape[axis]), index[axis]);
  }
  const int64_t address =
      far_add(tile.address, type.is_matrix() ? element_offset(type, tile, {type, index[0], index[1]})
                                             : far_mul(flat, width(type.dtype)));
  if (address < 0 || address + width(type.dtype) > info(type.space).bytes)
    throw std::out_of_range(
        cat({"element ", to_string(index), " of the tile lies outside ", info(type.space).buffer}));
  return address;
}

Elements tile_elements(const Type& type, const Tile& tile, const Byte* buffer) {
  if (!type.is_matrix()) return packed_elements(type, tile, buffer);
  const int64_t rows = valid_rows(type, tile);
  const int64_t cols = valid_cols(type, tile);
  const int64_t size = width(type.dtype);
  if (far_mul(rows, cols) > 2 * info(type.space).bytes)
    throw std::out_of_range("the tile is larger than its buffer");
  std::vector<Byte> bytes(packed_bytes(type.dtype, rows * cols));
  for (int64_t i = 0; i < rows * cols; ++i) {
    const Byte* element = buffer + element_address(type, tile, std::array{i / cols, i % cols});
    if (bits(type.dtype) == 4) {
      const int64_t nibble = Oriented(type, i / cols, i % cols).position % 2;
      bytes[i / 2] |= ((*element >> (4 * nibble)) & 15) << (4 * (i % 2));
    } else {
      std::memcpy(bytes.data() + i * size, element, size);
    }
  }
  return widened(type.dtype, {rows, cols}, std::move(bytes));
}

Elements register_elements(const Type& type, const Byte* cell) {
  return widened(type.dtype, {kRegisterBytes * 8 / bits(type.dtype)}, {cell, cell + kRegisterBytes});
}

Elements mask_elements(const Code& code, const Value& mask, const Byte* cell) {
  const int64_t size = steered_width(code, mask).value_or(sparsest_width(cell));
  Elements lanes{DType::Bool, {kRegisterBytes / size}, {}};
  for (int64_t bit = 0; bit < kRegisterBytes; bit += size) lanes.bytes.push_back(mask_bit(cell, bit) ? 1 : 0);
  return lanes;
}

}  // namespace pypto::debug
