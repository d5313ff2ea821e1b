#include "check/undefined/leftovers.h"

#include <algorithm>
#include <utility>

namespace pypto::check {
namespace {

const Value* tensor_of(const Instr& instr) {
  const auto found = std::ranges::find_if(
      instr.args, [](const Value* arg) { return arg != nullptr && arg->is(Kind::Tensor); });
  return found != instr.args.end() ? *found : nullptr;
}

// Calls `visit` for the parts of the range that lie in none of the sorted `holes`.
template <class Visit>
void for_each_outside(Range range, std::span<const Range> holes, const Visit& visit) {
  auto hole = std::ranges::upper_bound(holes, range.first, {}, &Range::end);
  for (; hole != holes.end() && hole->first < range.end; ++hole) {
    if (range.first < hole->first) visit(Range{range.first, hole->first});
    range.first = std::max(range.first, hole->end);
  }
  if (!range.empty()) visit(range);
}

// Whether the two do the same with the same tiles, as a loop's line and its copy for the tail do.
bool compute_the_same(const Instr& a, const Instr& b) {
  const auto are_alike = [](const Value* one, const Value* other) {
    if (one == nullptr || other == nullptr) return one == other;
    if (one->is(Kind::Tile)) return other->is(Kind::Tile) && one->declaration == other->declaration;
    return one->is_constant() == other->is_constant() &&
           (!one->is_constant() || (one->integer == other->integer && one->real == other->real));
  };
  return &a == &b || (a.op == b.op && std::ranges::equal(a.args, b.args, are_alike));
}

// Whether it reads no tile.
bool is_fill(const Instr& instr) {
  return std::ranges::count_if(instr.args,
                               [](const Value* arg) { return arg != nullptr && arg->is(Kind::Tile); }) == 1;
}

// The writes that go on to the right of the box, or below it.
std::vector<Stamp> writers_around(const Box& box, Range tile, Shadow& shadow) {
  std::vector<Stamp> writers;
  for (const int64_t at : {box.row(0).end, box.row(box.rows).first}) {
    if (at != box.first && at < tile.end)
      shadow.for_each_writer({at, at + 1}, [&](const Stamp& writer, Range) { writers.push_back(writer); });
  }
  return writers;
}

}  // namespace

Leftovers::History& Leftovers::history_of(const Tile& tile) {
  const size_t slot = context_.slot_of(tile);
  if (slot >= histories_.size()) histories_.resize(slot + 1);
  return histories_[slot];
}

void Leftovers::note_narrowing(const Tile& tile) {
  const Type& declared = context_.module.tiles[tile.declaration].type;
  for (size_t axis = 0; axis < declared.shape.size(); ++axis) {
    if (tile.extent(axis) < declared.shape[axis])
      marks_.narrowest_load = std::min(marks_.narrowest_load, tile.extent(axis));
  }
}

void Leftovers::gather_written(std::span<const Touched> touched) {
  written_.clear();
  for (const Touched& one : touched) {
    if (one.access.use == Use::Writes) written_.insert(written_.end(), one.ranges.begin(), one.ranges.end());
  }
  if (!std::ranges::is_sorted(written_, {}, &Range::first)) std::ranges::sort(written_, {}, &Range::first);
}

Mark Leftovers::mark(const Exec& x, size_t arg, Cause cause) {
  return origins_.mark({cause, &x.instr(), context_.module.tiles[x.tile(arg).declaration].name});
}

// Of bytes that the tile's last load wrote and this one does not. Padding that was put there since is meant
// to stay, and so is what a load into a slice patches.
bool Leftovers::is_stale(const Exec& x, const Touched& loaded, const Stamp& writer, Range part) const {
  const size_t arg = loaded.access.arg;
  if (writer.container != x.tile(arg).declaration) return false;
  const bool is_slice = x.value(arg).source != nullptr;
  if (writer.has(Stamp::kLoad)) return !is_slice || tensor_of(*writer.instr) == tensor_of(x.instr());
  if (is_slice || writer.moment().pipe() != PipeType::V) return false;
  return !is_uniform({loaded.buffer + part.first, loaded.buffer + part.end}, width(x.dtype(arg)));
}

void Leftovers::after_load(const Exec& x, std::span<const Touched> touched) {
  const auto loaded = std::ranges::find_if(touched, [](const Touched& one) {
    return one.access.use == Use::Writes && has_bounded_tiles(one.access.space);
  });
  if (loaded == touched.end() || tensor_of(x.instr()) == nullptr) return;
  const Access& access = loaded->access;
  const Tile& tile = x.tile(access.arg);
  const Type& type = x.type(access.arg);
  note_narrowing(tile);
  BufferMarks& marks = marks_.of(access);
  Mark stale = 0;
  const auto spoil = [&](Range range) {
    if (stale == 0) stale = mark(x, access.arg, Cause::Stale);
    marks.spoil(range, stale);
  };
  // The device puts anything in the rest of each row's last block.
  if (access.space == MemorySpace::Vec && type.pad == TilePad::null &&
      (tile.rows < type.rows() || tile.cols < type.cols())) {
    for (const Range range : loaded->ranges) {
      if (range.size() % kBlockBytes != 0)
        spoil({range.end, range.first + round_up(range.size(), kBlockBytes)});
    }
  }
  if (context_.range_of(tile).first != access.start) return;
  gather_written(touched);
  History& history = history_of(tile);
  history.maker = &x.instr();
  std::vector<Range>& last = history.last_load;
  if (last == written_) return;
  Shadow& shadow = shadows_.of(access.space, access.owner).pages();
  for (const Range range : last) {
    for_each_outside(range, written_, [&](Range left) {
      shadow.for_each_writer(left, [&](const Stamp& writer, Range part) {
        if (is_stale(x, *loaded, writer, part)) spoil(part);
      });
    });
  }
  last = written_;
}

void Leftovers::after_tile_operation(const Exec& x, std::span<const Touched> touched) {
  // A long kernel may put a thousand things into one scratch tile.
  constexpr size_t kMostMakings = 16;
  const auto result = std::ranges::find_if(
      touched, [](const Touched& one) { return one.access.arg == 0 && one.access.use == Use::Writes; });
  if (result == touched.end() || result->in_gm() || !result->is_regular) return;
  const bool updates = std::ranges::any_of(touched, [&](const Touched& one) {
    return one.access.use != Use::Writes && one.access.start == result->access.start;
  });
  const std::optional<Box> box = updates ? std::nullopt : Box::of(result->access);
  if (!box) return;
  History& history = history_of(x.tile(0));
  const Instr* const maker = std::exchange(history.maker, &x.instr());
  std::vector<Making>& makings = history.makings;
  auto known = std::ranges::find(makings, &x.instr(), &Making::instr);
  if (known == makings.end()) {
    known = std::ranges::find_if(makings,
                                 [&](const Making& one) { return compute_the_same(*one.instr, x.instr()); });
  }
  if (known == makings.end()) {
    if (makings.size() == kMostMakings) makings.erase(makings.begin());
    return makings.push_back({&x.instr(), *box});
  }
  known->instr = &x.instr();
  if (known->box == *box) return;
  const Box earlier = std::exchange(known->box, *box);
  if (earlier.first != box->first || box->surely_contains(earlier)) return;
  // A fill either clears a total, or masks what something else has made.
  const bool is_meant =
      is_fill(x.instr()) ? !compute_the_same(*maker, x.instr()) : recurrences_.contains(x.instr());
  if (!is_meant) spoil_used_results(x, *result, earlier);
}

// The computation has run again, over less of its tile. The rest belongs to an earlier trip if that has used
// it already, unless it is padding, or part of something wider that the computation only patches.
void Leftovers::spoil_used_results(const Exec& x, const Touched& written, const Box& earlier) {
  note_narrowing(x.tile(0));
  written_.clear();
  for_each_range(written.access, [&](Range range, int64_t /*row*/) { written_.push_back(range); });
  BufferMarks& marks = marks_.of(written.access);
  const Mark stale = mark(x, 0, Cause::Stale);
  Shadow& shadow = shadows_.of(written.access.space, written.access.owner).pages();
  const std::vector<Stamp> patched = writers_around(earlier, context_.range_of(x.tile(0)), shadow);
  const auto is_result = [&](const Stamp& writer, Range part) {
    if (writer.container != x.tile(0).declaration || writer.moment().pipe() != PipeType::V) return false;
    if (!is_fill(x.instr()) && compute_the_same(*writer.instr, x.instr())) return true;
    return std::ranges::count(patched, writer) == 0 &&
           !is_uniform({written.buffer + part.first, written.buffer + part.end}, width(x.dtype(0)));
  };
  const auto spoil_if_used = [&](Page& page, Range left) {
    if (!page.readers) return;
    page.writer.for_each(left, [&](const Stamp& writer, Range part) {
      if (is_result(writer, part))
        page.readers->for_each(part, [&](const Stamp& /*reader*/, Range used) { marks.spoil(used, stale); });
    });
  };
  for (int64_t row = 0; row < earlier.rows; ++row)
    for_each_outside(earlier.row(row), written_,
                     [&](Range left) { shadow.for_each_page(left, spoil_if_used); });
}

void Leftovers::after_partial_write(const Exec& x, const Access& meant, std::span<const Touched> touched) {
  gather_written(touched);
  const Mark skipped = mark(x, meant.arg, Cause::Skipped);
  for_each_range(meant, [&](Range range, int64_t /*row*/) {
    for_each_outside(range, written_, [&](Range left) { marks_.of(meant).spoil(left, skipped); });
  });
}

}  // namespace pypto::check
