// Finds which outputs of an instruction depend on some bits of its inputs, by running it again on private
// copies with other values in those bits. So no operation's data flow is stated twice, and garbage that is
// masked off or selected away is dropped exactly where the kernel drops it.
#pragma once

#include "check/analysis.h"
#include "check/undefined/touched.h"
#include "machine/listener.h"

namespace pypto::check {

class Replay final : private Listener {
 public:
  // What the instruction reads through one operand.
  struct Input {
    size_t arg = 0;
    DType dtype = DType::UInt8;
    const Touched* touched = nullptr;  // null for a value in the frame
    std::vector<Byte> values;
    std::vector<Byte> garbage;  // the undefined bits; empty if there are none
    std::vector<Byte> wild;     // those of them that may make a NaN; likewise
  };
  // A part of all that it writes: the values in the frame, then the ranges of each access, end to end.
  struct Output {
    Range place;
    DType dtype = DType::UInt8;
    const Touched* touched = nullptr;
    size_t operand = 0;
  };
  // A set of arguments.
  using Operands = uint64_t;
  static constexpr Operands kAll = ~Operands{0};
  static Operands operand(size_t arg) { return Operands{1} << std::min<size_t>(arg, 63); }

  // Copies the operands, before the instruction overwrites any.
  void capture(const Exec& x);
  const Byte* captured(size_t operand) const { return captured_.data() + cells_[operand]; }

  // After the instruction has run. The caller then fills in the garbage of the inputs.
  void begin(const Exec& x, std::span<const Touched> touched);
  const Exec& exec() const { return *x_; }
  std::span<Input> inputs() { return std::span(inputs_).first(input_count_); }
  std::span<const Output> outputs() const { return outputs_; }
  bool only_moves() const { return x_->op().flow == Flow::Rearrange || x_->op().flow == Flow::Copy; }

  // These give the output bits that depend on the garbage, or on the defined data, of some operands. They
  // return false if that cannot be told. With `varied`, those operands first get other defined data.
  bool follow_garbage(std::vector<Byte>& bits, Operands operands = kAll, Operands varied = 0);
  bool follow_data(std::vector<Byte>& bits, Operands operands);
  // Right after `follow_garbage`: those that a NaN in its wild part would change, as it does a product with
  // 0.
  bool follow_nans(std::vector<Byte>& bits);

  // Runs it with harmless values for the garbage, and passes on what it then reports.
  void report_again();

 private:
  enum class Fill : uint8_t { None, Inverted, High, Low, NaN, Harmless, Ordinary, Equal };
  struct Trial {
    Operands operands = kAll;
    Fill garbage = Fill::None;
    Fill data = Fill::None;
    Operands varied = 0;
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

  Input& add_input(size_t arg, DType dtype, const Touched* touched);
  void list_outputs();
  Scratch& scratch_of(const Access& access);
  const Instr& without_phases(const Instr& instr);
  // Calls `visit(bytes, size, offset)` for each piece of the private copy of an input or output.
  template <class Visit>
  void for_each_piece(const Touched* touched, size_t operand, int64_t size, const Visit& visit);
  void copy_comparand(const Input& input);
  void disturb(const Input& input, const Byte* bits, bool is_complement, Fill fill);
  void prepare(const Trial& trial);
  bool attempt(const Trial& trial);
  bool run_baseline(const Trial& trial, std::vector<Byte>& bits);
  bool add_differences(const Trial& trial, std::vector<Byte>& bits);

  const Exec* x_ = nullptr;
  std::span<const Touched> touched_;
  std::vector<uint32_t> cells_;
  std::vector<Input> inputs_;  // with spares, which keep their memory
  size_t input_count_ = 0;
  std::vector<Output> outputs_;
  AlignedBytes captured_;
  AlignedBytes frame_;
  int64_t frame_bytes_ = 0;
  std::array<Scratch, kSpaceCount + 1> scratch_;  // GM's is the last
  Trial base_;
  std::vector<Byte> baseline_;
  std::vector<Byte> zeros_;
  std::vector<Byte> comparand_;
  Listener* audience_ = nullptr;
  Instr unphased_;
  Value no_phase_;
};

}  // namespace pypto::check
