// Compiled kernels and their launch.
#include "bindings/arguments.h"
#include "bindings/calls.h"
#include "bindings/settings.h"
#include "runtime/running_launch.h"
#include "support/switches.h"

namespace pypto {
namespace {

class PythonHost final : public Host {
 public:
  void poll() override {
    const Gil gil(*this);
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  }

  void request(const std::shared_ptr<MachineCode>& code, bool only_if_cached,
               std::optional<Duration> patience) override {
    const Gil gil(*this);
    if (!code->request) submit(code, only_if_cached);
    if (!code->request) return;
    const nb::object seconds =
        patience ? nb::float_(std::chrono::duration<double>(*patience).count()) : nb::object(nb::none());
    call_method(*static_cast<nb::object*>(code->request.get()), nb::str("wait"), seconds);
  }

  // The GIL is free meanwhile, except in the calls above.
  void run(RunningLaunch& launch) {
    thread_ = PyEval_SaveThread();
    std::exception_ptr failure;
    try {
      launch.run();
    } catch (...) {
      failure = std::current_exception();
    }
    take_gil();
    if (failure) std::rethrow_exception(failure);
  }

 private:
  struct Gil {
    explicit Gil(PythonHost& host) { host.take_gil(); }
    Gil(const Gil&) = delete;
    Gil& operator=(const Gil&) = delete;
    ~Gil() { PyEval_SaveThread(); }
  };

  void take_gil() {
    unless_exiting([&] { PyEval_RestoreThread(thread_); });
  }

  static void submit(const std::shared_ptr<MachineCode>& code, bool only_if_cached) {
    const nb::object deliver = nb::cpp_function([weak = std::weak_ptr(code)](uintptr_t address) {
      if (const auto code = weak.lock())
        code->entry.store(reinterpret_cast<void*>(address),
                          std::memory_order_release);  // NOLINT(performance-no-int-to-ptr)
    });
    const nb::object jit = checked(PyImport_ImportModule, "pypto_pro._jit");
    nb::object request =
        call_method(jit, nb::str("request"), nb::str(code->text.c_str()), nb::bool_(only_if_cached), deliver);
    // Another thread may have made one meanwhile, which must live on: it owns the code's memory.
    if (request.is_none() || code->request) return;
    // Python owns every Executable, so this is destroyed with the GIL held.
    code->request = std::make_shared<nb::object>(request);
    code->text.clear();
    code->text.shrink_to_fit();
  }

  PyThreadState* thread_ = nullptr;
};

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
    host.run(running);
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
