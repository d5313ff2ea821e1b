#include "profile/thread_model.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "machine/spaces.h"
#include "ops/simt/instructions.h"
#include "profile/banks.h"
#include "profile/command_cost.h"
#include "profile/l2_cache.h"

namespace pypto::profile {
namespace {

constexpr int kCacheLineShift = std::countr_zero(uint64_t{kCacheLineBytes});

// The data cache is what tiles leave of UB. A power of two spares a division for each access.
size_t cache_lines(const Executable& executable) {
  const int64_t left = info(MemorySpace::Vec).usable - executable.declared_bytes(MemorySpace::Vec);
  return std::bit_floor<uint64_t>(std::clamp(left, 32 * kKiB, 128 * kKiB) / kCacheLineBytes);
}

bool combines(const Exec& x) {
  using enum AtomicKind;
  const auto kind = x.plan<AtomicKind>();
  return kind == Add || kind == Sub || kind == Max || kind == Min;
}

// L2 does these for a whole sector at once. Any other atomic is done thread by thread, and answered.
bool is_done_by_sector(const Exec& x, const Site& site) {
  return combines(x) && !site.is_read && bits(x.dtype(0)) <= 32;
}

}  // namespace

ThreadModel::ThreadModel(const Sites& sites, AtomicQueues& queues)
    : sites_(sites), queues_(queues), cache_(cache_lines(sites.executable)) {}

void ThreadModel::begin(SiteId call) {
  const Code& code = *sites_[call].step->callee;
  call_ = call;
  steps_ = code.steps.data();
  tallies_.assign(code.steps.size(), {});
  own_queues_.clear();
  most_turns_ = 0;
}

void ThreadModel::count_steps(std::span<const StepCount> steps) {
  for (size_t pc = 0; pc < steps.size(); ++pc) {
    tallies_[pc].runs = steps[pc].runs;
    tallies_[pc].active_lanes = steps[pc].active_lanes;
    tallies_[pc].divergent_branches = steps[pc].partings;
  }
}

// Neighbouring elements, which never meet in a bank.
void ThreadModel::count_run(Tally& tally, const Access& access) {
  const int64_t first = access.start + access.span.offset;
  const int64_t bytes = access.span.rows * access.span.bytes;
  count_traffic(tally, access, bytes);
  if (access.space != MemorySpace::DDR) return;
  std::array<int64_t, 3> lines{};
  size_t count = 0;
  for (int64_t line = first >> kCacheLineShift; line <= (first + bytes - 1) >> kCacheLineShift; ++line)
    lines[count++] = line;
  count_gm_lines(tally, access, std::span(lines).first(count));
}

void ThreadModel::count_access(const Exec& x, const Access& access) {
  Tally& tally = tallies_[x.step - steps_];
  if (access.span.row_offsets == nullptr && !access.is_atomic) return count_run(tally, access);
  Addresses addresses(access);
  if (addresses.count() == 0) return;
  count_traffic(tally, access, addresses.count() * access.span.bytes);
  if (access.space == MemorySpace::DDR) {
    if (access.is_atomic) return count_atomics(tally, x, access, addresses.all());
    return count_gm_lines(tally, access, addresses.distinct(kCacheLineShift));
  }
  tally.bank_conflicts += addresses.bank_conflicts(access);
  if (!access.is_atomic) return;
  tally.ub_atomics += addresses.count();
  tally.atomic_collisions += addresses.count() - std::ssize(addresses.distinct(0));
}

void ThreadModel::count_atomics(Tally& tally, const Exec& x, const Access& access,
                                std::span<const int64_t> addresses) {
  warp_.count(addresses);
  const bool by_sector = is_done_by_sector(x, sites_.body(call_)[x.step - steps_]);
  const bool can_merge = combines(x);
  const auto hold =
      static_cast<int64_t>(by_sector ? sites_.part.atomic_turn_cycles : sites_.part.atomic_thread_cycles);
  own_queues_.resize(AtomicQueues::kQueues);
  const int32_t most_before = most_turns_;
  for (size_t at = 0; at < warp_.sectors().size(); ++at) {
    const WarpSectors::Load& load = warp_.load(at);
    const int32_t turns = by_sector ? load.most_alike : load.threads;
    const size_t queue = AtomicQueues::queue_of(access.owner, warp_.sectors()[at]);
    queues_.hold(queue, turns * hold, !by_sector);
    tally.queued_cycles += turns * hold;
    Queue& own = own_queues_[queue];
    const int fresh = by_sector ? int{own.words == 0} : std::popcount(load.words & ~own.words);
    tally.merged_cycles += hold * (can_merge ? fresh : turns);
    own.words |= load.words;
    most_turns_ = std::max(most_turns_, own.turns += turns);
  }
  tally.repeated_turns += most_turns_ - most_before;
  tally.atomic_collisions += warp_.collisions();
  count_gm_lines(tally, access, warp_.sectors());
}

// The data cache serves reads only. Stores and atomics go through to L2.
void ThreadModel::count_gm_lines(Tally& tally, const Access& access, std::span<const int64_t> lines) {
  ++tally.warp_gm_accesses;
  tally.warp_gm_lines += std::ssize(lines);
  const bool writes = access.use != Use::Reads;
  if (std::ssize(arguments_) <= access.owner) arguments_.resize(access.owner + 1);
  Lines& touched = arguments_[access.owner][writes ? 1 : 0];
  // The argument shifts the place too, or equal indices into two arrays would evict each other.
  const auto first_tag = static_cast<uint64_t>((access.owner + 1) * 0x10000000065);
  uint64_t* const cache = cache_.data();
  const size_t last_place = cache_.size() - 1;
  int64_t missed = 0;
  // Hits and misses of a gather come at random, so nothing branches on them.
  for (const int64_t line : lines) {
    const uint64_t tag = first_tag + static_cast<uint64_t>(line);
    const uint64_t miss = writes || std::exchange(cache[tag & last_place], tag) != tag ? 1 : 0;
    missed += static_cast<int64_t>(miss);
    const size_t word = static_cast<size_t>(line) / 64;
    if (touched.bits.size() <= word) touched.bits.resize(2 * word + 1);
    if (touched.bits[word] < miss) touched.words.push_back(static_cast<uint32_t>(word));
    touched.bits[word] |= miss << (line & 63);
  }
  touched.traffic += missed * kCacheLineBytes;
  tally.missed_lines += missed;
  tally.missed_accesses += missed > 0 ? 1 : 0;
}

void ThreadModel::list(Lines& lines, L2Access shape, std::vector<L2Access>& footprints) {
  std::ranges::sort(lines.words);
  const size_t first = footprints.size();
  for (const uint32_t word : lines.words) {
    for (uint64_t& bits = lines.bits[word]; bits != 0; bits &= bits + (bits & -bits)) {
      const int lowest = std::countr_zero(bits);
      shape.start = (int64_t{word} * 64 + lowest) * kSectorBytes;
      if (footprints.size() == first || footprints.back().start + footprints.back().bytes != shape.start)
        footprints.push_back(shape);
      footprints.back().bytes += std::countr_one(bits >> lowest) * kSectorBytes;
    }
  }
  if (footprints.size() > first) footprints.back().traffic = lines.traffic;
  lines.words.clear();
  lines.traffic = 0;
}

Cost ThreadModel::end(std::span<Tally> tallies, std::vector<L2Access>& footprints) {
  const std::span<const Site> body = sites_.body(call_);
  const Cost cost = time_threads(sites_.part, body, tallies_, 1);
  for (size_t pc = 0; pc < tallies_.size(); ++pc) {
    Tally& tally = tallies_[pc];
    const Site& site = body[pc];
    const StepKind kind = site.step->kind;
    if (kind == StepKind::Branch || kind == StepKind::ForBegin || kind == StepKind::ForNext)
      tally.branches = tally.runs;
    if (site.is_instruction()) tally.warp_instructions = tally.runs;
    else tally.active_lanes = 0;
    tally.lanes = tally.warp_instructions * kWarpSize;
    tally.vector_flops = static_cast<int64_t>(static_cast<double>(tally.active_lanes) * site.flops);
    tallies[sites_[call_].body + pc].add(tally);
  }
  for (size_t argument = 0; argument < arguments_.size(); ++argument) {
    for (const bool writes : {false, true}) {
      list(arguments_[argument][writes ? 1 : 0],
           {.writes = writes, .argument = static_cast<uint16_t>(argument)}, footprints);
    }
  }
  return cost;
}

}  // namespace pypto::profile
