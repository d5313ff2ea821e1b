#include "numeric/product.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "numeric/cast.h"

namespace pypto {
namespace {

constexpr int64_t kWordBytes = 4;

// The right panel stays in the first-level cache while the left one streams past it from the second.
constexpr int64_t kPanelSteps = 128;
constexpr int64_t kPanelStrips = 2;
constexpr int64_t kPanelRows = 256;
constexpr int64_t kRightStripBytes = kPanelSteps * kAccLineBytes;

// Longer rows are left to the hardware, which follows them well.
constexpr int64_t kMaxBytesInFlight = 1024;

struct Workspace {
  alignas(64) Byte left[kPanelRows * kPanelSteps * kWordBytes];
  alignas(64) Byte right[kPanelStrips * kRightStripBytes];
  alignas(64) Byte narrow[kRightStripBytes];  // 16 lines, rearranged but not yet widened
  alignas(64) Byte terms[kPanelStrips * kPanelRows * kAccLineBytes];
  Backlog backlog;
};

Workspace& workspace() {
  thread_local const AlignedBytes kBytes(sizeof(Workspace));
  return *reinterpret_cast<Workspace*>(kBytes.data());
}

double scale_of(const Factor& factor, int64_t line, int64_t group, int64_t groups) {
  const Byte code = factor.scales[scale_position(line, group, groups)];
  if (code == 0xFF) return std::numeric_limits<double>::quiet_NaN();
  return std::bit_cast<double>((uint64_t{code} + 1023 - 127) << 52);
}

class Product {
 public:
  Product(Byte* sums, const Factor& left, const Factor& right, int64_t depth)
      : sums_(sums),
        left_(left),
        right_(right),
        depth_(depth),
        terms_per_step_(left.dtype == DType::Int8 ? 2 : 1),
        step_bits_(bits(left.dtype) * static_cast<int>(terms_per_step_)),
        block_steps_(kBlockBytes * 8 / step_bits_),
        transpose_(block_kernels().transposer(step_bits_, kBoxLines, block_steps_)) {}

  void run(bool accumulates) {
    const int64_t steps = ceil_div(depth_, terms_per_step_);
    pace_backlog(left_.lines * right_.lines / kernels_.patch_size * ceil_div(steps, kPanelSteps));
    for (int64_t row = 0; row < left_.lines; row += kPanelRows) {
      for (int64_t step = 0; step < steps; step += kPanelSteps) {
        Panels panels{.sums_pitch = left_.lines * kAccLineBytes,
                      .left = space_.left,
                      .right = space_.right,
                      .right_pitch = kRightStripBytes,
                      .rows = std::min(kPanelRows, left_.lines - row),
                      .steps = std::min(kPanelSteps, steps - step),
                      .accumulates = accumulates || step > 0,
                      .backlog = &space_.backlog};
        panels.left_pitch = round_up(panels.steps, block_steps_) * kWordBytes;
        pack_left(panels, row, step);
        sweep(panels, row, step);
      }
    }
    space_.backlog.count = 0;
  }

 private:
  void pace_backlog(int64_t patches) {
    Backlog& backlog = space_.backlog;
    int64_t bytes = 0;
    for (int64_t i = 0; i < backlog.count; ++i) bytes += backlog.entries[i].bytes * backlog.entries[i].count;
    backlog.bytes_per_patch = std::min(ceil_div(bytes, patches), kMaxBytesInFlight);
  }

  void sweep(Panels& panels, int64_t row, int64_t step) {
    const int64_t strips = right_.lines / kBoxLines;
    for (int64_t strip = 0; strip < strips; strip += kPanelStrips) {
      panels.sums = sums_ + strip * panels.sums_pitch + row * kAccLineBytes;
      panels.strips = std::min(kPanelStrips, strips - strip);
      for (int64_t i = 0; i < panels.strips; ++i)
        pack_right(space_.right + i * kRightStripBytes, (strip + i) * kBoxLines, step, panels.steps);
      if (left_.scales != nullptr) multiply_scaled(panels, row, strip, step);
      else if (terms_per_step_ == 2) kernels_.integers(panels);
      else kernels_.floats(panels);
    }
  }

  const Byte* block(const Factor& factor, int64_t line, int64_t step) const {
    return factor.strips + (step / block_steps_ * factor.lines + line) * kBlockBytes;
  }

  // Where 16 lines are rearranged on their way to `out`.
  Byte* staging(Byte* out) const { return left_.dtype == DType::Fp32 ? out : space_.narrow; }

  void widen(DType dtype, Byte* out, int64_t blocks) const {
    const int64_t count = kBoxLines * blocks * block_steps_ * terms_per_step_;
    if (dtype != DType::Fp32)
      cast_array({dtype, terms_per_step_ == 2 ? DType::Int16 : DType::Fp32}, out, space_.narrow, count);
    else if (left_.hf32 != Hf32::Off) kernels_.round_to_hf32(out, count, left_.hf32 == Hf32::TiesAway);
  }

  void pack_left(const Panels& panels, int64_t row, int64_t step) {
    const int64_t blocks = ceil_div(panels.steps, block_steps_);
    const Pitches from{kBlockBytes, left_.lines * kBlockBytes};
    if (kHalves.contains(left_.dtype)) {
      return kernels_.widen_blocks(left_.dtype, space_.left, {panels.left_pitch, kAccLineBytes},
                                   block(left_, row, step), from, panels.rows, blocks);
    }
    for (int64_t line = 0; line < panels.rows; line += kBoxLines) {
      Byte* out = space_.left + line * panels.left_pitch;
      block_kernels().copy(staging(out), {blocks * kBlockBytes, kBlockBytes}, block(left_, row + line, step),
                           from, kBoxLines, blocks * kBlockBytes, kBlockBytes);
      widen(left_.dtype, out, blocks);
    }
    if ((step + panels.steps) * terms_per_step_ <= depth_) return;
    // An odd count of integers: the last pair's second half is not a term.
    for (int64_t line = 0; line < panels.rows; ++line)
      store(space_.left + line * panels.left_pitch, 2 * panels.steps - 1, int16_t{0});
  }

  void pack_right(Byte* out, int64_t col, int64_t step, int64_t steps) {
    const int64_t blocks = ceil_div(steps, block_steps_);
    const Byte* first = block(right_, col, step);
    int64_t box_pitch = right_.lines * kBlockBytes;
    if (!right_.has_turned_boxes) {
      for (int64_t i = 0; i < blocks; ++i) transpose_(staging(out) + i * kBoxBytes, first + i * box_pitch);
      if (!kHalves.contains(right_.dtype)) return widen(right_.dtype, out, blocks);
      first = space_.narrow;
      box_pitch = kBoxBytes;
    }
    kernels_.widen_blocks(right_.dtype, out, {kAccLineBytes, kBoxLines * kAccLineBytes}, first,
                          {kBlockBytes, box_pitch}, kBoxLines, blocks);
  }

  // Each group of terms is summed alone. Its two scales meet in FP64, where they cannot overflow.
  void multiply_scaled(const Panels& panels, int64_t row, int64_t strip, int64_t step) {
    Panels part = panels;
    part.sums = space_.terms;
    part.sums_pitch = panels.rows * kAccLineBytes;
    part.accumulates = false;
    for (int64_t i = 0; !panels.accumulates && i < panels.strips; ++i)
      std::memset(panels.sums + i * panels.sums_pitch, 0, part.sums_pitch);
    const int64_t groups = scale_groups(depth_);
    for (int64_t done = 0; done < panels.steps; done += kScaleGroup) {
      part.left = panels.left + done * kWordBytes;
      part.right = panels.right + done * kAccLineBytes;
      part.steps = std::min(kScaleGroup, panels.steps - done);
      kernels_.floats(part);
      const int64_t group = (step + done) / kScaleGroup;
      double row_scales[kPanelRows];
      double column_scales[kPanelStrips * kBoxLines];
      for (int64_t i = 0; i < panels.rows; ++i) row_scales[i] = scale_of(left_, row + i, group, groups);
      for (int64_t j = 0; j < panels.strips * kBoxLines; ++j)
        column_scales[j] = scale_of(right_, strip * kBoxLines + j, group, groups);
      for (int64_t i = 0; i < panels.strips; ++i) {
        kernels_.add_scaled(panels.sums + i * panels.sums_pitch, part.sums + i * part.sums_pitch, row_scales,
                            column_scales + i * kBoxLines, panels.rows);
      }
    }
  }

  Byte* sums_;
  const Factor& left_;
  const Factor& right_;
  int64_t depth_;
  int64_t terms_per_step_;
  int step_bits_;        // before widening
  int64_t block_steps_;  // in 32 bytes of a factor
  BoxTransposer transpose_;
  const ProductKernels& kernels_ = PerIsa<ProductKernels>::active();
  Workspace& space_ = workspace();
};

}  // namespace

void fetch_during_next_product(const HostRows& rows) {
  Backlog& backlog = workspace().backlog;
  if (rows.bytes <= kMaxBytesInFlight && backlog.count < Backlog::kCapacity)
    backlog.entries[backlog.count++] = rows;
}

void multiply(Byte* sums, const Factor& left, const Factor& right, int64_t depth, bool accumulates) {
  Product(sums, left, right, depth).run(accumulates);
}

}  // namespace pypto
