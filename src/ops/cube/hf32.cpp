#include "ops/cube/hf32.h"

#include "machine/core.h"
#include "ops/prelude.h"

namespace pypto::cube {
namespace {

void set_bit(Exec& x, uint64_t bit, bool is_on) {
  uint64_t& word = x.core->control.word;
  word = is_on ? word | bit : word & ~bit;
}

bool is_mode(int64_t number) { return number == 0 || number == 1; }

void bind_mode(Call& call) {
  if (call[0]->is(Kind::Enum)) call[0] = call.builder.integer(call.constant(0));
  if (!call[0]->is_constant() || is_mode(call.constant(0))) return;
  reject(Older::Syntax, Newer::InvalidVal, {call, " has no mode ", call.constant(0)},
         {"pass pl.HF32RoundMode.NEAREST_AWAY (0) or NEAREST_EVEN (1)"});
}

void run_mode(Exec& x) {
  if (!is_mode(x.integer(0))) {
    x.report(Severity::Error, "undefined-operation", {"HF32 has no rounding mode ", x.integer(0)},
             {"pass 0 for NEAREST_AWAY or 1 for NEAREST_EVEN; here any other number acts as 1"});
  }
  set_bit(x, kHf32TiesAwayBit, x.integer(0) == static_cast<int64_t>(HF32RoundMode::NEAREST_AWAY));
}

constexpr OpDef kOps[] = {
    {.name = "system.enable_hf32",
     .summary =
         "Makes this core's later products round each FP32 factor to 10 bits of mantissa, which is faster on "
         "the device. Sums stay FP32. Put `bar_m` before a change.",
     .domain = Domain::Cube,
     .pipe = PipeType::S,
     .run = [](Exec& x) { set_bit(x, kHf32Bit, true); }},
    {.name = "system.disable_hf32",
     .summary = "Gives FP32 factors their whole mantissa again, as at the start of a launch.",
     .domain = Domain::Cube,
     .pipe = PipeType::S,
     .run = [](Exec& x) { set_bit(x, kHf32Bit, false); }},
    {.name = "system.set_hf32_round_mode",
     .summary = "Chooses how HF32 rounds ties. A launch starts with `NEAREST_EVEN`.",
     .domain = Domain::Cube,
     .pipe = PipeType::S,
     .params = {option<HF32RoundMode>("mode").also(Takes::Integer).with(&Param::use, Use::Steers)},
     .bind = bind_mode,
     .run = run_mode},
};

const OpFamily kFamily{"cube", "HF32", kOps};

}  // namespace
}  // namespace pypto::cube
