// Thread groups. A group is a compile-time bundle of scalars; those that nothing uses are removed.
#include <bit>

#include "ops/simt/lowering.h"

namespace pypto {
namespace {

constexpr const char* kTag = "ThreadGroup";

enum GroupKind : uint8_t { kBlock = 1, kGrid = 2, kTile = 4, kCoalesced = 8 };
constexpr int kInWarp = kTile | kCoalesced;
constexpr int kAnyGroup = kBlock | kGrid | kInWarp;

// The elements of the Config. Only groups within a warp have the last three.
enum GroupField : uint8_t { kKind, kRank, kSize, kMembers, kMetaRank, kMetaSize };

class Group {
 public:
  // The call's first argument, which must be of one of `kinds`.
  Group(Call& call, int kinds) : builder_(call.builder), value_(*call[0]) {
    if (value_.type.tag != kTag) {
      reject(Older::Type, Newer::InvalidType, {call, " needs a thread group, not ", describe(value_)});
    }
    if (is(kinds)) return;
    constexpr std::string_view kNames[] = {"a thread block", "the grid", "a tiled partition",
                                           "a group of coalesced threads"};
    const std::string_view name = call.op.name.substr(call.op.name.find('.') + 1);
    reject(Older::Unsupported, Newer::NotSupported,
           {name, "() does not apply to ", kNames[std::countr_zero(static_cast<unsigned>(kind()))]});
  }

  bool is(int kinds) const { return (kind() & kinds) != 0; }
  Emitted operator[](GroupField field) const { return {builder_, value_.elements[field]}; }

  // The lane of the member with this rank.
  Emitted lane_of(Emitted rank) const {
    if (is(kTile)) return own_lane(builder_) - (*this)[kRank] + rank;
    return (*this)[kMembers].call("simt.nth_member", rank);
  }

 private:
  int64_t kind() const { return value_.elements[kKind]->integer; }

  Builder& builder_;
  const Value& value_;
};

void yield_group(Call& call, GroupKind kind, Args fields) {
  for (Value*& field : fields) field = Emitted(call.builder, field).at_run_time();
  fields.insert(fields.begin(), call.builder.integer(kind));
  call.yield({call.builder.config(kTag, std::move(fields))});
}

Emitted block_size(Builder& builder) {
  return unsigned_constant(builder, builder.state<ThreadScope>().shape.threads());
}
Emitted grid_value(Builder& builder, std::string_view op) {
  return Emitted(builder, builder.call(op, {})).as(DType::UInt64);
}
Emitted count_lanes(Emitted lanes) { return lanes.call("simt.popcount").as(DType::UInt32); }

void bind_grid(Call& call) {
  Builder& builder = call.builder;
  if (builder.state<ThreadScope>().grid[0] == nullptr) {
    reject(Older::Unsupported, Newer::NotSupported,
           {call, " can only be used in a kernel marked @pl.jit(mode=\"simt\")"},
           {"the blocks that an ordinary kernel starts meet between launches, at pl.system.sync_all()"});
  }
  const Emitted size = block_size(builder);
  yield_group(call, kGrid,
              {grid_value(builder, "simt.block_rank") * size + linear_thread(builder),
               grid_value(builder, "simt.block_count") * size});
}

Emitted integer_operand(Call& call, size_t index) {
  if (!call[index]->is_integer()) {
    reject(Older::Type, Newer::InvalidType,
           {"'", call.op.params[index].spelling(), "' of ", call, " must be an integer, not ",
            describe(*call[index])});
  }
  return Emitted(call.builder, call[index]).as(DType::UInt32);
}

void bind_tiles(Call& call) {
  const Group parent(call, kBlock | kTile);
  const Emitted given = integer_operand(call, 1);
  check_group_width(call, call[1]);
  const Emitted last = (given - 1) & (kWarpSize - 1);
  const Emitted width = last + 1;
  const Emitted rank = parent[kRank] & last;
  const Emitted members = (last.constant(0xFFFFFFFF) >> (last ^ (kWarpSize - 1)))
                          << (own_lane(call.builder) - rank);
  yield_group(call, kTile, {rank, width, members, parent[kRank] / width, parent[kSize] / width});
}

void yield_coalesced(Call& call, Emitted members, Emitted meta_rank, Emitted meta_size) {
  const Emitted below = members & (own_lane_bit(call.builder) - 1);
  yield_group(call, kCoalesced, {count_lanes(below), count_lanes(members), members, meta_rank, meta_size});
}

void bind_coalesced(Call& call) {
  const Emitted active = ballot(call.builder, call.builder.boolean(true));
  yield_coalesced(call, active, active.constant(0), active.constant(1));
}

void bind_binary_partition(Call& call) {
  const Emitted parent = Group(call, kInWarp)[kMembers] & ballot(call.builder, call.builder.boolean(true));
  const Emitted own = Emitted(call.builder, call[1]).as(DType::Bool).as(DType::UInt32);
  const Emitted members = parent & (ballot(call.builder, call[1]) ^ (own - 1));
  const Emitted splits = (members != parent).as(DType::UInt32);
  yield_coalesced(call, members, own & splits, splits + 1);
}

template <GroupField Which>
void bind_field(Call& call) {
  call.yield({Group(call, call.op.variant)[Which]});
}

// The record's `lanes` names the operation that gives the answer.
void bind_query(Call& call) {
  const Group group(call, call.op.variant);
  call.forward(call.op.lanes, {});
}

void bind_grid_query(Call& call) {
  const Group group(call, kGrid);
  call.yield({grid_value(call.builder, call.op.lanes)});
}

void bind_sync(Call& call) {
  const Group group(call, kAnyGroup);
  if (group.is(kBlock)) call.forward("simt.syncthreads", {});
  else if (group.is(kGrid)) call.forward("simt.grid_sync", {call.builder.state<ThreadScope>().cores});
  else call.forward("simt.group_sync", {group[kMembers]});
}

// `Source` gives the rank to read from the thread's rank, the group's size and the control.
template <Emitted (*Source)(Emitted, Emitted, Emitted)>
void bind_group_shuffle(Call& call) {
  const Group group(call, call.op.variant);
  narrow(call, 1);
  const Emitted source = group.lane_of(Source(group[kRank], group[kSize], integer_operand(call, 2)));
  call.forward("simt.shuffle", {call[1], (source & (kWarpSize - 1)).as(DType::Int32)});
}

Emitted indexed(Emitted /*rank*/, Emitted size, Emitted source) { return source % size; }
Emitted below(Emitted rank, Emitted /*size*/, Emitted delta) { return rank - delta.where(delta <= rank); }
Emitted above(Emitted rank, Emitted size, Emitted delta) { return rank + delta.where(delta < size - rank); }
Emitted flipped(Emitted rank, Emitted size, Emitted mask) { return rank ^ mask.where(mask < size); }

void bind_any(Call& call) {
  call.yield({((ballot(call.builder, call[1]) & Group(call, kInWarp)[kMembers]) != 0).as(DType::Int32)});
}

void bind_all(Call& call) {
  const Emitted against = ballot(call.builder, call.builder.call("logical.not", {call[1]}));
  call.yield({((against & Group(call, kInWarp)[kMembers]) == 0).as(DType::Int32)});
}

void bind_ballot(Call& call) {
  const Group group(call, kInWarp);
  const Emitted votes = ballot(call.builder, call[1]) & group[kMembers];
  call.yield({group.is(kTile) ? votes >> (own_lane(call.builder) - group[kRank])
                              : group[kMembers].call("simt.by_rank", votes)});
}

template <uint32_t (*Function)(uint32_t, uint32_t)>
void run_on_members(Exec& x) {
  for_each_lane(x.active, [&](int lane) {
    store(x.result(), lane, Function(load<uint32_t>(x.cell(0), lane), load<uint32_t>(x.cell(1), lane)));
  });
}

uint32_t nth_member(uint32_t members, uint32_t rank) {
  for (; rank > 0 && members != 0; --rank) members &= members - 1;
  return std::countr_zero(members);
}

uint32_t by_rank(uint32_t members, uint32_t lanes) {
  uint32_t ranks = 0;
  int rank = 0;
  for_each_lane(members, [&](int lane) { ranks |= ((lanes >> lane) & 1U) << rank++; });
  return ranks;
}

void check_group_sync(Exec& x) {
  if (!x.checking()) return;
  const int64_t threads =
      block_shape(x.caller->step->callee->function).threads() - int64_t{x.warp} * kWarpSize;
  const uint32_t absent = ~x.active & (threads >= kWarpSize ? ~0U : (1U << threads) - 1);
  for (uint32_t lanes = x.active; lanes != 0; lanes &= lanes - 1) {
    const int lane = std::countr_zero(lanes);
    const uint32_t missing = load<uint32_t>(x.cell(0), lane) & absent;
    if (missing == 0) continue;
    x.report(Severity::Error, "divergent-barrier",
             {"thread ", x.warp * kWarpSize + std::countr_zero(missing),
              " belongs to this group, but does not reach its sync() with the others"},
             {"call it where every member passes"}, lane);
    return;
  }
}

constexpr Param kGroup = anything("group");

constexpr OpDef method(std::string_view name, int kinds, void (*bind)(Call&), std::string_view query = {},
                       Params params = {kGroup}) {
  OpDef op = thread_record(name, "", params, kInternalValue, bind);
  op.variant = kinds;
  op.lanes = query;
  return op;
}

constexpr Params kVoting{kGroup, scalar("predicate")};
constexpr Params shuffling(std::string_view control) { return {kGroup, scalar("value"), scalar(control)}; }

constexpr OpDef kOps[] = {
    thread_record(
        "simt.this_thread_block",
        "The block as a group. Every group has `size()`, `thread_rank()` and `sync()`; this one also has "
        "`thread_index()`, `group_index()` and `group_dim()`.",
        {}, kValue,
        [](Call& call) {
          yield_group(call, kBlock, {linear_thread(call.builder), block_size(call.builder)});
        }),
    thread_record("simt.this_grid",
                  "All threads of a `mode=\"simt\"` kernel as a group, with `block_rank()`, `num_blocks()`, "
                  "`block_index()`, `group_dim()` and `is_valid()`. Its `sync()` needs no more blocks than "
                  "there are Vector cores.",
                  {}, kValue, bind_grid),
    thread_record("simt.tiled_partition",
                  "The group of `size` consecutive ranks of a block or a tile that holds this thread. It has "
                  "`shfl`, `shfl_up`, `shfl_down`, `shfl_xor`, `any`, `all`, `ballot`, `meta_group_rank` and "
                  "`meta_group_size`, all by rank.",
                  {anything("parent"), scalar("size")}, kValue, bind_tiles),
    thread_record("simt.coalesced_threads",
                  "The warp's active lanes as a group, with the methods of a tile except `shfl_xor`.", {},
                  kValue, bind_coalesced),
    thread_record("simt.binary_partition",
                  "Those members of a tile or a coalesced group whose predicate is as true as this thread's.",
                  {anything("parent"), scalar("predicate")}, kValue, bind_binary_partition),

    method("ThreadGroup.size", kAnyGroup, bind_field<kSize>),
    method("ThreadGroup.thread_rank", kAnyGroup, bind_field<kRank>),
    method("ThreadGroup.meta_group_rank", kInWarp, bind_field<kMetaRank>),
    method("ThreadGroup.meta_group_size", kInWarp, bind_field<kMetaSize>),
    method("ThreadGroup.thread_index", kBlock, bind_query, "simt.thread_idx"),
    method("ThreadGroup.group_index", kBlock, bind_query, "simt.block_idx"),
    method("ThreadGroup.block_index", kGrid, bind_query, "simt.block_idx"),
    method("ThreadGroup.group_dim", kBlock | kGrid,
           [](Call& call) {
             call.forward(Group(call, kBlock | kGrid).is(kGrid) ? "simt.grid_dim" : "simt.block_dim", {});
           }),
    method("ThreadGroup.block_rank", kGrid, bind_grid_query, "simt.block_rank"),
    method("ThreadGroup.num_blocks", kGrid, bind_grid_query, "simt.block_count"),
    method("ThreadGroup.is_valid", kGrid,
           [](Call& call) { call.forward("copy", {call.builder.boolean(Group(call, kGrid).is(kGrid))}); }),
    thread_record("ThreadGroup.sync", "", {kGroup}, Trait::Internal, bind_sync),
    method("ThreadGroup.shfl", kInWarp, bind_group_shuffle<indexed>, {}, shuffling("src_rank")),
    method("ThreadGroup.shfl_up", kInWarp, bind_group_shuffle<below>, {}, shuffling("delta")),
    method("ThreadGroup.shfl_down", kInWarp, bind_group_shuffle<above>, {}, shuffling("delta")),
    method("ThreadGroup.shfl_xor", kTile, bind_group_shuffle<flipped>, {}, shuffling("lane_mask")),
    method("ThreadGroup.any", kInWarp, bind_any, {}, kVoting),
    method("ThreadGroup.all", kInWarp, bind_all, {}, kVoting),
    method("ThreadGroup.ballot", kInWarp, bind_ballot, {}, kVoting),

    thread_record("simt.nth_member", "", {scalar("members"), scalar("rank")}, kInternalValue,
                  bind_unsigned_result, run_on_members<nth_member>),
    thread_record("simt.by_rank", "", {scalar("members"), scalar("lanes")}, kInternalValue,
                  bind_unsigned_result, run_on_members<by_rank>),
    thread_record("simt.group_sync", "", {scalar("members")}, Trait::Internal, nullptr, check_group_sync),
    thread_record("simt.grid_sync", "", {scalar("cores")}, Trait::Internal, nullptr, [](Exec&) {}),
};

const OpFamily kFamily{"simt", "Thread groups", kOps};

}  // namespace
}  // namespace pypto
