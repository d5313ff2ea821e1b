#include "profile/command_cost.h"

#include <algorithm>

#include "ops/cube/hf32.h"
#include "ops/memory/layout.h"
#include "profile/banks.h"

namespace pypto::profile {
namespace {

constexpr int64_t kFractalRows = 16;

bool is_seamless(const Span& span) {
  return span.row_offsets == nullptr && span.pitch == span.bytes && span.bytes % kBlockBytes == 0;
}

void list_footprints(const Access& access, L2Policy policy, std::vector<L2Access>& footprints) {
  const Span& span = access.span;
  L2Access shape{
      .writes = access.use != Use::Reads, .policy = policy, .argument = static_cast<uint16_t>(access.owner)};
  const bool is_regular = span.row_offsets == nullptr && span.row_active == nullptr;
  const bool is_one_run = is_regular && span.pitch == span.bytes;
  shape.bytes = is_one_run ? span.bytes * span.rows : span.bytes;
  shape.rows = is_regular && !is_one_run ? static_cast<uint32_t>(span.rows) : 1;
  shape.pitch = span.pitch;
  shape.traffic = shape.bytes * shape.rows;
  Span firsts = span;
  if (is_regular) firsts.rows = 1;
  firsts.for_each_run([&](int64_t offset, int64_t) {
    shape.start = access.start + offset;
    footprints.push_back(shape);
  });
}

std::optional<size_t> tile_in(const Exec& x, MemorySpace space) {
  for (size_t arg = 0; arg < x.step->arg_count; ++arg) {
    if (x.has(arg) && x.value(arg).is(Kind::Tile) && x.type(arg).space == space) return arg;
  }
  return std::nullopt;
}

bool is_boxing(const Exec& x, size_t target) {
  static const OpDef& kMoveWithinUb = required_op("move.vec");
  return &x.op() == &kMoveWithinUb && tiles::is_boxed(x.type(target).layout) &&
         !tiles::is_boxed(x.type(1 - target).layout);
}

// Each row is stored with a stride of whole fractals, so its blocks meet in one group of banks unless
// the tile is padded by a line.
double boxing_cycles(const Exec& x, size_t target, const Timing& timing, const Part& part) {
  const Type& type = x.type(target);
  const int64_t rows = std::clamp<int64_t>(x.tile(target).rows, 0, type.rows());
  const int64_t row_bytes =
      packed_bytes(type.dtype, std::clamp<int64_t>(x.tile(target).cols, 0, type.cols()));
  const int64_t vectors = rows * ceil_div(row_bytes, kRegisterBytes);
  const int64_t conflicts = type.compact == 2 ? 0 : rows * ceil_div(row_bytes, kBlockBytes) - vectors;
  return timing.per_vector * static_cast<double>(vectors) +
         part.bank_conflict_cycles * static_cast<double>(conflicts);
}

// The Cube works on whole fractals of 16 rows and 32 bytes.
double matmul(const Exec& x, const Part& part, Tally& tally) {
  const auto left = tile_in(x, MemorySpace::Left);
  const auto right = tile_in(x, MemorySpace::Right);
  if (!left || !right) return 0;
  const int64_t m = std::clamp<int64_t>(x.tile(*left).rows, 0, x.type(*left).rows());
  const int64_t k = std::clamp<int64_t>(x.tile(*left).cols, 0, x.type(*left).cols());
  const int64_t n = std::clamp<int64_t>(x.tile(*right).cols, 0, x.type(*right).cols());
  tally.cube_macs += m * k * n;
  const int64_t depth = kBlockBytes * 8 / bits(x.dtype(*left));
  const int64_t padded = round_up(m, kFractalRows) * round_up(k, depth) * round_up(n, kFractalRows);
  // In HF32 a fractal takes a cycle, as one of 16 bits does, but holds half as many terms.
  const bool is_hf32 = cube::hf32_of(*x.control, x.dtype(*left)) != Hf32::Off;
  const double rate = is_hf32 ? part.macs_16_bit / 2 : part.macs_per_cycle(x.dtype(*left));
  tally.port_cycles += static_cast<double>(m * k * n) / rate;
  return static_cast<double>(padded) / rate;
}

Cost cost_of(double setup, double rest, double latency) {
  return {static_cast<float>(setup + rest), static_cast<float>(setup), static_cast<float>(latency)};
}

}  // namespace

int64_t bytes_touched(const Span& span) {
  const int64_t rows = span.row_active == nullptr
                           ? span.rows
                           : span.rows - std::count(span.row_active, span.row_active + span.rows, 0);
  return span.bytes * rows * span.planes;
}

void count_traffic(Tally& tally, const Access& access, int64_t bytes) {
  const bool in_gm = access.space == MemorySpace::DDR;
  if (!in_gm && access.space != MemorySpace::Vec) return;
  if (access.use != Use::Writes) (in_gm ? tally.gm_read_bytes : tally.ub_read_bytes) += bytes;
  if (access.use != Use::Reads) (in_gm ? tally.gm_write_bytes : tally.ub_write_bytes) += bytes;
}

void CommandCost::add(const Exec& x, const Access& access, Tally& tally, std::vector<L2Access>& footprints) {
  const Span& span = access.span;
  const int64_t bytes = bytes_touched(span);
  count_traffic(tally, access, bytes);
  // The scalar unit has a cache of its own, which its figures allow for.
  if (access.space == MemorySpace::DDR && x.pipe != PipeType::S)
    list_footprints(access, l2_policy(x.instr()), footprints);

  const bool writes = access.use != Use::Reads;
  Stream* stream = std::find_if(streams_.data(), streams_.data() + count_, [&](const Stream& known) {
    return known.arg == access.arg && known.writes == writes && known.owner == access.owner;
  });
  if (stream == streams_.data() + streams_.size()) return;
  if (stream == streams_.data() + count_)
    streams_[count_++] = {access.arg, writes, access.owner, access.space, access.start + span.offset, 0, 0,
                          0,          0};
  const int64_t rows = bytes / span.bytes;
  const bool seamless = is_seamless(span);
  stream->bytes += bytes;
  stream->rows += rows;
  stream->runs += seamless ? span.planes : rows;
  stream->vectors += seamless ? ceil_div(bytes, kRegisterBytes) : rows * ceil_div(span.bytes, kRegisterBytes);
}

const CommandCost::Stream* CommandCost::largest(bool writes) const {
  const Stream* found = nullptr;
  for (const Stream& stream : streams()) {
    if (stream.writes == writes && (found == nullptr || stream.bytes > found->bytes)) found = &stream;
  }
  return found;
}

// Without its set-up.
double CommandCost::tile_sweep(const Exec& x, const Site& site, const Part& part, Tally& tally) const {
  const Timing& timing = *site.timing;
  if (count_ == 0) return 0;
  const Stream& widest = *std::ranges::max_element(streams(), {}, &Stream::vectors);
  const int64_t elements = widest.bytes / width(x.dtype(widest.arg));
  tally.vector_flops += static_cast<int64_t>(static_cast<double>(elements) * site.flops);

  const Stream* earlier = nullptr;
  for (const Stream& stream : streams()) {
    if (stream.writes || stream.space != MemorySpace::Vec || stream.vectors != widest.vectors) continue;
    if (earlier != nullptr && streams_conflict(earlier->start, stream.start))
      tally.stream_conflicts += stream.vectors;
    earlier = &stream;
  }

  if (const Stream* target = largest(true); target != nullptr && is_boxing(x, target->arg))
    return boxing_cycles(x, target->arg, timing, part);
  const auto rows = static_cast<double>(widest.rows);
  if (timing.per_row > 0) {
    const int64_t vectors = widest.rows * ceil_div(widest.bytes / widest.rows, kRegisterBytes);
    return timing.per_vector * static_cast<double>(vectors) + timing.per_row * rows;
  }
  const double flat = timing.per_vector * static_cast<double>(widest.vectors);
  return widest.runs == 1 ? flat : flat * part.tile_strided_factor + part.tile_strided_row_cycles * rows;
}

Cost CommandCost::transfer(const Exec& x, const Part& part, Tally& tally) const {
  const Stream* target = largest(true);
  if (target == nullptr) return cost_of(part.issue_cycles, 0, 0);
  const Stream* source = largest(false) != nullptr ? largest(false) : target;
  const Stream* in_gm =
      source->space == MemorySpace::DDR ? source : (target->space == MemorySpace::DDR ? target : nullptr);
  // Each of two Vector cores has a path of its own.
  const int64_t bytes = in_gm != nullptr ? in_gm->bytes : target->bytes;
  for (const Stream& stream : streams()) {
    if (in_gm == nullptr && &stream != target && stream.writes && stream.arg == target->arg)
      tally.moved_bytes += stream.bytes;
  }
  tally.moved_bytes += bytes;
  tally.from = source->space;
  tally.to = target->space;

  const Timing& path = part.path(source->space, target->space);
  const double setup = part.issue_cycles + path.setup;
  double cycles = static_cast<double>(bytes) / path.bytes_per_cycle;
  if (in_gm == nullptr) {
    // The fixpipe gives out no more results in a cycle when they have 8 bits than when they have 16.
    const bool is_narrow = source->space == MemorySpace::Acc && bits(x.dtype(target->arg)) <= 8;
    return cost_of(setup, is_narrow ? 2 * cycles : cycles, path.latency);
  }
  tally.bursts += in_gm->runs;
  cycles = std::max(cycles, static_cast<double>(in_gm->runs) * part.burst_cycles);
  return cost_of(std::max(setup, part.transfer_least_cycles - cycles), cycles, path.latency);
}

Cost CommandCost::end(const Exec& x, const Site& site, const Part& part, Tally& tally) const {
  static const OpDef& nop = required_op("system.nop");
  switch (x.pipe) {
    case PipeType::S: {
      double cycles = &x.op() == &nop ? static_cast<double>(x.integer(0)) : site.timing->interval;
      for (const Stream& stream : streams())
        cycles += stream.space == MemorySpace::DDR ? part.scalar_gm_cycles : part.scalar_ub_cycles;
      return cost_of(cycles, 0, 0);
    }
    case PipeType::V:
      return cost_of(std::max(site.timing->setup - part.tile_overlap_cycles, part.issue_cycles),
                     tile_sweep(x, site, part, tally), part.tile_overlap_cycles);
    case PipeType::M: return cost_of(part.issue_cycles, matmul(x, part, tally), part.matmul_latency);
    default: return transfer(x, part, tally);
  }
}

}  // namespace pypto::profile
