// Puts back what kernels have written, so that every candidate of a search finds the same data.
#include "analysis/parameter_uses.h"
#include "bindings/arguments.h"
#include "bindings/calls.h"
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

class SavedArrays {
 public:
  // Before a launch.
  void save(const Executable& executable, const Arguments& arguments, const nb::sequence& given) {
    const std::vector<ParameterUse> uses = parameter_uses(executable.module());
    for (size_t index = 0; index < std::min(uses.size(), nb::len(given)); ++index) {
      if (uses[index].is_written && !given[index].is_none()) add({given[index]});
    }
    if (std::ranges::none_of(uses, &ParameterUse::writes_listed)) return;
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
      std::ranges::copy(saved.bytes, array.storage);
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
