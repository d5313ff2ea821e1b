#include "check/rules/overlaps.h"

#include "machine/core.h"

namespace pypto::check {
namespace {

bool is_alike(const Type& a, const Type& b) {
  return a.dtype == b.dtype && a.shape == b.shape && a.layout == b.layout;
}

bool has_viewed(const SlotValues::Value& value, int slot) {
  return std::ranges::count(value.viewed, slot) != 0;
}

}  // namespace

Overlaps::SlotUse& Overlaps::use_of(SlotValues& buffer, int slot) {
  for (SlotUse& use : std::span(uses_).first(use_count_)) {
    if (use.slot == slot && use.buffer == &buffer) return use;
  }
  buffer.values.resize(slots_.size());
  if (use_count_ == uses_.size()) uses_.emplace_back();
  SlotUse& use = uses_[use_count_++];
  use.buffer = &buffer;
  use.slot = slot;
  use.read.clear();
  use.written.clear();
  use.updates = false;
  return use;
}

void Overlaps::follow(const Exec& x, const TileAccess& place) {
  const Access& access = place.access;
  reads_anything_ |= access.use != Use::Writes;
  const int slot = slots_.number(place.tile.declaration, place.tile.slot);
  SlotValues& buffer = buffers_[buffer_index(access.space, access.owner)];
  const bool may_stray =
      !place.is_inside && x.caller == nullptr && x.pipe == PipeType::V && access.use != Use::Reads;
  if (may_stray || !buffer.strays.empty()) follow_strays(x, access, buffer, slot);
  is_touched_[slot] = 1;
  if (!slots_[slot].is_shared) return;
  SlotUse& use = use_of(buffer, slot);
  // A Tile operation reads first, in whatever order it names its operands. A body may read its own writes.
  const bool reads = access.use != Use::Writes && (x.caller == nullptr || use.written.empty());
  use.updates |= reads;
  for_each_range(access, [&](Range range, int64_t /*row*/) {
    if (reads) use.read.assign(range & slots_[slot].range);
    if (access.use != Use::Reads) use.written.assign(range & slots_[slot].range);
  });
}

// The footprint has no order, so reads of a slot that the call also writes prove nothing.
void Overlaps::accessed(const Exec& call, const CallFootprint& footprint) {
  SlotValues& buffer = buffers_[buffer_index(MemorySpace::Vec, call.core->subblock)];
  buffer.strays.clear();
  if (!slots_.has_shared()) return;
  for (const bool writes : {true, false}) {
    for (const Visit& visit : footprint.visits) {
      const int slot = slots_.number(visit.stamp.container, visit.stamp.slot);
      reads_anything_ |= !visit.stamp.writes();
      is_touched_[slot] = 1;
      if (visit.stamp.writes() != writes || !slots_[slot].is_shared) continue;
      SlotUse& use = use_of(buffer, slot);
      use.updates |= !writes;
      if (!writes && !use.written.empty()) continue;
      for (const Range range : visit.ranges)
        (writes ? use.written : use.read).assign(range & slots_[slot].range);
    }
  }
}

// Other writes beyond a tile are errors at once. Those of Tile operations are often padding that harms
// nobody.
void Overlaps::follow_strays(const Exec& x, const Access& access, SlotValues& buffer, int slot) {
  const Range own = slots_[slot].range;
  const Range touched = hull_of(access);
  if (buffer.strays.empty() && touched.end <= own.end) return;
  std::erase_if(buffer.strays, [&](const SlotValues::Stray& stray) {
    const Range met = stray.bytes & touched & own;
    if (met.empty() || own.contains(slots_[stray.slot].range)) return false;
    if (access.use != Use::Writes)
      report(Severity::Error, {slot, stray.slot, met, stray.writer, nullptr, &x.instr()});
    return true;
  });
  if (access.use == Use::Reads || x.caller != nullptr || x.pipe != PipeType::V || touched.end <= own.end)
    return;
  std::erase_if(buffer.strays, [&](const SlotValues::Stray& stray) { return stray.slot == slot; });
  buffer.strays.push_back({{own.end, touched.end}, slot, &x.instr()});
}

void Overlaps::command_ended(const Exec& x) {
  for (const SlotUse& use : uses()) judge_read(x, use);
  for (const SlotUse& use : uses()) note_read(use);
  for (const SlotUse& use : uses()) note_write(x, use);
  use_count_ = 0;
}

void Overlaps::judge_read(const Exec& x, const SlotUse& use) {
  SlotValues& buffer = *use.buffer;
  SlotValues::Value& value = buffer.values[use.slot];
  std::vector<Spoiling> spoilings;
  bool is_all_lost = true;
  const auto visit = [&](Range part, int writer) {
    is_all_lost &= writer != use.slot;
    if (writer == use.slot || has_viewed(value, writer)) return;
    SlotValues::Value& other = buffer.values.at(writer);
    other.is_viewed |= value.writer == nullptr;
    if (value.writer == nullptr) return value.viewed.push_back(writer);
    if (has_viewed(other, use.slot)) return;
    // An update in place keeps the value, unless the two tiles are then taken for different ones.
    const bool is_update = other.made_at < value.written_at;
    if (is_update && (other.maker == nullptr || slots_[writer].range != slots_[use.slot].range ||
                      !are_both_operands(x, {use.slot, writer})))
      return;
    const Instr* const spoiler = is_update ? other.writer : other.maker;
    value.bytes.for_each(part, [&](Range lost, int /*number*/) {
      if (spoilings.empty() || spoilings.back().culprit != writer)
        spoilings.push_back({use.slot, writer, lost, spoiler, value.writer, &x.instr()});
      spoilings.back().bytes.end = lost.end;
    });
  };
  use.read.for_each([&](Range range) { buffer.writers.for_each(range, visit); });
  for (const Spoiling& spoiling : spoilings) judge(x, buffer, spoiling, is_all_lost);
}

void Overlaps::judge(const Exec& x, SlotValues& buffer, const Spoiling& spoiling, bool is_all_lost) {
  const Range victim = slots_[spoiling.victim].range;
  const Range culprit = slots_[spoiling.culprit].range;
  const SlotValues::Value& lost = buffer.values.at(spoiling.victim);
  SlotValues::Value& found = buffer.values.at(spoiling.culprit);
  const bool start_together = victim.first == culprit.first;
  const bool may_be_view = culprit.contains(victim);
  const bool may_be_patch = victim.contains(found.bytes.hull());
  // A tile is often filled in case what follows does not cover it.
  const bool is_lost_unread = is_all_lost && !lost.is_read && !(lost.is_fill && start_together);
  if ((may_be_view ? is_lost_unread : !may_be_patch) || are_both_operands(x, spoiling))
    return report(Severity::Error, spoiling);
  if (may_be_view) return judge_covered(spoiling, lost, found);
  const auto is_bytes = [&](int slot) { return slots_[slot].type().dtype == DType::UInt8; };
  const bool holds_tiles = lost.is_viewed || (is_bytes(spoiling.victim) && !is_bytes(spoiling.culprit));
  if (start_together || holds_tiles) return;
  // A patch is only written. A tile that is read for its own sake is none.
  if (found.is_used) return report_nested(spoiling, lost.is_fill);
  if (std::ranges::count(found.suspicions, spoiling.victim, &Spoiling::victim) == 0)
    found.suspicions.push_back(spoiling);
}

// The victim's value has been in use, as weights are. It may have been replaced on purpose, through an alias,
// but hardly if the new value is also read for its own sake.
void Overlaps::judge_covered(const Spoiling& spoiling, const SlotValues::Value& lost,
                             const SlotValues::Value& found) const {
  if (!found.is_used) return;
  const Slot& victim = slots_[spoiling.victim];
  const Slot& culprit = slots_[spoiling.culprit];
  if (rotates_alone(*culprit.declared)) return report(Severity::Error, spoiling);
  const bool is_reshaped = victim.range == culprit.range && !is_alike(victim.type(), culprit.type());
  if (lost.is_loaded && !found.is_in_place && !is_reshaped) report(Severity::Warning, spoiling);
}

// Whether the group also uses a slot that has no alias. An alias of the others then misses some of its
// values.
bool Overlaps::rotates_alone(const TileDeclaration& group) const {
  for (int64_t index = 0; index < std::ssize(group.addresses); ++index) {
    const int slot = slots_.number(&group - context_.module.tiles.data(), index);
    if (is_touched_[slot] != 0 && !slots_[slot].is_shared) return true;
  }
  return false;
}

// Whether the command takes the two for different values. A body may well get two views of one.
bool Overlaps::are_both_operands(const Exec& x, const Spoiling& spoiling) const {
  const Slot& victim = slots_[spoiling.victim];
  const Slot& culprit = slots_[spoiling.culprit];
  const auto reads_culprit = [&](const SlotUse& use) {
    return use.slot == spoiling.culprit && !use.read.empty();
  };
  if (std::ranges::none_of(uses(), reads_culprit)) return false;
  if (victim.range.first != culprit.range.first) return true;
  const Type& a = victim.type();
  const Type& b = culprit.type();
  return x.step->callee == nullptr ? a.dtype == b.dtype : is_alike(a, b);
}

void Overlaps::note_read(const SlotUse& use) {
  SlotValues& buffer = *use.buffer;
  SlotValues::Value& value = buffer.values.at(use.slot);
  value.is_read |= use.updates;
  use.read.for_each([&](Range range) {
    buffer.writers.for_each(range,
                            [&](Range /*part*/, int writer) { buffer.values.at(writer).is_read = true; });
  });
  if (use.read.empty() || !use.written.empty()) return;
  value.is_used = true;
  for (const Spoiling& spoiling : std::exchange(value.suspicions, {}))
    report_nested(spoiling, buffer.values.at(spoiling.victim).is_fill);
}

void Overlaps::note_write(const Exec& x, const SlotUse& use) const {
  if (use.written.empty()) return;
  SlotValues& buffer = *use.buffer;
  SlotValues::Value& value = buffer.values.at(use.slot);
  // What has been read and is not written anew may be dead, as the rest of a tile is in a tail.
  if (std::exchange(value.is_read, false)) value.bytes.clear();
  value.writer = &x.instr();
  value.written_at = ++buffer.time;
  value.is_fill = !reads_anything_;
  value.is_loaded = x.pipe == PipeType::MTE2 && reads_anything_;
  if (!use.updates) {
    value.maker = value.writer;
    value.made_at = value.written_at;
    value.is_in_place = std::ranges::any_of(uses(), [&](const SlotUse& other) {
      return other.buffer == use.buffer && !other.read.empty() &&
             !(other.read.hull() & use.written.hull()).empty();
    });
    value.is_used = false;
    value.suspicions.clear();
  }
  use.written.for_each([&](Range range) {
    value.bytes.assign(range);
    buffer.writers.assign(range, use.slot);
  });
}

// Some rows of a tile, or a piece of a flat or a cleared one, may be meant as a window.
void Overlaps::report_nested(const Spoiling& spoiling, bool was_fill) const {
  const Type& outer = slots_[spoiling.victim].type();
  const Type& inner = slots_[spoiling.culprit].type();
  const bool may_be_meant =
      outer.dtype == inner.dtype && (outer.cols() == inner.cols() || outer.rows() == 1 || was_fill);
  report(may_be_meant ? Severity::Warning : Severity::Error, spoiling);
}

void Overlaps::report(Severity severity, const Spoiling& spoiling) const {
  const Slot& victim = slots_[spoiling.victim];
  const Slot& culprit = slots_[spoiling.culprit];
  // Once for a write, however many commands then read what it left.
  const auto variant = static_cast<uint64_t>(victim.declared - context_.module.tiles.data());
  context_.findings.add({"tile-overlap", severity, spoiling.spoiler->location, {}, variant}, [&] {
    Wording wording{cat({victim.name(), ", ", tile_elements(*victim.declared, victim.index, spoiling.bytes),
                         ", is overwritten through ", culprit.name(), " before it is read"}),
                    slots_.cure_for_overlap(victim, culprit),
                    {{spoiling.spoiler->location, cat({culprit.name(), " is written here"})}}};
    if (spoiling.writer != nullptr)
      wording.parties.push_back(
          {spoiling.writer->location, cat({victim.name(), " had its value from here"})});
    wording.parties.push_back({spoiling.reader->location, "and is read here"});
    return wording;
  });
}

}  // namespace pypto::check
