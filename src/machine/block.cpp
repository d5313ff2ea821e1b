#include <algorithm>
#include <utility>

#include "machine/launch.h"
#include "machine/schedule.h"

namespace pypto {
namespace {

// For each thread, so that the next block finds its buffers in this CPU's cache.
std::array<Buffer, kSpaceCount>& spare_buffers() {
  thread_local std::array<Buffer, kSpaceCount> spare;
  return spare;
}

}  // namespace

Block::Block(Launch& launch, int64_t index) : launch(launch), index(index) {
  const Module& module = launch.executable.module();
  if (module.cube_program != nullptr) cores.push_back(std::make_unique<Core>(*this, Side::Cube, 0));
  if (module.vector_program != nullptr) cores.push_back(std::make_unique<Core>(*this, Side::Vector, 0));
  if (module.is_mixed()) cores.push_back(std::make_unique<Core>(*this, Side::Vector, 1));
}

Block::~Block() {
  for (size_t i = 0; i < buffers_.size(); ++i) {
    if (buffers_[i].is_open()) spare_buffers()[i] = std::move(buffers_[i]);
  }
}

void Block::open(MemorySpace space, int64_t subblock) {
  const size_t which = buffer_index(space, subblock);
  buffers_[which] = std::exchange(spare_buffers()[which], {});
  buffers_[which].open(space);
}

Byte* Block::buffer(MemorySpace space, int64_t subblock) {
  Buffer& buffer = late_zeroed(space, subblock);
  buffer.zero(Buffer::kAllPages);
  buffer.note_written(Buffer::pages(space, 0, launch.executable.declared_bytes(space)));
  return buffer.data();
}

bool Block::can_run_ahead() const { return std::ranges::any_of(cores, &Core::can_run_ahead); }

Block::Outcome Block::run(bool impatient) {
  const Outcome outcome = run_cores(impatient);
  for (const auto& core : cores) core->wear_patience();
  return outcome;
}

Block::Outcome Block::run_cores(bool impatient) {
  for (;;) {
    bool moved = false;
    bool spun = false;
    const Schedule::Order order(Schedule::of(launch), std::ssize(cores));
    for (int64_t turn = 0; turn < std::ssize(cores); ++turn) {
      Core* const core = cores[order[turn]].get();
      const uint64_t before = core->progress();
      spun |= core->run() == Core::Outcome::Spun;
      moved |= core->progress() != before;
    }
    if (std::ranges::all_of(cores, &Core::finished)) return Outcome::Finished;
    if (spun) return Outcome::Spun;
    if (moved) continue;
    if (!can_run_ahead() || (!impatient && std::ranges::any_of(cores, &Core::waits_for_grid)))
      return Outcome::Stuck;
    for (const auto& core : cores) {
      if (core->can_run_ahead()) core->run_ahead();
    }
  }
}

}  // namespace pypto
