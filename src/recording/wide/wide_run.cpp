#include "recording/wide/wide_run.h"

#include "ir/thread_ops.h"
#include "recording/numbers.h"
#include "recording/wide/propagation.h"

namespace pypto::recording {
namespace {

constexpr int64_t kPageBytes = kPageBits / 8;
constexpr int64_t kRun = 1024;
constexpr int64_t kElementsPerTask = 64 * kRun;
// A loop that rounding ends may never end on exact numbers, so their path gets only so much longer.
constexpr int64_t kLongerPath = 4;
constexpr int64_t kSpareEffects = 100'000;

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
      : global(recording, launches), policy_(policy), line_count_(recording.lines.size()) {
    minds_whole_scalars = false;
  }

  void block_began(Block& block) override {
    for (const auto& core : block.cores) note_parameters(*core);
  }
  void block_ended(Block& block) override {
    for (Shadow& buffer : block.attachments.get<BlockShadows>().buffers) buffer.clear(pool());
    for (const auto& core : block.cores) core->attachments.get<CoreShadows>().clear(kProgramFrame, pool());
  }

  std::vector<LineLosses> losses() const {
    std::vector<LineLosses> all(line_count_);
    for (const auto& [thread, worker] : workers.all) {
      for (size_t line = 0; line < worker.propagation.losses.size(); ++line)
        all[line].add(worker.propagation.losses[line]);
    }
    return all;
  }

  PlanePool& pool() { return workers.get().propagation.pool; }

  struct Worker {
    Propagation propagation;
    std::vector<Placed> places;
    int64_t effects = 0;
  };
  // If set, the replay takes the path of the exact numbers, for at most so many effects on a thread.
  std::optional<int64_t> exact_path_limit;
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
    if (++worker.effects > exact_path_limit.value_or(INT64_MAX)) throw Enough{};
    for (size_t i = 0; i < effect.ports.size(); ++i) {
      if (effect.ports[i].use == Use::Writes && worker.places[i].shadow != nullptr)
        settle_wholes(effect.ports[i], worker.places[i]);
    }
  }

  void settle_wholes(const Port& out, Placed placed) {
    if (exact_path_limit && out.data != nullptr) {
      for (const Range range : out.ranges) {
        placed.shadow->correct_wholes({range.first - placed.base, range.end - placed.base},
                                      out.data + (range.first - out.ranges[0].first) / 8);
      }
    }
    // Until one has a note, whatever is done with whole scalars leaves none.
    if (!is_float(out.dtype) && !out.is_memory() && out.kind() == Kind::Scalar &&
        !minds_whole_scalars.load(std::memory_order_relaxed) && !placed.shadow->is_blank(out.ranges[0]))
      minds_whole_scalars = true;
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

// The notes give distances from what the exact path left. Makes them distances from the kernel's own results.
void rebase(WideTracer& tracer, const RecordedLaunch& launch, const Copy& path, const Copy& own) {
  const auto [shadow, base] = tracer.global.at(own.range.first);
  for (int64_t at = own.range.first; at < own.range.end;) {
    at += std::mismatch(own.at(at), own.at(own.range.end), path.at(at)).first - own.at(at);
    if (at == own.range.end) break;
    const View& view = launch.views[launch.argument_with({at, at + 1})];
    const int64_t size = width(view.dtype);
    const int64_t first = at - ((at - view.address) & (size - 1));
    at = std::min(first + size, own.range.end);
    if (!own.range.contains({first, first + size})) continue;
    const Element element = Element::of(view.dtype);
    const int64_t count = 8 * size >> element.shift;
    std::array<std::array<double, 2>, 5> arrays{};
    auto& [actual, distances, exact, variances, kept] = arrays;
    shadow->read(8 * first - base, element, path.at(first), count, distances.data(), variances.data());
    decode(view.dtype, path.at(first), count, actual.data());
    wide_kernels().add_distances(exact.data(), actual.data(), distances.data(), count);
    decode(view.dtype, own.at(first), count, actual.data());
    wide_kernels().take_distances(distances.data(), kept.data(), {exact.data(), variances.data()},
                                  actual.data(), format_of(view.dtype), count);
    shadow->write(8 * first - base, element, distances.data(), kept.data(), count, tracer.pool());
  }
}

// Returns what the last one left, or nothing if the path of the exact numbers does not reach its end.
Memory replay_all(Replayer& replayer, std::span<const int> launches, WideTracer& tracer) {
  Memory results;
  Memory after;
  bool has_floats = false;  // so far; without any, nothing rounds
  for (const int number : launches) {
    const RecordedLaunch& launch = replayer.recording.launches[number];
    for (const auto& left : results) {
      for (const auto& found : launch.before) forget_changes(tracer, *left, *found);
    }
    has_floats |= replayer.recording.facts(launch).has_floats;
    after = has_floats ? replayer.run(number, tracer) : replayer.run(number);
    if (tracer.exact_path_limit && replayer.was_cut_short) return {};
    const Memory path = tracer.exact_path_limit ? std::exchange(after, replayer.run(number)) : Memory();
    for (size_t i = 0; i < after.size(); ++i) {
      if (!launch.is_written[i]) continue;
      if (!path.empty()) rebase(tracer, launch, *path[i], *after[i]);
      keep_results(results, after[i]);
    }
  }
  return after;
}

int64_t out_of_range(const std::vector<LineLosses>& losses) {
  int64_t count = 0;
  for (const LineLosses& line : losses) count += line.out_of_range;
  return count;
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

std::set<int> integral_lines(Recording& recording, int last) {
  std::set<int> lines;
  for (const int number : launches_leading_to(recording, last))
    lines.merge(std::set(recording.facts(recording.launches[number]).integral_lines));
  return lines;
}

bool quantises(Recording& recording, int last) {
  return std::ranges::any_of(launches_leading_to(recording, last), [&](int number) {
    return recording.facts(recording.launches[number]).quantises;
  });
}

std::vector<LineLosses> run_wide(Replayer& replayer, int last, const View& array, const Policy& policy,
                                 const std::function<void(const WideResults&)>& visit) {
  const Recording& recording = replayer.recording;
  const std::vector<int> launches = launches_leading_to(replayer.recording, last);
  std::optional<WideTracer> tracer(std::in_place, recording, launches, policy);
  Memory after = replay_all(replayer, launches, *tracer);
  std::vector<LineLosses> losses = tracer->losses();
  if (policy.takes_exact_path && std::ranges::any_of(losses, &LineLosses::strays)) {
    int64_t effects = 0;
    for (const auto& [thread, worker] : tracer->workers.all) effects += worker.effects;
    tracer.emplace(recording, launches, policy).exact_path_limit = kLongerPath * effects + kSpareEffects;
    after = replay_all(replayer, launches, *tracer);
    // That path may also lead the kernel's numbers where it guards them against going, as to 1 / 0.
    if (after.empty() || out_of_range(tracer->losses()) > out_of_range(losses))
      after = replay_all(replayer, launches, tracer.emplace(recording, launches, policy));
  }
  const Copy& memory = *find_copy(after, array.hull());
  in_parts(array.size(), kElementsPerTask, replayer.threads,
           [&](Range flats) { visit_results(*tracer, memory, array, flats, visit); });
  return losses;
}

}  // namespace pypto::recording
