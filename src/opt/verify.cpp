#include <algorithm>

#include "opt/passes.h"
#include "opt/writer.h"

namespace pypto::opt {
namespace {

class Verifier {
 public:
  explicit Verifier(std::string_view after) : after_(after) {}

  void visit(const Region& region) {
    std::vector<const Value*> made;
    for (const Instr* instr : region) {
      check_operands(*instr);
      check(instr->op != &kExit || std::ranges::count(open_, instr->target) == 1, *instr,
            "leaves no construct round it");
      for (const Value* result : instr->results) {
        check(result->producer == instr && usable_.insert(result).second, *instr,
              "has a result of another's");
        made.push_back(result);
      }
      open_.push_back(instr);
      for (const Region& inner : instr->regions) visit(inner);
      open_.pop_back();
      if (instr->op == &kFor) usable_.erase(instr->results[0]);
    }
    for (const Value* value : made) usable_.erase(value);
  }

 private:
  void check(bool holds, const Instr& instr, const char* otherwise) const {
    ensure(holds, {"after ", after_, ", ", *instr.op, " ", otherwise});
  }

  void check_operands(const Instr& instr) const {
    const Params& params = instr.op->params;
    check(
        params.is_variadic() ? instr.args.size() >= params.fixed_count() : instr.args.size() == params.size(),
        instr, "has the wrong number of operands");
    const bool names_variable = instr.op == &assign_op() || instr.op == &copy_op();
    for (size_t i = 0; i < instr.args.size(); ++i) {
      const Value* arg = instr.args[i];
      if (arg == nullptr) check(params[i].is_optional || instr.op->run != nullptr, instr, "lacks an operand");
      else if (arg->role == Role::Variable)
        check(names_variable && i == 0, instr, "has a variable as an operand");
      else
        check(arg->role == Role::Constant || usable_.contains(arg), instr,
              "uses a value that is not made before it");
    }
    if (instr.op == &kGuard || instr.op == &kIf)
      check(instr.args[0]->dtype() == DType::Bool, instr, "tests no BOOL");
    if (instr.op == &assign_op())
      check(instr.args[0]->type.kind == instr.args[1]->type.kind, instr, "changes the kind of its variable");
  }

  std::string_view after_;
  std::unordered_set<const Value*> usable_;
  std::vector<const Instr*> open_;
};

}  // namespace

void verify(const Function& function, std::string_view after) { Verifier(after).visit(function.body); }

}  // namespace pypto::opt
