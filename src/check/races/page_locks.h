// Blocks on several threads lock the pages of GM's shadow that they touch. A writer keeps them until the
// bytes are stored, so that memory and shadow always agree on who wrote last.
#pragma once

#include "check/races/global_memory.h"

namespace pypto::check {

// Those that one core holds.
class PageLocks {
 public:
  bool any() const { return !held_.empty(); }
  // It must hold none.
  void lock(const Access& access, const GlobalMemory::View& view, Launch& launch);
  void unlock() {
    for (Page* page : held_) page->is_locked.store(false, std::memory_order_release);
    held_.clear();
  }

 private:
  void lock(Page& page, Launch& launch);

  std::vector<Page*> held_;
  std::vector<int64_t> wanted_;
};

}  // namespace pypto::check
