// The matmul family.
#include "machine/dry_run.h"
#include "ops/cube/hf32.h"
#include "ops/cube/history.h"
#include "ops/cube/unit_flags.h"
#include "ops/cube/untransposed.h"

namespace pypto::cube {
namespace {

using enum MemorySpace;

constexpr int64_t kMaxExtent = 4095;
constexpr int kScaleAddressShift = 4;
constexpr DTypeSet kOcpFloat8s{DType::Fp8E4M3, DType::Fp8E5M2};
constexpr DTypeSet kFactors = kFloats | kOcpFloat8s | DTypeSet{DType::Hf8, DType::Int8};

enum Variant : uint8_t { kPlain = 0, kAccumulates = 1, kScaled = 2 };

// Where each form has its arguments.
struct Form {
  explicit Form(const OpDef& op)
      : accumulates((op.variant & kAccumulates) != 0),
        is_scaled((op.variant & kScaled) != 0),
        left(accumulates ? 2 : 1),
        phase(op.params.size() - 1),
        takes_bias(op.variant == kPlain) {}

  static constexpr size_t kDst = 0;
  static constexpr size_t kAcc = 1;
  static constexpr size_t kBias = 3;
  bool accumulates;
  bool is_scaled;
  size_t left;
  size_t right = left + 1;
  size_t phase;
  bool takes_bias;

  static size_t scales_of(size_t factor) { return factor + 2; }
};

void check_dtypes(Call& call, const Form& form) {
  const DType left = call.dtype(form.left);
  const DType right = call.dtype(form.right);
  if (left != right && !(kOcpFloat8s.contains(left) && kOcpFloat8s.contains(right))) {
    reject(Older::Build, Newer::InvalidType, {call, " cannot multiply ", left, " by ", right},
           {"both operands have one dtype, except that DT_FP8E4M3FN and DT_FP8E5M2 mix"});
  }
  const DType sum = left == DType::Int8 ? DType::Int32 : DType::Fp32;
  for (const size_t arg : {Form::kDst, form.takes_bias && call.has(Form::kBias) ? Form::kBias : Form::kDst}) {
    if (call.dtype(arg) == sum) continue;
    reject(Older::Build, Newer::InvalidType,
           {"a product of ", left, " is summed in ", sum, ", so '", call.op.params[arg].spelling(), "' of ",
            call, " cannot be ", call.dtype(arg)},
           {"declare it ", sum, "; a store or move from Acc converts"});
  }
}

void check_scale_addresses(Call& call, size_t factor) {
  const Value& data = *call[factor];
  const Value& scales = *call[Form::scales_of(factor)];
  if (data.declaration < 0 || scales.declaration < 0) return;
  const auto candidates = [&](const Value& tile) {
    const std::vector<int64_t>& addresses = call.builder.module().tiles[tile.declaration].addresses;
    return tile.slot >= 0 ? std::vector{addresses[tile.slot]} : addresses;
  };
  const std::vector<int64_t> data_slots = candidates(data);
  const std::vector<int64_t> scale_slots = candidates(scales);
  // Other slots are compared as they are used.
  const int64_t wanted = data_slots.front() >> kScaleAddressShift;
  if (data_slots.size() != scale_slots.size() || scale_slots.front() == wanted) return;
  reject(Older::Syntax, Newer::InvalidVal,
         {"'", call.op.params[Form::scales_of(factor)].spelling(), "' of ", call, " is at address ",
          scale_slots.front(), ", but the scales of a ", data.type.space, " tile at ", data_slots.front(),
          " are read from ", wanted},
         {"give each scale tile its operand's address >> 4"});
}

void check_scaled(Call& call, const Form& form) {
  const Type& left = call.type(form.left);
  const Type& right = call.type(form.right);
  const auto both_in = [&](DTypeSet family) {
    return family.contains(left.dtype) && family.contains(right.dtype);
  };
  if (!both_in(kOcpFloat8s) && !both_in(kFloat4s)) {
    reject(Older::Syntax, Newer::InvalidType, {call, " cannot multiply ", left.dtype, " by ", right.dtype},
           {"both operands are among ", kOcpFloat8s, ", or both among ", kFloat4s});
  }
  if (left.cols() != right.rows() || left.cols() % (2 * kScaleGroup) != 0) {
    reject(Older::Syntax, Newer::InvalidShape,
           {call, " needs one K that is a multiple of 64, but its operands are ", left.shape, " and ",
            right.shape});
  }
  const auto require = [&](size_t arg, DType dtype, const std::vector<int64_t>& shape) {
    if (call.dtype(arg) == dtype && call.type(arg).shape == shape) return;
    reject(Older::Syntax, call.dtype(arg) == dtype ? Newer::InvalidShape : Newer::InvalidType,
           {"'", call.op.params[arg].spelling(), "' of ", call, " must be ", shape, " of ", dtype, ", not ",
            describe(call.type(arg))});
  };
  for (size_t arg = Form::kDst; arg < form.left; ++arg)
    require(arg, DType::Fp32, {left.rows(), right.cols()});
  call.require_space(Form::scales_of(form.left), ScaleLeft);
  call.require_space(Form::scales_of(form.right), ScaleRight);
  require(Form::scales_of(form.left), DType::Fp8E8M0, {left.rows(), left.cols() / kScaleGroup});
  require(Form::scales_of(form.right), DType::Fp8E8M0, {left.cols() / kScaleGroup, right.cols()});
  check_scale_addresses(call, form.left);
  check_scale_addresses(call, form.right);
}

void bind_matmul(Call& call) {
  const Form form(call.op);
  for (size_t arg = Form::kDst; arg < form.left; ++arg) {
    call.require_space(arg, Acc);
    unlock_if_phased(call, arg, form.phase);
  }
  call.require_space(form.left, Left);
  call.require_space(form.right, Right);
  if (form.takes_bias && call.has(Form::kBias)) call.require_space(Form::kBias, Bias);
  if (form.is_scaled) check_scaled(call, form);
  else check_dtypes(call, form);
  const Type& dst = call.type(Form::kDst);
  if (form.accumulates && (call.dtype(Form::kAcc) != dst.dtype || call.type(Form::kAcc).shape != dst.shape)) {
    reject(Older::Build, Newer::InvalidType,
           {"'acc_tile' of ", call, " must have the type of 'dst_tile', not be ",
            describe(call.type(Form::kAcc))},
           {"pass the same tile twice"});
  }
}

const Byte* read_scales(Exec& x, size_t factor, int64_t lines, int64_t depth) {
  const size_t arg = Form::scales_of(factor);
  Access access = x.access(Use::Reads, arg, {0, lines * scale_groups(depth)});
  access.start = x.tile(factor).address >> kScaleAddressShift;
  if (x.checking() && access.start != x.tile(arg).address) {
    x.report(Severity::Error, "undefined-operation",
             {x.name_of(arg), " is at address ", x.tile(arg).address, ", but the scales of ",
              x.name_of(factor), " are read from ", access.start},
             {"give each scale slot its operand's address >> 4, and rotate the two groups together"});
  }
  return x.touch(access);
}

// Its pitch comes from its own valid lines, whatever the move that wrote it assumed.
Factor read_factor(Exec& x, size_t arg, StripSize size, bool is_scaled) {
  const int64_t lines = whole_boxes(size.lines);
  const Strips strips{lines, ceil_div(size.depth, block_elements(x.dtype(arg))), lines};
  const Byte* bytes = touch_strips(x, Use::Reads, arg, strips);
  check_pitch(x, arg, strips);
  return {x.dtype(arg),
          bytes,
          lines,
          is_scaled ? read_scales(x, arg, lines, size.depth) : nullptr,
          x.type(arg).space == Right && UntransposedBoxes::of(x).before_reading(x, arg, strips),
          hf32_of(*x.control, x.dtype(arg))};
}

void fill_with_bias(Byte* sums, const Strips& strips, const Byte* bias, int64_t bytes) {
  for (int64_t strip = 0; strip < strips.count; ++strip) {
    Byte line[kAccLineBytes] = {};
    std::memcpy(line, bias + strip * kAccLineBytes, std::min(kAccLineBytes, bytes - strip * kAccLineBytes));
    block_kernels().copy(sums + strip * strips.pitches().strip, strips.pitches(), line, {0, 0}, strips.lines,
                         kAccLineBytes, kAccLineBytes);
  }
}

void check_call(Exec& x, const Form& form, int64_t m, int64_t k, int64_t n) {
  const bool is_empty = std::min({m, k, n}) <= 0;
  if (is_empty || std::max({m, k, n}) > kMaxExtent) {
    x.report(is_empty ? Severity::Warning : Severity::Error, "undefined-operation",
             {"this product is ", m, " x ", k, " x ", n, ", but each extent must be in 1..", kMaxExtent},
             {"M and K are the left operand's valid shape, and N the right one's valid columns"});
  } else if (form.is_scaled && k % (2 * kScaleGroup) != 0) {
    x.report(Severity::Error, "undefined-operation",
             {"a scaled product needs a K that is a multiple of 64, not ", k},
             {"pad both operands with zeros"});
  }
  if (form.accumulates && x.tile(Form::kAcc).address != x.tile(Form::kDst).address) {
    x.report(
        Severity::Warning, "ignored-argument",
        {"the product is added to ", x.name_of(Form::kDst), "; ", x.name_of(Form::kAcc), " is never read"},
        {"pass the same tile as 'dst_tile' and 'acc_tile'"});
  }
}

void run_matmul(Exec& x) {
  const Form form(x.op());
  const StripSize lhs(x.tile(form.left).rows, x.tile(form.left).cols);
  const StripSize rhs(x.tile(form.right).cols, lhs.depth);
  if (x.checking()) check_call(x, form, lhs.lines, lhs.depth, rhs.lines);
  if (lhs.empty() || rhs.empty()) return;
  const int64_t rows = whole_boxes(lhs.lines);
  const Strips result{
      .lines = rows, .count = ceil_div(rhs.lines, kBoxLines), .pitch = rows, .block = kAccLineBytes};
  const UnitFlags flags(x, Form::kDst, result, form.phase);
  if (!flags.acquire()) return;

  const Factor left = read_factor(x, form.left, lhs, form.is_scaled);
  const Factor right = read_factor(x, form.right, rhs, form.is_scaled);
  const int64_t bias_bytes = rhs.lines * width(x.dtype(Form::kDst));
  const Byte* bias = form.takes_bias && x.has(Form::kBias) ? x.read(Form::kBias, {0, bias_bytes}) : nullptr;
  Byte* sums = touch_strips(x, form.accumulates ? Use::Updates : Use::Writes, Form::kDst, result);
  if (form.accumulates) {
    check_pitch(x, Form::kDst, result);
    check_accumulation(x, Form::kDst);
  }
  if (bias != nullptr) fill_with_bias(sums, result, bias, bias_bytes);
  if (!is_dry(x)) multiply(sums, left, right, lhs.depth, form.accumulates || bias != nullptr);
  note_written(x, Form::kDst, result);
  flags.release();
}

constexpr OpDef product(std::string_view name, std::string_view summary, int variant, Params params) {
  return {.name = name,
          .summary = summary,
          .domain = Domain::Cube,
          .pipe = PipeType::M,
          .params = params,
          .dtypes = (variant & kScaled) != 0 ? DTypeSet{} : kFactors,
          .flow = Flow::Product,
          .variant = variant,
          .bind = bind_matmul,
          .run = run_matmul};
}

constexpr Param kLhs = reads("lhs_tile").typed();
constexpr Param kRhs = reads("rhs_tile");
constexpr Param kPhase = option("phase", AccPhase::Unspecified).keyword();

constexpr OpDef kOps[] = {
    product("matmul",
            "Writes a Left tile times a Right tile, plus a Bias row, to an Acc tile of FP32 (INT32 for "
            "INT8). The "
            "extents are the operands' valid shapes.",
            kPlain, {writes("dst_tile"), kLhs, kRhs, reads("bias_tile").optional().positional(), kPhase}),
    product("matmul_acc",
            "As `matmul`, but adds to `dst_tile`. Pass that as `acc_tile` too, which is never read.",
            kAccumulates, {updates("dst_tile"), ignores("acc_tile"), kLhs, kRhs, kPhase}),
    product("matmul_mx",
            "As `matmul`, for two FP8 or two FP4 operands with an E8M0 scale for each 32 terms. Each scale "
            "tile lies "
            "at its operand's address `>> 4`.",
            kScaled, {writes("dst_tile"), kLhs, kRhs, reads("scale_a"), reads("scale_b"), kPhase}),
    product(
        "matmul_mx_acc", "As `matmul_mx`, but adds to `dst_tile`.", kScaled | kAccumulates,
        {updates("dst_tile"), ignores("acc_tile"), kLhs, kRhs, reads("scale_a"), reads("scale_b"), kPhase}),
    {.name = "system.set_mm_layout_transform",
     .summary = "Makes products finish their boxes along N first. It changes only the device's timing.",
     .pipe = PipeType::S,
     .params = {flag("enabled").keyword()},
     .run = [](Exec&) {}},
};

const OpFamily kFamily{"cube", "Products", kOps};

}  // namespace
}  // namespace pypto::cube
