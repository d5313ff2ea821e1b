// Reading a DLPack capsule. NumPy's reader refuses BF16 and FP8, and takes older capsules as read-only.
#include <algorithm>

#include "bindings/arrays.h"
#include "bindings/calls.h"

namespace pypto {
namespace {

struct DLTensor {
  void* data;
  int32_t device_type;
  int32_t device_id;
  int32_t rank;
  uint8_t type_code;
  uint8_t bits;
  uint16_t lanes;
  int64_t* shape;
  int64_t* strides;  // in items; null if dense
  uint64_t byte_offset;
};

// Only the version keeps its place from one major version to the next.
struct DLManagedTensorVersioned {
  uint32_t major;
  uint32_t minor;
  void* manager;
  void* deleter;
  uint64_t flags;
  DLTensor tensor;
};

struct DLPackExchangeApi {
  uint32_t major;
  uint32_t minor;
  std::array<void*, 4> others;
  int (*view)(void* object, DLTensor* tensor);  // may be null
};

constexpr int32_t kCpu = 1;
constexpr uint32_t kMajorVersion = 1;
constexpr uint64_t kReadOnly = 1;
constexpr uint64_t kIsCopied = 2;

bool is_host(int64_t device_type) {
  constexpr int64_t kHostDevices[] = {kCpu, 3, 11};  // the CPU, and the pinned memory of CUDA and ROCm
  return std::ranges::count(kHostDevices, device_type) != 0;
}

std::string format_name(const DLTensor& tensor) {
  constexpr std::string_view kSized[] = {"int", "uint", "float", "handle", "bfloat", "complex"};
  constexpr std::string_view kNamed[] = {
      "bool",           "float8_e3m4",     "float8_e4m3",   "float8_e4m3b11fnuz",
      "float8_e4m3fn",  "float8_e4m3fnuz", "float8_e5m2",   "float8_e5m2fnuz",
      "float8_e8m0fnu", "float6_e2m3fn",   "float6_e3m2fn", "float4_e2m1fn"};
  const size_t code = tensor.type_code;
  std::string name = cat({"DLPack type ", code});
  if (code < std::size(kSized)) name = cat({kSized[code], int{tensor.bits}});
  else if (code - std::size(kSized) < std::size(kNamed)) name = kNamed[code - std::size(kSized)];
  return tensor.lanes == 1 ? name : cat({name, "_x", tensor.lanes});
}

// Older producers know fewer of the protocol's keywords.
nb::object export_capsule(nb::handle array) {
  const nb::object method = array.attr("__dlpack__");
  nb::dict keywords;
  keywords["max_version"] = nb::make_tuple(kMajorVersion, 1);
  keywords["copy"] = false;
  for (const char* newest : {"copy", "max_version"}) {
    try {
      return checked(PyObject_Call, method.ptr(), nb::tuple().ptr(), keywords.ptr());
    } catch (const nb::python_error& error) {
      if (!error.matches(PyExc_TypeError)) throw;
      nb::del(keywords[newest]);
    }
  }
  return checked(PyObject_CallNoArgs, method.ptr());
}

struct Opened {
  DLTensor* tensor;  // valid while the capsule lives
  uint64_t flags = 0;
};

Opened open_capsule(nb::handle capsule, std::string_view parameter) {
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor") != 0)
    return {static_cast<DLTensor*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor"))};
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor_versioned") == 0)
    raise_error("InvalidType", {"the __dlpack__() of `", parameter, "` gave no unused DLPack capsule"});
  auto* managed =
      static_cast<DLManagedTensorVersioned*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor_versioned"));
  if (managed->major != kMajorVersion) {
    raise_error("InvalidType",
                {"`", parameter, "` is exported as DLPack version ", managed->major, ".", managed->minor,
                 ", and only version ", kMajorVersion, " can be read; pass a NumPy array or a torch tensor"});
  }
  return {&managed->tensor, managed->flags};
}

bool is_dense(const DLTensor& tensor) {
  int64_t dense = 1;
  for (int axis = tensor.rank; tensor.strides != nullptr && axis-- > 0; dense *= tensor.shape[axis]) {
    if (tensor.shape[axis] != 1 && tensor.strides[axis] != dense) return false;
  }
  return true;
}

void define_dlpack(nb::module_& module) {
  module.def("set_dlpack_device", [](nb::handle capsule, int32_t type, int32_t index) {
    DLTensor& tensor = *open_capsule(capsule, "capsule").tensor;
    tensor.device_type = type;
    tensor.device_id = index;
  });
}

const Bindings kBindings{define_dlpack};

}  // namespace

std::optional<FirstElement> view_by_exchange(nb::handle tensor, HostArray& array) {
  // A subclass may answer for itself.
  static const nb::handle kPlain = nb::module_::import_("torch").attr("Tensor");
  static const auto kView = [] {
    const nb::object capsule = nb::getattr(kPlain, "__dlpack_c_exchange_api__", nb::none());
    const auto* api = nb::isinstance<nb::capsule>(capsule)
                          ? static_cast<const DLPackExchangeApi*>(nb::borrow<nb::capsule>(capsule).data())
                          : nullptr;
    return api != nullptr && api->major == kMajorVersion ? api->view : nullptr;
  }();
  if (kView == nullptr || !tensor.type().is(kPlain)) return std::nullopt;
  DLTensor view{};
  if (kView(tensor.ptr(), &view) != 0) {
    PyErr_Clear();
    return std::nullopt;
  }
  array.shape.assign(view.shape, view.shape + view.rank);
  array.is_contiguous = is_dense(view);
  return FirstElement{static_cast<Byte*>(view.data) + view.byte_offset, view.device_type == kCpu};
}

std::optional<HostArray> inspect_dlpack(nb::handle given, std::string_view parameter, Borrowed& borrowed) {
  if (!nb::hasattr(given, "__dlpack__")) return std::nullopt;
  if (nb::hasattr(given, "__dlpack_device__") &&
      !is_host(nb::cast<int64_t>(nb::int_(call_method(given, nb::str("__dlpack_device__"))[0]))))
    return std::nullopt;
  try {
    borrowed.capsules.push_back(export_capsule(given));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_BufferError)) throw;
    raise_error(
        "InvalidType",
        {"`", parameter, "` cannot be exported through DLPack without a copy: ", text_of(error.value())});
  }
  const auto [tensor, flags] = open_capsule(borrowed.capsules.back(), parameter);
  if (!is_host(tensor->device_type)) return std::nullopt;
  const int64_t item_bits = int64_t{tensor->bits} * tensor->lanes;
  if (item_bits % 8 != 0) {
    raise_error("InvalidType", {"`", parameter, "` has items of ", item_bits,
                                " bits; pack them into the bytes of a uint8 array"});
  }
  // What a kernel wrote to a copy would be lost.
  HostArray array{.is_writable = (flags & (kReadOnly | kIsCopied)) == 0,
                  .is_contiguous = is_dense(*tensor),
                  .items = &item_format(format_name(*tensor)),
                  .shape = {tensor->shape, tensor->shape + tensor->rank}};
  std::vector<int64_t> strides(array.shape.size());
  int64_t dense = 1;
  for (size_t axis = strides.size(); axis-- > 0; dense *= array.shape[axis]) {
    const int64_t stride = tensor->strides != nullptr ? tensor->strides[axis] : dense;
    strides[axis] = stride * (item_bits / 8);
  }
  array.span(static_cast<Byte*>(tensor->data) + tensor->byte_offset, array.shape, strides, item_bits / 8);
  return array;
}

}  // namespace pypto
