#include "check/call_memo.h"

#include <mutex>

#include "machine/launch.h"

namespace pypto::check {
namespace {

// A function whose arguments never repeat must not make memory grow.
constexpr size_t kMostBytes = 1024 * kKiB;

template <class T>
void append(std::string& key, const T& value) {
  key.append(reinterpret_cast<const char*>(&value), sizeof(T));
}

}  // namespace

void CallMemo::make_key(std::string& key, const Exec& call) const {
  key.clear();
  append(key, *call.control);
  if (inputs_.depends_on_block) append(key, std::array{call.core->index, call.core->launch.options.blocks});
  for (const auto [arg, first, end] : inputs_.deciding) {
    const Type& type = call.type(arg);
    if (type.kind == Kind::Tile) {
      const Tile& tile = call.tile(arg);
      append(key, std::array<int64_t, 5>{tile.address, tile.rows, tile.cols, tile.declaration, tile.slot});
    } else if (type.kind == Kind::Record) {
      // Its cell may only refer to an element of an array.
      key.append(reinterpret_cast<const char*>(call.as<RecordCell>(arg).get() + first), end - first);
    } else if (type.has_cell()) {
      const int64_t size = type.kind == Kind::Scalar ? width(type.dtype) : cell_bytes(type, 1);
      key.append(reinterpret_cast<const char*>(call.cell(arg)), size);
      if (type.kind == Kind::Group) append(key, call.as<GroupCell>(arg).cursor());
    }
  }
}

const CallFootprint* CallMemo::find(const std::string& key) const {
  const std::shared_lock lock(mutex_);
  const auto found = footprints_.find(key);
  return found != footprints_.end() ? &found->second : nullptr;
}

bool CallMemo::has_room() const {
  const std::shared_lock lock(mutex_);
  return bytes_ < kMostBytes;
}

void CallMemo::add(const std::string& key, const CallFootprint& footprint) {
  const std::lock_guard lock(mutex_);
  if (!footprints_.emplace(key, footprint).second) return;
  bytes_ += key.size() + (footprint.read.size() + footprint.written.size()) * sizeof(Range);
  for (const Visit& visit : footprint.visits) bytes_ += sizeof(Visit) + visit.ranges.size() * sizeof(Range);
}

}  // namespace pypto::check
