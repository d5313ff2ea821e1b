// The few instructions that most register arithmetic is lowered to. Each enum lists the arguments of
// one, in order. An omitted mask enables every lane, an omitted register is zeros, and a result may be
// the same register as an operand.
//
// Not lowered, and run as they are: vf.mull, vf.addc, vf.subc and vf.unsqueeze, and the internal
// vf.compress(src, mask), vf.look_up(table, indices) and vf.count_bins(old, src, mask, bins, kind).
#pragma once

#include <array>

#include "machine/cells.h"
#include "numeric/cast.h"
#include "numeric/shuffles.h"

namespace pypto::vf {

// vf.lanes: active ? instr.lanes(A, B, C) : Old. Each operand is a scalar of the kernel's dtype, or a
// register whose bytes are read in that dtype. A predicate gives a mask, clear where not active.
// Unless `Plain` is true, the control word applies: see `controlled` in saturation.h.
struct Lanes {
  enum : uint8_t { A, B, C, Mask, Old, Function, Type, Plain };
};

// vf.blend: active ? On : Off, as raw lanes of the result's width. Without a mask it is a copy.
struct Blend {
  enum : uint8_t { On, Off, Mask, Type };
};

// vf.broadcast: active ? value : Old. The value is `Source`, a scalar of the result's dtype, or the
// constant `Lane` of that register. A 4-bit dtype has a byte for a lane.
struct Broadcast {
  enum : uint8_t { Source, Lane, Mask, Old, Type };
};

// vf.iota: lane i is First + i * Step, both constants. Its plan is those bytes, as `RegisterBytes`.
struct Iota {
  enum : uint8_t { First, Step, Type };
};
using RegisterBytes = std::array<Byte, kRegisterBytes>;

// vf.zip and vf.unzip: the two results of the kernels of those names, on lanes of the constant `Width`.
struct Zip {
  enum : uint8_t { A, B, Width, FirstType, SecondType };
};

// vf.reduce: the `reduce_kernel` of `Operation`, a pl.ReduceMode, over the active lanes. The result is in
// lane 0, followed for an extreme by its first active lane (0 if none), or with `PerBlock` in lanes
// 0 to 7. The other lanes are 0. FP16 results obey the control word.
struct Reduce {
  enum : uint8_t { Source, Mask, Operation, PerBlock };
};

// vf.convert: `cast_of` applied to one value in each slot, or to two if one side has 4 bits. Its plan
// is the `Placement` of the narrower side. A slot is 0 unless the mask has the bit of the first source
// byte that it reads. `Mode` is a `Rounding`, and `Saturate` is omitted where the control word decides.
struct Convert {
  enum : uint8_t { Source, Mask, Type, Layout, Mode, Saturate };
};
Cast cast_of(const Instr& convert, const ControlState& control);

}  // namespace pypto::vf
