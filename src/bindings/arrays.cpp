#include "bindings/arrays.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "bindings/calls.h"

namespace pypto {
namespace {

// A class of a library that the program may never import.
class OptionalClass {
 public:
  constexpr OptionalClass(const char* module, const char* name) : module_(module), name_(name) {}

  bool has_instance(nb::handle object) {
    if (type_ == nullptr) look_up();
    return type_ != nullptr && PyObject_TypeCheck(object.ptr(), type_) != 0;
  }
  Member member(const char* name) const { return {reinterpret_cast<PyObject*>(type_), name}; }

 private:
  void look_up() {
    PyObject* module = PyDict_GetItemString(PyImport_GetModuleDict(), module_);
    nb::object found = module != nullptr ? nb::getattr(module, name_, nb::none()) : nb::none();
    if (found.is_type()) type_ = reinterpret_cast<PyTypeObject*>(found.release().ptr());
  }

  const char* module_;
  const char* name_;
  PyTypeObject* type_ = nullptr;
};

OptionalClass numpy_array{"numpy", "ndarray"};
OptionalClass torch_tensor{"torch", "Tensor"};

// Null if the items are pointers that Python follows.
const ItemFormat* items_of(const nb::object& dtype) {
  constexpr size_t kMostKnown = 256;  // NumPy makes a new dtype object for each array that it unpickles
  static auto& known = *new std::unordered_map<PyObject*, std::pair<nb::object, const ItemFormat*>>();
  if (const auto found = known.find(dtype.ptr()); found != known.end()) return found->second.second;
  std::string name = text_of(dtype);
  if (name.starts_with("torch.")) name.erase(0, name.find('.') + 1);
  const bool has_objects = nb::getattr(dtype, "hasobject", Py_False).is(Py_True);
  const ItemFormat* items = has_objects ? nullptr : &item_format(name);
  if (known.size() == kMostKnown) known.clear();
  known[dtype.ptr()] = {dtype, items};
  return items;
}

// Asking for no format admits every dtype.
class ExportedBuffer : public Py_buffer {
 public:
  explicit ExportedBuffer(nb::handle array) : Py_buffer{} {
    if (PyObject_GetBuffer(array.ptr(), this, PyBUF_STRIDES) != 0) throw nb::python_error();
  }
  ExportedBuffer(const ExportedBuffer&) = delete;
  ExportedBuffer& operator=(const ExportedBuffer&) = delete;
  ~ExportedBuffer() { PyBuffer_Release(this); }

  std::span<const int64_t> each_axis(const Py_ssize_t* values) const {
    static_assert(sizeof(Py_ssize_t) == sizeof(int64_t));
    return {reinterpret_cast<const int64_t*>(values), static_cast<size_t>(ndim)};
  }
  void span_in(HostArray& array) const { array.span(buf, each_axis(shape), each_axis(strides), itemsize); }
};

std::optional<HostArray> inspect_numpy(nb::handle given) {
  static const Member kDType = numpy_array.member("dtype");
  static const Member kBase = numpy_array.member("base");
  HostArray array{.items = items_of(kDType(given))};
  if (array.items == nullptr) return std::nullopt;
  const ExportedBuffer own(given);
  nb::object owner = nb::borrow(given);
  for (nb::object base = kBase(owner); numpy_array.has_instance(base); base = kBase(owner)) owner = base;
  if (owner.is(given)) own.span_in(array);
  else ExportedBuffer(owner).span_in(array);
  array.offset = static_cast<Byte*>(own.buf) - array.storage;
  array.is_writable = own.readonly == 0;
  array.is_contiguous = PyBuffer_IsContiguous(&own, 'C') != 0;
  array.shape.assign(own.shape, own.shape + own.ndim);
  return array;
}

Byte* address_from(nb::handle number) { return static_cast<Byte*>(PyLong_AsVoidPtr(number.ptr())); }

// The npu stand-in leaves marks on a storage: `owner` if it is host memory under the device's label, and
// `nz_order` if kernels are to see it reordered. Returns whether it has either.
bool follow_marks(nb::handle storage, HostArray& array, Borrowed& borrowed) {
  static const nb::handle kNzOrder = interned("nz_order");
  static const nb::handle kOwner = interned("owner");
  const nb::object marks = checked(PyObject_GenericGetDict, storage.ptr(), nullptr);
  if (PyDict_Size(marks.ptr()) == 0) return false;
  if (const nb::handle order = PyDict_GetItem(marks.ptr(), kNzOrder.ptr())) {
    const nb::object copy =
        call_method(order, nb::str("stage"), storage, nb::int_(array.offset), borrowed.staged);
    array.storage = address_from(copy[0]);
    array.size = nb::cast<int64_t>(copy[1]);
    array.offset = nb::cast<int64_t>(copy[2]);
    return true;
  }
  return PyDict_GetItem(marks.ptr(), kOwner.ptr()) != nullptr;
}

void span_storage(nb::handle storage, const Byte* first, HostArray& array) {
  static const Member kStart(storage.type(), "data_ptr");
  static const Member kBytes(storage.type(), "nbytes");
  array.storage = address_from(kStart(storage));
  array.size = nb::cast<int64_t>(kBytes(storage));
  array.offset = first - array.storage;
}

// Torch may note a change of sign beside the data, where a kernel does not look.
void refuse_lazy_signs(nb::handle tensor, const ItemFormat& items, std::string_view parameter) {
  static const Member kIsNeg = torch_tensor.member("is_neg");
  static const Member kIsConj = torch_tensor.member("is_conj");
  if (kIsNeg(tensor).is(Py_True) || (!items.dtype && kIsConj(tensor).is(Py_True))) {
    raise_error("InvalidArgument",
                {"`", parameter, "` is negated or conjugated by a flag, which a kernel does not see; pass ",
                 parameter, ".resolve_neg().resolve_conj()"});
  }
}

// Python is asked only if torch has a mode or a trace, so that other launches pay almost nothing.
void refuse_tracers() {
  static const auto kSigns = [] {
    const nb::object torch = nb::module_::import_("torch._C");
    const auto sign = [&](const char* name) { return nb::getattr(torch, name).release().ptr(); };
    return std::array{sign("_len_torch_dispatch_stack"), sign("_len_torch_function_stack"),
                      sign("_is_tracing")};
  }();
  const auto is_set = [](PyObject* sign) {
    return PyObject_IsTrue(checked(PyObject_CallNoArgs, sign).ptr()) == 1;
  };
  if (std::ranges::none_of(kSigns, is_set)) return;
  static const nb::handle kRefuse = interned("refuse_if_tracing");
  call_method(checked(PyImport_ImportModule, "pypto_pro.runtime._tracers"), kRefuse);
}

FirstElement view_by_members(nb::handle tensor, HostArray& array) {
  static const Member kDataPtr = torch_tensor.member("data_ptr");
  static const Member kShape = torch_tensor.member("shape");
  static const Member kIsContiguous = torch_tensor.member("is_contiguous");
  static const Member kIsCpu = torch_tensor.member("is_cpu");
  const auto shape = nb::borrow<nb::tuple>(kShape(tensor));
  for (const nb::handle size : shape) array.shape.push_back(nb::cast<int64_t>(size));
  array.is_contiguous = kIsContiguous(tensor).is(Py_True);
  return {address_from(kDataPtr(tensor)), kIsCpu(tensor).is(Py_True)};
}

std::optional<HostArray> inspect_torch(nb::handle tensor, std::string_view parameter, Borrowed& borrowed) {
  static const Member kStorage = torch_tensor.member("untyped_storage");
  static const Member kDType = torch_tensor.member("dtype");
  if (!std::exchange(borrowed.has_torch_tensor, true)) refuse_tracers();
  HostArray array{.items = items_of(kDType(tensor))};
  nb::object storage;
  std::optional<FirstElement> first;
  try {
    storage = kStorage(tensor);
    first = view_by_exchange(tensor, array);
    if (!first) first = view_by_members(tensor, array);
    span_storage(storage, first->address, array);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_RuntimeError)) throw;
    return std::nullopt;  // sparse, nested or fake
  }
  if (std::ranges::count(array.shape, 0) != 0) return HostArray{.items = array.items, .shape = array.shape};
  if (array.storage == nullptr || array.offset < 0) return std::nullopt;
  array.is_on_npu = follow_marks(storage, array, borrowed);
  if (!array.is_on_npu && !first->is_on_cpu) return std::nullopt;
  refuse_lazy_signs(tensor, *array.items, parameter);
  return array;
}

}  // namespace

void HostArray::span(void* first, std::span<const int64_t> sizes, std::span<const int64_t> strides,
                     int64_t item_bytes) {
  offset = 0;
  size = std::ranges::count(sizes, 0) == 0 ? item_bytes : 0;
  for (size_t axis = 0; size != 0 && axis < sizes.size(); ++axis) {
    const int64_t reach = strides[axis] * (sizes[axis] - 1);
    size += std::abs(reach);
    offset -= std::min<int64_t>(reach, 0);
  }
  storage = static_cast<Byte*>(first) - offset;
}

HostArray inspect_storage(nb::handle storage, uint64_t address, Borrowed& borrowed) {
  HostArray array;
  span_storage(storage, address_from(nb::int_(address)), array);
  follow_marks(storage, array, borrowed);
  borrowed.capsules.push_back(nb::borrow(storage));
  return array;
}

std::optional<HostArray> inspect_array(nb::handle given, std::string_view parameter, Borrowed& borrowed) {
  if (numpy_array.has_instance(given)) return inspect_numpy(given);
  if (torch_tensor.has_instance(given)) return inspect_torch(given, parameter, borrowed);
  return inspect_dlpack(given, parameter, borrowed);
}

}  // namespace pypto
