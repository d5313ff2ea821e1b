// Compiled kernels and their launch.
#include "machine/launch.h"

#include "bindings/arguments.h"
#include "bindings/calls.h"
#include "bindings/settings.h"
#include "jit/translate.h"
#include "support/switches.h"

namespace pypto {
namespace {

class PythonHost final : public Host {
 public:
  void poll() override {
    const Gil gil(*this);
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  }

  void compile(const Compilable& code, bool only_if_cached) override {
    code.native.looked_up = true;
    std::optional<jit::Translation> translation = jit::translate(code);
    const Gil gil(*this);
    nb::object loaded = translation ? load(translation->text, only_if_cached) : nb::none();
    // Another thread may have compiled it meanwhile.
    if ((translation && loaded.is_none() && only_if_cached) || code.native.settled.exchange(true) ||
        loaded.is_none())
      return;
    void* entry = PyLong_AsVoidPtr(loaded.attr("address").ptr());
    code.native.details = translation->details;
    // Python owns every Executable, so this is destroyed with the GIL held.
    code.native.owner = std::make_shared<nb::object>(std::move(loaded));
    code.native.entry.store(entry, std::memory_order_release);
  }

  // The GIL is free meanwhile, except in the calls above.
  void run(Launch& launch) {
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

  static nb::object load(const std::string& text, bool only_if_cached) {
    const nb::object jit = nb::steal(unless_exiting([] { return PyImport_ImportModule("pypto_pro._jit"); }));
    if (!jit.is_valid()) throw nb::python_error();
    PyObject* loaded = unless_exiting([&] {
      return PyObject_CallMethod(jit.ptr(), "load", "sO", text.c_str(), only_if_cached ? Py_True : Py_False);
    });
    if (loaded == nullptr) throw nb::python_error();
    return nb::steal(loaded);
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
  Launch running(executable, arguments.converted, {blocks, host_threads(), chosen_engine(), listener}, host);
  std::optional<Finding> fault;
  try {
    host.run(running);
  } catch (const Fault& thrown) {
    fault = thrown.finding;
  } catch (...) {
    const std::string output = running.output();
    if (!output.empty())
      checked(PyObject_CallOneArg, print.ptr(), nb::bytes(output.data(), output.size()).ptr());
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

void define(nb::module_& module) {
  const nb::class_<Listener> listener(module, "Listener");
  nb::class_<Executable>(module, "Executable")
      .def_prop_ro("has_cube", [](const Executable& self) { return self.program(Side::Cube) != nullptr; })
      .def_prop_ro("has_vector", [](const Executable& self) { return self.program(Side::Vector) != nullptr; })
      .def_prop_ro(
          "remarks",
          [](const Executable& self) { return findings_to_python(self.module(), self.module().remarks); })
      .def_prop_ro("uses", uses_of)
      .def("text", [](const Executable& self) { return to_string(self.module()); })
      .def("launch", launch);
}

const Bindings kBindings{define, -2};

}  // namespace
}  // namespace pypto
