#include "bindings/arguments.h"

#include <nanobind/stl/tuple.h>

#include <algorithm>

#include "bindings/calls.h"
#include "bindings/launch_rules.h"

namespace pypto {
namespace {

bool selects_variant(const Parameter& parameter) {
  return parameter.is_open_ended || std::ranges::count(parameter.type.shape, kStatic) != 0;
}

// Empty if there is none.
std::string shape_problem(const Parameter& parameter, const std::vector<int64_t>& shape) {
  const std::vector<int64_t>& declared = parameter.type.shape;
  if (shape.size() < declared.size() || shape.size() > (parameter.is_open_ended ? kMaxRank : declared.size()))
    return cat({"rank ", shape.size(), ", not ", declared.size()});
  if (std::ranges::count(shape, 0) != 0) return "an empty axis";
  for (size_t axis = 0; axis < declared.size(); ++axis) {
    // A 4-bit tensor's last axis may be declared in bytes or in elements.
    const bool in_elements =
        bits(parameter.type.dtype) == 4 && axis + 1 == shape.size() && declared[axis] == 2 * shape[axis];
    if (declared[axis] > 0 && declared[axis] != shape[axis] && !in_elements)
      return cat({"size ", shape[axis], " on axis ", axis, ", not ", declared[axis]});
  }
  return "";
}

[[noreturn]] void refuse_strides(const Parameter& parameter, const ParameterUse& use) {
  raise_error("InvalidArgument",
              {"`", parameter.name,
               "` is not contiguous, and the kernel would ignore its strides and use the bytes underneath; "
               "pass a dense copy, from .contiguous() or np.ascontiguousarray()",
               use.is_written ? ", and copy the result back" : "",
               ", or give the kernel the strides with pl.make_tensor(", parameter.name, ", shape, strides)"});
}

Argument memory_of(const HostArray& array) {
  return {
      .storage = array.storage, .size = array.size, .offset = array.offset, .writable = array.is_writable};
}

// Listeners number them in 16 bits.
constexpr size_t kMostArguments = UINT16_MAX;

// See ops/memory/tensor_lists.cpp. The words may hold anything.
std::vector<uint64_t> listed_addresses(const Argument& list) {
  const int64_t words = (list.size - list.offset) / 8;
  if (words < 2) return {};
  const Byte* start = list.storage + list.offset;
  const int64_t first = load<int64_t>(start, 0) / 8;
  const int64_t end = std::min(words, first + (load<int64_t>(start, 1) >> 32));
  std::vector<uint64_t> addresses;
  for (int64_t word = first; word >= 0 && word < end; ++word)
    addresses.push_back(load<uint64_t>(start, word));
  return addresses;
}

std::optional<Argument> within_arguments(std::span<const Argument> arguments, uint64_t address) {
  for (const Argument& other : arguments) {
    const uint64_t offset = address - reinterpret_cast<uintptr_t>(other.storage);
    if (offset >= static_cast<uint64_t>(other.size)) continue;
    return Argument{.storage = other.storage,
                    .size = other.size,
                    .offset = static_cast<int64_t>(offset),
                    .writable = other.writable};
  }
  return std::nullopt;
}

}  // namespace

Arguments::Arguments(const Signature& signature, nb::tuple given)
    : converted(signature.parameters.size()),
      parameters_(signature.parameters),
      given_(std::move(given)),
      tensors_(parameters_.size()) {
  ensure(given_.size() == parameters_.size(), {"the arguments were not matched to the parameters"});
  for (size_t index = 0; index < parameters_.size(); ++index) {
    if (parameters_[index].type.kind == Kind::Tensor) bind_tensor(index);
  }
}

HostArray Arguments::array_at(size_t index) {
  const nb::handle given = given_[index];
  if (std::optional<HostArray> array = inspect_array(given, parameters_[index].name, borrowed))
    return std::move(*array);
  std::string found = type_name_of(given);
  if (nb::hasattr(given, "device") && nb::hasattr(given, "dtype"))
    found =
        cat({"this ", found, " of ", text_of(given.attr("dtype")), " on ", text_of(given.attr("device"))});
  raise_error("InvalidType",
              {"`", parameters_[index].name,
               "` needs a dense torch tensor, NumPy array or DLPack array in host memory, not ", found});
}

void Arguments::bind_tensor(size_t index) {
  const Parameter& parameter = parameters_[index];
  const DType dtype = parameter.type.dtype;
  if (given_[index].is_none()) {
    if (selects_variant(parameter))
      raise_error("InvalidArgument",
                  {"`", parameter.name, "` cannot be None, because its STATIC sizes come from its argument"});
    return;
  }
  const HostArray array = array_at(index);
  if (const std::string problem = shape_problem(parameter, array.shape); !problem.empty()) {
    raise_error("InvalidShape", {"`", parameter.name, "` is declared ", parameter.annotation,
                                 ", but its argument of shape ", array.shape, " has ", problem});
  }
  if (const std::string mismatch = tensor_mismatch(dtype, *array.items); !mismatch.empty())
    raise_error("InvalidType", {"`", parameter.name, "` is declared ", dtype, ", so ", mismatch});
  Argument& argument = converted[index] = memory_of(array);
  std::ranges::copy(array.shape, argument.shape.begin());
  if (bits(dtype) == 4 && !array.shape.empty()) argument.shape[array.shape.size() - 1] *= 2;
  tensors_[index] = {array.shape.size(), array.is_contiguous, array.is_on_npu};
}

Type Arguments::type_in_variant(size_t index) const {
  Type type = parameters_.at(index).type;
  if (parameters_[index].is_open_ended) type.shape.resize(tensors_[index].rank, kStatic);
  for (size_t axis = 0; axis < type.shape.size(); ++axis) {
    if (type.shape[axis] == kStatic) type.shape[axis] = converted[index].shape[axis];
  }
  return type;
}

nb::bytes Arguments::static_sizes() const {
  std::vector<int64_t> sizes;
  for (size_t index = 0; index < parameters_.size(); ++index) {
    if (!selects_variant(parameters_[index])) continue;
    sizes.reserve(parameters_.size() * (kMaxRank + 1));
    const std::vector<int64_t>& declared = parameters_[index].type.shape;
    sizes.push_back(static_cast<int64_t>(tensors_[index].rank));
    for (size_t axis = 0; axis < tensors_[index].rank; ++axis) {
      if (axis >= declared.size() || declared[axis] == kStatic) sizes.push_back(converted[index].shape[axis]);
    }
  }
  return nb::bytes(sizes.data(), sizes.size() * sizeof(int64_t));
}

void Arguments::complete(const LaunchPlan& plan) {
  for (size_t index = 0; index < parameters_.size(); ++index) {
    const ParameterUse& use = plan.uses[index];
    switch (parameters_[index].type.kind) {
      case Kind::Pointer: bind_pointer(index, use); break;
      case Kind::Scalar: bind_scalar(index, plan); break;
      case Kind::Record: bind_record(index); break;
      default:
        if (!tensors_[index].is_contiguous && !use.has_own_strides) refuse_strides(parameters_[index], use);
    }
  }
  for (size_t index = 0; index < parameters_.size(); ++index) {
    if (plan.uses[index].lists_tensors) bind_listed(index);
  }
  find_contended(plan.vector_uses);
  check_devices(plan);
}

// The order of the two Vector cores can show only where they read what they write, or write it on several
// lines.
void Arguments::find_contended(std::span<const ParameterUse> uses) {
  if (std::ranges::any_of(uses, &ParameterUse::lists_tensors)) return;
  for (size_t index = 0; index < uses.size(); ++index) {
    Argument& own = converted[index];
    bool is_read = false;
    int writers = 0;
    for (size_t other = 0; other < uses.size(); ++other) {
      const Argument& each = converted[other];
      if (each.storage >= own.storage + own.size || own.storage >= each.storage + each.size) continue;
      is_read |= uses[other].is_read;
      writers += int{uses[other].is_written} + int{uses[other].has_more_writers};
    }
    own.is_contended = writers > (is_read ? 0 : 1);
  }
}

// A program that has only host arrays is meant for the CPU.
void Arguments::check_devices(const LaunchPlan& plan) {
  const auto on_npu = std::ranges::find(tensors_, true, &Seen::is_on_npu);
  for (size_t index = 0; on_npu != tensors_.end() && index < parameters_.size(); ++index) {
    const bool is_used =
        plan.uses[index].is_read || plan.uses[index].is_written || plan.uses[index].lists_tensors;
    if (!is_used || tensors_[index].is_on_npu || converted[index].size == 0) continue;
    findings.append(
        finding_to_python(*plan.module, describe_host_tensor(*plan.module, index, parameters_[index].name,
                                                             parameters_[on_npu - tensors_.begin()].name)));
  }
}

void Arguments::note_lowered(const LaunchPlan& plan, const nb::int_& asked, int64_t blocks) {
  if (const std::optional<Finding> finding = find_dropped_blocks(*plan.module, text_of(asked), blocks))
    findings.append(finding_to_python(*plan.module, *finding));
}

// An address that belongs to nothing is left out, and faults only if the kernel uses it.
void Arguments::bind_listed(size_t index) {
  const std::vector<uint64_t> addresses = listed_addresses(converted[index]);
  const auto storages =
      nb::cast<nb::list>(call_method(nb::module_::import_("pypto_pro.runtime._tensor_lists"),
                                     nb::str("find_storages"), nb::cast(addresses)));
  const auto first = std::ssize(converted);
  for (size_t entry = 0; entry < addresses.size(); ++entry) {
    const uint64_t address = addresses[entry];
    std::optional<Argument> listed =
        within_arguments(std::span(converted).first(parameters_.size()), address);
    if (!storages[entry].is_none()) listed = memory_of(inspect_storage(storages[entry], address, borrowed));
    if (!listed) continue;
    listed->list = static_cast<int64_t>(index);
    listed->entry = static_cast<int64_t>(entry);
    listed->address = address;
    converted.push_back(*listed);
  }
  if (converted.size() > kMostArguments)
    raise_error("InvalidArgument", {"`", parameters_[index].name, "` takes this launch past the limit of ",
                                    kMostArguments, " tensors"});
  converted[index].first_listed = first;
  converted[index].listed_count = std::ssize(converted) - first;
}

void Arguments::bind_pointer(size_t index, const ParameterUse& use) {
  if (given_[index].is_none()) return;
  const Parameter& parameter = parameters_[index];
  const HostArray array = array_at(index);
  converted[index] = memory_of(array);
  tensors_[index].is_on_npu = array.is_on_npu;
  // Scripts pass whatever is at hand for an operand that is switched off.
  if ((!use.is_read && !use.is_written) || std::ranges::count(array.shape, 0) != 0) return;
  if (const std::string mismatch = pointer_mismatch(parameter.type.dtype, use, *array.items);
      !mismatch.empty())
    raise_error("InvalidType",
                {"`", parameter.name, "` is a Ptr to ", parameter.type.dtype, ", so ", mismatch});
  if (!array.is_contiguous && !use.has_own_strides) refuse_strides(parameter, use);
}

void Arguments::bind_scalar(size_t index, const LaunchPlan& plan) {
  const Parameter& parameter = parameters_[index];
  const DType dtype = parameter.type.nominal;
  const ScalarBits scalar = scalar_bits(given_[index], dtype, parameter.name);
  converted[index].scalar = scalar.bits;
  const Instr* arithmetic = plan.uses[index].arithmetic;
  if (!scalar.has_other_signedness || arithmetic == nullptr) return;
  findings.append(finding_to_python(
      *plan.module, {"lossy-conversion",
                     Severity::Warning,
                     cat({"`", parameter.name, "` was given ", text_of(given_[index]), ", which ", dtype,
                          " reads as a ", is_signed(dtype) ? "negative" : "positive", " number"}),
                     "declare a dtype that holds the value",
                     {{arithmetic->location, "computed with here"}},
                     1,
                     index + 1}));
}

void Arguments::bind_record(size_t index) {
  static const nb::handle kFields = interned("__dataclass_fields__");
  const Parameter& parameter = parameters_[index];
  const nb::handle given = given_[index];
  record_.assign(parameter.type.bytes, Byte{});
  converted[index].storage = record_.data();
  if (nb::hasattr(given.type(), kFields)) {
    for (const RecordField& field : parameter.fields) pack_field(given, field, record_.data());
    return;
  }
  const std::optional<HostArray> array = inspect_array(given, parameter.name, borrowed);
  if (!array || array->items->dtype != DType::UInt8) {
    raise_error("InvalidType", {"`", parameter.name, "` needs a ", parameter.annotation,
                                ", or its bytes in a uint8 tensor, not ", type_name_of(given)});
  }
  const int64_t needed = parameter.fields.back().end();
  if (array->size - array->offset < needed) {
    raise_error("InvalidArgument",
                {"`", parameter.name, "` needs the ", needed, " bytes of a ", parameter.annotation,
                 ", but its tensor has ", array->size - array->offset});
  }
  if (!array->is_contiguous)
    raise_error("InvalidArgument", {"`", parameter.name, "` is not contiguous; pass the bytes of the ",
                                    parameter.annotation, " in a dense tensor"});
  std::copy_n(array->storage + array->offset, needed, record_.data());
}

namespace {

using FieldTuple = std::tuple<nb::str, int, std::optional<int64_t>, int64_t>;

void define_arguments(nb::module_& module) {
  module.attr("DYNAMIC_SIZE") = kDynamic;
  module.attr("STATIC_SIZE") = kStatic;
  nb::class_<Parameter>(module, "Parameter")
      .def(
          "__init__",
          [](Parameter* self, std::string name, Type type, std::string annotation, bool is_open_ended,
             const std::vector<FieldTuple>& fields) {
            new (self) Parameter{std::move(name), std::move(annotation), std::move(type), is_open_ended};
            for (const auto& [field, dtype, length, offset] : fields)
              self->fields.push_back({field, static_cast<DType>(dtype), length, offset});
          },
          nb::arg("name"), nb::arg("type"), nb::arg("annotation") = "", nb::arg("is_open_ended") = false,
          nb::arg("fields") = std::vector<FieldTuple>());
  nb::class_<Signature>(module, "Signature")
      .def(nb::init<std::vector<Parameter>>())
      // The kernel, which owns the signature, outlives the arguments of its launch.
      .def("bind", [](const Signature& self, nb::tuple given) { return Arguments(self, std::move(given)); });
  nb::class_<LaunchPlan>(module, "LaunchPlan")
      .def(
          "__init__",
          [](LaunchPlan* self, const Executable& executable) {
            const Module& module = executable.module();
            new (self) LaunchPlan{&module, parameter_uses(module)};
            if (module.is_mixed()) self->vector_uses = parameter_uses(module, module.vector_program);
          },
          nb::keep_alive<1, 2>());
  nb::class_<Arguments>(module, "Arguments")
      .def("static_sizes", &Arguments::static_sizes)
      .def("type_in_variant", &Arguments::type_in_variant)
      .def("complete", &Arguments::complete)
      .def("note_lowered", &Arguments::note_lowered)
      .def("append",
           [](Arguments& self, const std::vector<uint64_t>& scalars) {
             for (const uint64_t scalar : scalars) self.converted.push_back({.scalar = scalar});
           })
      .def_ro("findings", &Arguments::findings)
      .def_prop_ro("staged", [](const Arguments& self) { return self.borrowed.staged; });
}

const Bindings kBindings{define_arguments, 1};

}  // namespace
}  // namespace pypto
