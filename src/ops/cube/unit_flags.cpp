#include "ops/cube/unit_flags.h"

#include "machine/core.h"

namespace pypto::cube {
namespace {

static_assert(definition(AccPhase{}).members == definition(STPhase{}).members);

constexpr int64_t kAccBoxBytes = kBoxLines * kAccLineBytes;

struct Box {
  bool is_final = false;
  int64_t round = -1;  // of the release that last changed it
};

struct Boxes {
  std::array<Box, info(MemorySpace::Acc).bytes / kAccBoxBytes> boxes;
  std::array<int64_t, 2> releases{};  // by reads and by products
};

}  // namespace

UnitFlags::UnitFlags(Exec& x, size_t arg, const Strips& strips, size_t phase)
    : x_(x),
      arg_(arg),
      strips_(strips),
      phase_(x.option<AccPhase>(phase)),
      is_product_(x.pipe == PipeType::M) {
  // An access outside the buffer is about to fault, and should not hang instead.
  const Access access = x.access(Use::Reads, arg, strips.span());
  if (phase_ != AccPhase::Unspecified && (!x.fits(access) || strips.bytes() > x.capacity(access)))
    phase_ = AccPhase::Unspecified;
}

template <class Visit>
void UnitFlags::for_each_box(const Visit& visit) const {
  auto& boxes = x_.core->attachments.get<Boxes>().boxes;
  const int64_t address = x_.tile(arg_).address;
  for (int64_t strip = strips_.first_strip; strip < strips_.first_strip + strips_.count; ++strip) {
    for (int64_t line = strips_.first_line & -kBoxLines; line < strips_.first_line + strips_.lines;
         line += kBoxLines)
      visit(boxes[(address + (strip * strips_.pitch + line) * kAccLineBytes) / kAccBoxBytes]);
  }
}

SyncEvent UnitFlags::event(SyncEvent::Action action, bool from_product, int64_t round) const {
  return {action, SyncEvent::Family::UnitFlag,
          static_cast<uint64_t>(2 * x_.core->id + (from_product ? 1 : 0)), round};
}

bool UnitFlags::acquire() const {
  if (phase_ == AccPhase::Unspecified) return true;
  int64_t missing = 0;
  int64_t total = 0;
  int64_t latest = -1;  // a release covers all earlier ones of its pipe
  for_each_box([&](const Box& box) {
    missing += box.is_final == is_product_ ? 1 : 0;
    ++total;
    latest = std::max(latest, box.round);
  });
  if (missing > 0) {
    x_.wait(Scope::Block, {is_product_ ? "a store or move with phase=STPhase.Final to free "
                                       : "a matmul with phase=AccPhase.Final to finalise ",
                           x_.name_of(arg_), " (", missing, " of its ", total, " boxes of 16 x 16 are ",
                           is_product_ ? "still held by an earlier result)" : "not final)"});
    return false;
  }
  if (latest >= 0) x_.signal(event(SyncEvent::Action::Acquire, !is_product_, latest));
  return true;
}

void UnitFlags::release() const {
  if (phase_ != AccPhase::Final) return;
  const int64_t round = x_.core->attachments.get<Boxes>().releases[is_product_ ? 1 : 0]++;
  for_each_box([&](Box& box) { box = {is_product_, round}; });
  x_.signal(event(SyncEvent::Action::Release, is_product_, round));
}

void unlock_if_phased(Call& call, size_t arg, size_t phase) {
  if (call.option<AccPhase>(phase) != AccPhase::Unspecified) call.instr.unlocked |= 1U << arg;
}

}  // namespace pypto::cube
