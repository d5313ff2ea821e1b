// The statements of the source files, and the gaps between them where a cure can go.
#pragma once

#include "check/cures/trace.h"

namespace pypto::check {

struct Statement {
  enum class Kind : uint8_t { Plain, Loop, Section, Return, LeavesTrip };
  using Point = std::pair<int, int>;  // line and column

  Point first;
  Point last;
  Kind kind = Kind::Plain;
  bool may_jump_out = false;  // by a `return`, `break` or `continue`
  bool is_silenced = false;   // a comment says that its races are meant
  // The rest is filled in by the outline.
  uint32_t suite = 0;
  uint32_t gap_before = 0;
  int body = -1;  // its first suite
};

// Statements that follow each other at one indentation.
struct Suite {
  int parent = -1;  // none for a function's body
  uint32_t first_statement = 0;
  uint32_t first_gap = 0;
  uint32_t last_gap = 0;
};

// One step on the way from a kernel's body down to an instruction, through constructs and helper calls.
struct Level {
  uint32_t statement = 0;
  LocationId caller{};  // tells the expansions of a helper apart

  bool operator==(const Level&) const = default;
};
using Path = std::vector<Level>;

class Outline {
 public:
  // Statements and gaps are numbered in the order in which they are added. `is_open` tells for each of the
  // suite's gaps whether a line can go there.
  void add_suite(const std::string& file, int parent, std::vector<Statement> statements,
                 const std::vector<bool>& is_open);

  const Statement& at(const Level& level) const { return statements_[level.statement]; }
  const Suite& suite(uint32_t number) const { return suites_[number]; }
  const Suite& suite_of(const Level& level) const { return suites_[at(level).suite]; }
  bool is_open(uint32_t gap) const { return is_open_[gap]; }
  size_t gap_count() const { return is_open_.size(); }
  bool are_siblings(const Level& a, const Level& b) const {
    return at(a).suite == at(b).suite && a.caller == b.caller;
  }
  // Whether control that passes the one gap of the suite always comes to the other.
  bool is_straight(const Suite& suite, uint32_t first_gap, uint32_t last_gap) const;

  // It has no levels in a file that is not known.
  const Path& path(const Module& module, LocationId location);
  bool is_silenced(const Module& module, LocationId location);

 private:
  std::optional<uint32_t> find(const Location& location) const;

  std::vector<Statement> statements_;
  std::vector<Suite> suites_;
  std::vector<bool> is_open_;
  std::map<std::string, std::vector<uint32_t>> by_file_;
  std::map<std::pair<const Module*, LocationId>, Path> paths_;
};

// Where a work stands in its core's program.
struct Position {
  uint32_t event = 0;
  // For each level of its path, the statement and the trips that this has made. Cores that run one program
  // can be compared by it.
  std::vector<std::pair<uint32_t, uint32_t>> progress;
};
using Positions = std::vector<std::vector<Position>>;  // for each core and work

// Who has passed a gap.
struct GapUse {
  std::array<bool, 2> by_side{};
  bool in_section = false;

  bool is_shared() const { return by_side[0] && by_side[1]; }
};

// Puts the gaps that each core passed in place of its steps.
Positions mark_gaps(Trace& trace, Outline& outline, std::vector<GapUse>& uses);

}  // namespace pypto::check
