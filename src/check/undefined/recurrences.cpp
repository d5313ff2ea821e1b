#include "check/undefined/recurrences.h"

#include <algorithm>

#include "check/footprint.h"
#include "ir/operands.h"

namespace pypto::check {
namespace {

// The tiles that the instruction may read, or write. A body may do anything with its own.
std::vector<const Value*> tiles_of(const Instr& instr, bool written) {
  std::vector<const Value*> tiles;
  for (size_t arg = 0; arg < instr.args.size(); ++arg) {
    const Value* const value = instr.args[arg];
    if (value == nullptr || !(value->is(Kind::Tile) || value->is(Kind::Group))) continue;
    const Use use = instr.callee != nullptr ? Use::Updates : use_of(instr, arg);
    if (written ? is_written(use) : use != Use::Writes && use != Use::Ignores) tiles.push_back(value);
  }
  return tiles;
}

}  // namespace

void Recurrences::add_edges(const Instr& instr) {
  const std::vector<const Value*> results = tiles_of(instr, true);
  for (const Value* source : tiles_of(instr, false)) {
    std::vector<size_t>& known = results_[node_of(*source)];
    for (const Value* result : results) {
      if (std::ranges::count(known, node_of(*result)) == 0) known.push_back(node_of(*result));
    }
  }
}

bool Recurrences::share_bytes(size_t node, size_t other) const {
  if (node == other || std::max(node, other) == module_.tiles.size()) return true;
  const TileDeclaration& a = module_.tiles[node];
  const TileDeclaration& b = module_.tiles[other];
  for (int64_t slot = 0; a.type.space == b.type.space && slot < std::ssize(a.addresses); ++slot) {
    for (int64_t its = 0; its < std::ssize(b.addresses); ++its) {
      if (!(slot_range(a, slot) & slot_range(b, its)).empty()) return true;
    }
  }
  return false;
}

const std::vector<size_t>& Recurrences::aliases_of(size_t node) {
  std::vector<size_t>& aliases = aliases_[node];
  for (size_t other = aliases.empty() ? 0 : aliases_.size(); other < aliases_.size(); ++other) {
    if (share_bytes(node, other)) aliases.push_back(other);
  }
  return aliases;
}

// The nodes through which something that was written through this one may be read.
std::vector<bool> Recurrences::reached_from(size_t node) {
  std::vector<bool> reached(results_.size());
  std::vector<bool> written(results_.size());
  for (std::vector<size_t> pending{node}; !pending.empty();) {
    const size_t next = pending.back();
    pending.pop_back();
    if (written[next]) continue;
    written[next] = true;
    for (const size_t alias : aliases_of(next)) {
      if (!reached[alias]) pending.insert(pending.end(), results_[alias].begin(), results_[alias].end());
      reached[alias] = true;
    }
  }
  return reached;
}

bool Recurrences::contains(const Instr& operation) {
  const std::lock_guard lock(mutex_);
  if (results_.empty()) {
    results_.resize(module_.tiles.size() + 1);
    aliases_.resize(results_.size());
    reached_.resize(results_.size());
    for (const Function* function : module_.functions()) {
      if (function->kind == FunctionKind::Program)
        walk(function->body, [&](const Instr& instr) { add_edges(instr); });
    }
  }
  std::vector<bool>& reached = reached_[node_of(*operation.args[0])];
  if (reached.empty()) reached = reached_from(node_of(*operation.args[0]));
  return std::ranges::any_of(tiles_of(operation, false),
                             [&](const Value* source) -> bool { return reached[node_of(*source)]; });
}

}  // namespace pypto::check
