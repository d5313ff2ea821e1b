// `pl.dump_data`.
#include <algorithm>

#include "machine/launch.h"
#include "numeric/kernels.h"
#include "ops/debug/print.h"
#include "ops/memory/layout.h"
#include "ops/sync/pipes.h"

namespace pypto {
namespace {

enum : uint8_t { kData, kOffsets, kShapes, kWorkspace, kLoc, kFlag, kLogicalOrder };

constexpr int64_t kMaxElements = int64_t{1} << 22;
constexpr size_t kPrintedRank = 5;

void check_window(Call& call) {
  if (call.has(kOffsets) != call.has(kShapes))
    reject(Older::Syntax, Newer::InvalidArgument, {call, " needs both 'offsets' and 'shapes', or neither"});
  if (!call.has(kOffsets)) return;
  const size_t rank = call.type(kData).shape.size();
  if (call[kOffsets]->elements.size() != rank || call[kShapes]->elements.size() != rank) {
    reject(Older::Syntax, Newer::InvalidShape,
           {"'offsets' and 'shapes' need an entry for each of the ", rank, " axes"});
  }
  for (const Value* size : call[kShapes]->elements) {
    if (size->is_constant() && size->integer <= 0)
      reject(Older::Syntax, Newer::InvalidShape, {"'shapes' must be positive, not ", size->integer});
  }
  static const OpDef& kMakeTensor = required_op("make_tensor");
  const Instr* view = call[kData]->producer;
  const Value* strides = view != nullptr && view->op == &kMakeTensor ? view->args[2] : nullptr;
  if (strides != nullptr &&
      !(strides->elements.back()->is_constant() && strides->elements.back()->integer == 1)) {
    reject(Older::Syntax, Newer::InvalidArgument,
           {"a window needs a Tensor whose last stride is the constant 1"});
  }
}

void bind_dump(Call& call) {
  const Type& type = call.type(kData);
  const bool is_accumulator = type.space == MemorySpace::Acc;
  if (type.kind == Kind::Tile) {
    if (!is_accumulator) call.require_space(kData, MemorySpace::Vec);
    call.require_side(is_accumulator ? Side::Cube : Side::Vector);
  }
  if (call.has(kWorkspace) && (!is_accumulator || call.dtype(kWorkspace) != type.dtype)) {
    reject(Older::Syntax, Newer::InvalidArgument,
           {"'workspace', a Tensor of the tile's dtype, is only for an Acc tile"});
  }
  check_window(call);
  // It takes no lock, which would order other commands.
  call.instr.unlocked = ~0U;
}

std::string dtype_name(DType dtype) {
  std::string name(info(dtype).name);
  for (char& letter : name) letter = static_cast<char>(std::tolower(letter));
  if (dtype == DType::Bf16) return "bfloat16";
  return kFp16Fp32.contains(dtype) ? "float" + name.substr(2) : name;
}

std::string element_text(DType dtype, const Byte* element, bool high_nibble) {
  if (is_storage_only(dtype))
    return cat({bits(dtype) == 4 ? (*element >> (high_nibble ? 4 : 0)) & 15 : int{*element}, " "});
  if (is_float(dtype)) {
    float value = 0;
    conversion_kernel(dtype, DType::Fp32)(&value, element, nullptr, nullptr, 1);
    return std::to_string(value) + " ";
  }
  int64_t value = 0;
  conversion_kernel(dtype, DType::Int64)(&value, element, nullptr, nullptr, 1);
  return (is_signed(dtype) ? std::to_string(value) : std::to_string(static_cast<uint64_t>(value))) + " ";
}

std::vector<int64_t> list_or(const Exec& x, size_t arg, std::vector<int64_t> whole) {
  if (x.has(arg)) whole.assign(x.integers(arg), x.integers(arg) + whole.size());
  return whole;
}

std::string without_blanks(std::string text) {
  std::erase(text, ' ');
  return text;
}

int64_t stored_index(const Exec& x, std::span<const int64_t> at) {
  const Tensor& tensor = x.tensor(kData);
  int64_t flat = 0;
  if (x.type(kData).layout != TensorLayout::NZ || at.size() < 2 || x.value(kLogicalOrder).integer == 0) {
    for (size_t axis = 0; axis < at.size(); ++axis)
      flat = far_add(flat, far_mul(at[axis], tensor.stride[axis]));
    return flat;
  }
  const size_t rows = at.size() - 2;
  const int64_t strip = kBlockBytes * 8 / bits(x.dtype(kData));
  for (size_t axis = 0; axis < rows; ++axis) flat = far_add(far_mul(flat, tensor.shape[axis]), at[axis]);
  flat = far_add(far_mul(flat, ceil_div(clamp_far(tensor.shape[rows + 1]), strip)), at.back() / strip);
  flat = far_add(far_mul(flat, round_up(clamp_far(tensor.shape[rows]), 16)), at[rows]);
  return far_add(far_mul(flat, strip), at.back() % strip);
}

std::string tensor_text(Exec& x) {
  const Tensor& tensor = x.tensor(kData);
  const size_t rank = x.type(kData).shape.size();
  const DType dtype = x.dtype(kData);
  const std::vector<int64_t> offsets = list_or(x, kOffsets, std::vector<int64_t>(rank));
  std::vector<int64_t> shape =
      list_or(x, kShapes, {tensor.shape.begin(), tensor.shape.begin() + static_cast<ptrdiff_t>(rank)});
  if (rank < kPrintedRank) shape.insert(shape.begin(), kPrintedRank - rank, 1);
  std::string text = cat({"=== [dump_tensor] dtype: ", dtype_name(dtype),
                          ", Layout: ND, shape=", without_blanks(to_string(shape)), " ===\n"});
  int64_t count = 1;
  for (const int64_t size : shape) count = far_mul(count, std::max<int64_t>(size, 0));
  std::vector<int64_t> index(shape.size());
  for (int64_t done = 0; done < std::min(count, kMaxElements); ++done) {
    if (index.back() == 0 && index[index.size() - 2] == 0)
      text += cat({"  Batch ", to_string(std::span(index).first(index.size() - 2)), ":\n"});
    std::array<int64_t, kMaxRank> at{};
    for (size_t axis = 0; axis < rank; ++axis)
      at[axis] = far_add(offsets[axis], index[shape.size() - rank + axis]);
    const int64_t flat = stored_index(x, std::span(at).first(rank));
    text += element_text(
        dtype, x.read(kData, {bits(dtype) == 4 ? flat >> 1 : far_mul(flat, width(dtype)), width(dtype)}),
        flat % 2 != 0);
    if (index.back() + 1 == shape.back()) text += '\n';
    for (size_t axis = shape.size(); axis-- > 0 && ++index[axis] == shape[axis];) index[axis] = 0;
  }
  return count > kMaxElements ? cat({text, "\n[", count - kMaxElements, " more elements]\n"}) : text;
}

class TileDump {
 public:
  explicit TileDump(Exec& x)
      : x_(x), type_(x.type(kData)), tile_(x.tile(kData)), placement_(tiles::Placement::of(type_)) {
    if (type_.space == MemorySpace::Acc && type_.compact == 1)
      placement_ = placement_.with_pitch(round_up(std::clamp<int64_t>(tile_.rows, 0, type_.rows()), 16));
  }

  std::string whole() {
    std::string text =
        cat({"=== [dump_tile] dtype: ", dtype_name(type_.dtype), ", shape=[", type_.rows(), ",", type_.cols(),
             "], valid=[", tile_.rows, ",", tile_.cols, "], Layout: ", type_.layout, " ===\n"});
    for (int64_t row = 0; row < type_.rows(); ++row) {
      if (row == tile_.rows) text += "--------\n";
      for (int64_t col = 0; col < type_.cols(); ++col)
        text += (col == tile_.cols ? "| " : "") + text_at(row, col);
      text += '\n';
    }
    return text;
  }

  std::string window() {
    const std::vector<int64_t> offsets = list_or(x_, kOffsets, {0, 0});
    const std::vector<int64_t> shape = list_or(x_, kShapes, {0, 0});
    const auto clipped = [&](size_t axis, int64_t valid) {
      const int64_t room =
          offsets[axis] < 0 ? 0 : std::min(valid, type_.shape[axis]) - clamp_far(offsets[axis]);
      return std::max<int64_t>(0, std::min(shape[axis], room));
    };
    const std::vector<int64_t> shown{clipped(0, tile_.rows), clipped(1, tile_.cols)};
    std::string text =
        cat({"=== [TPRINT ", type_.space == MemorySpace::Acc ? "Acc " : "",
             "Tile Window] Data Type: ", dtype_name(type_.dtype), ", Layout: ", type_.layout,
             ", TileType: ", type_.space, " ===\n  Source Shape: ", type_.shape,
             ", Window Offsets: ", offsets, ", Requested Shape: ", shape, ", Valid Shape: ", shown, "\n"});
    for (int64_t row = 0; row < shown[0]; ++row) {
      for (int64_t col = 0; col < shown[1]; ++col) text += text_at(offsets[0] + row, offsets[1] + col);
      text += '\n';
    }
    return text;
  }

  void copy_to_workspace() {
    const int64_t size = width(type_.dtype);
    Byte* out = x_.write(kWorkspace, {0, type_.rows() * type_.cols() * size});
    for (int64_t i = 0; i < type_.rows() * type_.cols(); ++i)
      std::memcpy(out + i * size, at(i / type_.cols(), i % type_.cols()), size);
  }

 private:
  const Byte* at(int64_t row, int64_t col) {
    return x_.read(kData, {placement_.by_columns ? placement_.offset(col, row) : placement_.offset(row, col),
                           width(type_.dtype)});
  }
  std::string text_at(int64_t row, int64_t col) {
    return element_text(type_.dtype, at(row, col), (placement_.by_columns ? row : col) % 2 != 0);
  }

  Exec& x_;
  const Type& type_;
  const Tile& tile_;
  tiles::Placement placement_;
};

void run_dump(Exec& command) {
  if (!pipes_have_drained(command)) return;
  // Hidden from the checker: the dump's own read never races, and it must not hide a race either.
  Exec x = command;
  x.listener = nullptr;
  const bool is_tile = x.value(kData).is(Kind::Tile);
  std::string text =
      x.value(kLoc).integer != 0 ? cat({source_tag(x), is_tile ? " dump_tile\n" : " dump_tensor\n"}) : "";
  if (x.has(kFlag)) text += cat({"=== [flag] ", x.value(kFlag).text, " ===\n"});
  if (x.has(kWorkspace)) TileDump(x).copy_to_workspace();
  text += !is_tile ? tensor_text(x) : (x.has(kOffsets) ? TileDump(x).window() : TileDump(x).whole());
  x.core->launch.print(*x.core, text);
}

constexpr OpDef kOps[] = {
    {.name = "dump_data",
     .summary = "Waits for this core's pipes, then prints a Tensor, a Vec tile or an Acc tile, or the window "
                "of it that `offsets` and `shapes` give. An Acc tile is also written to `workspace`, if "
                "there is one. `logical_order=True` prints an NZ Tensor by its indices, as tiles always are, "
                "and not as it is stored. For the "
                "checker it is no synchronisation.",
     .pipe = PipeType::S,
     .params = {ignores("data", Takes::Tile | Takes::Tensor), integers("offsets").optional(),
                integers("shapes").optional(), writes("workspace", Takes::Tensor).optional().keyword(),
                flag("loc").defaults(false).keyword(), text("flag").optional().keyword(),
                flag("logical_order").defaults(false).keyword()},
     .bind = bind_dump,
     .run = run_dump},
};

const OpFamily kFamily{"debug", "Output", kOps};

}  // namespace
}  // namespace pypto
