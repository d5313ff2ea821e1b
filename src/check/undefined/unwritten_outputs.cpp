#include "check/undefined/unwritten_outputs.h"

namespace pypto::check {

void report_unwritten_outputs(const Context& context) {
  const Function& kernel = *context.module.functions().front();
  for (int64_t argument = 0; argument < std::ssize(kernel.parameters); ++argument) {
    Storage& storage = *context.gm.view(argument).storage;
    if (storage.shadow.size() == 0 || storage.is_read) continue;
    const Range whole = context.gm.extent(argument);
    Range gap;
    int64_t written = 0;
    int64_t end = whole.first;
    LocationId location = kernel.location;
    storage.shadow.for_each_writer(whole, [&](const Stamp& writer, Range part) {
      if (gap.empty()) gap = {end, part.first};
      end = part.end;
      written += part.size();
      location = writer.instr->location;
    });
    if (written == whole.size()) continue;
    if (gap.empty()) gap = {end, whole.end};
    const int64_t size = width(kernel.parameters[argument]->dtype());
    context.findings.add(
        {"unwritten-output",
         Severity::Warning,
         cat({ceil_div(whole.size() - written, size), " of the ", whole.size() / size, " elements of ",
              context.gm.name(argument), " are never written; the first gap is ",
              context.gm.elements(argument, gap)}),
         "check the loop bounds and the share of each core; a tail needs a last, narrower tile",
         {{location, written > 0 ? "others are written here" : ""}},
         1,
         static_cast<uint64_t>(argument)});
  }
}

}  // namespace pypto::check
