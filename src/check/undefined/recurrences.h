// Running values, such as sums and states, which a trip with fewer rows means to keep in the others.
#pragma once

#include <mutex>
#include <optional>
#include <unordered_set>

#include "ir/module.h"

namespace pypto::check {

// Thread-safe.
class Recurrences {
 public:
  explicit Recurrences(const Module& module) : module_(module) {}

  // Whether data may flow on the chip from the operation's result, its first argument, back into a source.
  bool contains(const Instr& operation);

 private:
  class Tracer;
  using Instrs = std::unordered_set<const Instr*>;

  // The nodes are the tile declarations, and then one for a tile that could be any.
  size_t node_of(const Value& tile) const {
    return tile.declaration < 0 ? module_.tiles.size() : static_cast<size_t>(tile.declaration);
  }
  void build_graph();
  void add_edges(const Instr& instr);
  bool share_bytes(size_t node, size_t other) const;
  const std::vector<size_t>& aliases_of(size_t node);
  std::vector<bool> reached_from(size_t node);

  const Module& module_;
  std::mutex mutex_;
  // By node. The last two are empty until they are needed.
  std::vector<std::vector<size_t>> results_;  // of the instructions that read it
  std::vector<bool> is_written_by_cube_;
  std::vector<std::vector<size_t>> aliases_;
  std::vector<std::optional<Instrs>> fed_back_;  // those that write it from what it held
};

}  // namespace pypto::check
