// The printing of lowered code (ir/lowered.h), as the code for each of its instructions sees it.
#pragma once

#include "analysis/slice.h"
#include "ir/lowered.h"
#include "ir/op_table.h"
#include "jit/registers/values.h"
#include "jit/translate.h"
#include "numeric/kernels.h"

namespace pypto::jit::registers {

class Body {
 public:
  // `code` is that of the kernel's function.
  Body(Emitter& emitter, CallBacks& call_backs, const Code& code, const Function& function,
       InstrSet blind_writes, bool orders_writes = false)
      : e(emitter),
        values(emitter, function),
        call_backs(call_backs),
        code(code),
        blind_writes(std::move(blind_writes)),
        orders_writes_(orders_writes) {}

  void print(const Region& region);

  // A field of `RegionInputs`.
  Operand input(size_t offset, Element element);
  void call(size_t function, const std::vector<Operand>& args);
  // Where a value of the kernel's function lies in the frame.
  Operand cell(const Value& original) { return e.offset(e.frame, code.cell(original)); }

  Emitter& e;
  Values values;
  CallBacks& call_backs;
  const Code& code;
  const InstrSet blind_writes;  // see `writes_with_unseen_nans`
  ControlState control;         // in a `compute`

 private:
  void print_construct(const Instr& instr);
  void print_for(const Instr& loop, const Label& end);

  std::unordered_map<const Instr*, Label> ends_;
  const bool orders_writes_;  // since any may be a flag that another core polls
  bool is_in_compute_ = false;
};

struct Printer {
  void (*print)(Body& body, const Instr& instr);
  bool (*accepts)(const Instr& instr) = nullptr;  // null: all
};

// Defining one at namespace scope enters the printers.
struct Printers {
  Printers(std::initializer_list<OpTable<Printer>::Entry> printers);
};

// The writes to UB whose readers all do arithmetic, to which one NaN is as good as another.
InstrSet writes_with_unseen_nans(const Function& function);

// A lane function on scalars or vectors, whatever the control word.
Data apply_lanes(const LaneKernel& kernel, const std::vector<Data>& operands);
// The instruction's, on so many lanes, if what is known of its operands leaves less to do.
std::optional<Data> apply_knowingly(Body& body, const Instr& instr, int lanes);
void print_scalar_lanes(Body& body, const Instr& instr);

}  // namespace pypto::jit::registers
