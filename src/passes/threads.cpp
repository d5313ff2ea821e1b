#include "passes/threads.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "ir/constants.h"
#include "numeric/kernels.h"
#include "ops/simt/instructions.h"
#include "ops/simt/polling.h"
#include "ops/simt/room.h"

namespace pypto {
namespace {

// Of UB's 256 KiB, threads reserve 8 and use at least 32 as their cache of GM.

class UniformHoister {
 public:
  UniformHoister(Builder& builder, Function& body) : builder_(builder) {
    uniform_.insert(body.parameters.begin(), body.parameters.end());
    visit(body.body);
    body.body.insert(body.body.begin(), hoisted_.begin(), hoisted_.end());
  }

 private:
  void visit(Region& region) {
    Region kept;
    for (Instr* instr : region) {
      for (Value*& arg : instr->args) {
        if (const auto found = replaced_.find(arg); found != replaced_.end()) arg = found->second;
      }
      for (Region& inner : instr->regions) visit(inner);
      if (Value* known = known_result(*instr)) {
        replaced_[instr->results[0]] = known;
      } else if (is_uniform(*instr)) {
        uniform_.insert(instr->results[0]);
        hoisted_.push_back(instr);
      } else {
        kept.push_back(instr);
      }
    }
    region = std::move(kept);
  }

  static bool is_lane_function(const Instr& instr) {
    return instr.lanes != nullptr && instr.op->has(Trait::Pure);
  }

  // The value that the instruction's result always equals, if there is one.
  Value* known_result(const Instr& instr) {
    if (instr.op == copy_ && instr.args[0]->role != Role::Variable) return instr.args[0];
    if (!is_lane_function(instr)) return nullptr;
    std::array<uint64_t, 3> operands{};
    for (int i = 0; i < instr.lanes->arity; ++i) {
      if (!instr.args[i]->is_constant()) return nullptr;
      operands[i] = encoded(*instr.args[i]);
    }
    uint64_t result = 0;
    instr.lanes->single(&result, operands.data(), &operands[1], &operands[2], 1);
    Value* constant = decoded(builder_, result, instr.lanes->result);
    // A constant holds a float as a double, which may not keep a NaN's bits.
    return encoded(*constant) == result ? constant : nullptr;
  }

  bool is_uniform(const Instr& instr) const {
    const ThreadOp op = thread_op(instr);
    const bool depends_on_operands_only = is_lane_function(instr) || op == ThreadOp::ValidExtent ||
                                          op == ThreadOp::BlockRank || op == ThreadOp::BlockCount ||
                                          op == ThreadOp::Bitcast || op == ThreadOp::Round;
    return depends_on_operands_only && std::ranges::all_of(instr.args, [&](const Value* arg) {
             return arg == nullptr || arg->is_constant() || uniform_.contains(arg);
           });
  }

  Builder& builder_;
  const OpDef* const copy_ = &required_op("copy");
  std::unordered_map<const Value*, Value*> replaced_;
  std::unordered_set<const Value*> uniform_;
  Region hoisted_;
};

}  // namespace

void limit_tiles_beside_threads(const Module& module) {
  if (std::ranges::count(module.functions(), FunctionKind::Threads, &Function::kind) == 0) return;
  for (const TileDeclaration& tile : module.tiles) {
    if (tile.type.space != MemorySpace::Vec) continue;
    const int64_t end = std::ranges::max(tile.addresses) + tile.packed_size();
    if (end <= kTileBytesWithThreads) continue;
    reject(Older::Type, Newer::OutOfRange,
           {"this tile ends at byte ", end,
            " of UB, but a kernel that starts threads may only use the first ", kTileBytesWithThreads},
           {"threads need the last 40 KiB for themselves: keep every Vec tile within 216 KiB"},
           tile.location);
  }
}

void number_chosen_containers(Builder& builder, Function& body) {
  const OpDef* const copy = &required_op("copy");
  const OpDef* const which = &required_op("simt.which");
  std::vector<Value*> chosen;
  walk(body.body, [&](Instr& instr) {
    if (instr.op == which) instr.op = copy;
    for (Value*& arg : instr.args) {
      if (arg == nullptr || (!arg->is(Kind::Tile) && !arg->is(Kind::Tensor))) continue;
      if (!instr.op->has(Trait::Copies)) continue;
      const auto parameter = std::ranges::find(body.parameters, arg);
      if (parameter != body.parameters.end()) arg = builder.integer(parameter - body.parameters.begin());
      else chosen.push_back(arg);
    }
  });
  for (Value* value : chosen) {
    value->type = Type::scalar(DType::Int64);
    value->declaration = -1;
  }
}

void warn_of_plain_polling(Builder& builder, const Function& body) {
  walk(body.body, [&](const Instr& instr) {
    if (!polls_with_plain_loads(instr)) return;
    builder.location = instr.location;
    builder.remark(
        Severity::Error, "deadlock",
        {"this loop polls with plain loads, which may never see another thread's write on the device"},
        {"read the flag with an atomic, as in pl.simt.atomic_add(flag[0], 0)"});
  });
}

void hoist_uniform_values(Builder& builder, Function& body) { UniformHoister{builder, body}; }

}  // namespace pypto
