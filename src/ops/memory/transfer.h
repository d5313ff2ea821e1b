// What transfers between GM and any on-chip buffer share.
//
// `load`, `store` and their `_tile` forms check what holds for every space, scale the offsets, and
// lower to `load.vec`, `load.mat`, `load.nz`, `store.vec`, `store.acc` or `store.nz`, with the
// parameters below.
#pragma once

#include "ops/prelude.h"

namespace pypto {

namespace transfer {
// `order` is never omitted there, and for a tensor of rank 1 it is [0, 0].
enum : uint8_t { kTile, kTensor, kOffsets, kOrder, kAtomic, kRelu, kScale, kPhase };
inline constexpr Param kLoadHint = option<TLoadL2Hint>("l2_cache_mode").optional().keyword();
inline constexpr Param kStoreHint = option<TStoreL2Hint>("l2_cache_mode").optional().keyword();
inline constexpr Params kLoadParams{writes("tile"), reads("tensor", Takes::Tensor), integers("offsets"),
                                    integers("order"), kLoadHint};
inline constexpr Params kStoreParams{reads("tile"),
                                     writes("tensor", Takes::Tensor),
                                     integers("offsets"),
                                     integers("order"),
                                     option<AtomicType>("atomic"),
                                     anything("relu_pre_mode").optional(),
                                     anything("scale").optional(),
                                     option<STPhase>("phase"),
                                     kStoreHint};
}  // namespace transfer

// Whether the tile's columns, not its rows, are consecutive in GM.
bool is_column_form(const Type& tile, const Value& order);

// The GM bytes of `runs` runs of `length` elements: rows, or columns in the column form.
Span gm_span(const Exec& x, int64_t runs, int64_t length, bool column_form);

// The part of `span` that may be touched. The device's allocator pads to 512 bytes and real kernels
// rely on it, so a store that ends in the padding is clipped, with a warning. So is a load that ends up to 2
// MiB past the storage: tuned kernels fetch rows that they never use.
struct Clipped {
  Span whole_rows;
  Span partial_row;  // the one after those, if it starts inside the storage
};
Clipped clip_to_storage(Exec& x, Use use, const Span& span);

// While any of these is set in the control word, every store is atomic.
constexpr uint64_t kAtomicTypeBits = 7U << 6;
// Whether a store combines with what GM holds, by its own option or by the control word.
bool is_atomic(const Exec& x, AtomicType atomic);
const LaneKernel* combiner(const Exec& x, AtomicType atomic);  // with what; null if it does not
const LaneKernel& atomic_sum(DType dtype);
void combine_atomically(const LaneKernel& combine, Byte* to, int64_t to_pitch, const Byte* from,
                        int64_t from_pitch, int64_t rows, int64_t bytes);

// Shorter runs of a store never go past the caches, since too many of their lines would be partial.
constexpr int64_t kLeastStreamedRun = 1024;

// Copies the runs of `span` from or to rows that are `pitch` bytes apart, clipped as above.
void copy_from_gm(Exec& x, const Span& span, Byte* rows, int64_t pitch);
void copy_to_gm(Exec& x, const Span& span, const Byte* rows, int64_t pitch, AtomicType atomic);

}  // namespace pypto
