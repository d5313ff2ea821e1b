// Where the bytes of a NumPy array, a torch tensor or a DLPack array are. Nothing links against those
// libraries.
#pragma once

#include "bindings/bindings.h"
#include "bindings/item_format.h"
#include "machine/launch.h"

namespace pypto {

struct HostArray {
  Byte* storage = nullptr;  // the allocation that it is a view of
  int64_t size = 0;
  int64_t offset = 0;  // of the first element
  bool is_writable = true;
  bool is_contiguous = true;
  bool is_on_npu = false;
  const ItemFormat* items = nullptr;
  std::vector<int64_t> shape;

  // Takes the span of the array's own elements for its storage. Strides count bytes.
  void span(void* first, std::span<const int64_t> sizes, std::span<const int64_t> strides,
            int64_t item_bytes);
};

// What a launch holds on to for its arrays.
struct Borrowed {
  std::vector<nb::object> capsules;  // and the storages of listed tensors
  nb::list staged;  // reordered copies of tensors in the NZ format, each with a `write_back()`
  bool has_torch_tensor = false;
};

// Nothing if it is no dense array in host memory. `parameter` is for messages.
std::optional<HostArray> inspect_array(nb::handle given, std::string_view parameter, Borrowed& borrowed);
std::optional<HostArray> inspect_dlpack(nb::handle given, std::string_view parameter, Borrowed& borrowed);
// The shape and the contiguity of a torch tensor, in one C call. Returns its first element's address and
// whether that is the CPU's; nothing if this torch or this tensor cannot be viewed so.
struct FirstElement {
  Byte* address;
  bool is_on_cpu;
};
std::optional<FirstElement> view_by_exchange(nb::handle tensor, HostArray& array);
// A torch storage that holds the address.
HostArray inspect_storage(nb::handle storage, uint64_t address, Borrowed& borrowed);

}  // namespace pypto
