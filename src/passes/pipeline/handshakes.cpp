#include <algorithm>
#include <set>
#include <unordered_map>

#include "ir/operands.h"
#include "ops/sync/cross_core.h"
#include "passes/pipeline/plan.h"

namespace pypto::pipeline {
namespace {

// The declarations that each tile value may come from, through joins, tuples and slices.
class Origins {
 public:
  explicit Origins(const Module& module) {
    for (const Function* function : module.functions()) {
      // Twice, for what a loop carries to its next trip.
      for (int round = 0; round < 2; ++round)
        walk(function->body, [&](const Instr& instr) { follow(instr); });
    }
  }

  std::set<int> of(const Value* value) const {
    if (value == nullptr) return {};
    if (value->declaration >= 0) return {value->declaration};
    return derived_.contains(value) ? derived_.at(value) : std::set<int>{};
  }

 private:
  void follow(const Instr& instr) {
    for (const Value* made : defined_by(instr)) {
      if (!made->is(Kind::Tile) && !made->is(Kind::Group)) continue;
      for (const Value* arg : instr.args) derived_[made].merge(of(arg));
    }
  }

  std::unordered_map<const Value*, std::set<int>> derived_;
};

struct Touch {
  size_t stage;
  PipeType first;
  PipeType last;
};

struct Shared {
  const TileDeclaration* group;
  Touch producer;
  Touch consumer;
};

bool has_events(const TileDeclaration& tile) {
  return !tile.forward_ids.empty() || !tile.backward_ids.empty();
}
bool has_same_slots(const TileDeclaration& a, const TileDeclaration& b) {
  return a.type.space == b.type.space && a.addresses == b.addresses;
}

// Each side declares a group anew.
bool is_same_group(const TileDeclaration& a, const TileDeclaration& b) {
  return has_same_slots(a, b) && a.forward_ids == b.forward_ids && a.backward_ids == b.backward_ids;
}

std::vector<Touch> touches_of(const Module& module, const Origins& origins, const Plan& plan,
                              const TileDeclaration& group, bool through_aliases) {
  const auto is_group = [&](int declaration) {
    const TileDeclaration& tile = module.tiles[declaration];
    return is_same_group(tile, group) ||
           (through_aliases && !has_events(tile) && has_same_slots(tile, group));
  };
  std::vector<Touch> touches;
  for (size_t k = 0; k < plan.stages.size(); ++k) {
    walk(plan.stages[k].block->regions[0], [&](const Instr& instr) {
      const auto is_touched = [&](const Value* arg) {
        return std::ranges::any_of(origins.of(arg), is_group);
      };
      if (!instr.pipe || std::ranges::none_of(instr.args, is_touched)) return;
      if (touches.empty() || touches.back().stage != k) touches.push_back({k, *instr.pipe, *instr.pipe});
      touches.back().last = *instr.pipe;
    });
  }
  return touches;
}

Shared shared_group(const Plan& plan, const TileDeclaration& group, const std::vector<Touch>& touches) {
  const std::string name = cat({"the group `", group.name, "`"});
  if (touches.size() != 2 || plan.stages[touches[0].stage].side == plan.stages[touches[1].stage].side) {
    refuse(
        group.location,
        {name, " has event ids, so one Cube stage and one Vector stage must use it; ", touches.size(), " do"},
        {"leave out fwd_ids and bwd_ids for a group that stays on one core"});
  }
  for (const auto* ids : {&group.forward_ids, &group.backward_ids}) {
    if (ids->size() <= 1 || ids->size() == group.addresses.size()) continue;
    refuse(group.location, {name, " needs one event id, or one for each of its ", group.addresses.size(),
                            " slots, not ", *ids});
  }
  if (group.forward_ids.empty()) refuse(group.location, {name, " has bwd_ids but no fwd_ids"});
  if (group.type.space != MemorySpace::Vec && group.type.space != MemorySpace::Mat)
    refuse(group.location, {"only Vec and Mat groups can pass between stages"});
  // Only the Cube core writes another core's UB, and only Vector cores another's L1.
  const Side writer = group.type.space == MemorySpace::Vec ? Side::Cube : Side::Vector;
  if (plan.stages[touches[0].stage].side != writer) {
    refuse(group.location,
           {"the stages depend on each other in a cycle: `", plan.stages[touches[0].stage].name, "` reads ",
            name, " before `", plan.stages[touches[1].stage].name, "` writes it"});
  }
  return {&group, touches[0], touches[1]};
}

std::vector<Shared> shared_groups(const Module& module, const Plan& plan) {
  const Origins origins(module);
  std::vector<Shared> found;
  for (const TileDeclaration& group : module.tiles) {
    if (!has_events(group) ||
        std::ranges::any_of(found, [&](const Shared& other) { return is_same_group(*other.group, group); }))
      continue;
    std::vector<Touch> touches = touches_of(module, origins, plan, group, true);
    if (touches.size() > 2) touches = touches_of(module, origins, plan, group, false);
    if (!touches.empty()) found.push_back(shared_group(plan, group, touches));
  }
  std::ranges::stable_sort(found, {}, [](const Shared& shared) { return shared.producer.stage; });
  return found;
}

// Hands out event ids that the kernel does not use.
class FreeIds {
 public:
  explicit FreeIds(const Module& module) {
    for (const TileDeclaration& tile : module.tiles) {
      taken_.insert(tile.forward_ids.begin(), tile.forward_ids.end());
      taken_.insert(tile.backward_ids.begin(), tile.backward_ids.end());
    }
    for (const Function* function : module.functions()) {
      walk(function->body, [&](const Instr& instr) {
        if (cross_core::is_event(instr) && instr.args[cross_core::kEvent]->is_constant())
          taken_.insert(instr.args[cross_core::kEvent]->integer);
      });
    }
  }

  std::vector<int64_t> take(const TileDeclaration& group) {
    for (int64_t id = 0; id < cross_core::kEventIds; ++id) {
      if (taken_.insert(id).second) return {id};
    }
    refuse(group.location, {"no event id is left to order the two groups at this address"},
           {"give a group one id for all its slots"});
  }

 private:
  std::set<int64_t> taken_;
};

Handshake after(const Touch& earlier, const Touch& later, std::vector<int64_t> ids, int64_t lead) {
  return {{earlier.stage, earlier.last}, {later.stage, later.first}, std::move(ids), lead};
}

// Two groups at one address take turns in each slot, in the order in which the skew has them written.
void order_reuse(const Shared& first, const Shared& second, FreeIds& ids, Plan& plan) {
  const TileDeclaration& group = *second.group;
  const int64_t depth = std::ssize(group.addresses);
  if (std::ssize(first.group->addresses) != depth || first.group->mutexes != group.mutexes) {
    refuse(group.location, {"the groups `", first.group->name, "` and `", group.name,
                            "` share an address, so their depth and mutex_ids must agree"});
  }
  if (first.consumer.stage > second.producer.stage) {
    refuse(group.location, {"`", group.name, "` is written before `", first.group->name,
                            "`, at the same address, has been read"});
  }
  const auto skew = [&](const Touch& early, const Touch& late) {
    return plan.stages[late.stage].delay - plan.stages[early.stage].delay;
  };
  // The first group may have come round to a task's slot again before the second gets there.
  const int64_t lag =
      std::min(skew(first.producer, second.producer), skew(first.consumer, second.consumer)) / depth * depth;
  plan.handshakes.push_back(after(first.consumer, second.producer, ids.take(group), 0));
  plan.handshakes.back().lag = lag;
  plan.handshakes.push_back(after(second.consumer, first.producer, ids.take(group), lag + depth));
}

}  // namespace

void find_handshakes(const Module& module, Plan& plan) {
  const std::vector<Shared> groups = shared_groups(module, plan);
  FreeIds free_ids(module);
  for (const Shared& shared : groups) {
    const TileDeclaration& group = *shared.group;
    plan.handshakes.push_back(after(shared.producer, shared.consumer, group.forward_ids, 0));
    if (!group.backward_ids.empty())
      plan.handshakes.push_back(
          after(shared.consumer, shared.producer, group.backward_ids, std::ssize(group.addresses)));
    int earlier = 0;
    for (const Shared& other : std::span(groups.data(), &shared)) {
      if (other.group->type.space != group.type.space || other.group->addresses[0] != group.addresses[0])
        continue;
      if (++earlier > 1) refuse(group.location, {"more than two shared groups lie at this address"});
      order_reuse(other, shared, free_ids, plan);
    }
  }
}

}  // namespace pypto::pipeline
