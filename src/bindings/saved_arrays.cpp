// Puts back what kernels have written, so that every candidate of a search finds the same data.
#include <atomic>

#include "analysis/parameter_uses.h"
#include "bindings/arguments.h"
#include "bindings/calls.h"
#include "bindings/settings.h"
#include "runtime/thread_pool.h"
#include "support/reversed.h"

namespace pypto {
namespace {

// An array or a torch storage. Its bytes are looked up each time, since the host may have moved them.
struct Owner {
  nb::object object;
  bool is_storage = false;

  HostArray inspect(Borrowed& borrowed) const {
    if (!is_storage) return inspect_array(object, "", borrowed).value_or(HostArray{});
    return inspect_storage(object, nb::cast<uint64_t>(call_method(object, nb::str("data_ptr"))), borrowed);
  }
};

void copy_in_parallel(std::span<const Byte> bytes, Byte* target) {
  constexpr size_t kPart = 1 << 20;
  std::atomic<size_t> next = 0;
  const auto take = [&] {
    for (size_t first = next.fetch_add(kPart); first < bytes.size(); first = next.fetch_add(kPart))
      std::memcpy(target + first, &bytes[first], std::min(kPart, bytes.size() - first));
  };
  run_on_threads(bytes.size() > kPart ? host_threads() : 1, take, [] {});
}

class SavedArrays {
 public:
  // Before a launch.
  void save(const Executable& executable, const Arguments& arguments, const nb::sequence& given) {
    const std::vector<ParameterUse> uses = parameter_uses(executable.module());
    // A list can name the launch's other arguments.
    const bool writes_listed = std::ranges::any_of(uses, &ParameterUse::writes_listed);
    for (size_t index = 0; index < std::min(uses.size(), nb::len(given)); ++index) {
      if ((uses[index].is_written || writes_listed) && arguments.converted[index].size > 0)
        add({given[index]});
    }
    if (!writes_listed) return;
    for (const nb::object& held : arguments.borrowed.capsules) {
      if (!nb::isinstance<nb::capsule>(held)) add({held, true});
    }
  }

  // The copies are kept for as long as each candidate writes the same arrays.
  void restore() {
    std::erase_if(saved_, [](const Saved& saved) { return !saved.is_written; });
    for (Saved& saved : reversed(saved_)) {
      saved.is_written = false;
      Borrowed borrowed;
      const HostArray array = saved.owner.inspect(borrowed);
      if (array.size != std::ssize(saved.bytes) || !array.is_writable) continue;
      copy_in_parallel(saved.bytes, array.storage);
      for (const nb::handle copy : borrowed.staged) call_method(copy, nb::str("write_back"));
    }
  }

 private:
  struct Saved {
    Owner owner;
    const Byte* storage;  // null if kernels work on a reordered copy
    std::vector<Byte> bytes;
    bool is_written = true;
  };

  void add(Owner owner) {
    Borrowed borrowed;
    const HostArray array = owner.inspect(borrowed);
    if (array.size == 0) return;
    const Byte* storage = nb::len(borrowed.staged) == 0 ? array.storage : nullptr;
    const auto known = std::ranges::find_if(saved_, [&](const Saved& saved) {
      return std::ssize(saved.bytes) == array.size && saved.storage == storage &&
             (storage != nullptr || saved.owner.object.is(owner.object));
    });
    if (known != saved_.end()) known->is_written = true;
    else saved_.push_back({std::move(owner), storage, {array.storage, array.storage + array.size}});
  }

  std::vector<Saved> saved_;
};

void define_saved_arrays(nb::module_& module) {
  nb::class_<SavedArrays>(module, "SavedArrays")
      .def(nb::init<>())
      .def("save", &SavedArrays::save)
      .def("restore", &SavedArrays::restore);
}

const Bindings kBindings{define_saved_arrays};

}  // namespace
}  // namespace pypto
