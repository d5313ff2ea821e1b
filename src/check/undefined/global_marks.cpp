#include "check/undefined/global_marks.h"

#include <set>
#include <utility>

#include "check/undefined/padding.h"
#include "machine/launch.h"

namespace pypto::check {
namespace {

// Beyond half of the tags, cores share theirs.
constexpr size_t kMostLeaks = 65536 - static_cast<size_t>(Tag::FirstStore);

size_t number_of(Tag tag) { return static_cast<size_t>(tag) - static_cast<size_t>(Tag::FirstStore); }

}  // namespace

GlobalMarks::GlobalMarks(const Context& context, Origins& origins, KnownGarbage& known)
    : context_(context), origins_(origins), known_(known), places_(context.launch.arguments.size()) {
  const std::vector<Argument>& arguments = context.launch.arguments;
  // Arguments that overlap share a storage, which the first of them numbers.
  std::vector<int64_t> sizes(arguments.size());
  for (int64_t argument = 0; argument < std::ssize(arguments); ++argument) {
    const GlobalMemory::View& view = context.gm.view(argument);
    int64_t& size = sizes[view.storage->number];
    size = std::max(size, view.shift + arguments[argument].size);
  }
  for (int64_t argument = 0; argument < std::ssize(arguments); ++argument) {
    const GlobalMemory::View& view = context.gm.view(argument);
    Place& place = places_[argument];
    if (std::cmp_equal(view.storage->number, argument)) {
      place.storage = arguments[argument].storage - view.shift;
      place.marks = known.borrow(place.storage, sizes[argument]);
      storages_.push_back(place);
    }
    place = places_[view.storage->number];
    place.shift = view.shift;
  }
}

Mark GlobalMarks::mark_of(const Exec& x, int64_t argument, Tag tag) {
  if (tag >= Tag::FirstStore) {
    const std::lock_guard lock(mutex_);
    const Mark mark = leaks_[number_of(tag)].mark;
    return origins_[mark].is_garbage() || origins_[mark].cause == Cause::Surplus ? mark : 0;
  }
  Cause cause = places_[argument].marks->is_blank() ? Cause::Empty : Cause::Gap;
  if (tag == Tag::CarriedStale) cause = Cause::CarriedStale;
  else if (tag == Tag::CarriedTail) cause = Cause::CarriedTail;
  else if (tag == Tag::CarriedFault) cause = Cause::CarriedFault;
  return origins_.mark({cause, &x.instr(), context_.launch.parameter_of(argument).name});
}

void GlobalMarks::read(const Exec& x, const Access& access, std::span<const Range> ranges,
                       std::vector<Spot>& spots) {
  Tag latest = Tag::Defined;
  Mark mark = 0;
  int64_t start = 0;
  for (Range range : ranges) {
    range = shifted(access.owner, range);
    places_[access.owner].marks->read(range, access.use == Use::Reads, [&](Range part, Tag tag) {
      if (std::exchange(latest, tag) != tag) mark = mark_of(x, access.owner, tag);
      part = {start + part.first - range.first, start + part.end - range.first};
      if (!spots.empty() && spots.back().mark == mark && spots.back().range.end == part.first)
        spots.back().range.end = part.end;
      else if (mark != 0) spots.push_back({part, mark});
    });
    start += range.size();
  }
}

Tag GlobalMarks::tag_of(const Exec& x, int64_t argument, Mark mark, bool is_explained) {
  // A kernel that updates a part of a tile stores the rest back as it found it.
  const Origin& origin = origins_[mark];
  if ((origin.cause == Cause::Empty || origin.cause == Cause::Gap) && origin.mixer == nullptr &&
      origin.name == context_.launch.parameter_of(argument).name)
    return Tag::Empty;
  const std::lock_guard lock(mutex_);
  const std::tuple key(x.instr().location, mark, argument, leaks_.size() < kMostLeaks / 2 ? x.core->id : 0,
                       is_explained);
  const auto [entry, is_new] = leak_numbers_.try_emplace(key, std::min(leaks_.size(), kMostLeaks - 1));
  if (entry->second == leaks_.size())
    leaks_.push_back({x.instr().location, mark, argument, x.who(), is_explained});
  ++leaks_[entry->second].count;
  return static_cast<Tag>(static_cast<size_t>(Tag::FirstStore) + entry->second);
}

void GlobalMarks::store(const Exec& x, const Touched& written, std::span<const Spot> spots,
                        int64_t narrowest_load) {
  const int64_t argument = written.access.owner;
  const bool is_explained = explains_padding(x, narrowest_load, written.ranges, spots);
  Mark latest = 0;
  Tag tag = Tag::Defined;
  auto range = written.ranges.begin();
  int64_t start = 0;  // of that range, among all
  for (const Spot& spot : spots) {
    if (std::exchange(latest, spot.mark) != spot.mark) tag = tag_of(x, argument, spot.mark, is_explained);
    for (int64_t at = spot.range.first; at < spot.range.end;) {
      for (; at >= start + range->size(); ++range) start += range->size();
      const Range part = Range{range->first + at - start, range->first + spot.range.end - start} & *range;
      places_[argument].marks->assign(shifted(argument, part), tag);
      at += part.size();
    }
  }
}

// Garbage passes through a workspace as harmlessly as through a tile: what is loaded again is judged where
// it goes from there. A spoilt result that nothing loads is an output, whatever else the tensor holds.
Severity GlobalMarks::severity_of(const Leak& leak, bool was_read) const {
  const Origin& origin = origins_[leak.mark];
  if (origin.cause == Cause::Surplus && context_.gm.view(leak.argument).storage->is_read_back && was_read)
    return Severity::Note;
  if (!origin.is_garbage()) return origin.cause == Cause::Zeroed ? Severity::Note : Severity::Warning;
  if (!context_.gm.view(leak.argument).storage->is_read_back)
    return origin.may_be_padding() && !leak.is_hole ? Severity::Warning : Severity::Error;
  if (was_read || origin.may_be_padding()) return Severity::Note;
  return origin.mixer != nullptr ? Severity::Error : Severity::Warning;
}

void GlobalMarks::extend_stretch(Range range, Tag tag) {
  Leak* const leak = tag >= Tag::FirstStore ? &leaks_[number_of(tag)] : nullptr;
  // What has been in GM before may be the padding of any launch.
  const Cause cause = leak != nullptr ? origins_[leak->mark].cause : Cause::None;
  if (stretch_.range.empty() || range.first != stretch_.range.end) {
    end_stretch();
    stretch_ = {range, leak};
  }
  stretch_.range.end = range.end;
  if (cause != Cause::Stray && cause != Cause::Stale && cause != Cause::Tail) stretch_.first = nullptr;
  else stretch_.is_explained |= leak->is_explained;
}

void GlobalMarks::end_stretch() {
  const auto [range, leak, is_explained] = std::exchange(stretch_, {});
  if (leak == nullptr || leak->is_hole) return;
  // No output starts with its padding.
  const bool comes_first = range.first == context_.gm.extent(leak->argument).first;
  if (!comes_first && (is_explained || !is_hole(context_, leak->argument, range))) return;
  leak->is_hole = true;
  leak->left = range;
}

Tag GlobalMarks::settle(Range range, Tag tag, bool was_read) {
  extend_stretch(range, tag);
  if (tag < Tag::FirstStore) return tag;
  Leak& leak = leaks_[number_of(tag)];
  if (leak.left.empty() || (leak.was_read && !was_read)) {
    leak.left = range;
    leak.was_read = was_read;
  } else if (leak.left.end == range.first) {
    leak.left.end = range.end;
  }
  // One error is enough.
  const Origin& origin = origins_[leak.mark];
  if (!origin.is_garbage() || severity_of(leak, was_read) == Severity::Error) return Tag::Defined;
  if (!origin.may_be_padding()) return Tag::CarriedFault;
  return origin.may_be_nan() ? Tag::CarriedTail : Tag::CarriedStale;
}

void GlobalMarks::report(const Leak& leak) const {
  const GlobalMemory& gm = context_.gm;
  const bool stands_for_result = leak.is_hole && origins_[leak.mark].may_be_padding();
  Finding finding =
      origins_.describe(leak.mark,
                        {"reaches ", gm.name(leak.argument), ", ", gm.elements(leak.argument, leak.left),
                         stands_for_result ? ", where a result belongs" : ""},
                        {leak.location, cat({"stored here, ", leak.who})});
  if (stands_for_result)
    finding.help =
        "check the bounds, masks and offsets of what fills the tile: it leaves out a part that is stored";
  finding.severity = severity_of(leak, leak.was_read);
  finding.count = leak.count;
  context_.findings.add(finding);
}

void GlobalMarks::finish() {
  for (const Place& place : storages_) {
    place.marks->settle([&](Range range, Tag tag, bool was_read) { return settle(range, tag, was_read); });
    end_stretch();
    known_.give_back(place.storage, place.marks);
  }
  std::erase_if(leaks_, [](const Leak& leak) { return leak.left.empty(); });
  std::ranges::sort(leaks_, {}, [](const Leak& leak) { return std::pair(leak.argument, leak.left.first); });
  // The last of a store's holes may pass for padding.
  std::set<std::pair<LocationId, Mark>> holes;
  for (const Leak& leak : leaks_) {
    if (leak.is_hole) holes.emplace(leak.location, leak.mark);
  }
  for (const Leak& leak : leaks_) {
    if (leak.is_hole || !holes.contains({leak.location, leak.mark})) report(leak);
  }
}

}  // namespace pypto::check
