// The Python module `pypto_pro._core`. Bindings convert arguments, release the GIL and call C++.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "ir/module.h"

namespace pypto {

namespace nb = nanobind;

// One file's part of the module. Defining it at namespace scope adds it; lower ranks go first, so
// that a base class is bound before the classes derived from it.
struct Bindings {
  explicit Bindings(void (*define)(nb::module_&), int rank = 0);
};

// (file, line, column, function) for the place and each helper call that led to it, innermost first.
nb::list location_to_python(const Module& module, LocationId location);

// (code, severity, message, help, [(label, location, thread)], count, kind, axis, variant), from which
// Python makes a `Finding`.
nb::tuple finding_to_python(const Module& module, const Finding& finding);
nb::list findings_to_python(const Module& module, const std::vector<Finding>& findings);

}  // namespace pypto
