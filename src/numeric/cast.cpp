#include "numeric/cast.h"

#include "numeric/isa.h"

namespace pypto {

void cast_array(const Cast& cast, void* out, const void* in, int64_t count) {
  PerIsa<CastKernels>::active().convert(cast, out, in, count);
}

}  // namespace pypto
