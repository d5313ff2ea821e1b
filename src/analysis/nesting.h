// Where each instruction of a function stands: its place in the text, and the constructs round it.
#pragma once

#include <unordered_map>

#include "ir/module.h"

namespace pypto {

// Instructions that were added since are not known to it.
class Nesting {
 public:
  explicit Nesting(const Region& body);

  // In the order of the text, with constructs before their contents.
  const std::vector<Instr*>& instrs() const { return instrs_; }
  size_t position(const Instr& instr) const { return places_.at(&instr).position; }
  // The position after a construct's contents.
  size_t end(const Instr& instr) const { return places_.at(&instr).end; }
  // The instruction and its contents.
  std::span<Instr* const> within(const Instr& instr) const { return between(position(instr), end(instr)); }
  std::span<Instr* const> between(size_t first, size_t end) const {
    return std::span(instrs_).subspan(first, end - first);
  }

  Instr* parent(const Instr& instr) const { return places_.at(&instr).parent; }
  const Region& region(const Instr& instr) const { return *places_.at(&instr).region; }
  // The nearest loop, or construct of that kind, round it; null if there is none.
  Instr* loop_around(const Instr& instr) const;
  Instr* around(const Instr& instr, const OpDef& construct) const;

  bool contains(const Instr& construct, const Instr& instr) const {
    return position(instr) >= position(construct) && position(instr) < end(construct);
  }
  // A loop's counter counts as made in it.
  bool is_made_in(const Value& value, const Instr& construct) const {
    return value.producer != nullptr && contains(construct, *value.producer);
  }
  // For a value that can be used somewhere after the instruction, this means that it can be used there too.
  bool is_made_before(const Value& value, const Instr& instr) const {
    return value.producer == nullptr || position(*value.producer) < position(instr);
  }

 private:
  struct Place {
    size_t position;
    size_t end;
    Instr* parent;
    const Region* region;
  };

  void add(const Region& region, Instr* parent);

  std::vector<Instr*> instrs_;
  std::unordered_map<const Instr*, Place> places_;
};

}  // namespace pypto
