#include "bindings/scalars.h"

#include <cstring>

#include "bindings/calls.h"
#include "ir/constants.h"
#include "machine/float_environment.h"

namespace pypto {
namespace {

uint64_t float_bits(double value, DType dtype) {
  const FloatEnvironment standard;
  return encoded({.type = Type::scalar(dtype), .real = value});
}

// Nothing if it fits in the dtype's width neither with a sign nor without.
std::optional<ScalarBits> integer_bits(nb::handle integer, DType dtype) {
  int overflow = 0;
  const int64_t value = PyLong_AsLongLongAndOverflow(integer.ptr(), &overflow);
  const bool is_negative = overflow == 0 && value < 0;
  const uint64_t word = overflow == 0 ? value : PyLong_AsUnsignedLongLong(integer.ptr());
  if (overflow != 0 && PyErr_Occurred() != nullptr) {
    PyErr_Clear();
    return std::nullopt;
  }
  const uint64_t from_sign_bit = (is_negative ? ~word : word) >> (bits(dtype) - 1);
  if (from_sign_bit > (is_negative ? 0 : 1)) return std::nullopt;
  return ScalarBits{word, is_signed(dtype) ? from_sign_bit != 0 : is_negative};
}

[[noreturn]] void refuse_integer(Text subject, nb::handle integer, DType dtype) {
  constexpr int64_t kMostBitsShown = 128;
  const auto length = nb::cast<int64_t>(integer.attr("bit_length")());
  raise_error(
      "InvalidArgument",
      {cat(subject), dtype, ", but ", length <= kMostBitsShown ? text_of(integer) : "its value",
       " does not fit in ", bits(dtype), " bits; ", bits(dtype) < 64 ? "declare a wider dtype, or " : "",
       "to wrap it on purpose, pass it % 2**", bits(dtype)});
}

// Nothing if the item is of the wrong type.
std::optional<uint64_t> item_bits(nb::handle item, const RecordField& field) {
  if (PyNumber_Check(item.ptr()) == 0) return std::nullopt;
  try {
    if (field.dtype == DType::Bool) return static_cast<bool>(nb::bool_(item)) ? 1 : 0;
    if (is_float(field.dtype))
      return float_bits(PyFloat_AsDouble(checked(PyNumber_Float, item.ptr()).ptr()), field.dtype);
    const nb::object integer = checked(PyNumber_Index, item.ptr());
    if (const std::optional<ScalarBits> fitted = integer_bits(integer, field.dtype)) return fitted->bits;
    refuse_integer({"the tiling field `", field.name.c_str(), "` is "}, integer, field.dtype);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError) && !error.matches(PyExc_OverflowError)) throw;
    return std::nullopt;
  }
}

void check_sequence(nb::handle value, const char* field, int64_t length) {
  const bool is_text = nb::isinstance<nb::str>(value) || nb::isinstance<nb::bytes>(value);
  const int64_t given = is_text || PySequence_Check(value.ptr()) == 0 ? -1 : PyObject_Length(value.ptr());
  if (given < 0) {
    PyErr_Clear();
    raise_error("InvalidType",
                {"the tiling field `", field, "` needs a sequence of ", length, ", not ", repr_of(value)});
  }
  if (given != length)
    raise_error("InvalidShape", {"the tiling field `", field, "` needs ", length, " items, not ", given});
}

}  // namespace

ScalarBits scalar_bits(nb::handle given, DType dtype, std::string_view parameter) {
  PyTypeObject& needed = is_float(dtype) ? PyFloat_Type : (is_integer(dtype) ? PyLong_Type : PyBool_Type);
  if (PyObject_TypeCheck(given.ptr(), &needed) == 0) {
    const std::string name = text_of(nb::handle(reinterpret_cast<PyObject*>(&needed)).attr("__name__"));
    raise_error("InvalidType", {"`", parameter, "` is declared ", dtype, ", so it needs a Python ", name,
                                ", not ", type_name_of(given), "; write ", name, "(...)"});
  }
  if (is_float(dtype)) return {float_bits(PyFloat_AsDouble(given.ptr()), dtype)};
  const std::optional<ScalarBits> fitted = integer_bits(given, dtype);
  if (!fitted) refuse_integer({"`", parameter, "` is declared "}, given, dtype);
  return *fitted;
}

void pack_field(nb::handle instance, const RecordField& field, Byte* record) {
  const nb::object value = nb::getattr(instance, field.name, nb::handle());
  if (!value.is_valid())
    raise_error("InvalidType", {"the tiling argument has no field `", field.name.c_str(), "`"});
  if (field.length) check_sequence(value, field.name.c_str(), *field.length);
  for (int64_t index = 0; index < field.length.value_or(1); ++index) {
    const nb::object item =
        field.length ? checked(PyObject_GetItem, value.ptr(), nb::int_(index).ptr()) : value;
    const std::optional<uint64_t> word = item_bits(item, field);
    if (!word) {
      raise_error("InvalidType", {"the tiling field `", field.name.c_str(), "` is ", field.dtype,
                                  ", so it cannot take ", repr_of(item)});
    }
    std::memcpy(record + field.offset + index * width(field.dtype), &*word, width(field.dtype));
  }
}

}  // namespace pypto
