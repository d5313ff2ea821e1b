// Follows undefined data through tiles, registers and scalars. It is reported only where it reaches GM,
// an address or a branch. While nothing is undefined, a step costs a test or two.
#pragma once

#include "check/analysis.h"
#include "check/call_memo.h"
#include "check/races/races.h"
#include "check/undefined/replay.h"
#include "machine/attention.h"
#include "machine/spaces.h"

namespace pypto::check {

// The marks of a block's on-chip buffers.
class BlockMarks {
 public:
  BufferMarks& of(MemorySpace space, int64_t subblock) {
    BufferMarks& marks = buffers_[buffer_index(space, subblock)];
    if (!marks.exists()) marks = BufferMarks(info(space).bytes);
    return marks;
  }
  BufferMarks& of(const Access& access) { return of(access.space, access.owner); }

 private:
  std::array<BufferMarks, kSpaceCount> buffers_;
};

// One core's part.
class Undefined {
 public:
  Undefined(Context& context, Origins& origins, BlockMarks& buffers, BufferShadows& shadows, Core& core,
            std::span<const UnassignedRead> unassigned);

  // With `observes_all`, the body's steps are observed even while nothing is undefined.
  void body_began(const Exec& call, std::span<const UnassignedRead> unassigned, bool observes_all);
  void body_ended();
  // Whether the latest body has had garbage in hand.
  bool met_garbage() const { return met_garbage_; }

  // For a VF call whose steps are not observed.
  bool has_defined_inputs(const Exec& call, const CallFootprint& footprint);
  void define_outputs(const Exec& call, const CallFootprint& footprint);

  void began(const Exec& x) {
    if (is_alert_) inspect_operands(x);
  }
  void accessing(const Exec& x, const Access& access, const Byte* buffer);
  void ended(const Exec& x) {
    if (is_alert_ || touched_count_ != 0 || &x.op() == shuffle_) mark_outputs(x);
    if (x.caller == nullptr && x.step->kind == StepKind::Op) follow_array(x);
  }

 private:
  FrameMarks& frame_of(const Exec& x);
  void mark_unassigned(FrameMarks& frame, const Code& code, std::span<const UnassignedRead> unassigned);
  void update_alert();

  void inspect_operands(const Exec& x);
  void inspect_control(const Exec& x, FrameMarks& frame);
  void capture(const Exec& x);
  void take_in(const Exec& x, Mark mark);
  void check_indices(const Exec& x, const Access& access);
  Touched& record(const Access& access, const Byte* buffer);
  void take_garbage(const Exec& x, Touched& touched, Range bounds);
  void take_garbage_from_gm(const Exec& x, const Access& access, const Byte* buffer);
  Mark name_unwritten(const Exec& x, const Access& access);

  void mark_outputs(const Exec& x);
  void define_outputs(const Exec& x, FrameMarks& frame);
  void spread(const Exec& x, FrameMarks& frame, Mark mark);
  // Null `bits` are all defined.
  static void set_cell(const Exec& x, FrameMarks& frame, uint32_t cell, const Value& value, const Byte* bits,
                       Mark mark);
  static void mark_bytes(BufferMarks& marks, Range range, const Byte* bits, Mark mark);
  bool leak(const Exec& x, const Access& access, Range range, const Byte* bits, Mark mark);
  void mark_in_gm(const Access& access, Range range, const Byte* bits, Mark mark);
  void mark_compared(const Exec& x, FrameMarks& frame, Mark mark);
  void mark_left_by_load(const Exec& x, const Touched& loaded);
  void mark_shuffled(const Exec& x, FrameMarks& frame);
  void mark_zeroed(const Exec& x, FrameMarks& frame);
  void mark_not_finite(const Exec& x, FrameMarks& frame, Mark inherited);
  void follow_array(const Exec& x);
  std::span<Touched> touched() { return std::span(touched_).first(touched_count_); }

  Context& context_;
  Attention& attention_;
  Origins& origins_;
  BlockMarks& buffers_;
  BufferShadows& shadows_;
  const OpDef* const shuffle_;

  FrameMarks program_;
  FrameMarks queued_;               // stands for the operands of a command that had to wait
  std::vector<FrameMarks> bodies_;  // one for each warp
  bool is_alert_ = false;           // some frame may have a mark, or an option looks at every step

  // For each array, the marks of the elements that were assigned, by offset.
  std::unordered_map<const Value*, std::unordered_map<int64_t, Mark>> arrays_;

  bool observes_all_ = false;
  bool met_garbage_ = false;

  // The step in hand.
  std::vector<Touched> touched_;
  size_t touched_count_ = 0;
  Mark worst_ = 0;              // of its inputs
  uint32_t garbage_lanes_ = 0;  // in which a number among its operands is garbage through and through
  bool is_captured_ = false;
  std::vector<Byte> bits_;
  Replay replay_;
};

}  // namespace pypto::check
