#include "recording/stores.h"

#include "recording/threads.h"

namespace pypto::recording {
namespace {

struct CommandCount {
  int64_t next = 0;
};

// A pipe runs one command at a time.
struct Numbered {
  struct Command {
    uint64_t serial = UINT64_MAX;
    int64_t number = 0;
  };
  std::array<Command, kPipeCount> on;
};

bool has_tail(const Exec& x) {
  for (size_t arg = 0; x.caller == nullptr && arg < x.step->arg_count; ++arg) {
    if (x.has(arg) && x.value(arg).is(Kind::Tile) && x.type(arg).is_matrix())
      return x.tile(arg).rows < x.type(arg).rows() || x.tile(arg).cols < x.type(arg).cols();
  }
  return false;
}

class StoreLog final : public ReplayListener {
 public:
  Byte* accessing(Exec& x, const Access& access, Byte* buffer) override {
    if (access.space != MemorySpace::DDR || access.use == Use::Reads) return buffer;
    std::vector<Store>& log = logs.get();
    const int64_t block = x.core->block.index;
    const int64_t command = command_number(x);
    const int warp = x.lanes > 1 ? x.warp : -1;
    if (details) {
      log.push_back({occasion_of(x),
                     block,
                     command,
                     sequence_++,
                     {},
                     access.span.bytes,
                     x.lanes > 1 ? lanes_of(access.span) : 0,
                     has_tail(x)});
    } else if (log.empty() || log.back().block != block || log.back().command != command ||
               log.back().occasion.warp != warp) {
      log.push_back({.occasion = {.warp = warp}, .block = block, .command = command});
    }
    const int64_t origin = launch().origin(access.owner);
    check::for_each_range(access, [&](Range range, int64_t /*row*/) {
      log.back().ranges.push_back({origin + range.first, origin + range.end});
    });
    return buffer;
  }

  bool details = false;
  PerThread<std::vector<Store>> logs;

 private:
  void step_began(Exec& x) override {
    if (x.caller == nullptr && x.step->kind == StepKind::Command) command_number(x);
    if (x.step->callee != nullptr && x.step->callee->lanes > 1) ask_for(Detail::Writes, x);
  }

  std::atomic<int64_t> sequence_ = 0;
};

}  // namespace

int64_t command_number(const Exec& command) {
  Numbered::Command& latest = command.core->attachments.get<Numbered>().on[static_cast<size_t>(command.pipe)];
  if (latest.serial != command.serial)
    latest = {command.serial, command.core->block.attachments.get<CommandCount>().next++};
  return latest.number;
}

int Store::lane_of(int64_t row) const {
  uint32_t left = lanes;
  while (left != 0 && row-- > 0) left &= left - 1;
  return left != 0 ? std::countr_zero(left) : 0;
}

Stores find_stores(Replayer& replayer, int launch, bool details) {
  StoreLog log;
  log.details = details;
  Stores stores{{}, replayer.run(launch, log)};
  for (auto& [thread, own] : log.logs.all) {
    const auto added =
        stores.all.insert(stores.all.end(), std::move_iterator(own.begin()), std::move_iterator(own.end()));
    std::ranges::inplace_merge(stores.all, added, {}, &Store::sequence);
  }
  return stores;
}

}  // namespace pypto::recording
