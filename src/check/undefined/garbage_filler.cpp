#include "check/undefined/garbage_filler.h"

#include "machine/launch.h"

namespace pypto::check {
namespace {

class GarbageFiller final : public Listener {
 public:
  explicit GarbageFiller(Byte garbage) : garbage_(garbage) {}

  void block_began(Block& block) override {
    for (size_t index = 0; index < kSpaceCount; ++index) {
      // The second UB takes the place of GM.
      const MemorySpace space = index == 0 ? MemorySpace::Vec : static_cast<MemorySpace>(index);
      if (block.launch.executable.declared_bytes(space) == 0) continue;
      Buffer& buffer = block.late_zeroed(space, index == 0 ? 1 : 0);
      buffer.forgo_zeros(Buffer::kAllPages);
      buffer.note_written(Buffer::kAllPages);
      std::memset(buffer.data(), garbage_, info(space).bytes);
    }
  }

 private:
  Byte garbage_;
};

}  // namespace

std::unique_ptr<Listener> garbage_filler(Byte garbage) { return std::make_unique<GarbageFiller>(garbage); }

}  // namespace pypto::check
