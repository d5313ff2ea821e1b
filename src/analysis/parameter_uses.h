// What a kernel may do with each of its parameters, on any path and through any view or copy of it.
#pragma once

#include "ir/module.h"

namespace pypto {

struct ParameterUse {
  // Of a Tensor or Ptr.
  bool is_read = false;     // other than by an atomic update
  bool is_written = false;  // atomically too
  bool is_stored = false;   // written other than by a thread's atomic
  bool has_own_strides = false;
  bool lists_tensors = false;
  bool writes_listed = false;  // any of those tensors
  const Instr* writer = nullptr;
  bool has_more_writers = false;
  DTypeSet dtypes;  // of the parameter and its views

  // Of a scalar: an instruction that computes with it, and does not just pass its bits on.
  const Instr* arithmetic = nullptr;
};

// By all its programs, or by `only` one.
std::vector<ParameterUse> parameter_uses(const Module& module, const Function* only = nullptr);

}  // namespace pypto
