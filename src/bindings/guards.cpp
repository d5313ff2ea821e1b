// Tests the Python values that a variant was compiled from, at each launch (_frontend/guards.py).
#include <algorithm>
#include <array>
#include <bit>

#include "bindings/bindings.h"

namespace pypto {
namespace {

// Values that are nested deeper, as a list that holds itself is, count as different.
constexpr int kMaxDepth = 1000;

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
  const Py_ssize_t size = PySequence_Fast_GET_SIZE(a);
  if (size != PySequence_Fast_GET_SIZE(b)) return false;
  PyObject** left = PySequence_Fast_ITEMS(a);
  PyObject** right = PySequence_Fast_ITEMS(b);
  return std::equal(left, left + size, right) ||
         std::equal(left, left + size, right,
                    [&](PyObject* x, PyObject* y) { return is_same(x, y, depth + 1); });
}

// Unlike `==`, it tells 0.0 from -0.0 and 1 from True, takes a NaN for itself, and runs no Python code.
bool is_same(PyObject* a, PyObject* b, int depth) {
  if (a == b) return true;
  if (Py_TYPE(a) != Py_TYPE(b) || depth > kMaxDepth) return false;
  if (PyFloat_Check(a))
    return std::bit_cast<uint64_t>(PyFloat_AS_DOUBLE(a)) == std::bit_cast<uint64_t>(PyFloat_AS_DOUBLE(b));
  if (PyTuple_Check(a) || PyList_CheckExact(a)) return have_same_items(a, b, depth);
  if (PyDict_CheckExact(a)) return have_same_entries(a, b, depth);
  if (PyMethod_Check(a))
    return PyMethod_GET_SELF(a) == PyMethod_GET_SELF(b) &&
           PyMethod_GET_FUNCTION(a) == PyMethod_GET_FUNCTION(b);
  const bool has_exact_equality = PyLong_CheckExact(a) || PyUnicode_CheckExact(a) || PyBytes_CheckExact(a) ||
                                  PyRange_Check(a) || PyCFunction_Check(a);
  return has_exact_equality && PyObject_RichCompareBool(a, b, Py_EQ) == 1;
}

// A guard is (read, arguments, expected). Without `read`, its one argument is a list or a dict, and
// `expected` a copy of that.
bool holds(PyObject* guard) {
  PyObject* read = PyTuple_GET_ITEM(guard, 0);
  PyObject* arguments = PyTuple_GET_ITEM(guard, 1);
  PyObject* expected = PyTuple_GET_ITEM(guard, 2);
  if (read == Py_None) {
    PyObject* container = PyTuple_GET_ITEM(arguments, 0);
    return PyDict_Check(container) ? have_same_entries(container, expected, 0)
                                   : have_same_items(container, expected, 0);
  }
  const nb::object found = nb::steal(PyObject_Call(read, arguments, nullptr));
  if (found.is_valid()) return is_same(found.ptr(), expected, 0);
  if (PyErr_ExceptionMatches(PyExc_Exception) == 0) throw nb::python_error();
  PyErr_Clear();
  return false;
}

void define(nb::module_& module) {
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

const Bindings kBindings{define};

}  // namespace
}  // namespace pypto
