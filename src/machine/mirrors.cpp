#include "machine/mirrors.h"

#include <algorithm>
#include <atomic>
#include <utility>

namespace pypto {
namespace {

constexpr int64_t kUbBytes = info(MemorySpace::Vec).bytes;
constexpr size_t kUsualMirrors = 8;

}  // namespace

bool Mirror::overlaps(const Byte* first, const Byte* end) const {
  return std::less()(static_cast<const Byte*>(gm), end) &&
         std::less()(first, static_cast<const Byte*>(gm + bytes));
}

Mirrors::Mirrors(Buffer& ub) : ub_(ub) { mirrors_.reserve(kUsualMirrors); }

// Streamed stores are weakly ordered.
Mirrors::~Mirrors() { std::atomic_thread_fence(std::memory_order_seq_cst); }

template <class Condition>
void Mirrors::settle_if(const Condition& is_due) {
  for (size_t i = mirrors_.size(); i-- > 0;) {
    Mirror& mirror = mirrors_[i];
    if (!is_due(mirror)) continue;
    std::memcpy(ub_.data() + mirror.address, mirror.gm, mirror.bytes);
    mirror = mirrors_.back();
    mirrors_.pop_back();
  }
}

void Mirrors::settle_between(int64_t first, int64_t end) {
  ub_.before_using(first, end);
  settle_if([&](const Mirror& mirror) { return mirror.overlaps(first, end); });
}

void Mirrors::settle_between(const Byte* first, const Byte* end) {
  settle_if([&](const Mirror& mirror) { return mirror.overlaps(first, end); });
}

void Mirrors::settle_all() {
  ub_.before_using(0, kUbBytes);
  settle_if([](const Mirror&) { return true; });
  for (size_t i = 0; i < outputs_.size(); ++i)
    std::memcpy(ub_.data() + outputs_[i].address, outputs_[i].gm, fillers_[i]->readable);
  has_strayed_ |= !outputs_.empty();
  outputs_.clear();
  std::ranges::fill(windows_, whole(ub_.data()));
}

const Byte* Mirrors::source_of(int64_t first, int64_t end) {
  for (const Mirror& mirror : mirrors_) {
    if (mirror.address <= first && end <= mirror.address + mirror.bytes)
      return mirror.gm + (first - mirror.address);
  }
  settle_between(first, end);
  return ub_.data() + first;
}

void Mirrors::before_overwriting(int64_t first, int64_t end) {
  ub_.before_overwriting(first, end);
  std::erase_if(mirrors_,
                [&](const Mirror& old) { return old.address >= first && old.address + old.bytes <= end; });
  settle_between(first, end);
}

void Mirrors::add(const Mirror& mirror) {
  // A tile's next round usually replaces its last.
  for (Mirror& old : mirrors_) {
    if (old.address != mirror.address || old.bytes != mirror.bytes) continue;
    old = mirror;
    return;
  }
  before_overwriting(mirror.address, mirror.address + mirror.bytes);
  mirrors_.push_back(mirror);
}

const Mirror* Mirrors::stored_by(uint64_t serial) const {
  const auto found = std::ranges::find(mirrors_, serial, &Mirror::store);
  return found != mirrors_.end() ? &*found : nullptr;
}

bool Mirrors::fill_directly(const Mirror& output) {
  const auto clashes = [&](const Mirror& other) {
    return other.overlaps(output.address, output.address + output.bytes) ||
           other.overlaps(output.gm, output.gm + output.bytes);
  };
  if (std::ranges::any_of(outputs_, clashes)) return false;
  // What reaches beyond the output could otherwise be read through a window of its own.
  settle_if([&](const Mirror& old) {
    return old.overlaps(output.gm, output.gm + output.bytes) ||
           (old.overlaps(output.address, output.address + output.bytes) &&
            (old.address < output.address || old.address + old.bytes > output.address + output.bytes));
  });
  outputs_.push_back(output);
  return true;
}

void Mirrors::prepare_for_writing(int64_t address) {
  if (std::ranges::count(outputs_, address, &Mirror::address) == 0) settle_between(address, address + 1);
}

void Mirrors::place(UbWindow& window) {
  const int64_t address = window.address;
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const Mirror& output = outputs_[i];
    if (!output.overlaps(address, address + 1)) continue;
    // Only one tile fills it. Any other view of those bytes strays at once.
    const bool fills = address == output.address && fillers_[i] == nullptr;
    if (fills) fillers_[i] = &window;
    window = {output.gm, output.address, 0, fills ? output.bytes : 0, output.is_streamed ? 1 : 0};
    return;
  }
  int64_t first = 0;
  int64_t end = kUbBytes;
  for (const auto* list : {&mirrors_, &outputs_}) {
    for (const Mirror& mirror : *list) {
      if (mirror.overlaps(address, address + 1)) {
        window = {mirror.gm, mirror.address, mirror.bytes, 0, 0};
        return;
      }
      if (mirror.address > address) end = std::min(end, mirror.address);
      else first = std::max(first, round_up(mirror.address + mirror.bytes, kBlockBytes));
    }
  }
  ub_.before_using(first, end);
  window = {ub_.data() + first, first, end - first, end - first, 0};
}

void Mirrors::open(std::span<UbWindow> windows) {
  windows_ = windows;
  fillers_.assign(outputs_.size(), nullptr);
  for (UbWindow& window : windows) place(window);
}

bool Mirrors::close() {
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (fillers_[i]->readable < outputs_[i].bytes) settle_all();
  }
  for (const Mirror& output : outputs_) add(output);
  outputs_.clear();
  windows_ = {};
  return !std::exchange(has_strayed_, false);
}

}  // namespace pypto
