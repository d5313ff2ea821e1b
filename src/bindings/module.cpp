// Puts the module together from the other files' parts, and converts what several of them return.
#include <algorithm>

#include "bindings/bindings.h"

namespace pypto {
namespace {

struct Part {
  void (*define)(nb::module_&);
  int rank;
};

std::vector<Part>& parts() {
  static std::vector<Part> all;
  return all;
}

}  // namespace

Bindings::Bindings(void (*define)(nb::module_&), int rank) { parts().push_back({define, rank}); }

nb::list location_to_python(const Module& module, LocationId location) {
  nb::list frames;
  for (; location != LocationId::Unknown; location = module.at(location).caller) {
    const Location& place = module.at(location);
    nb::object file = nb::steal(PyUnicode_DecodeFSDefault(place.file.c_str()));
    frames.append(nb::make_tuple(file, place.line, place.column, place.function));
  }
  return frames;
}

nb::tuple finding_to_python(const Module& module, const Finding& finding) {
  constexpr const char* kSeverities[] = {"note", "warning", "error"};
  nb::list parties;
  for (const Party& party : finding.parties)
    parties.append(nb::make_tuple(party.label, location_to_python(module, party.location), party.thread));
  return nb::make_tuple(finding.code, kSeverities[static_cast<size_t>(finding.severity)], finding.message,
                        finding.help, parties, finding.count, finding.kind, finding.axis, finding.variant);
}

nb::list findings_to_python(const Module& module, const std::vector<Finding>& findings) {
  nb::list list;
  for (const Finding& finding : findings) list.append(finding_to_python(module, finding));
  return list;
}

}  // namespace pypto

NB_MODULE(_core, module) {
  nanobind::set_leak_warnings(false);
  nanobind::exception<pypto::InternalError> internal_error(module, "InternalError", PyExc_RuntimeError);
  std::ranges::stable_sort(pypto::parts(), {}, &pypto::Part::rank);
  for (const auto& part : pypto::parts()) part.define(module);
}
