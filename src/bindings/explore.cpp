// What launches have reached, and the search for sizes.
#include <nanobind/stl/function.h>
#include <nanobind/stl/unique_ptr.h>

#include "bindings/bindings.h"
#include "explore/shrink.h"
#include "reach/tally.h"

namespace pypto {
namespace {

using explore::Search;
using reach::Observations;

// {(subject, location's number): events}
nb::dict events_of(const reach::Tally& tally) {
  std::map<std::pair<reach::Subject, LocationId>, unsigned> merged;
  for (const reach::Entry& entry : tally.entries()) merged[{entry.subject, entry.location}] |= entry.events;
  nb::dict events;
  for (const auto& [key, bits] : merged)
    events[nb::make_tuple(key.first, static_cast<uint32_t>(key.second))] = bits;
  return events;
}

void define_reach(nb::module_& module) {
  nb::enum_<reach::Subject>(module, "Subject")
      .value("INSTRUCTION", reach::Subject::Instruction)
      .value("BRANCH", reach::Subject::Branch)
      .value("LOOP", reach::Subject::Loop)
      .value("GROUP", reach::Subject::Group);
  nb::enum_<reach::Event>(module, "Event", nb::is_arithmetic())
      .value("RAN", reach::kRan)
      .value("ENTERED", reach::kEntered)
      .value("SKIPPED", reach::kSkipped)
      .value("REPEATED", reach::kRepeated)
      .value("EXHAUSTED", reach::kExhausted);
  nb::class_<reach::Tally>(module, "Tally")
      .def(nb::init<const Executable&>(), nb::keep_alive<1, 2>())
      .def(
          "listener", [](reach::Tally& self) -> std::unique_ptr<Listener> { return self.listener(); },
          nb::keep_alive<0, 1>())
      .def("events", events_of);
  module.def("frames_at", [](const Executable& executable, uint32_t location) {
    return location_to_python(executable.module(), static_cast<LocationId>(location));
  });
  nb::class_<Observations>(module, "Observations")
      .def(nb::init<>())
      .def_ro("most_trips", &Observations::most_trips)
      .def("probe", reach::make_probe, nb::keep_alive<0, 1>())
      .def("add", [](Observations& self, uint64_t site, bool divides, int64_t left, int64_t right) {
        self.at(site, divides ? reach::Relation::Division : reach::Relation::Comparison).add(left, right);
      });
}

void define_explore(nb::module_& module) {
  define_reach(module);
  nb::enum_<explore::Outcome>(module, "Outcome")
      .value("PASSED", explore::Outcome::Passed)
      .value("DISCARDED", explore::Outcome::Discarded)
      .value("FAILED", explore::Outcome::Failed);
  nb::class_<explore::Domain>(module, "Domain")
      .def(nb::init<int64_t, int64_t, int64_t, std::vector<int64_t>, bool>());
  nb::class_<Search>(module, "Search")
      .def(nb::init<explore::Domains, uint64_t>())
      .def("next", &Search::next)
      // It takes the sites and widths out of `seen`.
      .def("tell", [](Search& self, explore::Point point, explore::Outcome outcome,
                      Observations& seen) { self.tell({std::move(point), outcome, std::move(seen)}); })
      .def("shrink", explore::shrink);
}

const Bindings kBindings{define_explore};

}  // namespace
}  // namespace pypto
