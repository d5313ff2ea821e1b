// Backward slices: all that some instructions need. They do not follow memory.
#pragma once

#include <functional>
#include <unordered_map>
#include <unordered_set>

#include "ir/module.h"

namespace pypto {

using InstrSet = std::unordered_set<const Instr*>;

// For slices that stay inside one region.
class Slicer {
 public:
  enum class Dependence : uint8_t {
    Data,            // whatever makes or assigns a value that the slice uses
    DataAndControl,  // also the constructs round it, and the exits that leave those
  };

  explicit Slicer(const Region& body);

  // With the roots.
  InstrSet slice(const std::function<bool(const Instr&)>& is_root, Dependence dependence) const;
  // What decides whether an `exit` leaves the region.
  InstrSet exit_slice() const;

 private:
  struct Node {
    const Instr* instr;
    const Node* parent;
  };

  void add(const Region& region, const Node* parent);

  std::vector<Node> nodes_;
  std::unordered_multimap<const Value*, const Node*> writers_;
  std::unordered_multimap<const Instr*, const Node*> exits_;  // by their target
};

inline InstrSet backward_slice(const Region& body, const std::function<bool(const Instr&)>& is_root) {
  return Slicer(body).slice(is_root, Slicer::Dependence::DataAndControl);
}

// Removes the other instructions.
void keep_only(Region& body, const InstrSet& kept);

}  // namespace pypto
