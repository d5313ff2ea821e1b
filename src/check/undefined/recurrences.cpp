#include "check/undefined/recurrences.h"

#include <algorithm>

#include "check/footprint.h"
#include "ir/control.h"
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

// Whether it fills its first argument, and not a place in it that an offset or a slice names.
bool replaces_tile(const Instr& instr) {
  if (instr.callee != nullptr || use_of(instr, 0) != Use::Writes || instr.args[0]->source != nullptr)
    return false;
  const auto is_offset = [](const Value* arg) { return arg != nullptr && arg->is(Kind::Integers); };
  return instr.pipe == PipeType::MTE2 ||
         (instr.pipe == PipeType::V && std::ranges::none_of(instr.args, is_offset));
}

}  // namespace

// Follows one node's data through the Vector program. The graph knows no order, so it takes a tile that is
// reused for a way back. Here a tile is *fresh* from where it is filled with other data, and is then none.
class Recurrences::Tracer {
 public:
  using Tiles = std::vector<const Value*>;

  Tracer(Recurrences& graph, size_t origin, Instrs& fed_back)
      : graph_(graph), origin_(origin), reached_(graph.reached_from(origin)), fed_back_(fed_back) {}

  void trace(const Region& region, Tiles& fresh) {
    for (const Instr* instr : region) {
      if (instr->regions.empty()) trace(*instr, fresh);
      else if (instr->op == &kIf) trace_branches(*instr, fresh);
      else trace_body(instr->regions.front(), fresh);
    }
  }

 private:
  // Keeps the time linear in the length of the program.
  static constexpr size_t kMostFresh = 64;

  void trace_branches(const Instr& branch, Tiles& fresh) {
    Tiles otherwise = fresh;
    trace(branch.regions[0], fresh);
    trace(branch.regions[1], otherwise);
    std::erase_if(fresh, [&](const Value* tile) { return !lists(otherwise, *tile); });
  }

  // It may repeat, or be left anywhere.
  void trace_body(const Region& body, Tiles& fresh) {
    walk(body, [&](const Instr& instr) { forget(tiles_of(instr, true), fresh); });
    Tiles inside = fresh;
    trace(body, inside);
  }

  void trace(const Instr& instr, Tiles& fresh) {
    const Tiles results = tiles_of(instr, true);
    if (results.empty()) return;
    const auto may_carry = [&](const Value* source) {
      return reached_[graph_.node_of(*source)] && !lists(fresh, *source);
    };
    if (std::ranges::any_of(tiles_of(instr, false), may_carry)) {
      if (graph_.node_of(*results[0]) == origin_) fed_back_.insert(&instr);
      forget(results, fresh);
    } else if (replaces_tile(instr) && may_be_fresh(*results[0]) && !lists(fresh, *results[0])) {
      if (fresh.size() == kMostFresh) fresh.erase(fresh.begin());
      fresh.push_back(results[0]);
    }
  }

  bool may_be_fresh(const Value& tile) {
    if (tile.role == Role::Variable && !tile.invariant) return false;  // it may come to name another slot
    return std::ranges::none_of(graph_.aliases_of(graph_.node_of(tile)), [&](size_t alias) -> bool {
      return alias == origin_ || graph_.is_written_by_cube_[alias];
    });
  }

  void forget(const Tiles& written, Tiles& fresh) {
    for (const Value* result : written) {
      const std::vector<size_t>& aliases = graph_.aliases_of(graph_.node_of(*result));
      std::erase_if(fresh, [&](const Value* tile) {
        return std::ranges::binary_search(aliases, graph_.node_of(*tile));
      });
    }
  }

  // Whether it surely is one of the tiles, or a slice of one.
  bool lists(const Tiles& tiles, const Value& tile) const {
    if (tile.source != nullptr) return lists(tiles, *tile.source);
    if (tile.declaration < 0) return false;
    const bool has_one_slot = graph_.module_.tiles[tile.declaration].addresses.size() == 1;
    return std::ranges::any_of(tiles, [&](const Value* other) {
      return other == &tile || (other->declaration == tile.declaration &&
                                (has_one_slot || (tile.slot >= 0 && other->slot == tile.slot)));
    });
  }

  Recurrences& graph_;
  const size_t origin_;
  const std::vector<bool> reached_;
  Instrs& fed_back_;
};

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

void Recurrences::build_graph() {
  results_.resize(module_.tiles.size() + 1);
  is_written_by_cube_.resize(results_.size());
  aliases_.resize(results_.size());
  fed_back_.resize(results_.size());
  for (const Function* function : module_.functions()) {
    if (function->kind != FunctionKind::Program) continue;
    walk(function->body, [&](const Instr& instr) {
      add_edges(instr);
      if (function == module_.vector_program) return;
      for (const Value* result : tiles_of(instr, true)) is_written_by_cube_[node_of(*result)] = true;
    });
  }
}

bool Recurrences::contains(const Instr& operation) {
  const std::lock_guard lock(mutex_);
  if (results_.empty()) build_graph();
  const size_t node = node_of(*operation.args[0]);
  std::optional<Instrs>& fed_back = fed_back_[node];
  if (!fed_back) {
    Tracer::Tiles fresh;
    Tracer(*this, node, fed_back.emplace()).trace(module_.vector_program->body, fresh);
  }
  return fed_back->contains(&operation);
}

}  // namespace pypto::check
