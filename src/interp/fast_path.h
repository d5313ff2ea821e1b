// How a warp computes when no listener needs its every step. What never changes in a warp is computed once,
// what is the same in all lanes only in lane 0, and the rest by a bare list of kernel calls.
#pragma once

#include "numeric/kernels.h"
#include "ops/simt/instructions.h"

namespace pypto {

class FastPath {
 public:
  // The steps before `first_pc` give the same in every warp.
  FastPath(const Code& code, uint32_t first_pc);
  FastPath(const FastPath&) = delete;
  FastPath& operator=(const FastPath&) = delete;

  // Once for each warp, before `take`: runs the steps from `pc` on whose results never change.
  void prepare(Exec& x, uint32_t pc) const;

  // Takes the lanes from `pc` to the first step that needs the interpreter, or to `stop`, where others wait.
  // Returns where that is. Calls `jumped(from, to)` for each jump on the way.
  template <class Jumped>
  [[gnu::always_inline]] uint32_t take(Byte* frame, uint32_t lanes, uint32_t pc, uint32_t stop,
                                       const Jumped& jumped) const {
    for (const Trace* const traces = traces_.data();;) {
      const Trace& trace = traces[pc];
      if (trace.end >= stop) {
        run(trace.first_call, traces[stop].first_call, frame);
        return stop;
      }
      run(trace.first_call, trace.end_call, frame);
      if (trace.exit == Exit::Interpret) return trace.end;
      uint32_t staying = 0;
      if (trace.exit == Exit::UniformBranch) staying = frame[trace.condition] != 0 ? lanes : 0;
      else if (trace.exit == Exit::Branch) staying = lanes & true_lanes(frame + trace.condition);
      if (staying == lanes) {
        pc = trace.end + 1;
        continue;
      }
      if (staying != 0 || trace.target > stop) return trace.end;
      pc = trace.target;
      jumped(trace.end, pc);
    }
  }

  // Of a control step: whether lane 0 must decide for all.
  bool is_uniform(uint32_t pc) const { return is_uniform_[pc] != 0; }

  // Gives all lanes the values that only lane 0 has, so that any step can run in the usual way.
  void spread(Byte* frame) const { run(spreads_.data(), spreads_.data() + spreads_.size(), frame); }

 private:
  struct Call {
    LaneLoop kernel;
    uint32_t out;
    std::array<uint32_t, 3> in;
    int64_t count = kWarpSize;
  };
  enum class Exit : uint8_t { Interpret, Jump, Branch, UniformBranch };
  // The calls from one step to the next that is none, and what to do there.
  struct Trace {
    const Call* first_call;
    const Call* end_call;
    uint32_t end;
    Exit exit = Exit::Interpret;
    uint32_t condition = 0;
    uint32_t target = 0;
  };

  [[gnu::always_inline]] static void run(const Call* call, const Call* end, Byte* frame) {
    for (; call != end; ++call)
      call->kernel(frame + call->out, frame + call->in[0], frame + call->in[1], frame + call->in[2],
                   call->count);
  }

  Exit exit_at(uint32_t pc) const;
  void add_calls(const Step& step, bool is_uniform, bool is_read_by_lanes);

  std::vector<const Step*> invariants_;
  std::vector<Call> calls_;
  std::vector<Call> spreads_;
  std::vector<Trace> traces_;  // from each step
  std::vector<Byte> is_uniform_;
  const Step* steps_;
};

}  // namespace pypto
