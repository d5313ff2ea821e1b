#include "ir/arguments.h"

#include <algorithm>

#include "ir/call.h"

namespace pypto {
namespace {

struct Renamed {
  std::string_view before;
  std::string_view now;
};
constexpr Renamed kRenamedKeywords[] = {
    {"is_transpose", "order"}, {"tile_dims", "order"}, {"pre_quant_scalar", "scale"}, {"fp_tile", "scale"}};

[[noreturn]] void reject_call(const OpDef& op, Text problem, const std::string& hint = {}) {
  std::vector<std::string> names;
  for (const Param& param : op.params) {
    if (param.name.starts_with('_')) continue;
    const bool first_keyword = param.is_keyword_only && std::ranges::find(names, "*") == names.end();
    if (first_keyword) names.emplace_back("*");
    const char* suffix = param.is_optional && !param.is_variadic ? "=..." : "";
    names.push_back(cat({param.is_variadic ? "*" : "", param.spelling(), suffix}));
  }
  reject(Older::Syntax, Newer::InvalidArgument, {op, "() ", cat(problem)},
         {hint.empty() ? cat({"the call is ", op, "(", join(names), ")"}) : hint});
}

[[noreturn]] void reject_keyword(const OpDef& op, const std::string& name) {
  std::vector<std::string_view> known;
  for (const Param& param : op.params) known.push_back(param.spelling());
  std::string_view meant = closest(name, known);
  std::string hint = meant.empty() ? "" : cat({"did you mean '", meant, "'?"});
  for (const Renamed& renamed : kRenamedKeywords) {
    if (renamed.before == name) hint = cat({"'", name, "' is obsolete; use '", renamed.now, "'"});
  }
  reject_call(op, {"got an unexpected keyword argument '", name, "'"}, hint);
}

bool is_integral(const Value* value) {
  return value != nullptr && value->is(Kind::Scalar) && !is_float(value->dtype());
}

bool fits(const Param& param, const Value& value) {
  switch (value.type.kind) {
    case Kind::Scalar:
      return param.accepts(Takes::Scalar) || (param.accepts(Takes::Integer) && is_integral(&value)) ||
             (param.accepts(Takes::Flag) && value.dtype() == DType::Bool && value.is_constant());
    case Kind::Integers:
    case Kind::Tuple:
      return param.accepts(Takes::Integers) && std::ranges::all_of(value.elements, is_integral);
    case Kind::Pointer: return param.accepts(Takes::Pointer);
    case Kind::Tensor: return param.accepts(Takes::Tensor);
    case Kind::Tile: return param.accepts(Takes::Tile);
    case Kind::Group: return param.accepts(Takes::Group);
    case Kind::Record: return param.accepts(Takes::Record);
    case Kind::Register: return param.accepts(Takes::Register);
    case Kind::Mask: return param.accepts(Takes::Mask);
    case Kind::State: return param.accepts(Takes::State);
    case Kind::Config: return param.accepts(Takes::Config);
    case Kind::DataType: return param.accepts(Takes::DataType);
    case Kind::Enum: return value.enumeration == param.enumeration;
    case Kind::Text: return param.accepts(Takes::Text);
  }
  return false;
}

bool known_at_compile_time(const Value* value) {
  if (value == nullptr) return true;
  if (!value->elements.empty()) return std::ranges::all_of(value->elements, known_at_compile_time);
  return value->role == Role::Constant;
}

Value* default_of(Builder& builder, const Param& param) {
  if (!param.fallback) return nullptr;
  if (param.enumeration != nullptr) return builder.member(*param.enumeration, *param.fallback);
  return param.accepts(Takes::Flag) ? builder.boolean(*param.fallback != 0)
                                    : builder.integer(*param.fallback);
}

// An internal operation stands for syntax, so the user knows neither its name nor its parameters'.
std::string subject(const Call& call, const Param& param) {
  if (!call.written().has(Trait::Internal)) return cat({"'", param.spelling(), "' of ", call});
  return param.accepts(Takes::Integer) ? "an index or offset" : "the value";
}

// The operation with or without a final "s", as vf.muls is to vf.mul, if it takes the value in that place.
const OpDef* twin_that_takes(const OpDef& op, size_t index, const Value& value) {
  const std::string_view name = op.spelling();
  const OpDef* twin =
      find_op(name.ends_with('s') ? std::string(name.substr(0, name.size() - 1)) : cat({name, "s"}));
  return twin != nullptr && index < twin->params.size() && fits(twin->params[index], value) ? twin : nullptr;
}

// For an argument of a kind that its parameter does not take. Empty if there is no likely cure.
std::string cure_for(const Call& call, size_t index) {
  const Param& param = call.op.params[index];
  const Value& value = *call.args[index];
  if (value.is(Kind::Group) && param.accepts(Takes::Tile))
    return "choose one of its tiles with .next(), .current() or [i]";
  if (const OpDef* twin = twin_that_takes(call.op, index, value))
    return cat({"use ", *twin, ", which takes that"});
  if (value.is(Kind::Scalar) && param.accepts(Takes::Register)) return "make a register of it with vf.full";
  return {};
}

Value* checked(Call& call, size_t index) {
  const Param& param = call.op.params[index];
  Value* value = call[index];
  if (value == nullptr) {
    if (param.is_optional) return default_of(call.builder, param);
    if (param.accepts(Takes::Anything))
      reject(Older::Syntax, Newer::InvalidType, {subject(call, param), " cannot be None here"});
    reject(Older::Syntax, Newer::InvalidType,
           {subject(call, param), " must be ", describe(param), ", not None"});
  }
  if (!param.accepts(Takes::Anything) && !fits(param, *value)) {
    const bool number_for_name =
        param.accepts(Takes::Enum | Takes::DataType) && (value->is(Kind::Scalar) || value->is(Kind::Text));
    reject(number_for_name ? Older::FinalType : Older::Syntax, Newer::InvalidType,
           {subject(call, param), " must be ", describe(param), ", not ", describe(*value)},
           {cure_for(call, index)});
  }
  if (param.is_compile_time && !known_at_compile_time(value)) {
    reject(Older::Type, Newer::InvalidType,
           {"'", param.spelling(), "' of ", call, " must be known at compile time"},
           {"build it from literals, captured constants or fixed dimensions; loop variables, block indices, "
            "scalar parameters and DYNAMIC dimensions are run-time values"});
  }
  if (param.accepts(Takes::Anything)) return value;
  if (value->is(Kind::Scalar) && param.accepts(Takes::Integer) && !param.accepts(Takes::Scalar)) {
    return call.builder.convert(value, DType::Int64);
  }
  if (!value->is(Kind::Tuple)) return value;
  std::vector<Value*> items;
  for (Value* item : value->elements) items.push_back(call.builder.convert(item, DType::Int64));
  return call.builder.tuple(std::move(items));
}

}  // namespace

Args match_arguments(const OpDef& op, const Args& positional, const std::vector<Keyword>& keywords) {
  const size_t fixed = op.params.fixed_count();
  Args args(fixed);
  std::vector<bool> given(fixed);
  size_t taken = 0;
  for (size_t i = 0; i < fixed && taken < positional.size(); ++i) {
    if (op.params[i].is_keyword_only) continue;
    args[i] = positional[taken++];
    given[i] = true;
  }
  if (taken < positional.size() && !op.params.is_variadic()) {
    reject_call(op, {"takes ", taken, " positional argument", taken == 1 ? "" : "s", " but ",
                     positional.size(), positional.size() == 1 ? " was" : " were", " given"});
  }
  args.insert(args.end(), positional.begin() + static_cast<std::ptrdiff_t>(taken), positional.end());

  for (const Keyword& keyword : keywords) {
    const auto* found = std::find_if(op.params.begin(), op.params.begin() + fixed, [&](const Param& param) {
      return !param.is_positional_only && std::ranges::count(words(param.name), keyword.name) > 0;
    });
    const auto index = static_cast<size_t>(found - op.params.begin());
    if (index == fixed && op.has(Trait::IgnoresUnknownKeywords)) continue;
    if (index == fixed) reject_keyword(op, keyword.name);
    if (given[index]) reject_call(op, {"got multiple values for argument '", keyword.name, "'"});
    args[index] = keyword.value;
    given[index] = true;
  }
  for (size_t i = 0; i < fixed; ++i) {
    if (given[i] || op.params[i].is_optional) continue;
    reject_call(op, {"missing 1 required ", op.params[i].is_keyword_only ? "keyword-only" : "positional",
                     " argument: '", op.params[i].spelling(), "'"});
  }
  return args;
}

std::optional<DType> check_arguments(Call& call) {
  std::optional<DType> dtype;
  for (size_t i = 0; i < call.args.size(); ++i) call.args[i] = checked(call, i);
  for (size_t i = 0; i < call.args.size() && !dtype; ++i) {
    if (!call.op.params[i].is_typed || call[i] == nullptr || call[i]->is(Kind::Mask)) continue;
    const Value* typed = call[i]->is(Kind::Config) ? call[i]->elements.at(0) : call[i];
    if (typed == nullptr) continue;
    dtype = typed->type.nominal;
    if (!call.op.dtypes.empty()) call.require_dtype(*dtype, call.op.dtypes);
  }
  return dtype;
}

std::string describe(const Param& param) {
  constexpr std::string_view kWords[] = {"a tile",
                                         "a tile group",
                                         "a Tensor",
                                         "a Ptr",
                                         "a struct",
                                         "a register",
                                         "a mask register",
                                         "a state register",
                                         "a tile pointer or a configuration",
                                         "a scalar",
                                         "an integer",
                                         "a list of integers",
                                         "True or False",
                                         "a dtype such as pl.DT_FP32",
                                         "",
                                         "a string",
                                         "any value"};
  std::vector<std::string> options;
  for (size_t bit = 0; bit < std::size(kWords); ++bit) {
    if (param.accepts(static_cast<Takes>(1U << bit)) && !kWords[bit].empty())
      options.emplace_back(kWords[bit]);
  }
  if (param.enumeration != nullptr) {
    options.push_back(
        cat({"a member of pl.", param.enumeration->name, " (", param.enumeration->members, ")"}));
  }
  return join(options, " or ");
}

}  // namespace pypto
