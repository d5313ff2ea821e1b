// The record of one access, as shadow memory keeps it.
#pragma once

#include <cstring>

#include "check/races/clock.h"
#include "ir/module.h"

namespace pypto::check {

// Bytes from `first` up to, but not including, `end`.
struct Range {
  int64_t first = 0;
  int64_t end = 0;

  int64_t size() const { return end - first; }
  bool empty() const { return end <= first; }
  bool contains(const Range& other) const { return first <= other.first && other.end <= end; }
  Range operator&(const Range& other) const {
    return {first > other.first ? first : other.first, end < other.end ? end : other.end};
  }
  Range hull(const Range& other) const {
    return {first < other.first ? first : other.first, end > other.end ? end : other.end};
  }
  bool operator==(const Range&) const = default;
};

enum class Touch : uint8_t {
  Read,
  Write,
  Update,  // reads, then writes
  Atomic,
};

struct Stamp {
  enum Flag : uint8_t {
    kByThread = 1U << 0,
    kLoad = 1U << 1,       // copied from GM into a tile that is no slice
    kWholeTile = 1U << 2,  // by a core that never sets the tile's valid shape
    kDuplicate = 1U << 3,  // stored what an unordered write had already stored
    kContested = 1U << 4,  // an unordered transfer on the same pipe stored something else
    kUnfenced = 1U << 6,   // no `vf.mem_bar` follows this store in its call, or precedes this load
    kGarbage = 1U << 7,    // undefined data in GM; `slot` is its mark
  };

  bool empty() const { return instr == nullptr; }
  bool has(Flag flag) const { return (flags & flag) != 0; }
  bool writes() const { return touch == Touch::Write || touch == Touch::Update; }
  Moment moment() const { return {time, block, agent}; }

  // Neighbouring threads usually touch neighbouring elements. Keeping the thread as a distance from
  // the element's index lets one stamp stand for all of them.
  int thread_at(int64_t address) const { return static_cast<uint16_t>(thread_key + (address >> size_log)); }
  void set_thread(int thread, int64_t address) {
    thread_key = static_cast<uint16_t>(thread - (address >> size_log));
  }

  bool operator==(const Stamp& other) const { return std::memcmp(this, &other, sizeof(Stamp)) == 0; }

  const Instr* instr = nullptr;
  uint32_t time = 0;
  uint16_t block = 0;
  uint16_t thread_key = 0;
  uint16_t container = 0;  // the tile's declaration, or the launch's argument
  uint16_t slot = 0;
  uint8_t agent = 0;
  uint8_t size_log = 0;  // of an element
  Touch touch = Touch::Read;
  uint8_t flags = 0;
};
static_assert(sizeof(Stamp) == 24, "stamps are compared as bytes, so they may have no padding");

}  // namespace pypto::check
