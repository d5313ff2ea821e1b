// What a launch needs of Python while it runs: Ctrl-C, and the compiler.
#pragma once

#include "bindings/calls.h"
#include "runtime/host.h"

namespace pypto {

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
  template <class Work>
  void run(const Work& work) {
    thread_ = PyEval_SaveThread();
    std::exception_ptr failure;
    try {
      work();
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

}  // namespace pypto
