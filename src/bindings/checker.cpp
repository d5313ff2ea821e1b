// Checking mode and seeded schedules.
#include "check/checker.h"

#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/unique_ptr.h>

#include "bindings/bindings.h"
#include "check/cures/sync_log.h"
#include "check/undefined/garbage_filler.h"
#include "check/undefined/storage_marks.h"
#include "machine/schedule.h"

namespace pypto {
namespace {

nb::list findings_of(const check::Checker& checker, const Executable& executable) {
  return findings_to_python(executable.module(), checker.findings());
}

const Byte* at(uintptr_t address) {
  return reinterpret_cast<const Byte*>(address);  // NOLINT(performance-no-int-to-ptr)
}

void define_garbage(nb::module_& module) {
  using check::KnownGarbage;
  nb::class_<KnownGarbage>(module, "KnownGarbage")
      .def(nb::init<>())
      .def("allocated",
           [](KnownGarbage& self, uintptr_t storage, int64_t size) { self.allocated(at(storage), size); })
      .def("written", [](KnownGarbage& self, uintptr_t storage, int64_t first,
                         int64_t end) { self.written(at(storage), {first, end}); })
      .def("forget", [](KnownGarbage& self, uintptr_t storage) { self.forget(at(storage)); })
      .def("take_new", [](KnownGarbage& self) {
        nb::list addresses;
        for (const Byte* storage : self.take_new()) addresses.append(reinterpret_cast<uintptr_t>(storage));
        return addresses;
      });
}

void define_checker(nb::module_& module) {
  define_garbage(module);
  nb::class_<check::Checker, Listener>(module, "Checker")
      .def("findings", findings_of)
      .def(
          "take_along",
          [](check::Checker& self, Listener& other) { self.companion = CountingListener::of(&other); },
          nb::keep_alive<1, 2>())
      .def_prop_ro("sync_log", &check::Checker::sync_log)
      .def_prop_ro("observed_calls", [](const check::Checker& self) { return self.effort().observed_calls; })
      .def_prop_ro("replayed_steps", [](const check::Checker& self) { return self.effort().replayed_steps; })
      .def_prop_ro("thread_visits", [](const check::Checker& self) { return self.effort().thread_visits; })
      .def_prop_ro("finished_blocks", &check::Checker::finished_blocks);
  module.def("make_checker", [](const Executable& executable, bool notes, bool numerics, bool sanitizer,
                                std::shared_ptr<check::KnownGarbage> garbage) {
    return check::make_checker(executable, {notes, numerics, sanitizer}, std::move(garbage));
  });
  module.def("garbage_filler", check::garbage_filler);
  module.def("schedule_setter", schedule_setter);
}

const Bindings kBindings{define_checker};

}  // namespace
}  // namespace pypto
