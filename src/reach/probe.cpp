#include "reach/probe.h"

#include <bit>
#include <unordered_map>

#include "analysis/scalar_function.h"
#include "ir/thread_ops.h"
#include "machine/launch.h"

namespace pypto::reach {
namespace {

constexpr int64_t kPatienceInAll = 16;
constexpr int64_t kCubeSide = 16;

uint64_t mix(uint64_t hash, uint64_t value) { return (std::rotl(hash, 23) ^ value) * 0x9e3779b97f4a7c15 + 1; }

uint64_t hash_of(const Module& module, LocationId location) {
  uint64_t hash = 0;
  for (; location != LocationId::Unknown; location = module.at(location).caller) {
    const Location& place = module.at(location);
    hash = mix(mix(mix(hash, std::hash<std::string>{}(place.function)), place.line), place.column);
  }
  return hash;
}

int64_t integer_in(const Byte* cell, DType dtype, int lane) {
  const bool has_sign = is_signed(dtype);
  switch (width(dtype)) {
    case 1: return has_sign ? int64_t{load<int8_t>(cell, lane)} : load<uint8_t>(cell, lane);
    case 2: return has_sign ? int64_t{load<int16_t>(cell, lane)} : load<uint16_t>(cell, lane);
    case 4: return has_sign ? int64_t{load<int32_t>(cell, lane)} : load<uint32_t>(cell, lane);
    default: return load<int64_t>(cell, lane);
  }
}

// How to read a step's operands.
struct Tap {
  enum class Reads : uint8_t { Nothing, Pair, Single, Bounds, Shape, BackEdge, Exit };

  Reads reads = Reads::Nothing;
  Relation relation = Relation::Comparison;
  int64_t right = 0;  // of a single operand
  uint64_t site = 0;
  Operands* operands = nullptr;
  std::vector<const Step*> left_loops{};  // the back-edges of the `while` loops that an exit leaves
};

// Of one loop, on one core or warp.
struct Trips {
  int64_t in_all = 0;
  int64_t in_a_row = 0;
};

Tap tap_for_function(const Instr& instr) {
  using enum ScalarFunction;
  const ScalarFunction function = scalar_function(instr);
  if (function == Other || !instr.args[0]->is_integer()) return {};
  if (is_comparison(function) || function == Minimum || function == Maximum) return {Tap::Reads::Pair};
  if (function == FloorDivide || function == Modulo) return {Tap::Reads::Pair, Relation::Division};
  if (const DType to = instr.results[0]->dtype(); function == Convert) {
    if (!is_integer(to) || bits(to) >= bits(instr.args[0]->dtype())) return {};
    return {Tap::Reads::Single, Relation::Comparison, int64_t{1} << (bits(to) - (is_signed(to) ? 1 : 0))};
  }
  if (instr.args.size() < 2 || !instr.args[1]->is_constant()) return {};
  const auto constant = static_cast<uint64_t>(instr.args[1]->integer);
  uint64_t divisor = 0;
  if (function == ShiftRight && constant < 32) divisor = uint64_t{1} << constant;
  if (function == And) divisor = instr.args[1]->integer < 0 ? -constant : constant + 1;
  if (!std::has_single_bit(divisor)) return {};
  return {Tap::Reads::Single, Relation::Division, static_cast<int64_t>(divisor)};
}

Tap tap_for(const Step& step) {
  static const OpDef& set_shape = required_op("set_validshape");
  if (step.kind == StepKind::ForBegin) return {Tap::Reads::Bounds, Relation::Loop};
  if (step.kind == StepKind::ForNext || step.kind == StepKind::Repeat) return {Tap::Reads::BackEdge};
  if (step.kind != StepKind::Op) return {};
  if (step.instr->op == &set_shape) return {Tap::Reads::Shape};
  if (step.instr->op->has(Trait::MasksByCount) && step.args[0] != nullptr && step.args[0]->is_integer())
    return {Tap::Reads::Single, Relation::Comparison, 1};
  return tap_for_function(*step.instr);
}

void tap_exits(const Code& code, std::vector<Tap>& taps) {
  for (size_t end = 0; end < code.steps.size(); ++end) {
    if (code.steps[end].kind != StepKind::Repeat) continue;
    for (size_t pc = code.steps[end].target; pc < end; ++pc) {
      if (code.steps[pc].kind != StepKind::Jump || code.steps[pc].target <= end) continue;
      taps[pc].reads = Tap::Reads::Exit;
      taps[pc].left_loops.push_back(&code.steps[end]);
    }
  }
}

std::vector<Tap> taps_for(const Code& code) {
  std::vector<Tap> taps;
  std::unordered_map<uint64_t, uint64_t> earlier;
  for (const Step& step : code.steps) {
    Tap& tap = taps.emplace_back(tap_for(step));
    if (tap.reads == Tap::Reads::Nothing) continue;
    const uint64_t place =
        mix(hash_of(code.module, step.instr->location), static_cast<uint64_t>(tap.relation));
    tap.site = mix(mix(place, static_cast<uint64_t>(code.function.side)), earlier[place]++);
  }
  tap_exits(code, taps);
  return taps;
}

class Probe final : public Listener {
 public:
  Probe(Observations& into, int64_t patience) : seen_(into), patience_(patience) {}

  void launch_began(Launch& launch) override {
    for (const auto& code : launch.executable.codes()) {
      taps_[code.get()] = taps_for(*code);
      note_widths(*code);
    }
    trips_.resize(launch.options.blocks * launch.cores_per_block());
    note_arguments(launch);
    for (const TileDeclaration& tile : launch.executable.module().tiles) {
      seen_.tile_widths.insert(tile.type.shape.begin(), tile.type.shape.end());
      seen_.unit_widths.insert(kBlockBytes / width(tile.type.dtype));
    }
  }

  void block_ended(Block& block) override {
    for (const auto& core : block.cores) trips_[core->id] = {};
  }

  void began(Exec& x) override {
    if (x.step->kind == StepKind::Command) return;
    const Code* const code = x.caller != nullptr ? x.caller->step->callee : &x.core->code;
    if (code != latest_code_) latest_taps_ = taps_[latest_code_ = code].data();
    Tap& tap = latest_taps_[x.step - code->steps.data()];
    if (tap.reads == Tap::Reads::Nothing) return;
    if (tap.reads == Tap::Reads::BackEdge) return count_trip(x);
    if (tap.reads == Tap::Reads::Exit) return leave_loops(x, tap);
    if (tap.reads == Tap::Reads::Shape) return note_shape(x, tap);
    if (tap.operands == nullptr) tap.operands = &seen_.at(tap.site, tap.relation);
    // Among threads the extremes nearly always lie in the outer lanes.
    note_lane(x, tap, std::countr_zero(x.active));
    if (x.lanes > 1) note_lane(x, tap, std::bit_width(x.active) - 1);
  }

 private:
  void note_widths(const Code& code) {
    if (code.function.side == Side::Cube) seen_.unit_widths.insert(kCubeSide);
    if (code.function.kind == FunctionKind::Threads) {
      seen_.unit_widths.insert(kWarpSize);
      seen_.tile_widths.insert(block_shape(code.function).threads());
      return;
    }
    for (const Value* parameter : code.function.parameters) {
      if (parameter->is(Kind::Tile) || parameter->is(Kind::Tensor))
        seen_.unit_widths.insert(kRegisterBytes / width(parameter->dtype()));
    }
  }

  void note_arguments(const Launch& launch) {
    const uint64_t kernel = std::hash<std::string>{}(launch.executable.module().name);
    seen_.at(kernel, Relation::Blocks).add(launch.options.blocks, 0);
    for (int64_t index = 0; index < std::ssize(launch.arguments); ++index) {
      const Argument& argument = launch.arguments[index];
      const Value& parameter = launch.parameter_of(index);
      const auto note = [&](int64_t part, int64_t value) {
        seen_.at(mix(mix(kernel, index), part), Relation::Size).add(value, 0);
      };
      seen_.bytes += argument.size;
      patience_ += argument.size;
      if (parameter.is_integer())
        note(0, integer_in(reinterpret_cast<const Byte*>(&argument.scalar), parameter.dtype(), 0));
      if (!parameter.is(Kind::Tensor)) continue;
      for (int64_t axis = 0; axis < parameter.type.rank(); ++axis) note(axis, argument.shape[axis]);
    }
  }

  static void note_lane(const Exec& x, const Tap& tap, int lane) {
    const auto operand = [&](size_t arg) { return integer_in(x.cell(arg), x.dtype(arg), lane); };
    if (tap.reads == Tap::Reads::Bounds)
      tap.operands->add(clamp_far(operand(1)) - clamp_far(operand(0)), operand(2));
    else tap.operands->add(operand(0), tap.reads == Tap::Reads::Pair ? operand(1) : tap.right);
  }

  void note_shape(const Exec& x, const Tap& tap) {
    const std::vector<int64_t>& declared = x.type(0).shape;
    for (size_t axis = 0; axis < declared.size(); ++axis)
      seen_.at(mix(tap.site, axis), Relation::Comparison).add(x.integers(1)[axis], declared[axis]);
  }

  Trips& trips_of(const Exec& x, const Step* back_edge) {
    return trips_[x.core->id][mix(reinterpret_cast<uintptr_t>(back_edge), x.warp)];
  }

  void leave_loops(const Exec& x, const Tap& tap) {
    for (const Step* back_edge : tap.left_loops) trips_of(x, back_edge).in_a_row = 0;
  }

  void count_trip(const Exec& x) {
    Trips& made = trips_of(x, x.step);
    const int64_t trips = ++made.in_all;
    made.in_a_row += x.step->kind == StepKind::Repeat ? 1 : 0;
    seen_.most_trips = std::max(seen_.most_trips, trips);
    if (made.in_a_row <= patience_ && trips <= patience_ * kPatienceInAll) return;
    x.fault(
        "deadlock", {"the kernel seems to hang: this loop has not ended after ", trips, " trips"},
        {"see that its counter cannot step over its bound, and that the bound is not negative or garbage"});
  }

  Observations& seen_;
  int64_t patience_;
  std::unordered_map<const Code*, std::vector<Tap>> taps_;
  const Code* latest_code_ = nullptr;
  Tap* latest_taps_ = nullptr;
  std::vector<std::unordered_map<uint64_t, Trips>> trips_;  // by core, then by back-edge and warp
};

}  // namespace

void Operands::add(int64_t left_value, int64_t right_value) {
  left_value = clamp_far(left_value);
  right_value = clamp_far(right_value);
  const int64_t gap = left_value - right_value;
  left.add(left_value);
  right.add(right_value);
  difference.add(gap);
  if (std::abs(gap) < std::abs(closest)) closest = gap;
}

Operands& Observations::at(uint64_t site, Relation relation) {
  return sites.try_emplace(site, Operands{relation}).first->second;
}

std::unique_ptr<Listener> make_probe(Observations& into, int64_t patience) {
  return std::make_unique<Probe>(into, patience);
}

}  // namespace pypto::reach
