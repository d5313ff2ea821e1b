// Where things stand in a SIMT function: nesting, and the range over which each value matters.
#pragma once

#include <unordered_map>

#include "ir/control.h"
#include "ir/operands.h"

namespace pypto {

class Structure {
 public:
  explicit Structure(const Function& body);

  struct Occurrences {
    std::vector<const Instr*> reads;  // each in the order of the source
    std::vector<const Instr*> writes;
    bool may_be_unassigned = false;  // some path reads it first, so it keeps values from earlier trips
  };
  const Occurrences& occurrences(const Value& value) const { return occurrences_.at(&value); }
  bool is_result_read(const Instr& instr) const {
    return !instr.results.empty() && !occurrences(*instr.results[0]).reads.empty();
  }
  // In the order of their first mention, constants left out.
  const std::vector<const Value*>& values() const { return values_; }

  const Instr* parent(const Instr& instr) const { return places_.at(&instr).parent; }
  int position(const Instr& instr) const { return places_.at(&instr).begin; }  // in the source
  bool contains(const Instr& construct, const Instr& instr) const;
  // `instrs` are in the order of the source.
  bool contains_all(const Instr& construct, const std::vector<const Instr*>& instrs) const;
  bool is_local_to(const Value& value, const Instr& construct) const;
  bool is_local_to(const Value& value, std::span<Instr* const> neighbours) const;
  // Whether an exit in it goes to a construct around it.
  bool is_escaped(const Instr& construct) const { return places_.at(&construct).escaped; }

  // The values that must survive a pause after the barrier, or at the back-edge of the loop.
  const std::vector<const Value*>& live_after(const Instr& instr) const { return places_.at(&instr).live; }
  // An assignment just before leaving the loop that holds all the reads.
  bool is_dead(const Instr& assign) const { return places_.at(&assign).dead; }

 private:
  struct Place {
    const Instr* parent;
    int begin;
    int end;  // a construct's own last position, after everything in it
    bool escaped = false;
    bool dead = false;
    std::vector<const Value*> live{};
  };
  struct LiveRange {
    int first;
    int last;
  };

  void number(const Region& region, const Instr* parent);
  void mention(const Value* value, const Instr& instr, bool writes);
  void find_dead_assigns(const Region& region);
  LiveRange live_range_of(const Value& value) const;

  std::unordered_map<const Instr*, Place> places_;
  std::unordered_map<const Value*, Occurrences> occurrences_;
  std::vector<Place*> pauses_;  // by their ends
  std::vector<const Value*> values_;
  int positions_ = 0;
};

}  // namespace pypto
