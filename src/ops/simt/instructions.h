// What a SIMT function consists of once it is lowered: the contract between the operations, the warp
// interpreter, the JIT and the listeners.
//
// Besides control flow and the scalar instructions (lane functions, `assign`, `copy`, `pick`,
// `valid_extent`, `check.*`), a body holds only these. Helpers are inlined, and each `container` is
// a parameter. An `offset` is INT64, in elements from the container's start, and may be out of range. The
// `indices` that gave it keep their own dtypes and serve only for messages and for checking mode.
//
//   t = simt.linear_thread_idx        UINT32. Exactly one, at the top level; its plan is the BlockShape.
//                                     Whatever stands before it is pure and the same for a whole block.
//   b = simt.block_rank               UINT32: `Core::index`.
//   n = simt.block_count              UINT32: `Launch::core_count(Side::Vector)`.
//   v = simt.load container, offset, guard?, indices...
//                                     Where the BOOL `guard` is false, a lane out of range gives 0 and no
//                                     fault. A BOOL element is true if its byte is not 0. An 8-bit float
//                                     gives a scalar that is only ever copied or stored.
//   simt.store container, offset, value, indices...
//                                     Of lanes with one offset, the highest wins.
//   old? = simt.atomic container, offset, value, compare?, indices...
//                                     Lane by lane, lowest first; its plan is the AtomicKind. The 16-bit
//                                     floats have no result.
//   m = simt.ballot predicate         UINT32: the active lanes whose BOOL is true.
//   v = simt.shuffle value, source    The value of lane `source` (INT32, 0..31). If that lane is inactive,
//                                     the lane's own, which the device leaves undefined.
//   v = simt.reduce value             Its plan is a `const LaneKernel*`, which joins lanes 0+1, 2+3, ...
//                                     and then those sums, in the same way; inactive lanes are skipped.
//   v = simt.bitcast value            The same bits, in the result's dtype.
//   v = simt.directed_cast value      `cast_array`, with the Cast that is its plan.
//   simt.syncthreads                  Waits for all threads of the block that have not returned.
//   simt.grid_sync cores              The same for all blocks, which faults if they are more than `cores`.
//   simt.group_sync members           Orders the lanes in the UINT32 mask; they already run together.
//   simt.threadfence_block, simt.threadfence
//
// The rare functions of special.cpp and groups.cpp are `Pure` instructions that only have a `run`.
//
// Every `run` needs only `frame`, `lanes`, `active` and `warp`. Those of the two barriers do nothing:
// waiting is the engine's job. Ballots, shuffles and reductions are `Pure`, but depend on the active
// lanes, so they must not be moved.
//
// Listeners get `began` and `ended` for every step of every warp, with `warp`, `active` and `caller`
// set; fences and `simt.group_sync` are no more than such steps. A warp's access is one Span with a
// row for each lane: with a pitch if the first lanes alone are active and follow each other, and else with
// `row_offsets` and `row_active`. An atomic is `Use::Updates` with `is_atomic`. A barrier's
// step is each warp's arrival. Its release is one `synchronised` event for the block, of
// `Action::Barrier`, whose Exec has 32 `lanes` and stands at that step. Around a `simt.grid_sync` the
// command itself also releases and acquires, in `Family::SyncAll`.
//
// The operations themselves report indices outside an axis, divergent barriers, wrong shuffle controls
// and polling with plain loads.
#pragma once

#include "ir/thread_ops.h"
#include "machine/exec.h"

namespace pypto {

enum class AtomicKind : uint8_t { Add, Sub, Max, Min, Exch, Cas, And, Or, Xor, Inc, Dec };

// The lanes whose BOOL is true.
inline uint32_t true_lanes(const Byte* flags) {
  uint32_t lanes = 0;
#pragma GCC unroll 4
  for (int word = 0; word < kWarpSize / 8; ++word)
    lanes |= static_cast<uint32_t>((load<uint64_t>(flags, word) * 0x0102040810204080) >> 56) << (8 * word);
  return lanes;
}

}  // namespace pypto
