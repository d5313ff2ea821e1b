// Tests the Python values that a variant was compiled from, at each launch (_frontend/guards.py).
#include <algorithm>
#include <array>
#include <bit>

#include "bindings/bindings.h"

namespace pypto {
namespace {

// Values that are nested deeper, as a list that holds itself is, count as different.
constexpr int kMaxDepth = 1000;

nb::handle method_type;

bool is_same(PyObject* a, PyObject* b, int depth);

bool have_same_entries(PyObject* a, PyObject* b, int depth) {
  if (PyDict_Size(a) != PyDict_Size(b)) return false;
  Py_ssize_t in_a = 0;
  Py_ssize_t in_b = 0;
  std::array<PyObject*, 2> keys{};
  std::array<PyObject*, 2> values{};
  while (PyDict_Next(a, &in_a, keys.data(), values.data()) != 0 &&
         PyDict_Next(b, &in_b, &keys[1], &values[1]) != 0) {
    if (!is_same(keys[0], keys[1], depth + 1) || !is_same(values[0], values[1], depth + 1)) return false;
  }
  return true;
}

// Of two lists or tuples.
bool have_same_items(PyObject* a, PyObject* b, int depth) {
  const auto item = [](PyObject* items, Py_ssize_t i) {
    return PyTuple_Check(items) ? NB_TUPLE_GET_ITEM(items, i) : NB_LIST_GET_ITEM(items, i);
  };
  if (Py_SIZE(a) != Py_SIZE(b)) return false;
  for (Py_ssize_t i = 0; i < Py_SIZE(a); ++i) {
    if (!is_same(item(a, i), item(b, i), depth + 1)) return false;
  }
  return true;
}

// Unlike `==`, it tells 0.0 from -0.0 and 1 from True, takes a NaN for itself, and runs no Python code.
bool is_same(PyObject* a, PyObject* b, int depth) {
  if (a == b) return true;
  if (Py_TYPE(a) != Py_TYPE(b) || depth > kMaxDepth) return false;
  if (PyFloat_Check(a))
    return std::bit_cast<uint64_t>(PyFloat_AsDouble(a)) == std::bit_cast<uint64_t>(PyFloat_AsDouble(b));
  if (PyTuple_Check(a) || PyList_CheckExact(a)) return have_same_items(a, b, depth);
  if (PyDict_CheckExact(a)) return have_same_entries(a, b, depth);
  if (nb::handle(a).type().is(method_type))
    return nb::getattr(a, "__self__").is(nb::getattr(b, "__self__")) &&
           nb::getattr(a, "__func__").is(nb::getattr(b, "__func__"));
  const bool has_exact_equality = PyLong_CheckExact(a) || PyUnicode_CheckExact(a) || PyBytes_CheckExact(a) ||
                                  PyRange_Check(a) || PyCFunction_Check(a);
  return has_exact_equality && PyObject_RichCompareBool(a, b, Py_EQ) == 1;
}

// A guard is (read, arguments, expected). Without `read`, its one argument is a list or a dict, and
// `expected` a copy of that.
bool holds(PyObject* guard) {
  PyObject* read = NB_TUPLE_GET_ITEM(guard, 0);
  PyObject* arguments = NB_TUPLE_GET_ITEM(guard, 1);
  PyObject* expected = NB_TUPLE_GET_ITEM(guard, 2);
  if (read == Py_None) {
    PyObject* container = NB_TUPLE_GET_ITEM(arguments, 0);
    return PyDict_Check(container) ? have_same_entries(container, expected, 0)
                                   : have_same_items(container, expected, 0);
  }
  const nb::object found = nb::steal(PyObject_Call(read, arguments, nullptr));
  if (found.is_valid()) return is_same(found.ptr(), expected, 0);
  if (PyErr_ExceptionMatches(PyExc_Exception) == 0) throw nb::python_error();
  PyErr_Clear();
  return false;
}

void define_guards(nb::module_& module) {
  method_type = nb::object(nb::module_::import_("types").attr("MethodType")).release();
  module.def(
      "is_same", [](nb::handle a, nb::handle b) { return is_same(a.ptr(), b.ptr(), 0); }, nb::arg().none(),
      nb::arg().none());
  module.def("guards_hold", [](const nb::tuple& guards) {
    for (const nb::handle guard : guards) {
      if (!holds(guard.ptr())) return false;
    }
    return true;
  });
}

const Bindings kBindings{define_guards};

}  // namespace
}  // namespace pypto
