#include "profile/thread_model.h"

#include <algorithm>
#include <bit>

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

}  // namespace

ThreadModel::ThreadModel(const Sites& sites) : sites_(sites), cache_(cache_lines(sites.executable)) {}

void ThreadModel::begin(SiteId call) {
  const Code& code = *sites_[call].step->callee;
  first_ = sites_[call].body;
  steps_ = code.steps.data();
  tallies_.assign(code.steps.size(), {});
  missed_accesses_ = missed_lines_ = 0;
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
  if (count_gm_lines(tally, access, std::span(lines).first(count))) ++missed_accesses_;
}

void ThreadModel::count_access(const Exec& x, const Access& access) {
  Tally& tally = tallies_[x.step - steps_];
  if (access.span.row_offsets == nullptr) return count_run(tally, access);
  Addresses addresses(access);
  if (addresses.count() == 0) return;
  count_traffic(tally, access, addresses.count() * access.span.bytes);
  if (access.is_atomic) tally.atomic_collisions += addresses.count() - std::ssize(addresses.distinct(0));
  if (access.space != MemorySpace::DDR) tally.bank_conflicts += addresses.bank_conflicts(access);
  else if (count_gm_lines(tally, access, addresses.distinct(kCacheLineShift))) ++missed_accesses_;
}

// Returns whether the warp has to wait for L2.
bool ThreadModel::count_gm_lines(Tally& tally, const Access& access, std::span<const int64_t> lines) {
  ++tally.warp_gm_accesses;
  tally.warp_gm_lines += std::ssize(lines);
  const bool writes = access.use != Use::Reads;
  if (std::ssize(arguments_) <= access.owner) arguments_.resize(access.owner + 1);
  Lines& touched = arguments_[access.owner][writes ? 1 : 0];
  const int64_t before = missed_lines_;
  for (const int64_t line : lines) {
    // The argument shifts the place too, or equal indices into two arrays would evict each other.
    const auto tag = static_cast<uint64_t>((2 * access.owner + 1 + (writes ? 1 : 0)) * 0x10000000065 + line);
    uint64_t& place = cache_[tag & (cache_.size() - 1)];
    if (place == tag && !access.is_atomic) continue;
    place = tag;
    ++missed_lines_;
    const auto l2_line = static_cast<size_t>(line / (kL2LineBytes / kCacheLineBytes));
    if (touched.bits.size() <= l2_line / 64) touched.bits.resize(2 * (l2_line / 64) + 1);
    if (touched.bits[l2_line / 64] == 0) touched.words.push_back(static_cast<uint32_t>(l2_line / 64));
    touched.bits[l2_line / 64] |= uint64_t{1} << (l2_line % 64);
  }
  touched.traffic += (missed_lines_ - before) * kCacheLineBytes;
  return missed_lines_ > before && access.use != Use::Writes;
}

void ThreadModel::list(Lines& lines, L2Access shape, std::vector<L2Access>& footprints) {
  std::ranges::sort(lines.words);
  const size_t first = footprints.size();
  for (const uint32_t word : lines.words) {
    for (uint64_t& bits = lines.bits[word]; bits != 0; bits &= bits - 1) {
      shape.start = (int64_t{word} * 64 + std::countr_zero(bits)) * kL2LineBytes;
      if (footprints.size() == first || footprints.back().start + footprints.back().bytes != shape.start)
        footprints.push_back(shape);
      footprints.back().bytes += kL2LineBytes;
    }
  }
  if (footprints.size() > first) footprints.back().traffic = lines.traffic;
  lines.words.clear();
  lines.traffic = 0;
}

double ThreadModel::end(std::span<Tally> tallies, std::vector<L2Access>& footprints) {
  const Part& part = sites_.part;
  double issue = 0;
  double memory = 0;
  double chains = static_cast<double>(missed_accesses_) * part.simt_miss_latency;
  for (size_t pc = 0; pc < tallies_.size(); ++pc) {
    Tally& tally = tallies_[pc];
    const Site& site = sites_[first_ + pc];
    const StepKind kind = site.step->kind;
    if (kind == StepKind::Branch || kind == StepKind::ForBegin || kind == StepKind::ForNext)
      tally.branches = tally.runs;
    if (site.is_instruction()) tally.warp_instructions = tally.runs;
    else tally.active_lanes = 0;
    tally.lanes = tally.warp_instructions * kWarpSize;
    tally.vector_flops = static_cast<int64_t>(static_cast<double>(tally.active_lanes) * site.flops);
    const auto count = static_cast<double>(tally.warp_instructions);
    const double issuing =
        count * (site.timing->interval + site.spills * part.simt_spill_cycles) / part.simt_schedulers;
    const double accessing = static_cast<double>(tally.warp_gm_lines) * part.simt_line_cycles +
                             static_cast<double>(tally.bank_conflicts) * part.bank_conflict_cycles +
                             static_cast<double>(tally.atomic_collisions) * part.simt_atomic_cycles;
    tally.cycles = issuing + accessing;
    issue += issuing;
    memory += accessing;
    chains += count * site.timing->latency;
  }
  const auto warps = static_cast<double>(block_shape(sites_[first_].code->function).warps());
  const double missing =
      static_cast<double>(missed_lines_ * kCacheLineBytes) / part.simt_miss_bytes_per_cycle;
  const double cycles = std::max({issue, memory, missing, chains / warps});
  for (size_t pc = 0; pc < tallies_.size(); ++pc) {
    if (cycles > 0) tallies_[pc].cycles *= cycles / std::max(issue + memory, 1.0);
    tallies[first_ + pc].add(tallies_[pc]);
  }
  for (size_t argument = 0; argument < arguments_.size(); ++argument) {
    for (const bool writes : {false, true}) {
      list(arguments_[argument][writes ? 1 : 0],
           {.writes = writes, .argument = static_cast<uint16_t>(argument)}, footprints);
    }
  }
  return cycles;
}

}  // namespace pypto::profile
