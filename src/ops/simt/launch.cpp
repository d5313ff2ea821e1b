// Starting a block of threads, and where a thread stands in it.
#include "machine/launch.h"

#include <atomic>
#include <bit>

#include "ops/simt/lowering.h"

namespace pypto {
namespace {

BlockShape checked_shape(const Args& extents, const Function& body) {
  if (extents.empty() || extents.size() > 3) {
    reject(Older::Syntax, Newer::InvalidShape,
           {"a block of threads has one to three dimensions, not ", extents.size()});
  }
  BlockShape shape;
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    const Value* extent = extents[axis];
    if (extent == nullptr || !extent->is_integer() || !extent->is_constant() || extent->integer < 1 ||
        extent->integer > kMaxThreads) {
      reject(Older::Type, Newer::InvalidShape,
             {"a block's dimension must be a compile-time integer in 1..", kMaxThreads, ", not ",
              extent != nullptr ? describe(*extent) : "None"},
             {"start a fixed number of threads, and let those that have no work return"});
    }
    shape.extents[axis] = extent->integer;
  }
  if (shape.threads() > body.max_threads) {
    reject(Older::Type, Newer::OutOfRange,
           {"this starts ", shape.threads(), " threads, but `", body.name,
            "` has max_threads=", body.max_threads},
           {"start fewer, or raise max_threads; the limit is ", kMaxThreads});
  }
  return shape;
}

void check_parameter(Call& call, const Value& parameter) {
  const Type& type = parameter.type;
  if (parameter.is(Kind::Scalar)) return;
  const auto refuse = [&](Newer newer, Text need, Text cure = {}) {
    reject(Older::Type, newer, {"threads cannot take ", describe(parameter), ": ", cat(need)}, cure);
  };
  if (parameter.is(Kind::Tile)) {
    if (type.space != MemorySpace::Vec) refuse(Newer::InvalidType, {"a tile must be in MemorySpace.Vec"});
    if (type.layout != TensorLayout::ND)
      refuse(Newer::InvalidFormat, {"its layout must be ND, not ", type.layout});
    if (parameter.source->source != nullptr) {
      call.builder.remark(Severity::Warning, "portability",
                          {"the device does not support a slice as an argument of threads"},
                          {"pass the whole tile and the slice's offsets"});
    }
  } else if (parameter.is(Kind::Tensor)) {
    if (type.layout != TensorLayout::ND)
      refuse(Newer::InvalidVal, {"its layout must be ND, not ", type.layout});
    if (type.rank() == 0) refuse(Newer::InvalidShape, {"it needs at least one dimension"});
    for (const int64_t extent : type.shape) {
      if (extent != kDynamic) continue;
      refuse(Newer::DynamicShapeUnsupported, {"every dimension must be known at compile time"},
             {"declare the dimension as pl.STATIC, or pass a pl.make_tensor view of a fixed shape"});
    }
  } else {
    refuse(Newer::InvalidVal, {"only scalars, Vec tiles and Tensors can be passed"});
  }
  if (bits(type.dtype) < 8) refuse(Newer::NotSupported, {"its elements must have at least 8 bits"});
}

void bind_begin(Call& call) {
  auto& scope = call.builder.state<ThreadScope>();
  scope.shape = checked_shape(call.args, call.builder.function());
  for (const Value* parameter : call.builder.function().parameters) check_parameter(call, *parameter);
  scope.thread = call.builder.call("simt.linear_thread_idx", {});
}

void bind_begin_grid(Call& call) {
  auto& scope = call.builder.state<ThreadScope>();
  scope.grid = {call[0], call[1], call[2]};
  scope.cores = call[3];
}

void bind_linear_index(Call& call) {
  const auto& scope = call.builder.state<ThreadScope>();
  if (scope.thread != nullptr) return call.yield({scope.thread});
  call.plan(scope.shape);
  bind_unsigned_result(call);
}

void run_linear_index(Exec& x) {
  Byte* const indices = x.result();
  const auto first = static_cast<uint32_t>(x.warp * kWarpSize);
  for (uint32_t lane = 0; lane < kWarpSize; ++lane) store(indices, lane, first + lane);
}

void bind_thread_idx(Call& call) {
  const BlockShape shape = call.builder.state<ThreadScope>().shape;
  std::vector<Value*> position;
  uint64_t below = 1;
  for (const int64_t extent : shape.extents) {
    Emitted index =
        extent == 1 ? unsigned_constant(call.builder, 0).at_run_time() : linear_thread(call.builder);
    if (extent > 1 && below > 1)
      index =
          std::has_single_bit(below) ? index >> std::countr_zero(below) : index / static_cast<int64_t>(below);
    below *= extent;
    if (extent > 1 && static_cast<int64_t>(below) < shape.threads())
      index = std::has_single_bit(static_cast<uint64_t>(extent)) ? index & (extent - 1) : index % extent;
    position.push_back(index);
  }
  call.yield(position);
}

void bind_block_dim(Call& call) {
  std::vector<Value*> extents;
  for (const int64_t extent : call.builder.state<ThreadScope>().shape.extents)
    extents.push_back(unsigned_constant(call.builder, extent).at_run_time());
  call.yield(extents);
}

void bind_block_idx(Call& call) {
  Builder& builder = call.builder;
  const auto grid = builder.state<ThreadScope>().grid;
  const Emitted rank(builder, builder.call("simt.block_rank", {}));
  if (grid[0] == nullptr)
    return call.yield({rank, rank.constant(0).at_run_time(), rank.constant(0).at_run_time()});
  const Emitted columns(builder, grid[0]);
  const Emitted rows(builder, grid[1]);
  const Emitted row = rank / columns;
  call.yield({rank % columns, row % rows, row / rows});
}

void bind_grid_dim(Call& call) {
  const auto grid = call.builder.state<ThreadScope>().grid;
  if (grid[0] != nullptr) return call.yield({grid.begin(), grid.end()});
  const Emitted count(call.builder, call.builder.call("simt.block_count", {}));
  call.yield({count, count.constant(1).at_run_time(), count.constant(1).at_run_time()});
}

constexpr OpDef kOps[] = {
    // The first call in a body, once it has its parameters: the block's dimensions as the user wrote them.
    thread_record("simt.begin", "", {anything("extents").variadic()}, Trait::Internal, bind_begin),
    thread_record("simt.begin_grid", "", {scalar("x"), scalar("y"), scalar("z"), scalar("cores")},
                  Trait::Internal, bind_begin_grid),

    thread_record("simt.thread_idx", "The thread's position in its block: `.x`, `.y` and `.z`, each UINT32.",
                  {}, kValue, bind_thread_idx),
    thread_record("simt.block_dim", "The block's size: `.x`, `.y` and `.z`, each UINT32.", {}, kValue,
                  bind_block_dim),
    thread_record("simt.block_idx",
                  "The block's position in the grid. `.x` is the Vector core's `pl.get_block_idx()`.", {},
                  kValue, bind_block_idx),
    thread_record("simt.grid_dim", "The grid's size. `.x` is the number of Vector cores that run the kernel.",
                  {}, kValue, bind_grid_dim),
    thread_record("simt.linear_thread_idx", "The thread's number in its block, `x` fastest, as UINT32.", {},
                  Trait::Yields, bind_linear_index, run_linear_index),
    thread_record("simt.block_rank", "", {}, kInternalValue, bind_unsigned_result,
                  [](Exec& x) { fill_lanes(x.result(), static_cast<uint32_t>(x.core->index)); }),
    thread_record("simt.block_count", "", {}, kInternalValue, bind_unsigned_result,
                  [](Exec& x) {
                    fill_lanes(x.result(), static_cast<uint32_t>(x.core->launch.core_count(Side::Vector)));
                  }),

    thread_record(
        "simt.syncthreads",
        "Waits for every thread of the block; what they wrote before is then visible to all of them. "
        "Every thread must reach the same call.",
        {}, Trait::None, nullptr, [](Exec&) {}),
    thread_record(
        "simt.threadfence_block",
        "The thread's earlier accesses become visible to its block before its later ones. It does not wait.",
        {}, Trait::None, nullptr, [](Exec&) {}),
    thread_record(
        "simt.threadfence",
        "The thread's earlier accesses become visible to all blocks before its later ones. It does not wait.",
        {}, Trait::None, nullptr, [](Exec&) { std::atomic_thread_fence(std::memory_order_seq_cst); }),
};

const OpFamily kFamily{"simt", "Indices, barriers and fences", kOps};

}  // namespace
}  // namespace pypto
