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

void note_touch(std::vector<Touch>& touches, size_t stage, PipeType pipe) {
  if (touches.empty() || touches.back().stage != stage) touches.push_back({stage, pipe, pipe});
  touches.back().last = pipe;
}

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
      if (instr.pipe && std::ranges::any_of(instr.args, is_touched)) note_touch(touches, k, *instr.pipe);
    });
  }
  return touches;
}

void require_two_users(const Plan& plan, LocationId location, const std::string& name,
                       const std::vector<Touch>& touches) {
  if (touches.size() == 2 && plan.stages[touches[0].stage].side != plan.stages[touches[1].stage].side) return;
  refuse(
      location,
      {name, " has event ids, so one Cube stage and one Vector stage must use it; ", touches.size(), " do"},
      {"leave out fwd_ids and bwd_ids for data that stays on one core"});
}

// What only the latest toolchain holds against a shared group or buffer.
std::optional<Finding> objection_to(const Plan& plan, LocationId location, const std::string& name,
                                    int64_t depth, const std::vector<Touch>& touches) {
  const Stage& producer = plan.stages[touches[0].stage];
  const Stage& consumer = plan.stages[touches[1].stage];
  const auto objection = [&](Text message, const char* help) {
    return Finding{
        "portability", Severity::Note, cat(message), help, {{location, "the latest toolchain refuses this"}}};
  };
  if (touches[1].stage != touches[0].stage + 1) {
    return objection(
        {name, " joins the stages `", producer.name, "` and `", consumer.name, "`, which are not adjacent"},
        "pass the data on through the stages between them");
  }
  // The consumer is that many tasks behind, and the producer needs one more slot.
  const int64_t needed = consumer.delay - producer.delay + 1;
  if (depth >= needed) return std::nullopt;
  return objection(
      {name, " has ", depth, depth == 1 ? " slot" : " slots", ", but with preload=", plan.preload,
       " the stage `", producer.name, "` needs ", needed},
      "what the first, third or fifth stage writes needs 2 slots, and what the others write needs `preload`");
}

[[noreturn]] void refuse_cycle(const Plan& plan, LocationId location, const std::string& name,
                               const std::vector<Touch>& touches) {
  refuse(location, {"the stages depend on each other in a cycle: `", plan.stages[touches[0].stage].name,
                    "` reads ", name, " before `", plan.stages[touches[1].stage].name, "` writes it"});
}

Shared shared_group(Plan& plan, const TileDeclaration& group, const std::vector<Touch>& touches) {
  const std::string name = cat({"the group `", group.name, "`"});
  require_two_users(plan, group.location, name, touches);
  // Earlier toolchains accept such a group, and it often works.
  if (auto objection = objection_to(plan, group.location, name, std::ssize(group.addresses), touches))
    plan.remarks.push_back(std::move(*objection));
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
  if (plan.stages[touches[0].stage].side != writer) refuse_cycle(plan, group.location, name, touches);
  return {&group, touches[0], touches[1]};
}

std::vector<Shared> shared_groups(const Module& module, Plan& plan) {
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
  FreeIds(const Module& module, const Plan& plan) {
    for (const GmBuffer& buffer : plan.gm_buffers) {
      taken_.insert(buffer.forward_ids.begin(), buffer.forward_ids.end());
      taken_.insert(buffer.backward_ids.begin(), buffer.backward_ids.end());
    }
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

void hand_over(Plan& plan, const Touch& producer, const Touch& consumer,
               const std::vector<int64_t>& forward_ids, const std::vector<int64_t>& backward_ids,
               int64_t depth) {
  plan.handshakes.push_back(after(producer, consumer, forward_ids, 0));
  if (!backward_ids.empty()) plan.handshakes.push_back(after(consumer, producer, backward_ids, depth));
}

// Each side declares a buffer anew.
bool is_same_buffer(const GmBuffer& a, const GmBuffer& b) {
  return a.depth == b.depth && a.forward_ids == b.forward_ids && a.backward_ids == b.backward_ids;
}

bool writes_gm(const Instr* command) {
  for (size_t arg = 0; arg < command->args.size(); ++arg) {
    const Value* value = command->args[arg];
    if (value != nullptr && value->is(Kind::Tensor) &&
        (command->callee != nullptr || is_written(use_of(*command, arg))))
      return true;
  }
  return false;
}

void share_gm_buffer(Plan& plan, const GmBuffer& buffer) {
  std::vector<Touch> touches;
  bool starts_with_a_write = false;
  for (size_t k = 0; k < plan.stages.size(); ++k) {
    for (const GmBuffer& twin : plan.gm_buffers) {
      if (!is_same_buffer(twin, buffer)) continue;
      for (const Instr* command : commands_on(twin, plan.stages[k])) {
        note_touch(touches, k, *command->pipe);
        starts_with_a_write |= touches.size() == 1 && writes_gm(command);
      }
    }
  }
  if (touches.empty() || (buffer.forward_ids.empty() && buffer.backward_ids.empty())) return;
  const LocationId location = buffer.view->producer->location;
  const std::string name = cat({"the buffer `", buffer.view->name, "`"});
  require_two_users(plan, location, name, touches);
  if (const auto objection = objection_to(plan, location, name, buffer.depth, touches))
    refuse(location, {objection->message}, {objection->help});
  if (buffer.forward_ids.empty()) refuse(location, {name, " has bwd_ids but no fwd_ids"});
  if (!starts_with_a_write) refuse_cycle(plan, location, name, touches);
  hand_over(plan, touches[0], touches[1], buffer.forward_ids, buffer.backward_ids, buffer.depth);
}

}  // namespace

void find_handshakes(const Module& module, Plan& plan) {
  plan.gm_buffers = find_gm_buffers(module);
  for (const GmBuffer& buffer : plan.gm_buffers) {
    const auto is_twin = [&](const GmBuffer& other) { return is_same_buffer(other, buffer); };
    if (&*std::ranges::find_if(plan.gm_buffers, is_twin) == &buffer) share_gm_buffer(plan, buffer);
  }
  const std::vector<Shared> groups = shared_groups(module, plan);
  FreeIds free_ids(module, plan);
  for (const Shared& shared : groups) {
    const TileDeclaration& group = *shared.group;
    hand_over(plan, shared.producer, shared.consumer, group.forward_ids, group.backward_ids,
              std::ssize(group.addresses));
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
