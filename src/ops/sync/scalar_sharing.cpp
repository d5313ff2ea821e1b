// How scalars reach other cores: the scalar data cache, and the small buffer that a block shares.
#include <bitset>

#include "machine/core.h"
#include "machine/livelock.h"
#include "ops/prelude.h"

namespace pypto {
namespace {

constexpr int64_t kWordBytes = 4;
constexpr int64_t kSharedBytes = 3 * kKiB;

struct SharedScalars {
  std::array<Byte, kSharedBytes> bytes{};
  std::bitset<kSharedBytes> written;
};

void bind_dcci(Call& call) {
  const bool is_tile = call[0]->is(Kind::Tile);
  if (is_tile) call.require_space(0, MemorySpace::Vec);
  if (!call.has(1) || !call[1]->is(Kind::Tuple)) return;
  if (is_tile || std::ssize(call[1]->elements) != call.type(0).rank()) {
    reject(Older::Syntax, Newer::InvalidShape,
           {"'offset' of ", call, " is one integer, or one for each axis of a tensor"});
  }
}

template <bool Stores>
void run_ssbuf(Exec& x) {
  const int64_t offset = x.integer(1);
  const int64_t size = x.type(0).bytes / kWordBytes * kWordBytes;
  if (offset < 0 || offset > kSharedBytes - size) {
    x.fault("out-of-bounds", {"a struct of ", size, " bytes at offset ", offset, " is outside the ",
                              kSharedBytes, " bytes of the shared scalar buffer"});
  }
  if (offset % kWordBytes != 0)
    x.fault("misaligned", {"the offset ", offset, " in the shared scalar buffer is not a multiple of 4"});
  auto& shared = x.core->block.attachments.get<SharedScalars>();
  Byte* record = x.as<RecordCell>(0).get();
  if (Stores && x.core->watchpoint != nullptr)
    x.core->watchpoint->before_writing(shared.bytes.data() + offset, size);
  if constexpr (Stores) std::memcpy(shared.bytes.data() + offset, record, size);
  else std::memcpy(record, shared.bytes.data() + offset, size);

  for (int64_t at = offset; x.checking() && at < offset + size; ++at) {
    if (Stores) shared.written.set(at);
    if (shared.written[at]) continue;
    return x.report(Severity::Error, "uninitialized",
                    {"byte ", at, " of the shared scalar buffer is read before any core has stored it"},
                    {"order the load after the store with set_cross_core and wait_cross_core on PipeType.S"});
  }
}

constexpr OpDef kOps[] = {
    // Host memory is coherent, so this only matters to listeners.
    {.name = "system.dcci",
     .summary =
         "Writes back and invalidates this core's scalar data cache, or the 64-byte line at `offset`. It "
         "orders nothing.",
     .pipe = PipeType::S,
     .params = {ignores("target", Takes::Tensor | Takes::Tile),
                integer("offset").also(Takes::Integers).optional(),
                option("cache_line", CacheLine::ENTIRE_DATA_CACHE).keyword(),
                option("dst", DcciDst::AUTO).keyword()},
     .bind = bind_dcci,
     .run = [](Exec&) {}},
    {.name = "ssbuf_store",
     .summary = "Copies a struct to byte `offset` of the buffer that the cores of a block share.",
     .pipe = PipeType::S,
     .params = {reads("struct_var", Takes::Record), integer("offset")},
     .run = run_ssbuf<true>},
    {.name = "ssbuf_load",
     .summary = "Overwrites a struct from byte `offset` of the buffer that the cores of a block share.",
     .pipe = PipeType::S,
     .params = {updates("struct_var", Takes::Record), integer("offset")},
     .run = run_ssbuf<false>},
};

const OpFamily kFamily{"sync", "Scalars between cores", kOps};

}  // namespace
}  // namespace pypto
