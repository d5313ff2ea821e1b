#include "recording/clues.h"

#include "recording/compare.h"

namespace pypto::recording {
namespace {

constexpr size_t kMostRuns = 4;
constexpr int64_t kLanesOfFloats = kRegisterBytes / 4;

// Counts the elements, and the marked ones, by the value of one of their properties.
class Facet {
 public:
  void add(int64_t value, bool is_marked) {
    if (value >= std::ssize(counts_)) counts_.resize(value + 1);
    ++counts_[value].all;
    counts_[value].marked += is_marked ? 1 : 0;
  }

  // The values that marked elements have, if those are few and leave out a good part of the others.
  std::vector<Range> telling_values() const {
    std::vector<Range> runs;
    int64_t covered = 0;
    int64_t all = 0;
    for (int64_t value = 0; value < std::ssize(counts_); ++value) {
      all += counts_[value].all;
      if (counts_[value].marked == 0) continue;
      covered += counts_[value].all;
      if (runs.empty() || runs.back().end < value) runs.push_back({value, value});
      ++runs.back().end;
    }
    const bool is_pure = covered == marked() && covered < all;
    return runs.size() <= kMostRuns && (4 * covered <= 3 * all || is_pure) ? runs : std::vector<Range>();
  }
  bool tells_only(int64_t value) const { return telling_values() == std::vector{Range{value, value + 1}}; }
  int64_t marked() const {
    int64_t sum = 0;
    for (const Count& count : counts_) sum += count.marked;
    return sum;
  }
  int64_t size() const { return std::ssize(counts_); }

 private:
  struct Count {
    int64_t all = 0;
    int64_t marked = 0;
  };
  std::vector<Count> counts_;
};

// "rows 3 to 5 and 9"
void name_values(std::vector<std::string>& phrases, const Facet& facet, std::string_view before,
                 std::string_view noun, std::string_view after = "") {
  const std::vector<Range> runs = facet.telling_values();
  if (runs.empty()) return;
  std::string text = cat({before, " ", noun, runs.size() > 1 || runs[0].size() > 1 ? "s " : " "});
  for (const Range& run : runs) {
    if (&run != &runs.front()) text += &run == &runs.back() ? " and " : ", ";
    text += run.size() == 1 ? cat({run.first}) : cat({run.first, " to ", run.end - 1});
  }
  phrases.push_back(cat({text, after}));
}

struct Facets {
  std::vector<Facet> axes;
  Facet unwritten, line, tail, trip, is_last, row, column, lane, thread, warp_lane, block;
  std::array<Facet, 2> cores;
};

// Which of its line's runs on its core each store belongs to, and whether to the last.
std::vector<std::pair<int64_t, bool>> trips_of(const std::vector<Store>& stores) {
  std::vector<std::pair<int64_t, bool>> trips;
  std::map<std::tuple<int, Side, int64_t, int>, int64_t> counts;
  const auto count_of = [&](const Store& store) -> int64_t& {
    return counts[{store.occasion.line, store.occasion.side, store.occasion.core, store.occasion.warp}];
  };
  trips.reserve(stores.size());
  for (const Store& store : stores) trips.emplace_back(count_of(store)++, false);
  for (size_t i = 0; i < stores.size(); ++i) trips[i].second = trips[i].first + 1 == count_of(stores[i]);
  return trips;
}

void count_store(Facets& facets, const Store& store, int64_t position, int64_t size, bool is_marked) {
  const Occasion& occasion = store.occasion;
  facets.line.add(occasion.line, is_marked);
  if (occasion.warp >= 0) {
    const int lane = store.lane_of(position / store.row_bytes);
    facets.block.add(occasion.core, is_marked);
    facets.thread.add(occasion.warp * kWarpSize + lane, is_marked);
    facets.warp_lane.add(lane, is_marked);
    return;
  }
  const int64_t column = position % store.row_bytes / size;
  facets.cores[static_cast<size_t>(occasion.side)].add(occasion.core, is_marked);
  facets.tail.add(store.is_tail ? 1 : 0, is_marked);
  facets.row.add(position / store.row_bytes, is_marked);
  facets.column.add(column, is_marked);
  facets.lane.add(column % kLanesOfFloats, is_marked);
}

std::vector<std::string> phrases_for(const Facets& facets, const Lines& lines) {
  std::vector<std::string> phrases;
  for (size_t axis = 0; axis < facets.axes.size(); ++axis) {
    if (facets.axes.size() == 2) name_values(phrases, facets.axes[axis], "in", axis == 0 ? "row" : "column");
    else
      name_values(phrases, facets.axes[axis], "at", "position",
                  facets.axes.size() > 1 ? cat({" of axis ", axis}) : "");
  }
  const int64_t written = facets.line.marked();
  if (const int64_t unwritten = facets.unwritten.marked() - written; unwritten > 0)
    phrases.push_back(
        cat({"where the launch stored nothing", written > 0 ? cat({" (", unwritten, " of them)"}) : ""}));
  if (const auto runs = facets.line.telling_values(); runs.size() == 1 && runs[0].size() == 1)
    phrases.push_back(cat({"in what line ", lines[static_cast<int>(runs[0].first)].number, " stored"}));
  for (const Side side : {Side::Vector, Side::Cube})
    name_values(phrases, facets.cores[static_cast<size_t>(side)], "on", cat({side, " core"}));
  name_values(phrases, facets.block, "in", "block");
  if (facets.tail.tells_only(1)) phrases.emplace_back("in tails: tiles whose valid shape is cut short");
  if (facets.is_last.tells_only(1)) phrases.emplace_back("in the last trip that their core makes");
  else if (facets.trip.tells_only(0)) phrases.emplace_back("in the first trip that their core makes");
  else if (facets.trip.telling_values().size() == 1)
    name_values(phrases, facets.trip, "in", "trip", " of their core, counted from 0");
  if (facets.axes.empty() || facets.row.size() < facets.axes.front().size())
    name_values(phrases, facets.row, "in", "row", " of their tile");
  if (facets.axes.empty() || facets.column.size() < facets.axes.back().size())
    name_values(phrases, facets.column, "in", "column", " of their tile");
  if (facets.column.size() > kLanesOfFloats && facets.column.telling_values().size() != 1)
    name_values(phrases, facets.lane, "in", "lane", cat({" of each ", kLanesOfFloats}));
  name_values(phrases, facets.thread, "in", "thread");
  if (facets.thread.size() > kWarpSize)
    name_values(phrases, facets.warp_lane, "in", "lane", " of their warp");
  return phrases;
}

}  // namespace

Clues::Clues(Replayer& replayer, int launch, const View& array)
    : lines_(replayer.recording.lines),
      array_(array),
      hull_(array.hull()),
      stores_(find_stores(replayer, launch, true)),
      written_(ceil_div(hull_.size(), width(array.dtype))) {
  const int64_t size = width(array.dtype);
  for (int32_t store = 0; store < std::ssize(stores_.all); ++store) {
    int64_t position = 0;
    for (const Range range : stores_.all[store].ranges) {
      const Range inside = range & hull_;
      for (int64_t at = inside.first, i = (at - hull_.first) / size; at < inside.end; at += size)
        written_[i++] = {store, static_cast<int32_t>(position + at - range.first)};
      position += range.size();
    }
  }
}

std::pair<const Store*, int> Clues::store_of(int64_t flat) const {
  const auto [number, position] = written(array_.address_of(flat));
  if (number < 0) return {nullptr, 0};
  const Store& store = stores_.all[number];
  return {&store, store.lane_of(position / store.row_bytes)};
}

void Clues::number_tiles(int32_t* numbers) const {
  array_.for_each_run({0, array_.size()}, INT64_MAX, [&](int64_t flat, int64_t address, int64_t count) {
    const Written* run = &written(address);
    for (int64_t i = 0; i < count; ++i) {
      const bool by_threads = run[i].store >= 0 && stores_.all[run[i].store].occasion.warp >= 0;
      numbers[flat + i] = by_threads ? static_cast<int32_t>(stores_.all[run[i].store].block) : run[i].store;
    }
  });
}

std::vector<std::string> Clues::describe(const Byte* marks) const {
  Facets facets{.axes = std::vector<Facet>(array_.shape.size())};
  const auto trips = trips_of(stores_.all);
  std::vector<int64_t> index(array_.shape.size());
  array_.for_each_run({0, array_.size()}, INT64_MAX, [&](int64_t flat, int64_t address, int64_t count) {
    const Written* run = &written(address);
    for (int64_t i = 0; i < count; ++i) {
      const bool is_marked = (marks[flat + i] & kUnexplained) != 0;
      for (size_t axis = 0; axis < index.size(); ++axis) facets.axes[axis].add(index[axis], is_marked);
      for (size_t axis = index.size(); axis-- > 0 && ++index[axis] == array_.shape[axis];) index[axis] = 0;
      const auto [store, position] = run[i];
      facets.unwritten.add(0, is_marked);
      if (store < 0) continue;
      count_store(facets, stores_.all[store], position, width(array_.dtype), is_marked);
      facets.trip.add(trips[store].first, is_marked);
      facets.is_last.add(trips[store].second ? 1 : 0, is_marked);
    }
  });
  return phrases_for(facets, lines_);
}

}  // namespace pypto::recording
