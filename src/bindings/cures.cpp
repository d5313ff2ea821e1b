// What Python needs to compare launches on different streams, and to put cures into the source.
#include <nanobind/stl/pair.h>

#include <set>

#include "bindings/bindings.h"
#include "check/cures/planner.h"
#include "check/cures/sync_log.h"
#include "machine/code.h"

namespace pypto {
namespace {

using namespace check;

nb::list places_of(const Module& module, std::span<const LocationId> locations) {
  nb::list places;
  for (const LocationId location : locations) places.append(location_to_python(module, location));
  return places;
}

// For each clash, (parameter, name, location, whether it writes) of both parties.
nb::list clashes(const Traffic& own, const Executable& own_kernel, const Traffic& other,
                 const Executable& other_kernel) {
  const auto party = [](const Passage* passage, const Executable& kernel) {
    return nb::make_tuple(passage->parameter, passage->name,
                          location_to_python(kernel.module(), passage->location),
                          passage->touch != Touch::Read);
  };
  nb::list found;
  for (const auto& [first, second] : own.clashes(other))
    found.append(nb::make_tuple(party(first, own_kernel), party(second, other_kernel)));
  return found;
}

void define_log(nb::module_& module) {
  nb::class_<Traffic>(module, "Traffic").def("clashes", clashes);
  nb::class_<Trace>(module, "Trace")
      .def_prop_ro("has_races", &Trace::has_races)
      .def_prop_ro("is_cut", &Trace::is_cut)
      .def_prop_ro("size", &Trace::size)
      .def("files", [](const Trace& self) {
        std::set<std::string> files;
        for (const Location& location : self.module.locations) files.insert(location.file);
        nb::list names;
        for (const std::string& file : files) names.append(nb::bytes(file.data(), file.size()));
        return names;
      });
  nb::class_<SyncLog>(module, "SyncLog")
      .def_rw("is_for_cures", &SyncLog::is_for_cures)
      .def_prop_ro("traffic", [](const SyncLog& self) { return self.traffic; })
      .def_prop_ro("trace", [](const SyncLog& self) { return self.trace; })
      .def("keep_traffic",
           [](SyncLog& self, bool is_exact) { self.traffic = std::make_shared<Traffic>(is_exact); })
      .def("needed", [](const SyncLog& self, const Executable& kernel) {
        return places_of(kernel.module(), self.needed);
      });
}

// For each cure, (kernel, the places of a race that it is for, whether it orders cores). And for each new
// line, in the order of the source, (cure, gap, insertion, the side whose section it needs or None).
nb::tuple plan(Outline& outline, const std::vector<std::shared_ptr<Trace>>& traces) {
  const Plan plan = plan_cures(traces, outline);
  nb::list cures;
  for (const Cure& cure : plan.cures) {
    const SyncCall& call = cure.lines[0].call;
    cures.append(nb::make_tuple(cure.module->name, places_of(*cure.module, cure.parties),
                                call.is_event() || call.kind == SyncCall::Kind::SyncAll));
  }
  nb::list lines;
  for (const auto& [gap, placed] : place(plan.cures)) {
    for (const auto& [cure, line] : placed) {
      const nb::object side = plan.uses[gap].is_shared() ? nb::cast(to_string(line->side)) : nb::none();
      lines.append(nb::make_tuple(cure, gap, Insertion(*line), side));
    }
  }
  return nb::make_tuple(cures, lines);
}

void define_outline(nb::module_& module) {
  nb::class_<Insertion>(module, "Insertion")
      .def_ro("ids", &Insertion::ids)
      .def("spell", [](const Insertion& self, std::string language, std::string registers, std::string turn) {
        return self.spell({std::move(language), std::move(registers), std::move(turn)});
      });
  nb::class_<Statement> statement(module, "Statement");
  nb::enum_<Statement::Kind>(statement, "Kind")
      .value("PLAIN", Statement::Kind::Plain)
      .value("LOOP", Statement::Kind::Loop)
      .value("SECTION", Statement::Kind::Section)
      .value("RETURN", Statement::Kind::Return)
      .value("LEAVES_TRIP", Statement::Kind::LeavesTrip);
  statement.def(nb::init<Statement::Point, Statement::Point, Statement::Kind, bool, bool>());
  nb::class_<Outline>(module, "Outline")
      .def(nb::init<>())
      .def("add_suite",
           [](Outline& self, const nb::bytes& file, int parent, std::vector<Statement> statements,
              const std::vector<bool>& is_open) {
             self.add_suite({file.c_str(), file.size()}, parent, std::move(statements), is_open);
           })
      .def("plan", plan);
}

void define_cures(nb::module_& module) {
  define_log(module);
  define_outline(module);
}

const Bindings kBindings{define_cures};

}  // namespace
}  // namespace pypto
