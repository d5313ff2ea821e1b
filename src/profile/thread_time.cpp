// Barriers cut a SIMT function into phases. Each takes as long as the slowest of the warp schedulers, the
// memory unit, the path to L2 and one warp's chain of latencies; where warps do not loop, chain and work add
// up.
#include <algorithm>

#include "ir/thread_ops.h"
#include "profile/banks.h"
#include "profile/thread_model.h"

namespace pypto::profile {
namespace {

struct Phase {
  double issue = 0;
  double memory = 0;
  double path = 0;
  double chain = 0;        // of all warps together, as are the round trips
  double round_trips = 0;  // to L2
  double own_queue = 0;
  double runs = 0;    // of its most frequent step
  double passes = 0;  // of warps through the whole phase
  bool has_queues = false;

  double cycles(double warps, double latency) const {
    const double work = std::max({issue, memory, path, own_queue});
    const double waiting = (chain + round_trips * latency) / warps;
    return std::max(work, waiting) + std::min(work, waiting) / std::max(runs / passes, 1.0);
  }
};

class Phases {
 public:
  Phases(const Part& part, double warps) : part_(part), phases_(1) { phases_.back().passes = warps; }

  // Returns the step's weight in the sharing out of the time.
  double add(const Site& site, const Tally& tally) {
    Phase& phase = phases_.back();
    const double count = site.is_instruction() ? real(tally.runs) : 0;
    const double issue =
        count * (site.timing->interval + site.spills * part_.simt_spill_cycles) / part_.simt_schedulers;
    const double memory = real(tally.warp_gm_lines) * part_.simt_line_cycles +
                          real(tally.bank_conflicts) * part_.bank_conflict_cycles * part_.simt_bank_factor +
                          real(tally.ub_atomics) * part_.simt_ub_atomic_cycles +
                          real(tally.atomic_collisions) * part_.simt_atomic_cycles;
    const double own_queue = real(tally.repeated_turns) * part_.atomic_repeat_cycles;
    phase.issue += issue;
    phase.memory += memory;
    phase.path += real(tally.missed_lines * kCacheLineBytes) / part_.simt_miss_bytes_per_cycle;
    phase.chain += count * (site.timing->latency + site.spills * part_.simt_spill_cycles);
    phase.own_queue += own_queue;
    phase.runs = std::max(phase.runs, real(tally.runs));
    phase.has_queues |= tally.queued_cycles > 0;
    const double round_trips = add_round_trips(site, tally);
    phase.round_trips += round_trips;
    const double weight =
        issue + memory + own_queue + round_trips * part_.simt_miss_latency / phases_.front().passes;
    if (tally.runs == 0 || !is_barrier(thread_op(*site.step->instr))) return weight;
    phase.chain += real(tally.runs) * part_.simt_barrier_cycles;
    barriers_.push_back(real(tally.runs));
    phases_.emplace_back().passes = real(tally.runs);
    return weight;
  }

  Cost cost(double warps, double calls) {
    // The phase that ends at a barrier in a loop is passed as often as that barrier.
    for (size_t i = 0; i < barriers_.size(); ++i)
      phases_[i].passes = std::max(phases_[i].passes, barriers_[i]);
    // Warps start one after another, while the first ones already work.
    phases_.front().issue = std::max(phases_.front().issue, calls * warps * part_.simt_warp_cycles);
    double warm = 0;
    double cold = 0;
    double before_queues = -1;
    for (Phase& phase : phases_) {
      if (phase.has_queues && before_queues < 0) before_queues = warm;
      warm += phase.cycles(warps, part_.simt_miss_latency);
      cold += phase.cycles(warps, part_.simt_miss_latency * (1 + part_.gm_miss_factor));
    }
    const double launching = part_.simt_launch_cycles;
    return {.cycles = static_cast<float>(launching + warm / calls),
            .setup = static_cast<float>(launching),
            .missing = static_cast<float>((cold - warm) / calls),
            .queued_from = static_cast<float>((launching + std::max(before_queues, 0.0) / calls) /
                                              std::max(launching + warm / calls, 1.0))};
  }

 private:
  // Reads of one depth in one basic block wait together.
  double add_round_trips(const Site& site, const Tally& tally) {
    if (site.step->kind != StepKind::Op || is_barrier(thread_op(*site.step->instr))) waits_.clear();
    if (site.load_depth == 0) return 0;
    waits_.resize(std::max<size_t>(waits_.size(), site.load_depth));
    int64_t& waits = waits_[site.load_depth - 1];
    const int64_t more = std::max<int64_t>(tally.missed_accesses - waits, 0);
    waits += more;
    return real(more);
  }

  const Part& part_;
  std::vector<Phase> phases_;
  std::vector<double> barriers_;
  std::vector<int64_t> waits_;
};

}  // namespace

Cost time_threads(const Part& part, std::span<const Site> body, std::span<Tally> steps, int64_t calls,
                  int64_t widening) {
  const auto warps = real(widening * block_shape(body.front().code->function).warps());
  Phases phases(part, warps * real(calls));
  double weights = 0;
  int64_t queued = 0;
  bool stores = false;
  for (size_t pc = 0; pc + 1 < body.size(); ++pc) {
    weights += steps[pc].cycles = phases.add(body[pc], steps[pc]);
    queued += steps[pc].queued_cycles;
    stores |= steps[pc].gm_write_bytes > 0;
  }
  Cost cost = phases.cost(warps, real(calls));
  cost.queued = static_cast<float>(real(queued) / real(calls));
  if (stores) cost.latency = static_cast<float>(part.simt_miss_latency);
  for (Tally& step : steps) step.cycles *= (cost.cycles - cost.setup) * real(calls) / std::max(weights, 1e-9);
  return cost;
}

}  // namespace pypto::profile
