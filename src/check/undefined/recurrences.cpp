#include "check/undefined/recurrences.h"

#include <algorithm>

#include "check/footprint.h"
#include "ir/operands.h"

namespace pypto::check {
namespace {

bool share_bytes(const TileDeclaration& a, const TileDeclaration& b) {
  for (int64_t slot = 0; a.type.space == b.type.space && slot < std::ssize(a.addresses); ++slot) {
    for (int64_t other = 0; other < std::ssize(b.addresses); ++other) {
      if (!(slot_range(a, slot) & slot_range(b, other)).empty()) return true;
    }
  }
  return false;
}

// The tile declarations that some data may have reached.
class Spread {
 public:
  explicit Spread(const Module& module) : module_(module), is_reached_(module.tiles.size()) {}

  bool is_read_by(const Instr& instr) const {
    for (size_t arg = 0; arg < instr.args.size(); ++arg) {
      const Value* const tile = operand(instr, arg);
      if (tile != nullptr && (instr.callee != nullptr || use_of(instr, arg) != Use::Writes) &&
          (tile->declaration < 0 || is_reached_[tile->declaration]))
        return true;
    }
    return false;
  }

  // Returns whether that adds any.
  bool add_written_by(const Instr& instr) {
    bool grows = false;
    for (size_t arg = 0; arg < instr.args.size(); ++arg) {
      const Value* const tile = operand(instr, arg);
      if (tile != nullptr && (instr.callee != nullptr || is_written(use_of(instr, arg)))) grows |= add(*tile);
    }
    return grows;
  }

 private:
  // A body may do anything with its tiles.
  static const Value* operand(const Instr& instr, size_t arg) {
    const Value* const value = instr.args[arg];
    const bool counts = value != nullptr && (value->is(Kind::Tile) || value->is(Kind::Group)) &&
                        (instr.callee != nullptr || use_of(instr, arg) != Use::Ignores);
    return counts ? value : nullptr;
  }

  bool add(const Value& tile) {
    bool grows = false;
    for (size_t other = 0; other < is_reached_.size(); ++other) {
      if (is_reached_[other]) continue;
      is_reached_[other] =
          tile.declaration < 0 || share_bytes(module_.tiles[tile.declaration], module_.tiles[other]);
      grows |= is_reached_[other];
    }
    return grows;
  }

  const Module& module_;
  std::vector<bool> is_reached_;
};

}  // namespace

bool is_recurrence(const Module& module, const Instr& operation) {
  Spread spread(module);
  for (bool grows = spread.add_written_by(operation); grows;) {
    grows = false;
    for (const Function* function : module.functions()) {
      if (function->kind != FunctionKind::Program) continue;
      walk(function->body,
           [&](const Instr& instr) { grows |= spread.is_read_by(instr) && spread.add_written_by(instr); });
    }
  }
  return spread.is_read_by(operation);
}

}  // namespace pypto::check
