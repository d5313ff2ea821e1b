// Follows undefined data through tiles, registers, scalars and GM. It is reported only where it reaches an
// output, an address or a branch. While nothing is undefined, a step costs a test or two.
#pragma once

#include "check/analysis.h"
#include "check/call_memo.h"
#include "check/undefined/flow_memo.h"
#include "check/undefined/global_marks.h"
#include "check/undefined/leftovers.h"
#include "check/undefined/records.h"
#include "check/undefined/replay.h"
#include "machine/attention.h"

namespace pypto::check {

// What the cores of a launch share.
struct LaunchMarks {
  LaunchMarks(const Context& context, KnownGarbage& known)
      : origins(context), gm(context, origins, known), recurrences(context.module) {}

  Origins origins;
  GlobalMarks gm;
  FlowMemo flows;
  Recurrences recurrences;
  std::atomic<int64_t> replayed_steps{0};
};

// One core's part.
class Undefined {
 public:
  Undefined(Context& context, LaunchMarks& launch, BlockMarks& buffers, BufferShadows& shadows, Core& core,
            std::span<const UnassignedRead> unassigned);

  // With `observes_all`, the body's steps are observed even while nothing is undefined.
  void body_began(const Exec& call, std::span<const UnassignedRead> unassigned, bool observes_all);
  void body_ended();
  // Whether the latest body could have met garbage even in tiles that hold none. Of threads, whether it met
  // any.
  bool made_garbage() const { return made_garbage_; }
  // Marks what a call with this footprint is about to write. False if its steps must be observed for that.
  bool anticipate(const Exec& call, const CallInputs& inputs, const CallFootprint& footprint);

  // Whether no scalar or field of the program is undefined.
  bool is_idle() const { return !is_alert_ && !records_.any(); }

  void issued(const Exec& x) {
    if (program_.any()) keep_operands(x);
  }
  void began(const Exec& x) {
    if (is_alert_) inspect_operands(x);
  }
  void accessing_tile(const Exec& x, const TileAccess& place, const Byte* buffer);
  void accessing_gm(const Exec& x, const Access& access, const Byte* buffer);
  bool may_have_garbage(int64_t argument) const { return gm_.may_have_garbage(argument); }
  void ended(const Exec& x) {
    if (is_alert_ || touched_count_ != 0 || &x.op() == shuffle_ || attention_.meant_by(x) != nullptr)
      mark_outputs(x);
    if (x.caller != nullptr ? records_.any_in_body() : records_.concerns(x)) follow_record(x);
  }

 private:
  // The gravest origins among a step's inputs.
  struct Worst {
    Mark of_all = 0;
    Mark of_numbers = 0;  // among those that cannot be NaN
    bool may_be_nan = false;
    bool has_surplus = false;
  };
  // A scalar operand of a command that has not run yet.
  struct KeptOperand {
    uint64_t serial;
    size_t arg;
    uint64_t bits;
    Mark mark;
  };

  // inputs.cpp
  FrameMarks& frame_of(const Exec& x);
  void mark_unassigned(FrameMarks& frame, const Code& code, std::span<const UnassignedRead> unassigned);
  void update_alert();
  void keep_operands(const Exec& x);
  void restore_operands(const Exec& x);
  void inspect_operands(const Exec& x);
  void inspect_control(const Exec& x, FrameMarks& frame);
  void capture(const Exec& x);
  void take_in(const Exec& x, bool may_mislead);
  void check_indices(const Exec& x, const Access& access);
  Touched& record(const Access& access, const Byte* buffer);
  void list_ranges();
  void take_garbage(const Exec& x, Touched& touched);
  void save_overwritten();
  std::span<Touched> touched() { return std::span(touched_).first(touched_count_); }

  // gather.cpp
  Worst gather(const Exec& x, bool follows_surplus = true);
  Worst gather(const Exec& x, const Touched& touched, std::vector<Byte>& bits, bool follows_surplus = true);
  void gather_on_chip(const Exec& x, const Touched& touched, Byte* bits);
  Mark name_unwritten(const Exec& x, const Access& access);
  void include(Worst& worst, Mark mark) const;

  // repeats.cpp
  bool passes_garbage(const Exec& call);
  // False if the call could meet garbage.
  bool define_written(const Exec& call, const CallFootprint& footprint);
  bool name_command(const Exec& x);
  bool repeat_command(const Exec& x);
  Replay::Operands varying_operands(const Exec& x) const;
  void finish_recording();

  // outputs.cpp
  void mark_outputs(const Exec& x);
  Mark follow_garbage(const Exec& x, FrameMarks& frame);
  bool find_undefined(const Exec& x, Worst& worst);
  void define_outputs(const Exec& x, FrameMarks& frame);
  void spread(const Exec& x, FrameMarks& frame, const Worst& worst);
  // Null `bits` are all defined.
  static void set_cell(const Exec& x, FrameMarks& frame, uint32_t cell, const Value& value, const Byte* bits,
                       Mark mark);
  // With `marks_` for their marks.
  void mark_written(const Exec& x, const Touched& written, const Byte* bits);
  void mark_shuffled(const Exec& x, FrameMarks& frame);
  void mark_zeroed(const Exec& x, FrameMarks& frame);
  void mark_not_finite(const Exec& x, FrameMarks& frame, Mark inherited);
  void follow_record(const Exec& x);

  Context& context_;
  Attention& attention_;
  Origins& origins_;
  GlobalMarks& gm_;
  FlowMemo& flows_;
  std::atomic<int64_t>& replayed_steps_;
  BlockMarks& buffers_;
  const OpDef* const shuffle_;
  const bool marks_values_;  // an option follows defined values too, so every step is observed
  Records records_;
  Leftovers leftovers_;

  FrameMarks program_;
  FrameMarks queued_;  // stands for the operands of a command that had to wait
  std::vector<KeptOperand> kept_;
  std::vector<FrameMarks> bodies_;  // one for each warp
  bool is_alert_ = false;           // some frame may have a mark, or `marks_values_`

  bool runs_threads_ = false;
  bool observes_all_ = false;
  bool made_garbage_ = false;

  // The command or VF call that `flows_` is to learn.
  FlowKey key_;
  bool is_recording_ = false;
  std::optional<FlowEffect> effect_;  // none once it depends on the data
  const CallInputs* call_inputs_ = nullptr;

  // The step in hand.
  std::vector<Touched> touched_;
  size_t touched_count_ = 0;
  bool has_garbage_ = false;
  Replay::Operands marked_operands_ = 0;  // in the frame
  bool is_captured_ = false;
  Replay replay_;
  std::vector<Byte> undefined_;  // its output bits,
  std::vector<Byte> by_nans_;    // and those that a NaN would change; empty if there can be none
  std::vector<Byte> bits_;
  std::vector<Mark> marks_;
};

}  // namespace pypto::check
