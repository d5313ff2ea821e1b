// Calls into Python that are cheap, and safe at exit.
#pragma once

#include <unistd.h>

#include "bindings/bindings.h"

namespace pypto {

// At exit, Python ends a daemon thread that asks for the GIL by unwinding it, which in our frames would
// abort the process. So the thread stays here instead.
template <class CallOfPython>
auto unless_exiting(const CallOfPython& call) {
  try {
    return call();
  } catch (...) {
    for (;;) pause();
  }
}

// Takes the new reference that a function of Python's C API returns, or throws what it raised.
template <class Function, class... Args>
nb::object checked(Function function, Args... args) {
  PyObject* result = unless_exiting([&] { return function(args...); });
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

// Never freed, so it can be kept in a static.
inline nb::handle interned(const char* name) { return PyUnicode_InternFromString(name); }

template <class... Args>
nb::object call_method(nb::handle object, nb::handle name, const Args&... args) {
  const std::array<PyObject*, 1 + sizeof...(args)> stack{object.ptr(), args.ptr()...};
  return checked(PyObject_VectorcallMethod, name.ptr(), stack.data(), stack.size(), nullptr);
}

// A method without arguments, or a property, of a class. It is looked up once, which saves a third of a call.
class Member {
 public:
  Member(nb::handle cls, const char* name)
      : descriptor_(nb::getattr(cls, name).release().ptr()),
        is_method_(PyCallable_Check(descriptor_) != 0),
        get_(reinterpret_cast<descrgetfunc>(PyType_GetSlot(Py_TYPE(descriptor_), Py_tp_descr_get))) {}

  nb::object operator()(nb::handle instance) const {
    PyObject* self = instance.ptr();
    return is_method_ ? checked(PyObject_Vectorcall, descriptor_, &self, 1, nullptr)
                      : checked(get_, descriptor_, self, nullptr);
  }

 private:
  PyObject* descriptor_;  // never freed
  bool is_method_;
  descrgetfunc get_;
};

inline std::string text_of(nb::handle object) {
  return nb::cast<std::string>(checked(PyObject_Str, object.ptr()));
}
inline std::string repr_of(nb::handle object) {
  return nb::cast<std::string>(checked(PyObject_Repr, object.ptr()));
}
inline std::string type_name_of(nb::handle object) { return text_of(object.type().attr("__name__")); }

// Raises the class of that name in `pypto_pro._errors`.
[[noreturn]] inline void raise_error(const char* error, Text message) {
  PyErr_SetString(nb::module_::import_("pypto_pro._errors").attr(error).ptr(), cat(message).c_str());
  throw nb::python_error();
}

}  // namespace pypto
