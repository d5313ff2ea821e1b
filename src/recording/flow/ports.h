// What one execution of an instruction read and wrote. Addresses and sizes count bits.
#pragma once

#include "check/footprint.h"
#include "recording/flow/facts.h"

namespace pypto::recording {

using check::Range;

// In a frame, each cell starts a page of its own.
constexpr int64_t kPageBits = 8 * kRegisterBytes;

enum class Area : uint8_t {
  None,    // a constant, or an integer that is not followed
  Global,  // by the address that the host had
  Buffer,  // of the block, by `buffer_index`
  Cells,   // of the core, by frame
  Fields,  // the same frames by plain address, for records and tile descriptors, which have other names
  Queue,   // the arguments of the core's commands that the program has run ahead of
  Guards,  // by frame: what each branch was last decided by
};

// The frames of a core. The warps of a SIMT function share the one of their parameters.
enum FrameNumber : uint8_t { kProgramFrame, kBodyFrame, kFirstWarpFrame };
constexpr int32_t kSharedScalars = kSpaceCount;

struct Space {
  Area area = Area::None;
  int32_t index = 0;

  bool operator==(const Space&) const = default;
};

// One operand's cell, or one access through it. An update is two ports.
struct Port {
  static constexpr size_t kNoOperand = SIZE_MAX;

  bool is_memory() const { return space.area == Area::Global || space.area == Area::Buffer; }
  bool is_data() const { return use == Use::Reads; }
  Kind kind() const { return value->type.kind; }
  int64_t row_bits() const { return size / rows; }
  // Calls `visit(range, offset)` for each range of addresses, with the position of its start in the port.
  template <class Visit>
  void for_each_range(const Visit& visit) const {
    int64_t offset = 0;
    for (const Range range : ranges) {
      visit(range, offset);
      offset += range.size();
    }
  }
  int64_t address_of(int64_t position) const {
    for (const Range range : ranges) {
      if (position < range.size()) return range.first + position;
      position -= range.size();
    }
    return -1;
  }

  Space space;
  Use use = Use::Reads;  // Reads, Steers or Writes
  DType dtype = DType::UInt8;
  bool is_indexed = false;  // its rows lie anywhere
  bool is_mask = false;     // it steers with a bit for each element
  uint32_t lanes = 1;       // of a warp's access: those that have a row
  size_t operand = kNoOperand;
  const Value* value = nullptr;
  int64_t argument = 0;  // of GM: the launch's, and the byte at which its storage starts
  int64_t origin = 0;
  int64_t size = 0;
  int64_t rows = 1;  // in a SIMT function a scalar has one for each lane
  std::vector<Range> ranges;
  Byte* data = nullptr;     // of the first range, while the instruction runs; null if only the flow matters
  std::vector<Byte> bytes;  // of the ranges end to end: before the instruction, or after if it writes them
};

}  // namespace pypto::recording
