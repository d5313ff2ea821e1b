// What the machine code of a SIMT function and its caller agree on.
#pragma once

#include <map>
#include <unordered_map>

#include "interp/thread_block.h"
#include "ops/simt/updates.h"

namespace pypto {

// `Native::details` of such a body. Its frame is the usual one, followed by the state that warps keep while
// others run. That starts with a `Header`, and has rows with a place for each warp.
struct NativeThreads {
  enum class Phase : int32_t { Fresh, BarrierClosed, BarrierOpen };
  struct Header {
    Phase phase;
    // For a call of a part of the code.
    uint32_t mask;
    int32_t warp;
  };
  // What the code returns at the end of a turn. It goes on when it is entered again.
  static constexpr int32_t kSuspended = 2;

  using Row = CellRange;  // the place of warp 0; those of the others follow
  // Lanes that wait for the `else` of a construct, or at its end. It may include some that are still inside.
  struct Mask {
    std::optional<Row> row;  // nothing: all lanes
    const Instr* construct = nullptr;
    bool is_else = false;
  };
  struct Variable {
    Row row;
    int lanes;  // 0 if one value stands for all
    int lane_bits;
  };
  struct ResumePoint {
    const Instr* place;       // a barrier or a loop
    std::vector<Mask> masks;  // the active lanes, then the waiting ones from the inside out
  };

  int64_t state_bytes = 0;
  std::vector<ResumePoint> resume_points;
  // These three only if it can be suspended.
  Row resume_point{};  // from 1; 0 once the warp has finished
  Row back_edge{};     // the step of the outermost one that the warp has taken
  std::map<uint32_t, std::vector<Variable>> loop_states;  // by back-edge

  // A parameter that only gets atomics whose results nobody reads. They reach it late, but before anybody
  // could look: through the `AtomicLog`, or as integer sums in zeroed memory of the block's own.
  struct Deferred {
    size_t parameter;
    bool sums_privately;
  };
  std::vector<Deferred> deferred;

  // For a call-back, the code leaves each scalar at the start of its cell in the form in which it holds it.
  struct Packed {
    enum class Form : uint8_t { Uniform, Affine, Narrowed };  // one lane; an INT64 base; INT32 for INT64
    const Value* value;
    Form form;
    int64_t stride = 0;
  };
  std::unordered_map<const Instr*, std::vector<Packed>> packed_operands;
};

// The memory of a parameter. The code itself only touches elements 0 to `readable` or `writable`, and calls
// back for any other.
struct Window {
  Byte* start;
  int64_t readable;
  int64_t writable;
  // Whole stores go past the caches where none of these bits of their address is set.
  int64_t streaming_mask = -1;
  std::array<uint32_t, 2> valid_shape{};  // of a tile
};

struct AtomicLog;

// `NativeCall::facts`. The frame starts with only the first lane of each scalar parameter.
struct ThreadContext {
  const Window* windows;  // by parameter
  AtomicLog* log;
  uint32_t block_rank;
  uint32_t block_count;
  void (*update)(const Updates<int32_t>&) noexcept = update_shared;
};

// Starts the block in `block`, whose memory it keeps if that is not null. It must then come from here.
void start_native_threads(Exec& call, void* entry, std::unique_ptr<ThreadBlock>& block);

// A program that only starts threads keeps nothing in its core, so one core can serve many blocks, which
// share the work of starting. This is its step, or null for any other program.
const Step* lone_launch_of_threads(const Code& program);
// The body must not poll. Other cores are sure to see what it wrote only when `host` has been destroyed.
void run_in_series(Core& host, const Step& start, void* entry, int64_t block);

}  // namespace pypto
