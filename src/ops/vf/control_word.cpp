// A core's control word, CTRL. A change holds for the commands that are issued after it.
#include "machine/core.h"
#include "ops/prelude.h"
#include "ops/vf/saturation.h"

namespace pypto {
namespace {

void check_range(Call& call) {
  if (call.constant(0) >= 0 && call.constant(0) <= call.constant(1) && call.constant(1) < 64) return;
  reject(Older::Syntax, Newer::OutOfRange,
         {call, " has no bits from ", call.constant(0), " to ", call.constant(1)},
         {"it needs 0 <= start_bit <= end_bit <= 63"});
}

void bind_set(Call& call) {
  check_range(call);
  const uint64_t fixed = bit_range(call.constant(0), call.constant(1)) & ~kWritableControlBits;
  if (fixed == 0) return;
  reject(Older::Syntax, Newer::InvalidArgument,
         {"bit ", __builtin_ctzll(fixed), " of the control word cannot be written"},
         {"the writable bits are 6 to 10, 45, 48, 50, 53, 59 and 60"});
}

void bind_get(Call& call) {
  check_range(call);
  call.result(Type::scalar(DType::Int64));
}

uint64_t named_bits(const Exec& x) { return bit_range(x.integer(0), x.integer(1)); }

void write_bits(Exec& x, uint64_t which, uint64_t values) {
  uint64_t& word = x.core->control.word;
  word = (word & ~which) | (values & which);
}

void set_saturation(Exec& x) {
  const SaturationBit bit = saturation_bit(x.option<SaturationFlagMode>(0));
  write_bits(x, uint64_t{1} << bit.position, (x.integer(1) != 0) == bit.when_on ? ~uint64_t{0} : 0);
}

constexpr Param kStart = integer("start_bit").constant().positional();
constexpr Param kEnd = integer("end_bit").constant().positional();
constexpr Param kKind = option<SaturationFlagMode>("mode").keyword();

constexpr OpDef kOps[] = {
    {.name = "set_ctrl_spr",
     .summary =
         "Writes an inclusive range of bits of the core's control word: 6 to 10, 45, 48, 50, 53, 59 or 60.",
     .pipe = PipeType::S,
     .params = {kStart, kEnd, integer("value").positional()},
     .bind = bind_set,
     .run = [](Exec& x) { write_bits(x, named_bits(x), x.as<uint64_t>(2) << x.integer(0)); }},
    {.name = "get_ctrl_spr",
     .summary = "An inclusive range of bits of the core's control word, shifted down.",
     .pipe = PipeType::S,
     .params = {kStart, kEnd},
     .traits = Trait::Yields,
     .bind = bind_get,
     .run = [](Exec& x) { x.result_as<uint64_t>() = (x.control->word & named_bits(x)) >> x.integer(0); }},
    {.name = "reset_ctrl_spr",
     .summary =
         "Gives the writable bits in a range their reset values. That of bit 48 turns FP16 saturation on.",
     .pipe = PipeType::S,
     .params = {kStart, kEnd},
     .bind = check_range,
     .run = [](Exec& x) { write_bits(x, named_bits(x) & kWritableControlBits, ControlState::kResetWord); }},
    {.name = "set_saturation_flag",
     .summary = "Turns one kind of saturation on or off for the core's later register and Tile operations.",
     .pipe = PipeType::S,
     .params = {kKind, integer("enable").keyword()},
     .run = set_saturation},
    {.name = "get_saturation_flag",
     .summary = "Whether one kind of saturation is on.",
     .pipe = PipeType::S,
     .params = {kKind},
     .traits = Trait::Yields,
     .bind = [](Call& call) { call.result(Type::scalar(DType::Bool)); },
     .run = [](Exec& x) { *x.result() = saturates(*x.control, x.option<SaturationFlagMode>(0)) ? 1 : 0; }},
};

const OpFamily kFamily{"vf", "The control word", kOps};

}  // namespace
}  // namespace pypto
