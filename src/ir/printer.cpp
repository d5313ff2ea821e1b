// The text form. Values and labels are numbered as they appear, so it depends on nothing that a
// pass removed.
#include <unordered_map>

#include "ir/module.h"
#include "ir/op.h"
#include "numeric/kernels.h"

namespace pypto {
namespace {

class Printer {
 public:
  explicit Printer(const Module& module) : module_(module) {}

  std::string print(const Function& function) {
    walk(function.body, [&](const Instr& instr) {
      if (instr.target != nullptr) labels_.emplace(instr.target, labels_.size());
    });
    std::vector<std::string> parameters;
    for (const Value* parameter : function.parameters) parameters.push_back(declared(parameter));
    const std::string kinds[] = {cat({function.side, " program"}), "registers", "threads"};
    out_ =
        cat({kinds[static_cast<size_t>(function.kind)], " ", function.name, "(", join(parameters), ") {\n"});
    print(function.body, 1);
    return out_ + "}\n";
  }

 private:
  std::string list(const std::vector<Value*>& values) {
    std::vector<std::string> items;
    for (const Value* value : values) items.push_back(operand(value));
    return join(items);
  }

  std::string constant(const Value& value) {
    switch (value.type.kind) {
      case Kind::Scalar: break;
      case Kind::DataType: return to_string(value.dtype());
      case Kind::Enum: return std::string(member_name(*value.enumeration, value.integer));
      case Kind::Text: return quoted(value.text);
      case Kind::Config: return cat({value.type.tag, "(", list(value.elements), ")"});
      default: return cat({"[", list(value.elements), "]"});
    }
    if (value.dtype() == DType::Bool) return value.integer != 0 ? "True" : "False";
    const std::string number =
        is_float(value.dtype()) ? to_string(value.real) : std::to_string(value.integer);
    const bool usual = value.dtype() == DType::Int64 || value.dtype() == DType::Fp32;
    return usual ? number : cat({number, ":", value.type});
  }

  static std::string quoted(const std::string& text) {
    std::string out = "\"";
    for (const char letter : text)
      out += letter == '\n' ? "\\n" : letter == '"' ? "\\\"" : std::string(1, letter);
    return out + "\"";
  }

  std::string operand(const Value* value) {
    if (value == nullptr) return "None";
    if (value->role == Role::Constant) return constant(*value);
    const auto [entry, is_new] = names_.emplace(value, "");
    if (is_new) {
      const size_t number = spellings_[value->name]++;
      const std::string suffix = value->name.empty() ? cat({number}) : number > 0 ? cat({".", number}) : "";
      entry->second = cat({value->role == Role::Variable ? "$" : "%", value->name, suffix});
    }
    return entry->second;
  }

  std::string declared(const Value* value) {
    const bool is_new = !names_.contains(value);
    return is_new ? cat({operand(value), ": ", value->type}) : operand(value);
  }

  std::string head(const Instr& instr) {
    std::vector<std::string> args;
    for (size_t i = 0; i < instr.args.size(); ++i) {
      if (instr.args[i] == nullptr) continue;
      const Param& param = instr.op->params[i];
      const bool named = (param.is_optional && !param.is_variadic) || param.is_keyword_only;
      args.push_back(cat({named ? cat({param.spelling(), "="}) : "", operand(instr.args[i])}));
    }
    std::vector<std::string> results;
    for (const Value* result : instr.results) results.push_back(declared(result));

    std::string text = labels_.contains(&instr) ? cat({"^", labels_[&instr], ": "}) : "";
    if (!results.empty()) text += join(results) + " = ";
    text += instr.op->spelling();
    if (instr.lanes != nullptr && instr.op->run == nullptr) text += cat({".", instr.lanes->name});
    if (instr.target != nullptr) text += cat({" ^", labels_[instr.target]});
    if (instr.callee != nullptr) text += " @" + instr.callee->name;
    if (!args.empty()) text += " " + join(args);
    if (instr.pipe) text += cat({" on ", *instr.pipe});
    return text;
  }

  void print(const Region& region, size_t depth) {
    const std::string indent(2 * depth, ' ');
    for (const Instr* instr : region) {
      out_ += cat({indent, head(*instr), instr->regions.empty() ? "" : " {", "  # ",
                   module_.at(instr->location).line, "\n"});
      for (size_t i = 0; i < instr->regions.size(); ++i) {
        if (i > 0 && !instr->regions[i].empty()) out_ += indent + "} else {\n";
        print(instr->regions[i], depth + 1);
      }
      if (!instr->regions.empty()) out_ += indent + "}\n";
    }
  }

  const Module& module_;
  std::string out_;
  std::unordered_map<const Value*, std::string> names_;
  std::unordered_map<std::string, size_t> spellings_;
  std::unordered_map<const Instr*, size_t> labels_;
};

}  // namespace

std::string to_string(const Module& module, const Function& function) {
  return Printer(module).print(function);
}

std::string to_string(const Module& module) {
  std::vector<std::string> functions;
  for (const Function* function : module.functions()) functions.push_back(to_string(module, *function));
  return join(functions, "\n");
}

}  // namespace pypto
