#include "recording/pages.h"

#include <sys/mman.h>

#include <new>

namespace pypto::recording {

HostPages::HostPages(int64_t bytes) {
  constexpr int64_t kHugePage = 2 * kKiB * kKiB;
  const int64_t alignment = bytes >= kHugePage ? kHugePage : 64;
  bytes_.reset(static_cast<Byte*>(std::aligned_alloc(alignment, round_up(bytes, alignment))));
  if (!bytes_) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
  if (bytes >= kHugePage) madvise(data(), bytes, MADV_HUGEPAGE);
#endif
}

}  // namespace pypto::recording
