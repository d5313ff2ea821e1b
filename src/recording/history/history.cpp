#include "recording/history/history.h"

#include "recording/numbers.h"
#include "recording/stores.h"

namespace pypto::recording {
namespace {

constexpr int64_t kFirstReach = 16;
constexpr int64_t kGrowth = 8;
constexpr Home kGlobal{0, Area::Global};
constexpr Range kEverywhere{INT64_MIN, INT64_MAX};

Range in_bits(Range bytes) { return {8 * bytes.first, 8 * bytes.end}; }
Range in_bytes(Range bits) { return {bits.first / 8, ceil_div(bits.end, 8)}; }

// Marks the stores to those bits in blocks that the plan lacks. Returns whether there were any.
bool add_writers(TapePlan& plan, const Stores& stores, const RangeSet& bits) {
  std::map<int64_t, std::vector<int64_t>> more;
  for (const Store& store : stores.all) {
    const auto is_wanted = [&](Range range) { return bits.overlaps(in_bits(range)); };
    if (plan.marks.contains(store.block) || std::ranges::none_of(store.ranges, is_wanted)) continue;
    more[store.block].push_back(store.command);
    plan.warps[store.block] |= store.occasion.warp < 0 ? UINT64_MAX : uint64_t{1} << store.occasion.warp;
  }
  const bool has_more = !more.empty();
  plan.marks.merge(more);
  return has_more;
}

RangeSet all_of(const Wanted& wanted) {
  RangeSet all = wanted[kValue];
  wanted[kSteering].for_each_in(kEverywhere, [&](Range range) { all.add(range); });
  return all;
}

class Tracing {
 public:
  Tracing(Replayer& replayer, const Target& target, int64_t limit)
      : replayer_(replayer), recording_(replayer.recording), target_(target), limit_(limit) {
    const Range bits{target.address, target.address + pypto::bits(target.dtype)};
    history_.value = target.value;
    wanted_[target.home][kValue].add(bits);
    if (target.home == kGlobal)
      pending_.push_back(
          {target.launch, recording_.launches[target.launch].argument_with(in_bytes(bits)), {bits}});
  }

  History run() {
    for (int launch = target_.launch; launch >= 0; --launch) {
      if (launch == target_.launch || may_write_pending(recording_.launches[launch])) trace(launch);
    }
    std::ranges::move(pending_, std::back_inserter(history_.inputs));
    std::ranges::stable_sort(history_.inputs, {},
                             [](const Input& input) { return std::pair(input.launch, input.argument); });
    drop_uninformed(history_.events);
    return std::move(history_);
  }

 private:
  bool may_write_pending(const RecordedLaunch& launch) const {
    return std::ranges::any_of(pending_, [&](const Input& input) {
      return launch.writes(in_bytes({input.bits.front().first, input.bits.back().end}));
    });
  }

  // What differs between this launch's end and the start of the one that read it, the host has written.
  void settle_changes(const Memory& after) {
    for (Input& input : pending_) {
      const RecordedLaunch& reader = recording_.launches[input.launch];
      const int64_t size = width(reader.views[input.argument].dtype);
      Input changed{input.launch, input.argument};
      for (const Range bits : input.bits) {
        const Copy& found = *find_copy(reader.before, in_bytes(bits));
        for (const auto& left : after) {
          const Range both = left->range & in_bytes(bits);
          for (int64_t at = both.first; at < both.end; at += size) {
            const Range element{at, std::min(at + size, both.end)};
            if (std::memcmp(left->at(at), found.at(at), element.size()) != 0)
              append(changed.bits, in_bits(element));
          }
        }
      }
      if (changed.bits.empty()) continue;
      for (const Range bits : changed.bits)
        std::ranges::for_each(wanted_[kGlobal], [&](RangeSet& each) { each.remove(bits); });
      history_.inputs.push_back(std::move(changed));
    }
  }

  Slice slice_launch(int launch, const Stores& stores) {
    TapePlan plan{.reach = kFirstReach};
    add_writers(plan, stores, all_of(wanted_[kGlobal]));
    if (launch == target_.launch && target_.home != kGlobal) plan.marks[target_.home.owner];
    for (int attempt = 0;; ++attempt) {
      for (auto& [block, marks] : plan.marks) std::ranges::sort(marks);
      Slice slice{wanted_};
      slice_tape(make_tape(replayer_, launch, plan, limit_), slice);
      RangeSet read;
      for (const auto& [argument, bits] : slice.reads)
        bits.for_each_in(kEverywhere, [&](Range range) { read.add(range); });
      const bool has_other_writers = add_writers(plan, stores, read);
      if (!has_other_writers && slice.missing.empty()) return slice;
      for (const auto& [block, command] : slice.missing) {
        plan.marks[block].push_back(command);
        plan.warps.erase(block);
      }
      if (!slice.missing.empty()) plan.reach = std::min(plan.reach * kGrowth, kFarAway / kGrowth);
      // Blocks may hand a value on, one to the next.
      for (size_t i = 0; has_other_writers && attempt > 1 && i < stores.all.size(); ++i)
        plan.marks[stores.all[i].block];
    }
  }

  // What the launch has read goes by its argument's name. What it has not touched keeps the name that it had.
  void update_pending(int launch, const Slice& slice) {
    RangeSet left = all_of(wanted_[kGlobal]);
    std::vector<Input> inputs;
    const auto claim = [&](Input input, const std::vector<Range>& ranges) {
      for (const Range range : ranges)
        left.for_each_in(range, [&](Range part) { input.bits.push_back(part); });
      if (!input.bits.empty()) inputs.push_back(std::move(input));
    };
    for (const auto& [argument, read] : slice.reads) {
      std::vector<Range> ranges;
      read.for_each_in(kEverywhere, [&](Range range) { ranges.push_back(range); });
      claim({launch, argument}, ranges);
    }
    for (const Input& input : inputs)
      std::ranges::for_each(input.bits, [&](Range range) { left.remove(range); });
    for (const Input& input : pending_) claim({input.launch, input.argument}, input.bits);
    pending_ = std::move(inputs);
  }

  void trace(int launch) {
    Stores stores = find_stores(replayer_, launch, false);
    const int64_t byte = target_.address / 8;
    if (launch != target_.launch) settle_changes(stores.after);
    else if (const Copy* memory =
                 target_.home == kGlobal ? find_copy(stores.after, {byte, byte + 1}) : nullptr)
      history_.value = decode_one(target_.dtype, memory->at(byte), target_.address % 8 / 4);
    stores.after.clear();
    Slice slice = slice_launch(launch, stores);
    wanted_ = {{kGlobal, std::move(slice.wanted[kGlobal])}};
    update_pending(launch, slice);
    std::ranges::move(history_.events, std::back_inserter(slice.events));
    history_.events = std::move(slice.events);
  }

  Replayer& replayer_;
  const Recording& recording_;
  const Target& target_;
  int64_t limit_;
  std::map<Home, Wanted> wanted_;
  std::vector<Input> pending_;  // inputs, unless an earlier launch has written them
  History history_;
};

}  // namespace

std::vector<int64_t> indices_of(const Input& input, const View& argument) {
  const int64_t size = width(argument.dtype);
  std::vector<int64_t> all;
  int64_t next = INT64_MIN;
  for (const Range bits : input.bits) {
    const Range bytes = in_bytes(bits);
    const int64_t first = bytes.first - ((bytes.first - argument.address) & (size - 1));
    for (next = std::max(next, first); next < bytes.end; next += size)
      std::ranges::copy(argument.index_at(next), std::back_inserter(all));
  }
  return all;
}

std::set<int> History::lines() const {
  std::set<int> found;
  for (const Event& event : events) {
    if (!event.only_passes_on()) found.insert(event.occasion.line);
  }
  return found;
}

const Input* History::input_at(int launch, int64_t address) const {
  const Input* earlier = nullptr;
  for (const Input& input : inputs) {
    const auto after = std::ranges::upper_bound(input.bits, address, {}, &Range::first);
    if (after == input.bits.begin() || std::prev(after)->end <= address || input.launch > launch) continue;
    earlier = &input;
  }
  return earlier;
}

History trace_history(Replayer& replayer, const Target& target, int64_t limit) {
  return Tracing(replayer, target, limit).run();
}

}  // namespace pypto::recording
