// `gemm` and `gemm_mx`. They expand into valid shapes, moves and products, so nothing else knows of them.
#include "ops/cube/strips.h"

namespace pypto::cube {
namespace {

using enum MemorySpace;

constexpr Param kLeft = writes("l0a", Takes::Tile | Takes::Group).keyword();
constexpr Param kRight = writes("l0b", Takes::Tile | Takes::Group).keyword();
constexpr Param kAcc = updates("acc").positional();
constexpr Param kInit = flag("init").defaults(true).keyword();

constexpr Param source(std::string_view name) { return reads(name).positional(); }
constexpr Param extra(std::string_view name) { return anything(name).optional().keyword(); }
constexpr Param transposes(std::string_view name) { return flag(name).defaults(false).keyword(); }

template <class... Parts>
[[noreturn]] void refuse(Newer newer, const Parts&... message) {
  reject(Older::Syntax, newer, {message...});
}

// One of M, N and K.
struct Axis {
  std::string_view name;
  int64_t size = 0;        // in L1
  Value* given = nullptr;  // the user's extent
  Value* extent = nullptr;
  int64_t split = 0;
};

// The tile or group of one parameter.
struct Operand {
  std::string_view name;
  Value* value = nullptr;

  const Type& type() const { return value->type; }
};

class Expansion {
 public:
  explicit Expansion(Call& call) : call_(call), builder_(call.builder) {
    check_options();
    if (a_.type().cols() != b_.type().rows()) {
      reject(Older::Syntax, Newer::InvalidVal,
             {call, " needs one K, but its operands are ", a_.type().shape, " and ", b_.type().shape},
             {"declare them [M, K] and [K, N]; trans_a and trans_b take [K, M] and [N, K]"});
    }
    check_size(m_, left_, 0);
    check_size(m_, acc_, 0);
    check_size(k_, left_, 1);
    check_size(k_, right_, 0);
    check_size(n_, right_, 1);
    if (n_.split == 0) check_size(n_, acc_, 1);
  }

  void emit() {
    if (n_.split > 0) return split_columns();
    resize(acc_, m_.extent, n_.extent);
    if (k_.split == 0) return multiply_slice(0, k_.extent);
    const int64_t k = k_.extent->integer;
    for (int64_t first = 0; first < k; first += k_.split)
      multiply_slice(first, builder_.integer(std::min(k_.split, k - first)));
  }

  void emit_scaled() {
    const Operand a_scales = operand("l1a_scale", Mat);
    const Operand b_scales = operand("l1b_scale", Mat);
    const Operand left_scales = take(operand("scale_a", ScaleLeft));
    const Operand right_scales = take(operand("scale_b", ScaleRight));
    for (const int64_t k : {k_.size, k_.extent->is_constant() ? k_.extent->integer : 0}) {
      if (k % (2 * kScaleGroup) != 0)
        refuse(Newer::InvalidVal, call_, " needs a K that is a multiple of 64, not ", k);
    }
    const Operand left = take(left_);
    const Operand right = take(right_);
    Value* groups = builder_.call("scalar.floor_div", {k_.extent, builder_.integer(kScaleGroup)});
    resize(acc_, m_.extent, n_.extent);
    resize(left, m_.extent, k_.extent);
    resize(right, k_.extent, n_.extent);
    resize(left_scales, m_.extent, groups);
    resize(right_scales, groups, n_.extent);
    move(left, a_);
    move(left_scales, a_scales);
    move(right, b_);
    move(right_scales, b_scales);
    Args args{acc_.value, left.value, right.value, left_scales.value, right_scales.value};
    if (!starts_) args.insert(args.begin(), acc_.value);
    builder_.call(starts_ ? "matmul_mx" : "matmul_mx_acc", args);
  }

 private:
  Operand operand(std::string_view name, MemorySpace space) const {
    Value* value = call_.named(name);
    if (value == nullptr) return {name};
    if (!value->type.is_matrix())
      refuse(Newer::InvalidType, "'", name, "' of ", call_, " must have two axes, not be ", describe(*value));
    call_.require_space(std::ranges::find(call_.op.params, name, &Param::name) - call_.op.params.begin(),
                        space);
    return {name, value};
  }

  // NZ [R, C] and ZN [C, R] are the same bytes.
  Operand factor(std::string_view name, std::string_view option) const {
    const Operand tile = operand(name, Mat);
    if (call_.named(option)->integer == 0) return tile;
    if (tile.type().layout != TensorLayout::NZ) {
      reject(Older::Syntax, Newer::NotSupported,
             {"'", option, "' of ", call_, " needs a tile in NZ layout, not ", tile.type().layout},
             {"a ZN tile that was loaded with order=[1, 0] is transposed already"});
    }
    Value* shape = pair(tile.type().cols(), tile.type().rows());
    return {name,
            builder_.call("reinterpret", {tile.value, nullptr, shape, builder_.member(TensorLayout::ZN)})};
  }

  Value* integer_option(std::string_view name) const {
    Value* value = call_.named(name);
    if (value == nullptr) return nullptr;
    if (!value->is_integer())
      refuse(Newer::InvalidType, "'", name, "' of ", call_, " must be an integer, not ", describe(*value));
    return builder_.convert(value, DType::Int64);
  }

  Axis axis(std::string_view name, int64_t size) const {
    Axis axis{name, size, integer_option(name)};
    axis.extent = axis.given != nullptr ? axis.given : builder_.integer(size);
    if (const Value* split = integer_option(cat({"split", name}))) {
      if (!split->is_constant() || !axis.extent->is_constant()) {
        reject(Older::Syntax, Newer::InvalidType,
               {"'split", name, "' of ", call_, ", and '", name, "' with it, must be known at compile time"},
               {"for a run-time extent, call ", call_, " in a pl.range loop"});
      }
      if (split->integer <= 0)
        refuse(Newer::InvalidVal, "'split", name, "' of ", call_, " must be positive, not ", split->integer);
      axis.split = split->integer;
    }
    if (axis.extent->is_constant() && (axis.extent->integer < 1 || axis.extent->integer > size)) {
      refuse(Newer::InvalidVal, "'", name, "' of ", call_, " must be in 1..", size, ", its size in L1, not ",
             axis.extent->integer);
    }
    return axis;
  }

  void check_options() const {
    if (bias_ != nullptr && !starts_) {
      reject(Older::Syntax, Newer::InvalidVal, {call_, " cannot take a 'bias' with init=False"},
             {"a bias starts a sum: pass it to the first call"});
    }
    if (n_.split == 0) return;
    if (m_.given != nullptr || bias_ != nullptr)
      refuse(Newer::NotSupported, call_, " takes neither 'm' nor 'bias' together with 'splitn'");
    if (n_.split % kBoxLines != 0 || n_.split > n_.extent->integer) {
      refuse(Newer::InvalidVal, "'splitn' of ", call_,
             " must be a multiple of 16, up to n = ", n_.extent->integer, ", not ", n_.split);
    }
    if (acc_.type().cols() != n_.size) {
      refuse(Newer::InvalidVal, "with 'splitn', 'acc' of ", call_, " must be ", n_.size,
             " columns wide, as 'l1b' is, not ", acc_.type().cols());
    }
  }

  void check_size(const Axis& axis, const Operand& tile, size_t index) const {
    const int64_t size = tile.type().shape[index];
    const auto mismatch = [&](Text problem, Text hint) {
      reject(Older::Syntax, Newer::InvalidVal,
             {"'", tile.name, "' of ", call_, " has ", size, index == 0 ? " rows" : " columns", ", but ",
              cat(problem)},
             hint);
    };
    if (axis.split > 0) {
      if (size != axis.split) mismatch({"'split", axis.name, "' is ", axis.split}, {"it holds one slice"});
    } else if (axis.given == nullptr) {
      if (size != axis.size) {
        mismatch({"the size of ", axis.name, " in L1 is ", axis.size},
                 {"declare equal sizes, or pass '", axis.name, "' to multiply a part"});
      }
    } else if (axis.given->is_constant() && axis.given->integer > size) {
      mismatch({"'", axis.name, "' is ", axis.given->integer}, {"declare a larger tile"});
    }
  }

  Value* pair(int64_t first, int64_t second) const {
    return builder_.tuple({builder_.integer(first), builder_.integer(second)});
  }

  Operand take(const Operand& staging) const {
    if (!staging.value->is(Kind::Group)) return staging;
    return {staging.name, builder_.call("group.next", {staging.value})};
  }

  void resize(const Operand& tile, Value* rows, Value* cols) const {
    const Type& type = tile.type();
    const Args sizes{rows, cols};
    bool is_as_declared = true;
    for (size_t axis = 0; axis < 2; ++axis) {
      const auto is = [&](int64_t size) {
        return sizes[axis]->is_constant() && sizes[axis]->integer == size;
      };
      is_as_declared &= is(type.fixed_valid[axis] == kDynamic ? type.shape[axis] : type.fixed_valid[axis]);
      // Only the count of groups enters the pitch of scales.
      const bool is_free = type.space == (axis == 0 ? ScaleLeft : ScaleRight);
      if (is(type.shape[axis]) || is_free || is_compact(type)) continue;
      reject(Older::Syntax, Newer::InvalidVal,
             {call_, sizes[axis]->is_constant() ? " uses" : " may use", " fewer than the ", type.shape[axis],
              axis == 0 ? " rows" : " columns", " of '", tile.name, "', which is not packed"},
             {"declare its type with compact=1"});
    }
    if (is_as_declared && type.fixed_valid != Type().fixed_valid) return;
    builder_.call("set_validshape", {tile.value, builder_.tuple(sizes)});
  }

  void move(const Operand& to, const Operand& from, int64_t row = 0, int64_t col = 0) const {
    const bool is_whole = to.type().shape == from.type().shape;
    builder_.call("move", {to.value, from.value, is_whole ? nullptr : pair(row, col)});
  }

  void multiply(Value* sums, const Operand& left, const Operand& right, bool is_first) const {
    if (is_first) builder_.call("matmul", {sums, left.value, right.value, bias_});
    else builder_.call("matmul_acc", {sums, sums, left.value, right.value});
  }

  void multiply_slice(int64_t first, Value* depth) const {
    const Operand left = take(left_);
    const Operand right = take(right_);
    resize(left, m_.extent, depth);
    resize(right, depth, n_.extent);
    move(left, a_, 0, first);
    move(right, b_, first, 0);
    multiply(acc_.value, left, right, starts_ && first == 0);
  }

  void split_columns() const {
    resize(acc_, m_.extent, n_.extent);
    const Operand left = take(left_);
    resize(left, m_.extent, k_.extent);
    move(left, a_);
    const int64_t n = n_.extent->integer;
    for (int64_t first = 0; first < n; first += n_.split) {
      Value* count = builder_.integer(whole_boxes(std::min(n_.split, n - first)));
      const Operand right = take(right_);
      resize(right, k_.extent, count);
      move(right, b_, 0, first);
      multiply(builder_.call("acc.columns", {acc_.value, builder_.integer(first), count}), left, right,
               starts_);
    }
  }

  Call& call_;
  Builder& builder_;
  const Operand acc_ = operand("acc", Acc);
  const Operand a_ = factor("l1a", "trans_a");
  const Operand b_ = factor("l1b", "trans_b");
  const Operand left_ = operand("l0a", Left);
  const Operand right_ = operand("l0b", Right);
  Value* const bias_ = operand("bias", Bias).value;
  const bool starts_ = call_.named("init")->integer != 0;
  const Axis m_ = axis("m", a_.type().rows());
  const Axis n_ = axis("n", b_.type().cols());
  const Axis k_ = axis("k", a_.type().cols());
};

void bind_gemm(Call& call) {
  if (call.named("splitn") != nullptr && call.named("splitk") != nullptr)
    refuse(Newer::InvalidArgument, call, " takes 'splitn' or 'splitk', but not both");
  Expansion(call).emit();
}

void bind_gemm_mx(Call& call) {
  for (const std::string_view name : {"bias", "splitn", "splitk"}) {
    if (call.named(cat({"_", name})) == nullptr) continue;
    reject(Older::Syntax, Newer::NotSupported, {call, " takes no '", name, "'"},
           {"only pl.gemm does; to split K, call it for each part, with init=False after the first"});
  }
  Expansion(call).emit_scaled();
}

void bind_columns(Call& call) {
  Type type = call.type(0);
  type.shape[1] = call.constant(2);
  type.fixed_valid = Type().fixed_valid;
  Value* columns = call.result(type);
  columns->name = call[0]->name;
  columns->declaration = call[0]->declaration;
  columns->slot = call[0]->slot;
}

void run_columns(Exec& x) {
  const Type& type = x.result_type();
  Tile columns = x.tile(0);
  columns.address = far_add(columns.address, far_mul(x.integer(1) * width(type.dtype), type.rows()));
  columns.set_valid_shape(type.shape);
  x.result_as<TileCell>() = {0, columns};
}

constexpr OpDef kOps[] = {
    {.name = "gemm",
     .summary =
         "Moves two Mat tiles to `l0a` and `l0b` (a tile, or the next of a group) and multiplies them into "
         "`acc`, which it adds to unless `init`. It sets the valid shapes of all three to `m`, `n` and "
         "`k`, by default the declared sizes in L1. `splitk` or `splitn` works in slices of that size.",
     .domain = Domain::Cube,
     .params = {kAcc, source("l1a"), source("l1b"), kLeft, kRight, extra("m"), extra("n"), extra("k"), kInit,
                extra("splitn"), extra("splitk"), transposes("trans_a"), transposes("trans_b"),
                reads("bias").optional().keyword()},
     .bind = bind_gemm},
    {.name = "gemm_mx",
     .summary =
         "As `gemm`, for `matmul_mx`: it also moves the two Mat tiles of scales to `scale_a` and `scale_b`.",
     .domain = Domain::Cube,
     .params = {kAcc, source("l1a"), source("l1b"), source("l1a_scale"), source("l1b_scale"), kLeft, kRight,
                writes("scale_a", Takes::Tile | Takes::Group).keyword(),
                writes("scale_b", Takes::Tile | Takes::Group).keyword(), extra("m"), extra("n"), extra("k"),
                kInit, transposes("trans_a"), transposes("trans_b"), extra("_bias bias"),
                extra("_splitn splitn"), extra("_splitk splitk")},
     .bind = bind_gemm_mx},
    // Whole strips of an Acc tile, as a tile with the same mutexes.
    {.name = "acc.columns",
     .params = {ignores("tile"), integer("first"), integer("count")},
     .traits = kInternalValue,
     .bind = bind_columns,
     .run = run_columns},
};

const OpFamily kFamily{"cube", "Whole products from L1", kOps};

}  // namespace
}  // namespace pypto::cube
