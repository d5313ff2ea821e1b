// The IR builder, for the frontend. Dtypes and enums cross as their numbers.
#include "ir/builder.h"

#include "bindings/bindings.h"
#include "machine/code.h"
#include "machine/float_environment.h"
#include "passes/passes.h"

namespace pypto {
namespace {

constexpr auto kBorrowed = nb::rv_policy::reference;

nb::tuple rejection_to_python(const Rejection& rejection) {
  constexpr const char* kOlder[] = {"ParserSyntaxError",
                                    "ParserTypeError",
                                    "FinalRejectionError",
                                    "UnsupportedFeatureError",
                                    "InvalidOperationError",
                                    "BuildError",
                                    ""};
  constexpr const char* kNewer[] = {
      "InvalidType", "InvalidArgument", "InvalidOperation", "InvalidShape", "InvalidVal",
      "OutOfRange",  "InvalidFormat",   "InvalidTile",      "NotSupported", "DynamicShapeUnsupported",
      "NameNotFound"};
  return nb::make_tuple(kOlder[static_cast<size_t>(rejection.older)],
                        kNewer[static_cast<size_t>(rejection.newer)], rejection.message, rejection.hint,
                        static_cast<uint32_t>(rejection.location));
}

void define_rejection(nb::module_& module) {
  PyObject* type = PyErr_NewException("pypto_pro._core.Rejection", nullptr, nullptr);
  module.attr("Rejection") = nb::handle(type);
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* payload) {
        try {
          std::rethrow_exception(thrown);
        } catch (const Rejection& rejection) {
          PyErr_SetObject(static_cast<PyObject*>(payload), rejection_to_python(rejection).ptr());
        }
      },
      type);
}

nb::object constant_of(const Value& value) {
  if (!value.is_constant() || !value.is(Kind::Scalar)) return nb::none();
  if (is_float(value.dtype())) return nb::float_(value.real);
  if (value.dtype() == DType::Bool) return nb::bool_(value.integer != 0);
  return value.dtype() == DType::UInt64 ? nb::int_(static_cast<uint64_t>(value.integer))
                                        : nb::int_(value.integer);
}

void define_values(nb::module_& module) {
  nb::enum_<Kind>(module, "Kind")
      .value("SCALAR", Kind::Scalar)
      .value("INTEGERS", Kind::Integers)
      .value("POINTER", Kind::Pointer)
      .value("TENSOR", Kind::Tensor)
      .value("TILE", Kind::Tile)
      .value("GROUP", Kind::Group)
      .value("RECORD", Kind::Record)
      .value("REGISTER", Kind::Register)
      .value("MASK", Kind::Mask)
      .value("STATE", Kind::State)
      .value("TUPLE", Kind::Tuple)
      .value("CONFIG", Kind::Config)
      .value("DTYPE", Kind::DataType)
      .value("ENUM", Kind::Enum)
      .value("TEXT", Kind::Text);
  nb::class_<Type>(module, "Type")
      .def(
          "__init__",
          [](Type* self, Kind kind, int dtype, std::vector<int64_t> shape, int layout, int64_t bytes) {
            new (self) Type(Type::of(kind, static_cast<DType>(dtype)));
            self->shape = std::move(shape);
            self->layout = static_cast<TensorLayout>(layout);
            self->bytes = bytes;
          },
          nb::arg("kind"), nb::arg("dtype") = static_cast<int>(DType::Int64),
          nb::arg("shape") = std::vector<int64_t>(), nb::arg("layout") = 0, nb::arg("size") = 0)
      .def_ro("kind", &Type::kind)
      .def_prop_ro("dtype", [](const Type& type) { return static_cast<int>(type.nominal); })
      .def_prop_ro("layout", [](const Type& type) { return static_cast<int>(type.layout); })
      .def_ro("shape", &Type::shape)
      .def_ro("count", &Type::count)
      .def_ro("tag", &Type::tag)
      .def("can_hold", &Type::can_hold)
      .def("__eq__", [](const Type& self, const Type& other) { return self == other; })
      .def("__str__", [](const Type& type) { return describe(type); });
  nb::class_<Value>(module, "Value")
      .def_prop_ro("type", [](const Value& value) { return value.type; })
      .def_prop_ro("kind", [](const Value& value) { return value.type.kind; })
      .def_prop_ro("dtype", [](const Value& value) { return static_cast<int>(value.type.nominal); })
      .def_prop_ro("constant", constant_of)
      .def_prop_ro(
          "elements", [](const Value& value) { return value.elements; }, kBorrowed)
      .def_ro("invariant", &Value::invariant)
      .def_rw("is_literal", &Value::is_literal)
      .def("__str__", [](const Value& value) { return describe(value); });
  const nb::class_<Instr> construct(module, "Construct");
}

void set_name(Builder& builder, Value& value, const std::string& name) {
  if (value.role == Role::Constant || !value.name.empty()) return;
  value.name = name;
  if (value.declaration >= 0 && builder.module().tiles[value.declaration].name.empty())
    builder.module().tiles[value.declaration].name = name;
}

std::vector<Value*> call(Builder& builder, const OpDef& op, const Args& positional,
                         const std::vector<std::string>& names, const Args& values, const Args& targets) {
  std::vector<Keyword> keywords;
  for (size_t i = 0; i < names.size(); ++i) keywords.push_back({names[i], values.at(i)});
  return builder.call_as_written(op, positional, keywords, targets);
}

void define_constants(nb::class_<Builder>& builder) {
  builder
      .def(
          "integer",
          [](Builder& self, int64_t value, int dtype) {
            return self.integer(value, static_cast<DType>(dtype));
          },
          kBorrowed)
      .def(
          "real", [](Builder& self, double value) { return self.real(value); }, kBorrowed)
      .def(
          "dtype", [](Builder& self, int dtype) { return self.dtype(static_cast<DType>(dtype)); }, kBorrowed)
      .def(
          "member",
          [](Builder& self, size_t enumeration, int64_t value) {
            return self.member(*all_enums()[enumeration], value);
          },
          kBorrowed)
      .def("text", &Builder::text, kBorrowed)
      .def(
          "tuple",
          [](Builder& self, std::vector<Value*> elements, std::string description) {
            Value* made = self.tuple(std::move(elements));
            made->text = std::move(description);
            return made;
          },
          nb::arg().none(), nb::arg() = "", kBorrowed)
      .def("config", &Builder::config, nb::arg(), nb::arg().none(), kBorrowed);
}

void define_structure(nb::class_<Builder>& builder) {
  builder.def("add_if", &Builder::add_if, kBorrowed)
      .def("add_for", &Builder::add_for, kBorrowed)
      .def("add_loop", &Builder::add_loop, kBorrowed)
      .def("add_block", &Builder::add_block, kBorrowed)
      .def("add_exit", &Builder::add_exit)
      .def(
          "counter", [](Builder&, const Instr& loop) { return loop.results.at(0); }, kBorrowed)
      .def("enter", &Builder::enter)
      .def("leave", &Builder::leave)
      .def("discard", [](Builder&, Instr& block) { block.regions.at(0).clear(); })
      .def("begin_program",
           [](Builder& self, bool cube) {
             self.begin_function(FunctionKind::Program, cube ? Side::Cube : Side::Vector, self.module().name);
           })
      .def(
          "begin_body",
          [](Builder& self, const std::string& name, std::optional<int64_t> max_threads) {
            const FunctionKind kind = max_threads ? FunctionKind::Threads : FunctionKind::Registers;
            self.begin_function(kind, Side::Vector, name)->max_threads = max_threads.value_or(0);
          },
          nb::arg(), nb::arg().none())
      .def("add_parameter", nb::overload_cast<Type, std::string>(&Builder::add_parameter), kBorrowed)
      .def("pass_argument", nb::overload_cast<Value*>(&Builder::add_parameter), kBorrowed)
      .def("end_body", [](Builder& self) { self.end_function(); })
      .def("end_program",
           [](Builder& self) -> nb::object {
             const std::optional<Rejection> held = self.end_function();
             Function* program = self.last_body();
             (program->side == Side::Cube ? self.module().cube_program : self.module().vector_program) =
                 program;
             return held ? nb::object(rejection_to_python(*held)) : nb::none();
           })
      .def("drop_vector_program", [](Builder& self) { self.module().vector_program = nullptr; });
}

// `with DefaultFloats():` keeps the host's rounding and flush-to-zero modes out of constants.
void define_default_floats(nb::module_& module) {
  struct DefaultFloats {
    std::optional<FloatEnvironment> environment;
  };
  nb::class_<DefaultFloats>(module, "DefaultFloats")
      .def(nb::init())
      .def("__enter__", [](DefaultFloats& self) { self.environment.emplace(); })
      .def("__exit__", [](DefaultFloats& self, const nb::args&) { self.environment.reset(); });
}

void define_builder(nb::module_& module) {
  define_default_floats(module);
  define_rejection(module);
  define_values(module);
  nb::class_<Builder> builder(module, "Builder");
  builder
      .def("__init__",
           [](Builder* self, const std::string& name, bool auto_mutex) {
             new (self) Builder();
             self->module().name = name;
             self->module().auto_mutex = auto_mutex;
           })
      .def_rw("in_section", &Builder::in_section)
      .def_prop_rw(
          "guard", [](Builder& self) { return self.guard; },
          [](Builder& self, Value* guard) { self.guard = guard; }, nb::for_setter(nb::arg().none()),
          kBorrowed)
      .def("new_location",
           [](Builder& self, const nb::bytes& file, int line, int column, const std::string& function,
              uint32_t caller) {
             self.module().locations.push_back({file.c_str(), line, column, function, LocationId{caller}});
             return self.module().locations.size() - 1;
           })
      .def("locate", [](Builder& self, uint32_t location) { self.location = LocationId{location}; })
      .def("frames",
           [](Builder& self, uint32_t location) {
             return location_to_python(self.module(), LocationId{location});
           })
      .def("call", call, nb::arg(), nb::arg().none(), nb::arg(), nb::arg().none(), nb::arg().none(),
           kBorrowed)
      .def(
          "emit",
          [](Builder& self, std::string_view op, const Args& args) {
            const std::vector<Value*> results = self.call_as_written(required_op(op), args, {}, {});
            return results.empty() ? nullptr : results.front();
          },
          nb::arg(), nb::arg().none(), kBorrowed)
      .def("variable", &Builder::variable, kBorrowed)
      .def("set_name", set_name)
      .def("remark",
           [](Builder& self, bool warning, std::string_view code, const std::string& message,
              const std::string& help) {
             self.remark(warning ? Severity::Warning : Severity::Note, code, {message}, {help});
           })
      .def("finish", [](Builder& self, const std::vector<int64_t>& preloads) {
        run_passes(self, preloads);
        return std::make_shared<Executable>(self.shared_module());
      });
  define_constants(builder);
  define_structure(builder);
}

const Bindings kBindings{define_builder, -1};

}  // namespace
}  // namespace pypto
