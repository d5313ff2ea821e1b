// Compiled kernels and their launch.
#include "bindings/arguments.h"
#include "bindings/calls.h"
#include "bindings/python_host.h"
#include "bindings/settings.h"
#include "runtime/running_launch.h"
#include "support/switches.h"

namespace pypto {
namespace {

// Returns None if there is nothing to tell, else (printed bytes, warnings, fault or None). If it raises
// instead, as on Ctrl-C, the printed bytes go to `print` first.
nb::object launch(const Executable& executable, const Arguments& arguments, int64_t blocks,
                  const std::vector<Listener*>& listeners, nb::handle print) {
  const std::unique_ptr<Listener> several = listeners.size() > 1 ? fan_out(listeners) : nullptr;
  Listener* listener = listeners.size() == 1 ? listeners.front() : several.get();

  read_switches();
  PythonHost host;
  RunningLaunch running(executable, arguments.converted,
                        {blocks, host_threads(), chosen_engine(), listener, saturates_fp16()}, host);
  std::optional<Finding> fault;
  try {
    host.run([&] { running.run(); });
  } catch (const Fault& thrown) {
    fault = thrown.finding;
  } catch (...) {
    const std::string output = running.output();
    if (!output.empty()) call_method(print, nb::str("__call__"), nb::bytes(output.data(), output.size()));
    throw;
  }
  const std::string output = running.output();
  if (!fault && output.empty() && running.warnings.empty()) return nb::none();
  const Module& module = executable.module();
  return nb::make_tuple(nb::bytes(output.data(), output.size()), findings_to_python(module, running.warnings),
                        fault ? nb::object(finding_to_python(module, *fault)) : nb::none());
}

nb::list uses_of(const Executable& executable) {
  nb::list uses;
  for (const OpUse& use : executable.module().uses) {
    uses.append(nb::make_tuple(use.op->spelling(),
                               use.dtype ? nb::int_(static_cast<int>(*use.dtype)) : nb::object(nb::none())));
  }
  return uses;
}

// (file, line, function) for each line that has code.
nb::list lines_of(const Executable& executable) {
  const Module& module = executable.module();
  std::set<std::pair<std::string_view, int>> seen;
  nb::list lines;
  for (const Location& place : module.locations) {
    if (place.line <= 0 || !seen.emplace(place.file, place.line).second) continue;
    lines.append(
        nb::make_tuple(nb::steal(PyUnicode_DecodeFSDefault(place.file.c_str())), place.line, place.function));
  }
  return lines;
}

nb::list remarks_to_python(const Module& module, const std::set<opt::Remark>& remarks) {
  nb::list converted;
  for (const opt::Remark& remark : remarks)
    converted.append(nb::make_tuple(location_to_python(module, remark.location), remark.pass, remark.applied,
                                    remark.text));
  return converted;
}

// (IR, remarks, whether it has run) for each version of each region, and then for what is not compiled.
nb::list optimised(const Executable& executable) {
  CompiledKernel& kernel = CompiledKernel::of(executable);
  const std::lock_guard lock(kernel.mutex);
  nb::list versions;
  for (const auto& region : kernel.regions()) {
    for (const auto& version : region->versions())
      versions.append(nb::make_tuple(version->lowered,
                                     remarks_to_python(executable.module(), version->remarks),
                                     version->has_run.load()));
  }
  versions.append(nb::make_tuple("", remarks_to_python(executable.module(), kernel.remarks), true));
  return versions;
}

void define_launch(nb::module_& module) {
  const nb::class_<Listener> listener(module, "Listener");
  nb::class_<Executable>(module, "Executable", nb::dynamic_attr())
      .def_prop_ro("has_cube", [](const Executable& self) { return self.program(Side::Cube) != nullptr; })
      .def_prop_ro("has_vector", [](const Executable& self) { return self.program(Side::Vector) != nullptr; })
      .def_prop_ro(
          "remarks",
          [](const Executable& self) { return findings_to_python(self.module(), self.module().remarks); })
      .def_prop_ro("uses", uses_of)
      .def("lines", lines_of)
      .def("text", [](const Executable& self) { return to_string(self.module()); })
      .def("optimised", optimised)
      .def("launch", launch);
}

const Bindings kBindings{define_launch, -2};

}  // namespace
}  // namespace pypto
