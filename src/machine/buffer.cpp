#include "machine/buffer.h"

#include <bit>

#include "machine/spaces.h"

namespace pypto {
namespace {

uint64_t pages_below(int64_t page) {
  if (page <= 0) return 0;
  return page >= 64 ? ~uint64_t{0} : (uint64_t{1} << page) - 1;
}

}  // namespace

void Buffer::open(AlignedBytes recycled, int64_t capacity, int64_t declared) {
  const bool is_new = recycled.data() == nullptr;
  bytes_ = is_new ? AlignedBytes(capacity + kBufferSlack) : std::move(recycled);
  page_bytes_ = capacity / kPages;
  stale_pages_ = is_new ? 0 : pages_touched(0, declared);
}

uint64_t Buffer::pages_touched(int64_t first, int64_t end) const {
  return pages_below(ceil_div(end, page_bytes_)) & ~pages_below(first / page_bytes_);
}

void Buffer::zero_between(int64_t first, int64_t end) {
  const uint64_t due = stale_pages_ & pages_touched(first, end);
  stale_pages_ &= ~due;
  for (uint64_t rest = due; rest != 0;) {
    const int page = std::countr_zero(rest);
    const int count = std::countr_one(rest >> page);
    std::memset(data() + page * page_bytes_, 0, count * page_bytes_);
    rest &= ~pages_below(page + count);
  }
}

void Buffer::before_overwriting(int64_t first, int64_t end) {
  if (!owes_zeros()) return;
  stale_pages_ &= ~(pages_below(end / page_bytes_) & ~pages_below(ceil_div(first, page_bytes_)));
  zero_between(first, end);
}

}  // namespace pypto
