#include "ops/cube/history.h"

#include "machine/core.h"
#include "machine/listener.h"

namespace pypto::cube {
namespace {

constexpr int64_t kGranule = 512;

struct Write {
  int64_t address = -1;
  int64_t pitch = 0;
  LocationId location{};
  std::optional<LocationId> drained;
};

struct History {
  std::array<std::vector<Write>, kSpaceCount> last_writes;  // of each granule
};

std::vector<Write>& last_writes(Exec& x, size_t arg) {
  const MemorySpace space = x.type(arg).space;
  auto& writes = x.core->block.attachments.get<History>().last_writes[static_cast<size_t>(space)];
  writes.resize(info(space).bytes / kGranule);
  return writes;
}

// The last write, if it started where this tile does.
Write* write_of(Exec& x, size_t arg) {
  if (!x.checking()) return nullptr;
  const int64_t address = x.tile(arg).address;
  std::vector<Write>& writes = last_writes(x, arg);
  if (address < 0 || address / kGranule >= std::ssize(writes)) return nullptr;
  Write& write = writes[address / kGranule];
  return write.address == address ? &write : nullptr;
}

// The latest toolchain's default is `compact=1`, under which the valid shape gives the pitch.
void note_default_pitch(const Exec& x, size_t arg, const Strips& strips) {
  if (x.pipe != PipeType::FIX || x.module().tiles[x.tile(arg).declaration].states_compact ||
      whole_boxes(valid(x, arg).lines) == strips.pitch)
    return;
  x.report(Severity::Warning, "portability",
           {"the latest toolchain packs ", x.name_of(arg),
            " by its valid shape, and would read it scrambled here"},
           {"write compact=0 in its TileType"});
}

}  // namespace

void note_written(Exec& x, size_t arg, const Strips& strips) {
  if (!x.checking()) return;
  const int64_t address = x.tile(arg).address;
  const int64_t end = address + strips.count * strips.pitch * strips.block;
  std::vector<Write>& writes = last_writes(x, arg);
  const int64_t last =
      std::min<int64_t>(std::max(end / kGranule, address / kGranule + 1), std::ssize(writes));
  std::fill(writes.begin() + address / kGranule, writes.begin() + last,
            Write{address, strips.pitch, x.instr().location});
}

void check_pitch(Exec& x, size_t arg, const Strips& strips) {
  const Write* write = write_of(x, arg);
  // The first strip lies in the same place under every pitch.
  if (write == nullptr || strips.first_strip + strips.count <= 1) return;
  if (write->pitch == strips.pitch) return note_default_pitch(x, arg, strips);
  const char* lines = x.type(arg).layout == TensorLayout::ZN ? " columns" : " rows";
  x.listener->found(
      {"pitch-mismatch",
       Severity::Error,
       cat({x.name_of(arg), " is read as strips of ", strips.pitch, lines, ", but was written as strips of ",
            write->pitch, ", so its values are scrambled"}),
       "for a tail, declare the Left, Right and Acc tiles with compact=1, and set their valid shapes before "
       "the move and before Acc is read; only the latest toolchain has that as its default",
       {{x.instr().location, cat({"read here, ", x.who()})}, {write->location, "written here"}}});
}

void note_drained(Exec& x, size_t arg) {
  if (Write* write = write_of(x, arg)) write->drained = x.instr().location;
}

void check_accumulation(Exec& x, size_t arg) {
  const Write* write = write_of(x, arg);
  if (write == nullptr || !write->drained) return;
  x.listener->found(
      {"suspicious",
       Severity::Warning,
       cat({"this adds to a sum in ", x.name_of(arg), " that has already been taken out"}),
       "unless a running total is meant, start each result with pl.matmul, which overwrites",
       {{x.instr().location, cat({"added to here, ", x.who()})}, {*write->drained, "taken out here"}}});
}

}  // namespace pypto::cube
