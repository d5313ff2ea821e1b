// The facts that Python builds its names, stubs and reference pages from.
#include <algorithm>

#include "bindings/bindings.h"
#include "ir/op.h"
#include "numeric/cast.h"
#include "numeric/isa.h"
#include "ops/simt/instructions.h"

namespace pypto {
namespace {

std::vector<int> members_of(DTypeSet dtypes) {
  std::vector<int> members;
  for (size_t i = 0; i < kDTypes.size(); ++i) {
    if (dtypes.contains(static_cast<DType>(i))) members.push_back(static_cast<int>(i));
  }
  return members;
}

std::string default_of(const Param& param) {
  if (!param.fallback) return "None";
  if (param.enumeration != nullptr)
    return cat({param.enumeration->name, ".", member_name(*param.enumeration, *param.fallback)});
  if (param.accepts(Takes::Flag)) return *param.fallback != 0 ? "True" : "False";
  return std::to_string(*param.fallback);
}

std::vector<std::string_view> domains_of(const OpDef& op) {
  std::vector<std::string_view> names;
  constexpr std::string_view kNames[] = {"vector", "cube", "registers", "threads"};
  for (size_t bit = 0; bit < std::size(kNames); ++bit) {
    if (overlaps(op.domain, static_cast<Domain>(1U << bit))) names.push_back(kNames[bit]);
  }
  return names;
}

void define_ops(nb::module_& module) {
  nb::class_<Param>(module, "Param")
      .def_prop_ro("names", [](const Param& param) { return words(param.name); })
      .def_prop_ro("kinds", [](const Param& param) { return static_cast<uint32_t>(param.takes); })
      .def_prop_ro("written", [](const Param& param) { return is_written(param.use); })
      .def_prop_ro(
          "enum",
          [](const Param& param) { return param.enumeration != nullptr ? param.enumeration->name : ""; })
      .def_prop_ro("default", default_of)
      .def_ro("optional", &Param::is_optional)
      .def_ro("keyword_only", &Param::is_keyword_only)
      .def_ro("positional_only", &Param::is_positional_only)
      .def_ro("variadic", &Param::is_variadic)
      .def_ro("typed", &Param::is_typed);
  nb::class_<OpDef>(module, "Op")
      .def_prop_ro("name", &OpDef::spelling)
      .def_prop_ro("names", [](const OpDef& op) { return words(op.name); })
      .def_ro("summary", &OpDef::summary)
      .def_prop_ro("params", [](const OpDef& op) { return std::vector(op.params.begin(), op.params.end()); })
      .def_prop_ro("dtypes", [](const OpDef& op) { return members_of(op.dtypes); })
      .def_prop_ro("pipe", [](const OpDef& op) { return op.pipe ? to_string(*op.pipe) : ""; })
      .def_prop_ro("domains", domains_of)
      .def_prop_ro("internal", [](const OpDef& op) { return op.has(Trait::Internal); })
      .def_prop_ro("unlisted", [](const OpDef& op) { return op.has(Trait::Unlisted); })
      .def_prop_ro("yields", [](const OpDef& op) { return op.has(Trait::Yields); });
  module.def("find_op", find_op, nb::rv_policy::reference);
  module.def("op_families", [] {
    nb::list families;
    for (const OpFamily* family : op_families()) {
      nb::list ops;
      for (const OpDef& op : family->ops) ops.append(nb::cast(&op, nb::rv_policy::reference));
      families.append(nb::make_tuple(family->page, family->title, ops));
    }
    return families;
  });
}

void define_tables(nb::module_& module) {
  define_ops(module);
  module.attr("MAX_RANK") = kMaxRank;
  module.attr("WARP_SIZE") = kWarpSize;
  module.attr("MAX_THREADS") = kMaxThreads;
  module.attr("MAX_BLOCKS") = kMaxBlocks;
  module.def("dtypes", [] {
    constexpr const char* kCategories[] = {"bool", "signed", "unsigned", "float"};
    nb::list rows;
    for (const DTypeInfo& dtype : kDTypes) {
      const bool storage_only = is_storage_only(static_cast<DType>(rows.size()));
      rows.append(nb::make_tuple(dtype.name, dtype.bits, kCategories[static_cast<size_t>(dtype.category)],
                                 dtype.c_name, storage_only));
    }
    return rows;
  });
  module.def("promote", [](int left, int right) {
    return static_cast<int>(promote(static_cast<DType>(left), static_cast<DType>(right)));
  });
  module.def("cast_ties_away", [](int from, int to, uintptr_t out, uintptr_t in, int64_t count) {
    cast_array({static_cast<DType>(from), static_cast<DType>(to), Rounding::NearestAway},
               reinterpret_cast<void*>(out), reinterpret_cast<const void*>(in), count);
  });
  module.def("enums", [] {
    nb::list rows;
    for (const EnumDef* enumeration : all_enums())
      rows.append(nb::make_tuple(enumeration->name, words(enumeration->members)));
    return rows;
  });
  module.def("usable_isas", [] {
    std::vector<std::string_view> names;
    for (const Isa isa : usable_isas()) names.push_back(kIsaNames[static_cast<size_t>(isa)]);
    return names;
  });
  module.def("active_isa", [] { return kIsaNames[static_cast<size_t>(active_isa())]; });
  module.def("use_isa", [](std::string_view name) {
    const auto isa = static_cast<Isa>(std::ranges::find(kIsaNames, name) - kIsaNames.begin());
    if (std::ranges::count(usable_isas(), isa) == 0)
      throw nb::value_error("this build or CPU lacks that instruction set");
    use_isa(isa);
  });
}

const Bindings kBindings{define_tables, -2};

}  // namespace
}  // namespace pypto
