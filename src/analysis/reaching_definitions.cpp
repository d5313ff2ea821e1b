#include "analysis/reaching_definitions.h"

#include <algorithm>

#include "ir/control.h"
#include "ir/lowered.h"

namespace pypto {
namespace {

using namespace low;

// More are not worth their guards.
constexpr size_t kMaxRivals = 8;

std::span<Value* const> candidates_of(const Value* tile) {
  const std::span<Value* const> args = tile->producer->args;
  return args[TileArg::Address]->is_constant() ? args.first(1) : args.subspan(TileArg::Candidates);
}

Value* tile_written_by(const Instr& instr) {
  Value* place = place_written_by(instr);
  return place != nullptr && is_in_ub(place) ? root_of(place) : nullptr;
}

Value* tile_of(const ReachingDefinition& reaching) { return root_of(field(reaching.definition, 0)); }

class Walker {
 public:
  Walker(const Nesting& nesting, bool writes_kill) : nesting_(nesting), writes_kill_(writes_kill) {}

  std::unordered_map<const Instr*, ReachingDefinition> run(const Region& body) {
    visit(body, {});
    return std::move(found_);
  }

 private:
  using Available = std::vector<ReachingDefinition>;

  void visit(const Region& region, Available available) {
    for (Instr* instr : region) {
      if (instr->op == &kCommand) {
        forget_what_is_written(*instr, available);
        continue;
      }
      if (instr->regions.empty() || instr->op == &kCompute) {
        visit_statement(*instr, available);
        continue;
      }
      if (is_loop(*instr)) forget_what_is_written(*instr, available);
      for (const Region& inner : instr->regions) visit(inner, available);
      forget_what_is_written(*instr, available);
    }
  }

  void forget_what_is_written(const Instr& construct, Available& available) const {
    if (!writes_kill_) return;
    for (const Instr* instr : nesting_.within(construct)) {
      if (instr->op == &kCommand) available.clear();
      if (Value* tile = tile_written_by(*instr))
        std::erase_if(available,
                      [&](const ReachingDefinition& each) { return may_overlap(tile_of(each), tile); });
    }
  }

  void visit_statement(Instr& statement, Available& available) {
    std::vector<Instr*> writes;
    for (Instr* instr : nesting_.within(statement)) {
      if (tile_written_by(*instr) != nullptr) writes.push_back(instr);
    }
    for (ReachingDefinition& each : available) {
      if (writes_kill_) note_writes(each, writes, statement);
    }
    std::erase_if(available, [](const ReachingDefinition& each) { return each.definition == nullptr; });

    for (const Instr* instr : nesting_.within(statement)) {
      Value* place = place_read_by(*instr);
      if (place == nullptr || !is_in_ub(place)) continue;
      const auto match =
          std::find_if(available.rbegin(), available.rend(),
                       [&](const ReachingDefinition& each) { return is_same_tile(tile_of(each), place); });
      if (match != available.rend()) found_.emplace(instr, *match);
    }

    std::erase_if(available, [](const ReachingDefinition& each) { return !each.updates.empty(); });
    for (const Instr* write : writes) {
      Value* definition =
          write->args[write->op == &kCopy ? size_t{CopyArg::Defines} : size_t{AccessArg::Definition}];
      if (definition != nullptr) available.push_back({definition, &statement});
    }
  }

  // Leaves it without its definition if no guard could save it.
  void note_writes(ReachingDefinition& reaching, const std::vector<Instr*>& writes,
                   const Instr& statement) const {
    Value* own = tile_of(reaching);
    for (Instr* write : writes) {
      Value* tile = tile_written_by(*write);
      if (is_same_tile(own, tile)) {
        reaching.updates.push_back(write);
      } else if (may_overlap(own, tile) && std::ranges::count(reaching.rivals, tile) == 0) {
        reaching.rivals.push_back(tile);
        if (reaching.rivals.size() > kMaxRivals || nesting_.is_made_in(*tile, statement))
          reaching.definition = nullptr;
      }
    }
  }

  const Nesting& nesting_;
  bool writes_kill_;
  std::unordered_map<const Instr*, ReachingDefinition> found_;
};

}  // namespace

bool is_same_tile(Value* a, Value* b) {
  return field(root_of(a), TileArg::Address) == field(root_of(b), TileArg::Address);
}

bool may_overlap(Value* a, Value* b) {
  const int64_t a_bytes = field(root_of(a), TileArg::Bytes)->integer;
  const int64_t b_bytes = field(root_of(b), TileArg::Bytes)->integer;
  return std::ranges::any_of(candidates_of(root_of(a)), [&](const Value* first) {
    return std::ranges::any_of(candidates_of(root_of(b)), [&](const Value* second) {
      return first->integer < second->integer + b_bytes && second->integer < first->integer + a_bytes;
    });
  });
}

size_t end_of_commands(const Nesting& nesting) {
  size_t end = 0;
  for (const Instr* instr : nesting.instrs()) {
    if (instr->op != &kCommand) continue;
    for (const Instr* each = instr; each != nullptr; each = nesting.loop_around(*each))
      end = std::max(end, nesting.end(*each));
  }
  return end;
}

std::unordered_map<const Instr*, ReachingDefinition> reaching_definitions(const Region& body,
                                                                          const Nesting& nesting) {
  return Walker(nesting, true).run(body);
}

std::unordered_map<const Instr*, ReachingDefinition> dominating_definitions(const Region& body,
                                                                            const Nesting& nesting) {
  return Walker(nesting, false).run(body);
}

}  // namespace pypto
