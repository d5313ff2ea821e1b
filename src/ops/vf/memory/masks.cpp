// Making mask registers, and operations on all their 256 bits.
#include "numeric/mask_bits.h"
#include "ops/vf/memory/addresses.h"

namespace pypto::vf {
namespace {

// These always bind their name to a new mask.
void fresh_mask(Call& call, DType nominal) {
  call.instr.results.push_back(call.builder.variable(Type::of(Kind::Mask, nominal)));
}

// Without a dtype the lanes have 32 bits, and yet the mask counts as UINT16.
int64_t declare_lane_mask(Call& call) {
  fresh_mask(call, call.has(1) ? call.dtype(1) : DType::UInt16);
  if (!call.has(1)) call[1] = call.builder.dtype(DType::Fp32);
  return width(call.dtype(1));
}

bool in_pattern(MaskPattern pattern, int64_t lane, int64_t lanes) {
  constexpr int64_t kLengths[] = {1, 2, 3, 4, 8, 16, 32, 64, 128};
  switch (pattern) {
    case MaskPattern::ALL: return true;
    case MaskPattern::ALLF: return false;
    case MaskPattern::M3: return lane % 3 == 0;
    case MaskPattern::M4: return lane % 4 == 0;
    case MaskPattern::H: return lane < lanes / 2;
    case MaskPattern::Q: return lane < lanes / 4;
    default: return lane < kLengths[static_cast<int>(pattern) - static_cast<int>(MaskPattern::VL1)];
  }
}

void bind_create(Call& call) {
  const int64_t size = declare_lane_mask(call);
  MaskBits mask{};
  for (int64_t bit = 0; bit < kRegisterBytes; bit += size) {
    if (in_pattern(call.option<MaskPattern>(0), bit / size, kRegisterBytes / size))
      mask[bit / 64] |= uint64_t{1} << (bit % 64);
  }
  call.plan(mask);
}

void bind_update(Call& call) {
  call.convert(0, DType::Int64);
  declare_lane_mask(call);
}

void run_update(Exec& x) {
  if (x.integer(0) < 0 && x.checking()) {
    x.report(Severity::Warning, "suspicious", {"a negative count for vf.update_mask turns every lane on"},
             {"clamp it, as in pl.max(count, 0)"});
  }
  x.result_as<MaskBits>() = first_lanes(static_cast<uint32_t>(x.integer(0)), width(x.dtype(1)));
}

void run_from_control(Exec& x) {
  const uint64_t bits[] = {x.control->mask_low, x.control->mask_high};
  x.result_as<MaskBits>() = repeat_bits(bits, x.option<MaskWidth>(0) == MaskWidth::B32 ? 4 : 2);
}

void bind_from_register(Call& call) {
  const int64_t parts = bits(call.dtype(0));
  if (call.constant(1) < 0 || call.constant(1) >= parts) {
    refuse({"the offset of ", call, " must be in 0..", parts - 1, " for ", call.dtype(0), ", not ",
            call.constant(1)});
  }
  fresh_mask(call, call.has(2) ? call.dtype(2) : call.dtype(0));
}

void run_from_register(Exec& x) {
  const int64_t size = width(x.dtype(0));
  x.result_as<MaskBits>() = repeat_bits(x.cell(0) + x.integer(1) * kMaskBytes / size, size);
}

void bind_like_first(Call& call) { call.register_result(Kind::Mask, call.dtype(0)); }

template <auto Combine>
void run_bitwise(Exec& x) {
  const size_t last = x.step->arg_count - 1;
  for (size_t word = 0; word < 4; ++word) {
    const uint64_t governing = x.has(last) ? x.as<MaskBits>(last)[word] : ~uint64_t{0};
    x.result_as<MaskBits>()[word] =
        Combine(x.as<MaskBits>(0)[word], x.as<MaskBits>(last - 1)[word], governing);
  }
}

uint64_t both(uint64_t a, uint64_t b, uint64_t governing) { return a & b & governing; }
uint64_t either(uint64_t a, uint64_t b, uint64_t governing) { return (a | b) & governing; }
uint64_t just_one(uint64_t a, uint64_t b, uint64_t governing) { return (a ^ b) & governing; }
uint64_t neither(uint64_t a, uint64_t b, uint64_t governing) { return ~(a | b) & governing; }
uint64_t chosen(uint64_t a, uint64_t b, uint64_t governing) { return (a & governing) | (b & ~governing); }

size_t first_word_of_part(const Exec& x) { return x.option<PackPart>(1) == PackPart::UPPER ? 2 : 0; }

void run_pack(Exec& x) {
  MaskBits packed{};
  halve_bits(&packed[first_word_of_part(x)], x.cell(0), 4);
  x.result_as<MaskBits>() = packed;
}

void run_unpack(Exec& x) {
  const MaskBits packed = x.as<MaskBits>(0);
  for (int word = 0; word < 4; ++word) {
    x.result_as<MaskBits>()[word] = space_groups(load<uint32_t>(&packed[first_word_of_part(x)], word), 1);
  }
}

void bind_interleaving(Call& call) {
  if (!call.has(2)) call[2] = call.builder.dtype(call.dtype(0));
  if (width(call.dtype(2)) == 8)
    refuse({call, " cannot move a mask's lanes of ", call.dtype(2)}, {"give a dtype of 8, 16 or 32 bits"});
  call.register_result(Kind::Mask, call.dtype(2));
  call.register_result(Kind::Mask, call.dtype(2));
}

void run_interleave(Exec& x) {
  const int64_t group = width(x.dtype(2));
  const MaskBits a = x.as<MaskBits>(0);
  const MaskBits b = x.as<MaskBits>(1);
  for (int word = 0; word < 8; ++word) {
    x.result_as<MaskBits>(word / 4)[word % 4] = space_groups(load<uint32_t>(&a, word), group) |
                                                space_groups(load<uint32_t>(&b, word), group) << group;
  }
}

void run_deinterleave(Exec& x) {
  const int64_t group = width(x.dtype(2));
  const MaskBits joined[] = {x.as<MaskBits>(0), x.as<MaskBits>(1)};
  for (int word = 0; word < 8; ++word) {
    store(x.result(0), word, even_groups(load<uint64_t>(joined, word), group));
    store(x.result(1), word, even_groups(load<uint64_t>(joined, word) >> group, group));
  }
}

constexpr Param kFirst = reads("src0", Takes::Mask);
constexpr Param kSecond = reads("src1", Takes::Mask);
constexpr Param kGoverning = mask("preg");
constexpr Param kPart = option("part", PackPart::LOWER);

// The mask forms of the operations of the same names on data.
constexpr OpDef form(std::string_view name, Params params, Flow flow, void (*run)(Exec&),
                     void (*bind)(Call&) = bind_like_first) {
  return lowered(name, params, flow, run, bind, Trait::Pure);
}

constexpr OpDef kOps[] = {
    {.name = "vf.create_mask",
     .summary = "A new mask with a fixed pattern of lanes of `dtype` (32 bits if omitted).",
     .domain = Domain::Registers,
     .params = {option("pattern", MaskPattern::ALL), dtype().optional().typed()},
     .dtypes = kTransferTypes,
     .traits = kValue,
     .bind = bind_create,
     .run = [](Exec& x) { x.result_as<MaskBits>() = x.plan<MaskBits>(); }},
    {.name = "vf.update_mask",
     .summary = "A new mask of the first `scalar` lanes of `dtype` (32 bits if omitted). The count is taken "
                "modulo 2**32, so a negative one turns every lane on. It is not decremented.",
     .domain = Domain::Registers,
     .params = {steers("scalar", Takes::Scalar), dtype().optional().typed()},
     .dtypes = kTransferTypes,
     .traits = kValue | Trait::MasksByCount,
     .bind = bind_update,
     .run = run_update},
    {.name = "vf.get_mask_spr",
     .summary = "A new mask from the bits of the last `pl.set_vec_mask`, one for each lane of `width`.",
     .domain = Domain::Registers,
     .params = {option("width", MaskWidth::B32), dtype().keyword().optional()},
     .traits = kValue,
     .bind = [](Call& call) { fresh_mask(call, call.has(1) ? call.dtype(1) : DType::UInt16); },
     .run = run_from_control},
    {.name = "vf.mask_gen_with_reg_tensor",
     .summary =
         "A new mask from the bits of a register, one for each lane, starting at bit `offset * lanes`.",
     .domain = Domain::Registers,
     .params = {reg("src").typed(), integer("offset").constant().defaults(0), dtype().keyword().optional()},
     .dtypes = kInt16s | kInt32s | kFloats,
     .traits = kValue,
     .flow = Flow::Rearrange,
     .bind = bind_from_register,
     .run = run_from_register},
    form("vf.mask.and_", {kFirst, kSecond, kGoverning}, Flow::Opaque, run_bitwise<both>),
    form("vf.mask.or_", {kFirst, kSecond, kGoverning}, Flow::Opaque, run_bitwise<either>),
    form("vf.mask.xor", {kFirst, kSecond, kGoverning}, Flow::Opaque, run_bitwise<just_one>),
    form("vf.mask.not_", {kFirst, kGoverning}, Flow::Opaque, run_bitwise<neither>),
    form("vf.mask.select", {kFirst, kSecond, kGoverning}, Flow::Rearrange, run_bitwise<chosen>),
    form("vf.mask.move", {kFirst, kGoverning.optional()}, Flow::Rearrange, run_bitwise<both>),
    form("vf.mask.pack", {kFirst, kPart}, Flow::Rearrange, run_pack),
    form("vf.mask.unpack", {kFirst, kPart}, Flow::Rearrange, run_unpack),
    form("vf.mask.interleave", {kFirst, kSecond, dtype().optional()}, Flow::Rearrange, run_interleave,
         bind_interleaving),
    form("vf.mask.de_interleave", {kFirst, kSecond, dtype().optional()}, Flow::Rearrange, run_deinterleave,
         bind_interleaving),
};

const OpFamily kFamily{"vf", "Masks", kOps};

}  // namespace
}  // namespace pypto::vf
