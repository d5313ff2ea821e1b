// Builds a module. The frontend drives it, and operations use it to lower themselves.
#pragma once

#include "ir/module.h"
#include "ir/op.h"
#include "support/attachments.h"

namespace pypto {

// Arguments for each parameter in declared order, keyword-only ones included; null omits one.
using Args = std::vector<Value*>;

struct Keyword {
  std::string name;
  Value* value;
};

class Builder {
 public:
  Builder();

  Module& module() { return *module_; }
  std::shared_ptr<Module> shared_module() { return module_; }
  Function& function() { return *function_; }
  Domain domain() const;

  // Constants and compile-time aggregates.
  Value* integer(int64_t value, DType dtype = DType::Int64);
  Value* real(double value, DType dtype = DType::Fp32);
  Value* boolean(bool value) { return integer(value ? 1 : 0, DType::Bool); }
  Value* dtype(DType dtype);
  Value* text(std::string text);
  Value* member(const EnumDef& enumeration, int64_t value);
  template <LanguageEnum E>
  Value* member(E value) {
    return member(definition(value), static_cast<int64_t>(value));
  }
  Value* tuple(std::vector<Value*> elements);
  Value* config(std::string tag, std::vector<Value*> fields);

  // A call as the user wrote it. `targets` are the registers that its results are assigned to, null
  // for a new name.
  std::vector<Value*> call_as_written(const OpDef& op, const Args& positional,
                                      const std::vector<Keyword>& keywords, const Args& targets);
  // A call on the user's behalf, which the domain does not limit. Returns the first result, if any.
  Value* call(std::string_view op, const Args& args);
  std::vector<Value*> call(const OpDef& op, Args args, const Args& targets);
  // A scalar in another dtype, as C converts. Constants stay constant.
  Value* convert(Value* scalar, DType dtype);

  // Variables start as zero bytes.
  Value* variable(Type type);
  void assign(Value* variable, Value* value) { call("assign", {variable, value}); }

  // Structure (ir/control.h). Each `add_` appends an empty construct, which `enter` fills.
  Instr* add_if(Value* condition);
  Instr* add_for(Value* start, Value* stop, Value* step);  // its result is the counter
  Instr* add_loop();
  Instr* add_block();
  void add_exit(Instr* target);
  void enter(Instr* construct, size_t region = 0);
  void leave();
  // Enters a block that runs first in the function, whatever path is taken after it.
  void enter_prologue() { enter(scopes_.back().prologue); }
  // The `for` loops of this function around the current position, outermost first.
  std::vector<Instr*> enclosing_loops() const;

  // Functions. A body nests in the program that calls it; `add_parameter` gives the value to use
  // in it for the caller's `argument`, the same one each time.
  Function* begin_function(FunctionKind kind, Side side, std::string name);
  Value* add_parameter(Type type, std::string name);
  Value* add_parameter(Value* argument);
  // Returns the first rejection that was held back, if any.
  std::optional<Rejection> end_function();
  Function* last_body() const { return last_body_; }  // the function that ended last
  // Compile-time state of the function being built.
  template <class T>
  T& state() {
    return scopes_.back().attachments.get<T>();
  }

  // Keeps a rejection until the function ends, so that parse errors later in the text win.
  void hold(Rejection rejection);
  // Records a finding on the current line, to be shown when checking.
  void remark(Severity severity, std::string_view code, Text message, Text help = {});

  void append(Instr* instr);

  LocationId location{};
  bool in_section = false;
  // In the right side of `and` or `or`: the BOOL that says whether Python would have evaluated it.
  Value* guard = nullptr;

 private:
  struct Position {
    Instr* construct;  // null: the function's body
    Region* region;
  };
  struct Scope {
    Function* function;
    std::vector<Position> positions;
    Instr* prologue = nullptr;
    std::optional<Rejection> held;
    Attachments attachments;
  };

  Value* constant(Type type);
  Instr* add_construct(const OpDef& op, Args args, size_t regions);
  void check_domain(const OpDef& op);
  std::vector<Value*> bind(const OpDef& op, Args args, const Args& targets, bool as_written);

  std::shared_ptr<Module> module_;
  Function* function_ = nullptr;
  Function* last_body_ = nullptr;
  std::vector<Scope> scopes_;
  const OpDef* written_ = nullptr;  // the user's call that is being lowered

  friend class Call;
};

// Far above real kernels: the largest known has a few thousand instructions.
constexpr size_t kMaxInstructions = 2'000'000;
constexpr size_t kMaxNesting = 1000;

}  // namespace pypto
