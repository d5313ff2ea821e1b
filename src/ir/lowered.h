// The instructions of optimised code. No kernel can name them, and only the JIT runs them.
//
// Such code has scalars, registers and masks, and no descriptors. Its variables are phi nodes: only `assign`
// and `copy` name one. It checks nothing, since it runs only after all its guards have held. Only a `command`
// can fault. Each enum lists the arguments of an instruction, in order. Offsets and lengths count bytes.
#pragma once

#include "ir/module.h"
#include "ir/op.h"

namespace pypto::low {

// condition ? a : b. On vectors it works lane by lane.
extern const OpDef kSelect;
// choices[index], or the last if there is no such.
extern const OpDef kPick;
// Whether a * b is within kNear of zero, so that sums of a few such cannot wrap.
extern const OpDef kIsNear;
constexpr int64_t kNear = int64_t{1} << 52;
// A scalar's bits as an INT64, and back.
extern const OpDef kToBits;
extern const OpDef kFromBits;
// The word at a constant offset in `RegionInputs`.
extern const OpDef kInput;
// A scalar from a host address that is always valid, and that does not change while the code runs.
extern const OpDef kReadConstant;

// The code may run only if the condition holds each time that it comes here. The number is that of the
// assumption which it tests.
extern const OpDef kGuard;

// Places. A tile is `Bytes` bytes of UB from `Address`, which is one of the constants in `Candidates`.
extern const OpDef kTile;
struct TileArg {
  enum : uint8_t { Address, Bytes, Candidates };
};
// The storage of an argument of the launch, in host addresses.
extern const OpDef kStorage;
struct StorageArg {
  enum : uint8_t { Address, Bytes, Argument };
};
// Memory of the code's own, at a constant offset.
extern const OpDef kScratch;
// `Rows` runs of `Bytes`, `Pitch` apart, from `Offset` in one of the above. Neither count is 0. Stores to
// it go past the caches if `Streams` is true.
extern const OpDef kRect;
struct RectArg {
  enum : uint8_t { Place, Offset, Pitch, Rows, Bytes, Streams };
};

// Stands for the contents of a rectangle of UB, once the statement whose writes name it has run. A read that
// names it sees nothing else.
extern const OpDef kDefinition;

// From one rectangle to another of the same size. With `Sum`, a dtype, it adds atomically. `Ahead` is the
// distance to bytes that are worth fetching meanwhile.
extern const OpDef kCopy;
struct CopyArg {
  enum : uint8_t { To, From, Defines, Reads, Sum, Ahead };
};

// Of a scalar, a register or a mask, through a tile, scratch memory or a rectangle of GM. The instruction
// spans `Footprint` bytes, of which only the first `Length` matter. `Pattern` and `Unit` are as in
// numeric/distributions.h; with a `Stride` it moves blocks that far apart. A `Mask` leaves out further lanes.
// A mask that is written with a `Unit` gives one bit for each lane of that width.
// `Streams` is `select(condition, alignment, 0)`: if the condition holds, a write goes past the caches.
extern const OpDef kRead;
extern const OpDef kWrite;
struct AccessArg {
  enum : uint8_t {
    Place,
    Offset,
    Length,
    Footprint,
    Definition,
    Pattern,
    Unit,
    Stride,
    Data,
    Second,
    Mask,
    Streams
  };
};
// Of the line at a host address, which may be anything.
extern const OpDef kPrefetch;

// compute control_word {body}: one command of the vector pipe, or several that were fused.
extern const OpDef kCompute;

// The lanes that a count enables, as in `vf.update_mask`: min(count modulo 2^32, lanes).
extern const OpDef kLaneCount;
// A mask of the first `count` lanes of the constant `width`.
extern const OpDef kLeadingMask;
extern const OpDef kZeros;

// Vectors are registers of `Type::count` dense lanes, which may be BOOL. A scalar can stand for one.
// The instruction's lane function, on up to three operands. Without one, it repeats a scalar.
extern const OpDef kApply;
extern const OpDef kConvert;
struct ConvertArg {
  enum : uint8_t { Source, Rounding, Overflow };
};
// The first `count` lanes of a vector, and then a filler.
extern const OpDef kKeepLeading;
// So many of a vector's lanes from the first given, combined into a scalar by the instruction's lane
// function: neighbours first.
extern const OpDef kFold;
// first, first + 1, ...
extern const OpDef kCountUp;

// sweep control_word, rows, cols {body}: the body says what happens to one element.
extern const OpDef kSweep;
struct SweepArg {
  enum : uint8_t { Control, Rows, Cols };
};
// The element of a rectangle that the constant `tiles::Spread` pairs with it. A BOOL is one bit.
extern const OpDef kSweepLoad;
extern const OpDef kSweepStore;
// A scalar plus the element's column.
extern const OpDef kSweepColumn;
// Combine the values of each row, or of each column, by the instruction's lane function, in the device's
// order.
extern const OpDef kReduceRows;
extern const OpDef kReduceColumns;
struct ElementArg {
  enum : uint8_t { Rect, Data, Spread = Data };
};

// Runs the instruction's origin through its precompiled `run`. The arguments are the scalars, registers and
// masks among the origin's, null for its others, and then what its results hold so far.
extern const OpDef kCallBack;

// Runs its origin, a command that cannot wait, on the reference machine. It may read and write all of UB and
// of GM, and may fault. The control word is followed by pairs: an offset in a frame in scratch memory, and
// the word of an operand that goes there.
extern const OpDef kCommand;
// Before a transfer among commands: writes the zeros that a rectangle of UB still owes (machine/buffer.h).
// The flag says that it is about to be written.
extern const OpDef kSettle;

inline bool is_made_by(const Value* value, const OpDef& op) {
  return value != nullptr && value->producer != nullptr && value->producer->op == &op;
}
inline Value* field(const Value* value, size_t arg) { return value->producer->args[arg]; }

// The tile, storage or scratch memory that a place lies in.
inline Value* root_of(Value* place) {
  return is_made_by(place, kRect) ? field(place, RectArg::Place) : place;
}
inline bool is_in_ub(Value* place) { return is_made_by(root_of(place), kTile); }
inline bool is_in_gm(Value* place) { return is_made_by(root_of(place), kStorage); }

// The place that an access or a copy reads, or writes; null if it does not.
Value* place_read_by(const Instr& instr);
Value* place_written_by(const Instr& instr);

// Whether a mask is known to enable just the first few lanes of `width` bytes.
inline bool is_leading(const Value* mask, int64_t width) {
  return is_made_by(mask, kLeadingMask) && field(mask, 1)->integer <= width;
}

}  // namespace pypto::low
