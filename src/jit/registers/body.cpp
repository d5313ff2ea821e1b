#include "jit/registers/body.h"

#include <algorithm>
#include <utility>

#include "analysis/scalar_function.h"
#include "ir/control.h"
#include "jit/lanes.h"
#include "machine/region_inputs.h"

namespace pypto::jit {
namespace registers {
namespace {

OpTable<Printer>& printers() {
  static OpTable<Printer> table;
  return table;
}

bool has_loop(const Region& region) {
  return std::ranges::any_of(region, [](const Instr* instr) {
    return is_loop(*instr) || std::ranges::any_of(instr->regions, has_loop);
  });
}

bool may_write(const Instr& instr) {
  return instr.op == &low::kCopy || instr.op == &low::kWrite || instr.op == &low::kCompute;
}

void guard(Body& body, const Instr& instr) {
  const Label holds = body.e.label();
  body.e.jump_if(body.values.scalar(instr.args[0]), holds, Emitter::Odds::Likely);
  body.e.leave(i32(RegionInputs::kPreconditionFailed));
  body.e.place(holds);
}

const Printers kPrinters{{low::kGuard, {guard}}};

}  // namespace

Printers::Printers(std::initializer_list<OpTable<Printer>::Entry> entries) { printers().add(entries); }

Operand Body::input(size_t offset, Element element) {
  return e.load({element}, e.offset(call_backs.facts(), static_cast<int64_t>(offset)), 8);
}

void Body::call(size_t function, const std::vector<Operand>& args) {
  std::vector<std::string> texts;
  for (const Operand& arg : args) texts.push_back(to_string(arg));
  e.statement({"call void ", input(function, Element::Pointer).text, "(", join(texts), ")"});
}

void Body::print(const Region& region) {
  for (const Instr* instr : region) {
    if (orders_writes_ && !is_in_compute_ && may_write(*instr)) e.statement({"fence release"});
    if (!instr->regions.empty()) {
      print_construct(*instr);
    } else if (instr->op == &kExit) {
      e.jump(ends_.at(instr->target));
    } else if (applies_to_scalars(*instr)) {
      print_scalar_lanes(*this, *instr);
    } else {
      const Printer* printer = printers().find(*instr->op);
      ensure(printer != nullptr, {"the JIT cannot print ", *instr->op});
      printer->print(*this, *instr);
    }
  }
}

void Body::print_construct(const Instr& instr) {
  const Label end = ends_[&instr] = e.label();
  if (instr.op == &kFor) {
    print_for(instr, end);
  } else if (instr.op == &kLoop) {
    const Label head = e.label();
    e.place(head);
    print(instr.regions[0]);
    call_backs.tick();
    e.jump(head);
  } else if (instr.op == &kIf) {
    const Label first = e.label();
    const Label second = e.label();
    e.branch(values.scalar(instr.args[0]), first, second);
    e.place(first);
    print(instr.regions[0]);
    e.jump(end);
    e.place(second);
    print(instr.regions[1]);
  } else {
    if (instr.op == &low::kCompute) control.word = instr.args[0]->integer;
    const bool was_in_compute = std::exchange(is_in_compute_, is_in_compute_ || instr.op == &low::kCompute);
    print(instr.regions[0]);
    is_in_compute_ = was_in_compute;
  }
  e.place(end);
}

void Body::print_for(const Instr& loop, const Label& end) {
  const Operand start = values.scalar(loop.args[0]);
  const Operand stop = values.scalar(loop.args[1]);
  const Operand step = values.scalar(loop.args[2]);
  const auto in_range = [&](const Operand& counter) {
    return e.select(e.compare("sgt", step, i64(0)), e.compare("slt", counter, stop),
                    e.binary("and", e.compare("slt", step, i64(0)), e.compare("sgt", counter, stop)));
  };
  // A register loop that counts from 0 is short.
  const bool is_short = is_in_compute_ && start == i64(0) && step == i64(1) && !has_loop(loop.regions[0]);

  const Operand variable = e.variable({Element::I64});
  const Label head = e.label();
  e.store(start, variable);
  e.jump_if(e.invert(in_range(start)), end);
  if (is_short)
    call_backs.count_trip(e.resize(e.intrinsic("smin", {stop, i64(UINT16_MAX)}), Element::I32, false));
  e.place(head);
  const Operand counter = e.load({Element::I64}, variable);
  values.set(loop.results[0], Data{counter});
  print(loop.regions[0]);
  if (!is_short) call_backs.tick();
  const Operand next =
      step == i64(1) ? e.binary("add nsw", counter, step) : e.intrinsic("sadd.sat", {counter, step});
  e.store(next, variable);
  e.branch(in_range(next), head, end);
}

}  // namespace registers

bool is_printable(const Instr& instr) {
  if (applies_to_scalars(instr)) return find_inline_lanes(*instr.lanes) != nullptr;
  const registers::Printer* printer = registers::printers().find(*instr.op);
  return printer != nullptr && (printer->accepts == nullptr || printer->accepts(instr));
}

Translation translate_lowered(const Code& code, const Function& precondition, const Function& function,
                              bool is_last_to_use_ub, bool may_be_polled) {
  Emitter e;
  CallBacks call_backs(e, code);
  registers::Body(e, call_backs, code, precondition, {}).print(precondition.body);
  const bool hides_nans = is_last_to_use_ub && Target::enables("loose-nans");
  registers::Body(e, call_backs, code, function,
                  hides_nans ? registers::writes_with_unseen_nans(function) : InstrSet{}, may_be_polled)
      .print(function.body);
  call_backs.finish();
  return {e.finish(), nullptr};
}

}  // namespace pypto::jit
