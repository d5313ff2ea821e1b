// The elements of `pl.array`, each of which is defined or not as a whole.
#include "ops/scalar/arrays.h"
#include "check/undefined/undefined.h"

namespace pypto::check {

void Undefined::follow_array(const Exec& x) {
  const KnownOps& ops = context_.ops;
  if (&x.op() == ops.new_array) {
    arrays_[x.instr().results[0]].clear();
    return;
  }
  const bool is_read = &x.op() == ops.read_field;
  if ((!is_read && &x.op() != ops.write_field) || !is_array(&x.value(0))) return;
  auto& written = arrays_[&x.value(0)];
  const uint32_t cell = x.step->cells[3];  // of the value that is written, or of the result
  if (!is_read) {
    written[x.integer(1)] = program_.mark(cell);
    return;
  }
  const auto found = written.find(x.integer(1));
  const Mark mark = found != written.end()
                        ? found->second
                        : origins_.mark({Cause::UnsetElement, &x.instr(), x.value(0).name});
  if (mark == 0) return;
  bits_.assign(width(x.result_type().dtype), x.result_type().dtype == DType::Bool ? 1 : 0xFF);
  program_.set(cell, bits_, mark);
  update_alert();
}

}  // namespace pypto::check
