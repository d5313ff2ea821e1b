// The steps of a scan, a sorting network or a hash are often written as a loop. Written out, their shifts and
// lane numbers are constants. A loop that touches memory gains nothing, and is left alone.
#include "opt/passes.h"
#include "opt/register_loops.h"

namespace pypto::opt {
namespace {

constexpr int64_t kMostUnrolledInstructions = 160;

bool is_worth_unrolling(const Instr& loop, const Nesting& nesting) {
  if (!is_counted_register_loop(loop, nesting) || !loop.args[1]->is_constant()) return false;
  const Region& body = loop.regions[0];
  return loop.args[1]->integer <= kMostUnrolledInstructions / std::max<int64_t>(std::ssize(body), 1) &&
         std::ranges::all_of(body, [](const Instr* instr) {
           return instr->regions.empty() && place_read_by(*instr) == nullptr &&
                  place_written_by(*instr) == nullptr;
         });
}

}  // namespace

void unroll_loops(Unit& unit) {
  const Nesting nesting(unit.function.body);
  Editor editor(unit);
  for (const Instr* loop : nesting.instrs()) {
    if (!is_worth_unrolling(*loop, nesting)) continue;
    Writer w = editor.before(*loop);
    for (int64_t trip = 0; trip < loop->args[1]->integer; ++trip) {
      Cloner cloner(w);
      cloner.values[loop->results[0]] = w(trip);
      cloner.clone(loop->regions[0]);
    }
    unit.applied(*loop, {"its trips are written out"});
    editor.erase(*loop);
  }
}

}  // namespace pypto::opt
