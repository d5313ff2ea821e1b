// Copies of rows between the caches and memory.
#pragma once

#include "numeric/isa.h"
#include "support/bytes.h"

namespace pypto {

struct StreamingKernels {
  // Writes whole lines without reading them first.
  void (*copy_rows)(Byte* to, int64_t to_pitch, const Byte* from, int64_t from_pitch, int64_t rows,
                    int64_t bytes);
  // Lets other threads see what this one has written past the caches.
  void (*publish)();
  // Through the caches. The source of a load, or the target of a store, may have to come from memory.
  void (*copy_cached_rows)(Byte* to, int64_t to_pitch, const Byte* from, int64_t from_pitch, int64_t rows,
                           int64_t bytes, bool is_load);
};

inline const StreamingKernels& streaming_kernels() { return PerIsa<StreamingKernels>::active(); }

}  // namespace pypto
