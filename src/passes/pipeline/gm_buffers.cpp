// Buffers in GM that stages share: `make_tensor` with a depth.
#include <algorithm>
#include <unordered_set>

#include "ir/operands.h"
#include "ops/sync/cross_core.h"
#include "passes/pipeline/plan.h"

namespace pypto::pipeline {
namespace {

enum : uint8_t { kDepth = 4, kForward, kBackward };

std::vector<int64_t> ids_of(const Instr& made, size_t arg, int64_t depth) {
  std::vector<int64_t> ids;
  if (made.args[arg] == nullptr) return ids;
  const std::string_view name = made.op->params[arg].spelling();
  for (const Value* id : made.args[arg]->elements) {
    if (!id->is_constant())
      reject(Older::Type, Newer::InvalidType, {"'", name, "' needs compile-time integers"}, {},
             made.location);
    if (id->integer < 0 || id->integer >= cross_core::kEventIds) {
      reject(Older::Type, Newer::OutOfRange,
             {"'", name, "' holds ", id->integer, ", but ids are 0 to ", cross_core::kEventIds - 1}, {},
             made.location);
    }
    ids.push_back(id->integer);
  }
  if (ids.size() > 1 && std::ssize(ids) != depth)
    refuse(made.location,
           {"'", name, "' needs one event id, or one for each of the ", depth, " slots, not ", ids});
  return ids;
}

std::optional<GmBuffer> buffer_made_by(const Instr& instr) {
  static const OpDef& make_tensor = required_op("make_tensor");
  if (instr.op != &make_tensor) return std::nullopt;
  const Value* depth = instr.args[kDepth];
  if (depth == nullptr && instr.args[kForward] == nullptr && instr.args[kBackward] == nullptr)
    return std::nullopt;
  if (depth == nullptr) {
    reject(Older::Type, Newer::InvalidArgument, {"pl.make_tensor needs 'depth' together with event ids"},
           {"give the number of slots"}, instr.location);
  }
  if (!depth->is_constant() || depth->integer < 1) {
    reject(Older::Type, depth->is_constant() ? Newer::InvalidVal : Newer::InvalidType,
           {"'depth' of pl.make_tensor must be a positive compile-time integer, not ", describe(*depth)}, {},
           instr.location);
  }
  return GmBuffer{instr.results[0], depth->integer, ids_of(instr, kForward, depth->integer),
                  ids_of(instr, kBackward, depth->integer)};
}

bool is_address(const Value* value) {
  return value != nullptr && (value->is(Kind::Tensor) || value->is(Kind::Pointer));
}

// The buffer, and the views that this code makes of it.
std::unordered_set<const Value*> views_in(const Region& region, const GmBuffer& buffer) {
  std::unordered_set<const Value*> views{buffer.view};
  // Twice, for what a loop carries to its next trip.
  for (int round = 0; round < 2; ++round) {
    walk(region, [&](const Instr& instr) {
      if (std::ranges::none_of(instr.args, [&](const Value* arg) { return views.contains(arg); })) return;
      for (const Value* made : defined_by(instr)) {
        if (is_address(made)) views.insert(made);
      }
    });
  }
  return views;
}

}  // namespace

std::vector<GmBuffer> find_gm_buffers(const Module& module) {
  std::vector<GmBuffer> buffers;
  for (const Function* function : module.functions()) {
    walk(function->body, [&](const Instr& instr) {
      if (std::optional<GmBuffer> buffer = buffer_made_by(instr)) buffers.push_back(std::move(*buffer));
    });
  }
  return buffers;
}

std::vector<const Instr*> commands_on(const GmBuffer& buffer, const Stage& stage) {
  const Region& body = stage.block->regions[0];
  const auto own = views_in(body, buffer);
  const auto all = views_in(buffer.view->owner->body, buffer);
  std::vector<const Instr*> commands;
  walk(body, [&](const Instr& instr) {
    for (const Value* arg : instr.args) {
      if (!all.contains(arg) || own.contains(arg)) continue;
      refuse(instr.location,
             {"this view of the buffer `", buffer.view->name, "` was made or chosen outside the stage `",
              stage.name, "`, so it would not move on from slot to slot"},
             {"pass the buffer itself, and make the view inside the stage"});
    }
    if (instr.pipe && std::ranges::any_of(instr.args, [&](const Value* arg) { return own.contains(arg); }))
      commands.push_back(&instr);
  });
  return commands;
}

}  // namespace pypto::pipeline
