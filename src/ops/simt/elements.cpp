#include "ops/simt/elements.h"

#include <algorithm>

#include "machine/listener.h"

namespace pypto {
namespace {

void check_index(const Value* index, const Value& container, int64_t axis) {
  if (index == nullptr || !index->is_integer()) {
    reject(Older::Type, Newer::InvalidType,
           {"an index must be an integer, not ", index != nullptr ? describe(*index) : "None"});
  }
  if (!index->is_constant()) return;
  const int64_t extent = container.type.shape[axis];
  if (index->integer < 0 && is_signed(index->dtype())) {
    reject(Older::Type, Newer::InvalidVal, {"the index ", index->integer, " is negative"},
           {"indices do not wrap round: the last one here is ", extent - 1});
  }
  if (extent != kDynamic && (index->integer < 0 || index->integer >= extent)) {
    reject(Older::Type, Newer::OutOfRange,
           {"the index ", static_cast<uint64_t>(index->integer), " is outside axis ", axis, " of ",
            describe(container)});
  }
}

bool is_int64_zero(const Value* value) {
  return value->is_constant() && value->dtype() == DType::Int64 && value->integer == 0;
}

// By the rules of scalar code, as on the device: a stride of 1 is not multiplied in, so it does not
// widen its index.
Value* flat_offset(Builder& builder, const Type& type, const Args& indices) {
  Value* sum = nullptr;
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    int64_t stride = 1;
    for (size_t inner = axis + 1; inner < indices.size(); ++inner)
      stride = far_mul(stride, type.shape[inner]);
    Value* term =
        stride == 1 ? indices[axis] : builder.call("scalar.mul", {indices[axis], builder.integer(stride)});
    if (sum == nullptr) sum = term;
    else if (is_int64_zero(sum)) sum = builder.convert(term, DType::Int64);
    else if (is_int64_zero(term)) sum = builder.convert(sum, DType::Int64);
    else sum = builder.call("scalar.add", {sum, term});
  }
  return builder.convert(sum, DType::Int64);
}

bool can_be(const Type& chosen, const Type& parameter) {
  return chosen.kind == parameter.kind && chosen.dtype == parameter.dtype &&
         std::ranges::equal(chosen.shape, parameter.shape,
                            [](int64_t a, int64_t b) { return a == kDynamic || a == b; });
}

Value* checked_container(Call& call) {
  if (!call[0]->is(Kind::Tile) && !call[0]->is(Kind::Tensor)) {
    reject(Older::Type, Newer::InvalidType,
           {"only a Tensor or a Vec tile has elements, not ", describe(*call[0])});
  }
  return call[0];
}

void bind_get(Call& call) {
  lower_element_access(call, "simt.load", checked_container(call), {call.builder.guard},
                       {call.args.begin() + 1, call.args.end()});
}

void bind_set(Call& call) {
  Value* container = checked_container(call);
  call.convert(1, container->dtype());
  lower_element_access(call, "simt.store", container, {call[1]}, {call.args.begin() + 2, call.args.end()});
}

Access range_access(const Exec& x, Use use, int64_t lowest, int64_t highest) {
  const int64_t size = width(x.dtype(0));
  const int64_t first = far_mul(lowest, size);
  return x.access(use, 0, {first, far_mul(highest, size) - first + size});
}

uint32_t lanes_out_of_range(const Exec& x, uint32_t lanes) {
  uint32_t outside = 0;
  for_each_lane(lanes, [&](int lane) {
    const int64_t offset = x.integers(1)[lane];
    if (!x.fits(range_access(x, Use::Reads, offset, offset))) outside |= 1U << lane;
  });
  return outside;
}

std::array<int64_t, kWarpSize> indices_along(const Exec& x, int64_t axis) {
  const size_t arg = x.step->arg_count - x.type(0).rank() + axis;
  std::array<int64_t, kWarpSize> indices;
  const DType dtype = x.dtype(arg);
  if (width(dtype) == 8) std::copy_n(x.integers(arg), kWarpSize, indices.begin());
  else if (dtype == DType::UInt32) std::copy_n(&x.as<uint32_t>(arg), kWarpSize, indices.begin());
  else if (dtype == DType::Int32) std::copy_n(&x.as<int32_t>(arg), kWarpSize, indices.begin());
  else conversion_kernel(dtype, DType::Int64)(indices.data(), x.cell(arg), nullptr, nullptr, kWarpSize);
  return indices;
}

// "block 0, thread 5 reads tile `t` at [0, 64]"
std::string describe_access(const Exec& x, Use use, int lane) {
  std::vector<int64_t> indices;
  for (int64_t axis = 0; axis < x.type(0).rank(); ++axis) indices.push_back(indices_along(x, axis)[lane]);
  const char* verb = use == Use::Reads ? " reads " : (use == Use::Writes ? " writes " : " updates ");
  return cat({x.who(lane), verb, x.name_of(0), " at ", std::span<const int64_t>(indices)});
}

constexpr const char* kMoreThreads = "a block often has more threads than there are elements";

void fault_if_out_of_range(const Exec& x, Use use, uint32_t lanes) {
  const uint32_t outside = lanes_out_of_range(x, lanes);
  // A tensor that was passed as None has a message of its own.
  if (outside == 0 || x.capacity(x.access(use, 0, {})) == 0) return;
  const int lane = __builtin_ctz(outside);
  x.fault(out_of_bounds(x.type(0).space),
          {describe_access(x, use, lane), ", outside its shape ", std::span<const int64_t>(x.type(0).shape),
           x.value(0).is(Kind::Tile) ? " and outside UB" : " and outside its storage"},
          {"test the index first: ", kMoreThreads}, lane);
}

[[gnu::cold]] void report_outside(const Exec& x, Use use, uint32_t lanes, std::span<const int64_t> shape,
                                  int64_t axis, uint32_t outside) {
  if (!x.sanitizing()) fault_if_out_of_range(x, use, lanes);
  const int lane = __builtin_ctz(outside);
  const FindingCode code = out_of_bounds(x.type(0).space);
  const char* which =
      std::ranges::equal(shape, x.type(0).shape) ? ", outside its shape " : ", outside its valid shape ";
  x.listener->found({.code = std::string(code.name),
                     .message = cat({describe_access(x, use, lane), which, shape}),
                     .help = cat({"test the index along dim", axis, " first: ", kMoreThreads}),
                     .parties = {{x.instr().location, x.who(lane), x.warp * kWarpSize + lane}},
                     .count = static_cast<uint64_t>(__builtin_popcount(outside)),
                     .kind = code.kind,
                     .axis = static_cast<int>(axis)});
}

// The lanes whose index along the axis is negative, or not below `extent`.
uint32_t lanes_outside(const Exec& x, int64_t axis, int64_t extent) {
  const size_t arg = x.step->arg_count - x.type(0).rank() + axis;
  const Value& index = x.value(arg);
  if (extent <= 0) return ~0U;
  if (index.is_constant()) return index.integer >= 0 && index.integer < extent ? 0 : ~0U;
  const int64_t size = width(index.dtype());
  if (size == 4 && extent <= INT32_MAX)
    return warp_kernels().outside32(&x.as<int32_t>(arg), static_cast<int32_t>(extent));
  return warp_kernels().outside64(size == 8 ? x.integers(arg) : indices_along(x, axis).data(), extent);
}

// `access` comes as the hull of the elements: if the lowest and the highest are inside, so are all. But
// listeners are told of each lane.
Byte* touch_scattered(Exec& x, Access& access, uint32_t lanes, int64_t lowest) {
  if (x.listener == nullptr) return x.touch(access);
  Exec quiet = x;
  quiet.listener = nullptr;
  const int64_t distance = far_add(access.start, access.span.offset);
  Byte* const buffer = quiet.touch(access) - distance;
  const int64_t size = width(x.dtype(0));
  alignas(64) std::array<int64_t, kWarpSize> offsets;
  std::array<Byte, kWarpSize> active;
  warp_kernels().list_rows(offsets.data(), active.data(), x.integers(1), lowest, size, lanes);
  access.span.bytes = size;
  access.span.rows = kWarpSize;
  access.span.row_offsets = offsets.data();
  access.span.row_active = active.data();
  return x.listener->accessing(x, access, buffer) + distance;
}

template <class T>
void gather_as(Byte* values, const Elements& elements, uint32_t lanes) {
  const auto fetch = [=](int lane) { store(values, lane, load<T>(elements.of<T>(lane))); };
  if (lanes != ~0U) return for_each_lane(lanes, fetch);
#pragma GCC unroll 8
  for (int lane = 0; lane < kWarpSize; ++lane) fetch(lane);
}

template <class T>
void scatter(Byte* values, const Elements& elements, uint32_t lanes) {
  for_each_lane(lanes, [=](int lane) { store(elements.of<T>(lane), 0, load<T>(values, lane)); });
}

// By the logarithm of the width.
constexpr std::array kGathers{gather_as<uint8_t>, gather_as<uint16_t>, gather_as<uint32_t>,
                              gather_as<uint64_t>};
constexpr std::array kScatters{scatter<uint8_t>, scatter<uint16_t>, scatter<uint32_t>, scatter<uint64_t>};

void load_lanes(Exec& x, uint32_t lanes) {
  lanes = lanes_to_run(x, Use::Reads, lanes);
  if (lanes == 0) return;
  const int64_t size = width(x.dtype(0));
  Byte* const values = x.result();
  const Elements elements = touch_elements(x, Use::Reads, lanes);
  if (elements.run != 0) std::memcpy(values, elements.lowest, size * elements.run);
  else gather(values, elements, size, lanes);
}

// Lanes that Python would not have evaluated: they neither fault nor are reported to listeners.
void load_discarded(const Exec& x, uint32_t lanes) {
  const uint32_t outside = lanes_out_of_range(x, lanes);
  const int64_t size = width(x.dtype(0));
  for_each_lane(outside, [&](int lane) { std::memset(x.result() + lane * size, 0, size); });
  Exec quiet = x;
  quiet.listener = nullptr;
  load_lanes(quiet, lanes & ~outside);
}

void run_load(Exec& x) {
  const uint32_t evaluated = x.has(2) ? x.active & true_lanes(x.cell(2)) : x.active;
  load_lanes(x, evaluated);
  if (evaluated != x.active) load_discarded(x, x.active & ~evaluated);
  if (x.dtype(0) != DType::Bool) return;
  for (Byte& flag : std::span(x.result(), kWarpSize)) flag = flag != 0 ? 1 : 0;
}

void run_store(Exec& x) {
  const uint32_t lanes = lanes_to_run(x, Use::Writes, x.active);
  if (lanes == 0) return;
  const int64_t size = width(x.dtype(0));
  const Elements elements = touch_elements(x, Use::Writes, lanes);
  if (elements.run != 0) std::memcpy(elements.lowest, x.cell(2), size * elements.run);
  else kScatters[__builtin_ctzll(size)](x.cell(2), elements, lanes);
}

constexpr Takes kTileOrTensor = Takes::Tile | Takes::Tensor;
constexpr Param kIndices = steers("indices", Takes::Scalar).variadic();

constexpr OpDef kOps[] = {
    thread_record("simt.element.get", "", {anything("container"), anything("indices").variadic()},
                  Trait::Internal | Trait::Yields, bind_get),
    thread_record("simt.element.set", "",
                  {anything("container"), scalar("value"), anything("indices").variadic()}, Trait::Internal,
                  bind_set),
    // The number of the parameter that a container is; `number_chosen_containers` replaces it.
    thread_record(
        "simt.which", "", {ignores("container", kTileOrTensor)}, kInternalValue,
        [](Call& call) { call.result(Type::scalar(DType::Int64)); }, [](Exec&) {}),
    {.name = "simt.load",
     .domain = Domain::Threads,
     .params = {reads("container", kTileOrTensor), integer("offset"),
                steers("guard", Takes::Scalar).optional(), kIndices},
     .traits = Trait::Internal | Trait::Yields,
     .flow = Flow::Lanewise,
     .bind = [](Call& call) { call.result(Type::scalar(call.dtype(0))); },
     .run = run_load},
    {.name = "simt.store",
     .domain = Domain::Threads,
     .params = {writes("container", kTileOrTensor), integer("offset"), scalar("value"), kIndices},
     .traits = Trait::Internal,
     .flow = Flow::Lanewise,
     .run = run_store},
};

const OpFamily kFamily{"simt", "Elements", kOps};

}  // namespace

void lower_element_access(Call& call, std::string_view op, Value* container, const Args& operands,
                          const Args& indices) {
  const Type& type = container->type;
  if (std::ssize(indices) != type.rank()) {
    reject(indices.size() == 1 ? Older::Syntax : Older::Type, Newer::InvalidShape,
           {describe(*container), " needs ", type.rank(), type.rank() == 1 ? " index" : " indices", ", not ",
            indices.size()});
  }
  for (int64_t axis = 0; axis < type.rank(); ++axis) check_index(indices[axis], *container, axis);
  lower_for_each_choice(call, container, [&](Value* parameter) {
    Args args{parameter, flat_offset(call.builder, parameter->type, indices)};
    args.insert(args.end(), operands.begin(), operands.end());
    args.insert(args.end(), indices.begin(), indices.end());
    return call.builder.call(op, args);
  });
}

void lower_for_each_choice(Call& call, Value* container, const std::function<Value*(Value*)>& access) {
  Builder& builder = call.builder;
  const auto yield = [&](Value* result) { call.yield(result != nullptr ? Args{result} : Args{}); };
  if (container->role == Role::Parameter) return yield(access(container));

  const Emitted chosen(builder, builder.call("simt.which", {container}));
  const Args& parameters = builder.function().parameters;
  Value* joined = nullptr;
  for (int64_t number = 0; number < std::ssize(parameters); ++number) {
    if (!can_be(container->type, parameters[number]->type)) continue;
    builder.enter(builder.add_if(chosen == number));
    if (Value* result = access(parameters[number])) {
      if (joined == nullptr) joined = builder.variable(result->type);
      builder.assign(joined, result);
    }
    builder.leave();
  }
  yield(joined != nullptr ? builder.call("copy", {joined}) : nullptr);
}

void gather(Byte* values, const Elements& elements, int64_t size, uint32_t lanes) {
  kGathers[__builtin_ctzll(size)](values, elements, lanes);
}

void check_axes(const Exec& x, Use use, uint32_t lanes) {
  const bool is_tile = x.value(0).is(Kind::Tile);
  const std::array<int64_t, 2> valid =
      is_tile ? std::array{x.tile(0).rows, x.tile(0).cols} : std::array<int64_t, 2>{};
  const std::span<const int64_t> shape = is_tile ? std::span<const int64_t>(valid) : x.type(0).shape;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (const uint32_t outside = lanes & lanes_outside(x, axis, shape[axis]); outside != 0)
      report_outside(x, use, lanes, shape, axis, outside);
  }
}

uint32_t lanes_to_run(const Exec& x, Use use, uint32_t lanes) {
  if (!x.sanitizing()) return lanes;
  uint32_t left_out = 0;
  for (int64_t axis = 0; axis < x.type(0).rank(); ++axis) {
    const std::array<int64_t, kWarpSize> indices = indices_along(x, axis);
    for_each_lane(lanes_out_of_range(x, lanes), [&](int lane) {
      left_out |= indices[lane] < 0 || indices[lane] >= x.type(0).shape[axis] ? 1U << lane : 0;
    });
  }
  if (left_out != 0) check_axes(x, use, left_out);
  return lanes & ~left_out;
}

Elements touch_elements(Exec& x, Use use, uint32_t lanes) {
  const int64_t* offsets = x.integers(1);
  const OffsetRange range = warp_kernels().survey(offsets, lanes);
  if (x.checking()) check_axes(x, use, lanes);
  const int64_t size = width(x.dtype(0));
  const int64_t run = range.is_one_run ? range.highest - range.lowest + 1 : 0;
  Access access = x.access(use, 0, {});
  access.is_atomic = use == Use::Updates;
  Span& span = access.span;
  span.offset = far_mul(range.lowest, size);
  try {
    if (run != 0) {
      span.bytes = span.pitch = size;
      span.rows = run;
      return {x.touch(access), range.lowest, offsets, run, range.highest};
    }
    span.bytes = far_mul(range.highest, size) - span.offset + size;
    return {touch_scattered(x, access, lanes, range.lowest), range.lowest, offsets, 0, range.highest};
  } catch (const Fault&) {
    fault_if_out_of_range(x, use, lanes);  // which can name the thread
    throw;
  }
}

}  // namespace pypto
