#include "check/cures/outline.h"

#include <algorithm>

#include "ir/control.h"

namespace pypto::check {
namespace {

using Kind = TraceEvent::Kind;

// Follows one core through the source.
class Walker {
 public:
  Walker(const Module& module, Outline& outline, std::vector<GapUse>& uses, Side side)
      : module_(module), outline_(outline), uses_(uses), side_(side) {}

  void follow(const TraceEvent& event, std::vector<Position>& positions) {
    if (event.kind == Kind::Step || event.kind == Kind::BackEdge) return step(event);
    if (event.kind == Kind::Work) {
      Position& position = positions[event.index];
      position.event = static_cast<uint32_t>(events.size());
      for (size_t level = 0; level < path_.size(); ++level)
        position.progress.emplace_back(path_[level].statement, trips_[level]);
    }
    events.push_back(event);
  }

  void move_to(const Path& target) {
    const auto common = static_cast<size_t>(std::ranges::mismatch(path_, target).in1 - path_.begin());
    while (path_.size() > common + 1) leave();
    if (path_.size() > common) {
      const bool goes_on = target.size() > common && outline_.are_siblings(path_.back(), target[common]) &&
                           path_.back().statement < target[common].statement;
      if (goes_on) {
        const uint32_t first = outline_.at(path_.back()).gap_before + 1;
        cut(common);
        enter(target[common], first);
      } else {
        leave();
      }
    }
    while (path_.size() < target.size())
      enter(target[path_.size()], outline_.suite_of(target[path_.size()]).first_gap);
  }

  std::vector<TraceEvent> events;

 private:
  void step(const TraceEvent& event) {
    const Path& target = outline_.path(module_, event.instr->location);
    if (target.empty()) return;
    move_to(target);
    const Statement& statement = outline_.at(path_.back());
    if (event.kind == Kind::BackEdge && statement.kind == Statement::Kind::Loop) {
      ++trips_.back();
      const bool was_idle = previous_ == event.instr;
      if (was_idle) pass(outline_.suite(statement.body).first_gap, outline_.suite(statement.body).last_gap);
    }
    previous_ = event.instr;
    if (event.instr->op == &kExit) jump(statement.kind);
  }

  // Leaves the suites that the statement jumps out of, without passing their remaining gaps.
  void jump(Statement::Kind kind) {
    if (kind != Statement::Kind::Return && kind != Statement::Kind::LeavesTrip) return;
    const LocationId function = path_.back().caller;
    while (!path_.empty() && path_.back().caller == function &&
           (kind == Statement::Kind::Return || outline_.at(path_.back()).kind != Statement::Kind::Loop))
      cut(path_.size() - 1);
  }

  void enter(const Level& level, uint32_t first_gap) {
    pass(first_gap, outline_.at(level).gap_before);
    path_.push_back(level);
    trips_.push_back(0);
  }

  void leave() {
    const Level level = path_.back();
    cut(path_.size() - 1);
    pass(outline_.at(level).gap_before + 1, outline_.suite_of(level).last_gap);
  }

  void cut(size_t levels) {
    path_.resize(levels);
    trips_.resize(levels);
  }

  void pass(uint32_t first, uint32_t last) {
    const bool in_section = std::ranges::any_of(
        path_, [&](const Level& level) { return outline_.at(level).kind == Statement::Kind::Section; });
    for (uint32_t gap = first; gap <= last; ++gap) {
      if (!outline_.is_open(gap)) continue;
      events.push_back({.kind = Kind::Gap, .index = gap});
      uses_[gap].by_side[static_cast<size_t>(side_)] = true;
      uses_[gap].in_section |= in_section;
    }
  }

  const Module& module_;
  Outline& outline_;
  std::vector<GapUse>& uses_;
  const Side side_;
  Path path_;
  std::vector<uint32_t> trips_;
  const Instr* previous_ = nullptr;
};

}  // namespace

void Outline::add_suite(const std::string& file, int parent, std::vector<Statement> statements,
                        const std::vector<bool>& is_open) {
  ensure(is_open.size() == statements.size() + 1 && parent < std::ssize(statements_), {"a malformed suite"});
  const auto number = static_cast<uint32_t>(suites_.size());
  auto gap = static_cast<uint32_t>(is_open_.size());
  suites_.push_back({parent, static_cast<uint32_t>(statements_.size()), gap,
                     static_cast<uint32_t>(gap + statements.size())});
  if (parent >= 0 && statements_[parent].body < 0) statements_[parent].body = static_cast<int>(number);
  is_open_.insert(is_open_.end(), is_open.begin(), is_open.end());
  for (Statement& statement : statements) {
    statement.suite = number;
    statement.gap_before = gap++;
    by_file_[file].push_back(static_cast<uint32_t>(statements_.size()));
    statements_.push_back(statement);
  }
}

bool Outline::is_straight(const Suite& suite, uint32_t first_gap, uint32_t last_gap) const {
  const auto between =
      std::span(statements_)
          .subspan(suite.first_statement + first_gap - suite.first_gap, last_gap - first_gap);
  return std::ranges::none_of(between, &Statement::may_jump_out);
}

// The innermost statement there.
std::optional<uint32_t> Outline::find(const Location& location) const {
  const auto file = by_file_.find(location.file);
  if (file == by_file_.end()) return std::nullopt;
  const Statement::Point point{location.line, location.column};
  std::optional<uint32_t> found;
  for (const uint32_t number : file->second) {
    const Statement& statement = statements_[number];
    if (statement.first > point || statement.last < point) continue;
    if (!found || statement.first >= statements_[*found].first) found = number;
  }
  return found;
}

const Path& Outline::path(const Module& module, LocationId location) {
  const auto [entry, is_new] = paths_.try_emplace({&module, location});
  if (!is_new || location == LocationId::Unknown) return entry->second;
  const Location& place = module.at(location);
  Path levels = path(module, place.caller);
  const auto outer = std::ssize(levels);
  const std::optional<uint32_t> innermost = find(place);
  for (int number = innermost ? static_cast<int>(*innermost) : -1; number >= 0;
       number = suites_[statements_[number].suite].parent)
    levels.insert(levels.begin() + outer, {static_cast<uint32_t>(number), place.caller});
  return entry->second = std::move(levels);
}

bool Outline::is_silenced(const Module& module, LocationId location) {
  return std::ranges::any_of(path(module, location),
                             [&](const Level& level) { return at(level).is_silenced; });
}

Positions mark_gaps(Trace& trace, Outline& outline, std::vector<GapUse>& uses) {
  uses.resize(outline.gap_count());
  Positions positions;
  for (CoreTrace& core : trace.cores) {
    Walker walker(trace.module, outline, uses, core.side);
    positions.emplace_back(core.works.size());
    for (const TraceEvent& event : core.events) walker.follow(event, positions.back());
    walker.move_to({});
    core.events = std::move(walker.events);
  }
  return positions;
}

}  // namespace pypto::check
