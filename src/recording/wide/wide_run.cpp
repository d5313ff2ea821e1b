#include "recording/wide/wide_run.h"

#include "ir/thread_ops.h"
#include "recording/numbers.h"
#include "recording/wide/propagation.h"

namespace pypto::recording {
namespace {

constexpr int64_t kPageBytes = kPageBits / 8;
constexpr int64_t kRun = 1024;
constexpr int64_t kElementsPerTask = 64 * kRun;

struct BlockShadows {
  std::array<Shadow, kSharedScalars + 1> buffers;
};

struct CoreShadows {
  Shadow& of(Space space) {
    auto& frames = areas[static_cast<size_t>(space.area) - static_cast<size_t>(Area::Cells)];
    // All at once, as ports point into it.
    if (frames.empty()) frames.resize(kFirstWarpFrame + kMaxThreads / kWarpSize);
    return frames[space.index];
  }
  void clear(FrameNumber first, PlanePool& pool) {
    for (auto& frames : areas) {
      for (size_t frame = first; frame < frames.size(); ++frame) frames[frame].clear(pool);
    }
  }

  std::array<std::vector<Shadow>, 4> areas;
};

// The shadow of all that the launches have in GM.
class GlobalShadow {
 public:
  GlobalShadow(const Recording& recording, std::span<const int> launches) {
    std::vector<Range> all;
    for (const int launch : launches) {
      for (const auto& copy : recording.launches[launch].before) all.push_back(copy->range);
    }
    std::ranges::sort(all, {}, &Range::first);
    for (const Range range : all) {
      if (ranges_.empty() || ranges_.back().end <= range.first) ranges_.push_back(range);
      else ranges_.back() = ranges_.back().hull(range);
    }
    for (const Range range : ranges_) shadows_.emplace_back(8 * (range.size() + kPageBytes));
  }

  Placed at(int64_t byte) {
    const auto index = std::ranges::upper_bound(ranges_, byte, {}, &Range::first) - ranges_.begin() - 1;
    return {&shadows_[index], ranges_[index].first / kPageBytes * kPageBits};
  }

 private:
  std::vector<Range> ranges_;
  std::deque<Shadow> shadows_;
};

class WideTracer final : public Tracer {
 public:
  WideTracer(const Recording& recording, std::span<const int> launches, const Policy& policy)
      : global(recording, launches), policy_(policy), line_count_(recording.lines.size()) {}

  void block_began(Block& block) override {
    for (const auto& core : block.cores) note_parameters(*core);
  }
  void block_ended(Block& block) override {
    for (Shadow& buffer : block.attachments.get<BlockShadows>().buffers) buffer.clear(pool());
    for (const auto& core : block.cores) core->attachments.get<CoreShadows>().clear(kProgramFrame, pool());
  }

  PlanePool& pool() { return workers.get().propagation.pool; }

  struct Worker {
    Propagation propagation;
    std::vector<Placed> places;
  };
  GlobalShadow global;
  PerThread<Worker> workers;

 private:
  // A float is rounded on its way into the kernel. No line is to blame for that.
  void note_parameters(Core& core) {
    const std::vector<Value*>& parameters = core.code.function.parameters;
    for (size_t i = 0; policy_.kept.empty() && !policy_.surveys && i < parameters.size(); ++i) {
      const DType dtype = parameters[i]->dtype();
      if (!parameters[i]->is(Kind::Scalar) || !is_float(dtype)) continue;
      const uint32_t cell = core.code.parameters[i].cell;
      const double actual = decode_one(dtype, core.frame() + cell, 0);
      const double written = launch().written[i].value_or(actual);
      const Note note{written - actual, variance_of_given(dtype, actual, written)};
      if (note.is_blank() || !std::isfinite(actual)) continue;
      core.attachments.get<CoreShadows>()
          .of({Area::Cells, kProgramFrame})
          .put(cell_address(cell), Element::of(dtype), note, pool());
    }
  }

  // The host has rounded a float in a tiling struct.
  void note_field(const Effect& effect, std::span<const Placed> places) {
    const Port& out = effect.ports.back();
    if (out.kind() != Kind::Scalar || !is_float(out.dtype) || !effect.x.value(0).is(Kind::Record) ||
        policy_.surveys)
      return;
    const double actual = decode_one(out.dtype, out.bytes.data(), 0);
    const Note note{0, variance_of_given(out.dtype, actual, actual)};
    Shadow& shadow = *places.back().shadow;
    if (!note.is_blank() && shadow.is_blank(out.ranges[0]))
      shadow.put(out.ranges[0].first, Element::of(out.dtype), note, pool());
  }

  Placed place(const Port& port, Core& core) {
    switch (port.space.area) {
      case Area::None: return {};
      case Area::Global: return global.at(port.origin);
      case Area::Buffer: return {&core.block.attachments.get<BlockShadows>().buffers[port.space.index]};
      default: return {&core.attachments.get<CoreShadows>().of(port.space)};
    }
  }

  void took_effect(const Effect& effect) override {
    Worker& worker = workers.get();
    Core& core = *effect.x.core;
    worker.propagation.losses.resize(line_count_);
    if (effect.enters_body) core.attachments.get<CoreShadows>().clear(kBodyFrame, worker.propagation.pool);
    worker.places.clear();
    for (const Port& port : effect.ports) worker.places.push_back(place(port, core));
    worker.propagation.run(effect, worker.places, policy_);
    if (effect.facts.shape == Shape::Transfer && !effect.passes_arguments) note_field(effect, worker.places);
  }

  const Policy& policy_;
  int line_count_;
};

// What the host has written between two launches is exact. `left` then holds it too.
void forget_changes(WideTracer& tracer, const Copy& left, const Copy& found) {
  const Range both = left.range & found.range;
  for (int64_t first = both.first; first < both.end; first += kPageBytes) {
    const int64_t size = std::min(kPageBytes, both.end - first);
    if (std::memcmp(left.at(first), found.at(first), size) == 0) continue;
    const auto [shadow, base] = tracer.global.at(first);
    for (int64_t at = first; at < first + size; ++at) {
      if (*left.at(at) != *found.at(at)) shadow->clear({8 * at - base, 8 * at + 8 - base}, tracer.pool());
    }
    std::memcpy(left.at(first), found.at(first), size);
  }
}

void keep_results(Memory& results, const std::shared_ptr<const Copy>& latest) {
  std::erase_if(results, [&](const auto& older) { return latest->range.contains(older->range); });
  for (const auto& older : results) {
    const Range both = older->range & latest->range;
    if (!both.empty()) std::memcpy(older->at(both.first), latest->at(both.first), both.size());
  }
  results.push_back(latest);
}

void visit_results(WideTracer& tracer, const Copy& memory, const View& array, Range flats,
                   const std::function<void(const WideResults&)>& visit) {
  const Placed placed = tracer.global.at(memory.range.first);
  std::array<std::array<double, kRun>, 4> arrays{};
  array.for_each_run(flats, kRun, [&](int64_t flat, int64_t address, int64_t count) {
    auto& [actual, distances, exact, variances] = arrays;
    decode(array.dtype, memory.at(address), count, actual.data());
    const bool has_notes = placed.shadow->read(8 * address - placed.base, Element::of(array.dtype),
                                               memory.at(address), count, distances.data(), variances.data());
    if (has_notes) wide_kernels().add_distances(exact.data(), actual.data(), distances.data(), count);
    else std::fill_n(variances.begin(), count, 0);
    visit({flat, count, memory.at(address), actual.data(), has_notes ? exact.data() : actual.data(),
           variances.data()});
  });
}

}  // namespace

std::vector<int> launches_leading_to(Recording& recording, int last) {
  std::vector<int> found{last};
  std::map<int64_t, Range> wanted;
  for (int i = last; i >= 0; --i) {
    const RecordedLaunch& launch = recording.launches[i];
    if (i < last &&
        std::ranges::none_of(wanted, [&](const auto& each) { return launch.writes(each.second); }))
      continue;
    if (i < last) found.push_back(i);
    recording.facts(launch);
    for (const auto& copy : launch.before) {
      Range& range = wanted.try_emplace(copy->range.first, copy->range).first->second;
      range = range.hull(copy->range);
    }
  }
  std::ranges::reverse(found);
  return found;
}

std::vector<LineLosses> run_wide(Replayer& replayer, int last, const View& array, const Policy& policy,
                                 const std::function<void(const WideResults&)>& visit) {
  const Recording& recording = replayer.recording;
  const std::vector<int> launches = launches_leading_to(replayer.recording, last);
  WideTracer tracer(recording, launches, policy);
  Memory results;
  Memory after;
  for (const int number : launches) {
    const RecordedLaunch& launch = recording.launches[number];
    for (const auto& left : results) {
      for (const auto& found : launch.before) forget_changes(tracer, *left, *found);
    }
    after = replayer.run(number, tracer);
    for (size_t i = 0; i < after.size(); ++i) {
      if (launch.is_written[i]) keep_results(results, after[i]);
    }
  }
  const Copy& memory = *find_copy(after, array.hull());
  in_parts(array.size(), kElementsPerTask, replayer.threads,
           [&](Range flats) { visit_results(tracer, memory, array, flats, visit); });
  std::vector<LineLosses> losses(recording.lines.size());
  for (const auto& [thread, worker] : tracer.workers.all) {
    for (size_t line = 0; line < worker.propagation.losses.size(); ++line)
      losses[line].add(worker.propagation.losses[line]);
  }
  return losses;
}

}  // namespace pypto::recording
