// Values at run time. Each has a cell at a fixed offset in its function's frame.
//
// A scalar's cell holds it in its own dtype; in a SIMT function, 32 of them, one for each lane. A list
// is its INT64s, a register its 256 bytes, a mask its 32, and a state its `bytes`. References are
// distances, so a frame can be copied as bytes.
#pragma once

#include <algorithm>

#include "ir/module.h"
#include "support/bytes.h"

namespace pypto {

struct Tile {
  int64_t address;
  int64_t rows;  // the valid shape
  int64_t cols;
  uint32_t mutexes;
  int32_t declaration;  // in Module::tiles
  int64_t slot;
  std::array<int16_t, 4> inner{};  // the valid sizes of a convolution tile's further axes

  int64_t extent(size_t axis) const { return axis == 0 ? rows : (axis == 1 ? cols : inner[axis - 2]); }
  void set_valid_shape(std::span<const int64_t> sizes) {
    rows = clamp_far(sizes[0]);
    cols = clamp_far(sizes[1]);
    // A size that does not fit is still too large for L1.
    for (size_t axis = 2; axis < sizes.size(); ++axis)
      inner[axis - 2] = static_cast<int16_t>(std::clamp<int64_t>(sizes[axis], INT16_MIN, INT16_MAX));
  }
};

// Names a descriptor: its own, or a group's.
struct TileCell {
  int64_t distance;
  Tile own;

  Tile& get() { return *reinterpret_cast<Tile*>(reinterpret_cast<Byte*>(&own) + distance); }
  void take(TileCell& other) { *this = {0, other.get()}; }
  void refer_to(Tile& other) { distance = reinterpret_cast<Byte*>(&other) - reinterpret_cast<Byte*>(&own); }
};

// The slots' descriptors follow it.
struct GroupCell {
  int64_t distance;  // to the cursor, which a reinterpreted group shares with the original
  int64_t own_cursor;

  int64_t& cursor() { return (&own_cursor)[distance]; }
  Tile* slots() { return reinterpret_cast<Tile*>(this + 1); }
};

// The record's own bytes follow it.
struct RecordCell {
  int64_t distance;

  Byte* own() { return reinterpret_cast<Byte*>(this + 1); }
  Byte* get() { return own() + distance; }
};

// An address in GM, which is always inside (or beside) the storage of one of the launch's arguments.
struct Pointer {
  int64_t argument;
  int64_t offset;  // in bytes, from the storage's start
};

struct Tensor {
  Pointer start;
  std::array<int64_t, kMaxRank> shape;
  std::array<int64_t, kMaxRank> stride;  // in elements
  bool has_steps;                        // `set_stride` was called
  std::array<int64_t, 2> steps;
};

// The registers of a core that commands capture when they are issued.
struct ControlState {
  static constexpr uint64_t kResetWord = 0x1000000000000008;
  // With bit 48 set FP16 overflows to infinity; see docs/fidelity/registers.md.
  static constexpr uint64_t kLaunchWord = kResetWord | uint64_t{1} << 48;

  uint64_t word = kLaunchWord;
  uint64_t mask_high = ~uint64_t{0};
  uint64_t mask_low = ~uint64_t{0};
};

// Bytes of a cell, for `lanes` of 1 or 32.
int64_t cell_bytes(const Type& type, int lanes);

// Copies the value, not the reference. A scalar comes from one lane and goes to `lanes`.
void copy_cell(const Type& type, Byte* to, Byte* from, int lanes = 1);

// Gives a declared tile or group its first state.
void reset_declared(const Module& module, const Value& value, Byte* cell);

}  // namespace pypto
