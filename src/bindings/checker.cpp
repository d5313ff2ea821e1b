// Checking mode and seeded schedules.
#include "check/checker.h"

#include <nanobind/stl/unique_ptr.h>

#include "bindings/bindings.h"
#include "machine/schedule.h"

namespace pypto {
namespace {

nb::list findings_of(const check::Checker& checker, const Executable& executable) {
  return findings_to_python(executable.module(), checker.findings());
}

void define(nb::module_& module) {
  nb::class_<check::Checker, Listener>(module, "Checker")
      .def("findings", findings_of)
      .def_prop_ro("finished_blocks", &check::Checker::finished_blocks);
  module.def("make_checker", [](bool notes, bool numerics, bool sanitizer) {
    return check::make_checker({notes, numerics, sanitizer});
  });
  module.def("schedule_setter", schedule_setter);
}

const Bindings kBindings{define};

}  // namespace
}  // namespace pypto
