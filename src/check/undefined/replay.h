// Finds which outputs of an instruction depend on its undefined inputs, by running it again on private
// copies with other garbage in those bits. So no operation's data flow is stated twice, and garbage
// that is masked off, selected away or multiplied by zero is dropped exactly where the kernel drops it.
#pragma once

#include "check/analysis.h"
#include "check/undefined/marks.h"
#include "machine/listener.h"

namespace pypto::check {

// The bytes of a value's cell that mean something.
inline int64_t value_bytes(const Type& type, int lanes) {
  return type.kind == Kind::Scalar ? width(type.dtype) * lanes : cell_bytes(type, lanes);
}

// What an instruction touched through one operand.
struct Touched {
  Access access;  // whose span is not kept
  const Byte* buffer = nullptr;
  std::vector<Range> ranges;
  std::vector<Byte> garbage;  // the undefined bits of the ranges, end to end; empty if there are none
};

class Replay final : private Listener {
 public:
  // Copies the operands, before the instruction overwrites any.
  void capture(const Exec& x);
  const Byte* captured(size_t operand) const { return captured_.data() + cells_[operand]; }
  // Declares bits of a captured argument undefined.
  void add_garbage(size_t arg, const Byte* bits) { garbage_.push_back({arg, bits}); }

  // After the instruction has run. False if the dependence cannot be told. With `may_be_nan`, a factor
  // of zero does not drop the garbage.
  bool run(const Exec& x, std::span<const Touched> touched, bool may_be_nan);

  // Runs it with harmless values for the garbage, and passes on what it then reports.
  void report_again(const Exec& x, std::span<const Touched> touched);

  // The undefined bits of the output operands, then of each range that was written, end to end.
  std::span<const Byte> undefined() const { return undefined_; }

 private:
  enum class Trial : uint8_t { Unchanged, Inverted, High, Low, NaN, Harmless };
  struct Garbage {
    size_t arg;
    const Byte* bits;
  };
  // A private buffer that has only the bytes in `range`.
  struct Scratch {
    std::unique_ptr<Byte[]> bytes;
    int64_t capacity = 0;
    Range range;

    void cover(Range wanted);
    Byte* at(int64_t address) const;
  };

  bool checks() const override { return true; }
  Byte* accessing(Exec& x, const Access& access, Byte* buffer) override;

  void found(const Finding& finding) override {
    if (audience_ != nullptr) audience_->found(finding);
  }

  bool attempt(const Exec& x, std::span<const Touched> touched, Trial trial);
  static void disturb(Byte* bytes, const Byte* bits, int64_t size, DType dtype, size_t operand, Trial trial);
  Scratch& scratch_of(const Access& access);
  const Instr& without_phases(const Instr& instr);
  void prepare_frame(const Exec& x, Trial trial);
  void prepare_memory(const Exec& x, std::span<const Touched> touched, Trial trial);
  // Calls `visit(bytes, size, dtype)` for each output, in the order of `undefined`.
  template <class Visit>
  void for_each_output(const Exec& x, std::span<const Touched> touched, const Visit& visit);

  std::vector<uint32_t> cells_;
  std::vector<size_t> outputs_;
  std::vector<Garbage> garbage_;
  AlignedBytes captured_;
  AlignedBytes frame_;
  int64_t frame_bytes_ = 0;
  std::array<Scratch, kSpaceCount + 1> scratch_;  // GM's is the last
  std::vector<Byte> unchanged_;
  std::vector<Byte> undefined_;
  Listener* audience_ = nullptr;
  Instr unphased_;
  Value no_phase_;
};

}  // namespace pypto::check
