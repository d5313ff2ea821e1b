#include "jit/threads/loop_order.h"

#include <algorithm>

#include "analysis/loops.h"
#include "analysis/threads/lockstep.h"
#include "interp/thread_block.h"
#include "ir/control.h"
#include "jit/threads/compute.h"
#include "ops/simt/instructions.h"

namespace pypto::jit {
namespace {

// Rough cycles for a whole warp.
constexpr int kGatherCost = 70;
constexpr int kVectorCost = 2;
constexpr int kSerialAccessCost = 24;
constexpr int kSerialCost = 10;

constexpr int kMaxUnrolledTrips = 8;
constexpr int kMaxUnrolledSize = 160;  // in instructions
constexpr int kUnrolledAccessSize = 6;

template <class Predicate>
bool has(const Region& region, const Predicate& predicate) {
  bool found = false;
  walk(region, [&](const Instr& instr) { found |= predicate(instr); });
  return found;
}

}  // namespace

bool is_unrolled(const Instr& loop) {
  if (loop.op != &kFor || !std::ranges::all_of(loop.args, &Value::is_constant) ||
      !Target::enables("unrolling"))
    return false;
  const Wide step = loop.args[2]->integer;
  const Wide trips =
      (Wide{loop.args[1]->integer} - loop.args[0]->integer + step - (step > 0 ? 1 : -1)) / step;
  int64_t size = 0;
  const bool pauses = has(loop.regions[0], [&](const Instr& instr) {
    size += accesses_memory(instr) ? kUnrolledAccessSize : 1;
    return is_loop(instr) || is_barrier(thread_op(instr));
  });
  return !pauses && trips <= kMaxUnrolledTrips && trips * size <= kMaxUnrolledSize;
}

std::vector<int64_t> unrolled_counters(const Instr& loop) {
  std::vector<int64_t> counters;
  const Wide stop = loop.args[1]->integer;
  const Wide step = loop.args[2]->integer;
  for (Wide at = loop.args[0]->integer; step > 0 ? at < stop : at > stop; at += step)
    counters.push_back(static_cast<int64_t>(at));
  return counters;
}

Wide most_trips(const Warp& warp, const Instr& loop) {
  const Interval counter = warp.analysis.fact(*loop.results[0]).range;
  return (counter.high - counter.low) / std::max<Wide>(warp.analysis.range_at(loop, 2).low, 1) + 1;
}

bool is_grid_stride(const Warp& warp, const Instr& loop) {
  return warp.analysis.range_at(loop, 2).low >= 0 &&
         warp.counts_lanes(*loop.results[0], warp.analysis.range_at(loop, 0)) &&
         warp.form(*loop.args[1]) == Form::Uniform && warp.form(*loop.args[2]) == Form::Uniform;
}

bool is_interchanged(const Warp& warp, const Instr& loop) {
  if (!Target::enables("interchange") || warp.count == 1) return false;
  for (const Instr* around = warp.structure.parent(loop); around != nullptr;
       around = warp.structure.parent(*around)) {
    if (is_loop(*around)) return false;
  }
  const Region& body = loop.regions[0];
  const auto is_affine = [&](const Value* value) { return warp.form(*value) == Form::Affine; };
  // With the same counter in all lanes, as in `x[k * threads + t]`.
  const auto has_long_steps = [&](const Instr& instr) {
    if (is_loop(instr)) return !is_unrolled(instr);
    if (!accesses_memory(instr) || loop.op != &kFor || !is_affine(instr.args[kOffset])) return false;
    return instr.args[kContainer]->is(Kind::Tensor) &&
           warp.analysis.fact(*instr.args[kOffset]).segments().are_cheap() &&
           has_long_stride(warp, instr, loop);
  };
  const bool strides =
      loop.op == &kFor
          ? is_affine(loop.results[0]) && warp.analysis.range_at(loop, 2).high > warp.width
          : has(body, [&](const Instr& instr) { return is_assignment(instr) && is_affine(instr.args[0]); });
  return (strides || has(body, has_long_steps)) && warp.analysis.splits.around(loop).empty() &&
         has(body,
             [](const Instr& instr) { return accesses_memory(instr) && instr.args[0]->is(Kind::Tensor); }) &&
         !has(body, [](const Instr& instr) { return thread_op(instr) == ThreadOp::SyncThreads; });
}

bool runs_serially(const Warp& warp, const Memory& memory, const Instr& loop) {
  if (warp.is_serial() || warp.structure.is_escaped(loop) || !Target::enables("serial-loops")) return false;
  // Each lane would make few trips, and far apart.
  if (loop.op == &kFor && is_grid_stride(warp, loop) && warp.analysis.range_at(loop, 2).low >= warp.width)
    return false;
  // Only the variables of a lane outlast a pause, not its counter.
  if (loop.op == &kFor && may_poll(loop) &&
      most_trips(warp, loop) > Wide{kRoundsPerTurn} * kPollingTripsPerTurn)
    return false;
  int together = 0;
  int apart = 0;
  const bool is_unfit = has(loop.regions[0], [&](const Instr& instr) {
    if (!accesses_memory(instr)) {
      together += kVectorCost;
      apart += kSerialCost;
      return is_loop(instr) || (instr.regions.empty() && instr.op != &kExit && !is_plain_computation(instr));
    }
    const Fact offset = warp.analysis.fact(*instr.args[1]);
    const bool gathers =
        !offset.segments().are_cheap() && (offset.form == Form::Affine || offset.from_memory);
    together += gathers ? kGatherCost : kVectorCost;
    apart += kSerialAccessCost;
    return !memory.suits_one_lane(instr);
  });
  // Lanes that have left a divergent loop still cost their share.
  return !is_unfit && !exchanges_in_lockstep(loop.regions[0]) &&
         2 * apart < (warp.analysis.diverges(loop) ? 3 : 2) * together;
}

}  // namespace pypto::jit
