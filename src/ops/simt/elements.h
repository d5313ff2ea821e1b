// How threads name and reach elements: what loads, stores and atomics share.
#pragma once

#include <functional>

#include "numeric/warps.h"
#include "ops/simt/lowering.h"

namespace pypto {

// Lowers the call to `op` with the arguments (container, offset, operands..., indices...). A container
// that threads may have chosen at run time gives one such instruction for each parameter that it can be.
void lower_element_access(Call& call, std::string_view op, Value* container, const Args& operands,
                          const Args& indices);

// Lowers the call to `access` on whichever parameter a container is. Each thread may have chosen another.
void lower_for_each_choice(Call& call, Value* container, const std::function<Value*(Value*)>& access);

// The elements that some lanes of a warp have touched.
struct Elements {
  Byte* lowest;  // the one with the lowest offset
  int64_t lowest_offset;
  const int64_t* offsets;
  int64_t run;  // how many there are, if they are those of the first lanes and follow each other; else 0
  int64_t highest_offset = 0;

  template <class T>
  Byte* of(int lane) const {
    return lowest + (offsets[lane] - lowest_offset) * int64_t{sizeof(T)};
  }
};

// Copies the lanes' elements, of `size` bytes, to their places in `values`.
void gather(Byte* values, const Elements& elements, int64_t size, uint32_t lanes);

// Reports an index outside its axis. The device checks none: one past a row's end lands in the next row.
void check_axes(const Exec& x, Use use, uint32_t lanes);

// Under the sanitizer, it reports and leaves out the lanes whose indices would make the access fault.
uint32_t lanes_to_run(const Exec& x, Use use, uint32_t lanes);

// `lanes` must not be empty. An atomic is `Use::Updates`.
Elements touch_elements(Exec& x, Use use, uint32_t lanes);

}  // namespace pypto
