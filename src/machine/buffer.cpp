#include "machine/buffer.h"

#include <algorithm>
#include <bit>
#include <span>
#include <utility>

namespace pypto {
namespace {

constexpr int64_t kPages = 64;
static_assert(std::ranges::all_of(std::span(kSpaces).subspan(1), [](const SpaceInfo& space) {
  return std::has_single_bit(static_cast<uint64_t>(space.bytes));
}));

int page_shift(MemorySpace space) {
  return std::countr_zero(static_cast<uint64_t>(info(space).bytes / kPages));
}

uint64_t pages_below(int64_t page) {
  if (page <= 0) return 0;
  return page >= kPages ? Buffer::kAllPages : (uint64_t{1} << page) - 1;
}

}  // namespace

uint64_t Buffer::pages(MemorySpace space, int64_t first, int64_t end) {
  return pages_below(((end - 1) >> page_shift(space)) + 1) & ~pages_below(first >> page_shift(space));
}

uint64_t Buffer::whole_pages(MemorySpace space, int64_t first, int64_t end) {
  return pages_below(end >> page_shift(space)) & ~pages_below(((first - 1) >> page_shift(space)) + 1);
}

void Buffer::open(MemorySpace space) {
  if (!is_open()) bytes_ = AlignedBytes(info(space).bytes + kBufferSlack);
  page_bytes_ = info(space).bytes / kPages;
  stale_ |= std::exchange(written_, 0);
}

void Buffer::write_zeros(uint64_t pages) {
  stale_ &= ~pages;
  while (pages != 0) {
    const int page = std::countr_zero(pages);
    const int count = std::countr_one(pages >> page);
    std::memset(data() + page * page_bytes_, 0, count * page_bytes_);
    pages &= ~pages_below(page + count);
  }
}

}  // namespace pypto
