#include "check/undefined/padding.h"

#include <algorithm>
#include <bit>

#include "machine/launch.h"

namespace pypto::check {

bool explains_padding(const Exec& store, int64_t narrowest_load, std::span<const Range> ranges,
                      std::span<const Spot> spots) {
  const std::vector<Value*>& args = store.instr().args;
  const auto tile =
      std::ranges::find_if(args, [](const Value* arg) { return arg != nullptr && arg->is(Kind::Tile); });
  if (tile == args.end()) return true;
  const Tile& stored = store.tile(tile - args.begin());
  int64_t bytes = 0;
  int64_t garbage = 0;
  for (const Range range : ranges) bytes += range.size();
  for (const Spot& spot : spots) garbage += spot.range.size();
  return narrowest_load < std::max(stored.rows, stored.cols) || garbage > bytes / 4;
}

bool is_hole(const Context& context, int64_t argument, Range garbage) {
  const Argument& given = context.launch.arguments[argument];
  const Type& type = context.launch.parameter_of(argument).type;
  const Range whole = context.gm.extent(argument);
  if (type.kind != Kind::Tensor || given.list >= 0 || type.layout != TensorLayout::ND ||
      bits(type.dtype) < 8 || !whole.contains(garbage))
    return false;
  // The innermost axis that is longer than the garbage.
  int64_t axis = type.rank();
  int64_t length = width(type.dtype);
  while (axis > 0 && length <= garbage.size()) {
    --axis;
    length = far_mul(length, type.shape[axis] == kDynamic ? given.shape[axis] : type.shape[axis]);
  }
  if (length > 0 && (garbage.end - whole.first) % length == 0) {
    const auto unit = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(garbage.size() + 1)));
    return axis + 1 == type.rank() && length % std::max(unit, kBlockBytes) != 0;
  }
  Shadow& shadow = context.gm.view(argument).storage->shadow;
  if (shadow.size() == 0) return false;
  bool is_followed_by_result = false;
  shadow.for_each_writer(Range{garbage.end, garbage.end + 1} & whole,
                         [&](const Stamp&, Range) { is_followed_by_result = true; });
  return is_followed_by_result;
}

}  // namespace pypto::check
