#include "numeric/lanes/cast.h"

#include "numeric/isa/lane_loops.h"
#include "numeric/widths.h"

namespace pypto {
namespace {

using namespace lanes;  // NOLINT(google-build-using-namespace)

// Elements converted at a time: the intermediate arrays stay in the first-level cache.
constexpr int64_t kChunk = 512;

// `step` is taken by value, so that the compiler knows that no store changes what it captured.
template <class In, class Out, class Step>
PYPTO_INLINE void map(void* out, const void* in, int64_t count, Step step) {
  PYPTO_INDEPENDENT_ITERATIONS
  for (int64_t i = 0; i < count; ++i) store(out, i, static_cast<Out>(step(Lane(load<In>(in, i))).value));
}

template <class Visit>
PYPTO_INLINE void with_integer(DType dtype, const Visit& visit) {
  with_unsigned(width(dtype), [&]<class T>(T zero) {
    if (is_signed(dtype)) visit(std::make_signed_t<T>{});
    else visit(zero);
  });
}

void unpack_nibbles(Byte* out, const Byte* in, int64_t count, bool sign_extends) {
  const int sign = sign_extends ? 8 : 0;
  for (int64_t i = 0; i < (count + 1) / 2; ++i) {
    const Byte pair = in[i];
    out[2 * i] = static_cast<Byte>(((pair & 15) ^ sign) - sign);
    out[2 * i + 1] = static_cast<Byte>(((pair >> 4) ^ sign) - sign);
  }
}

void pack_nibbles(Byte* out, const Byte* in, int64_t count) {
  for (int64_t i = 0; i < count / 2; ++i) out[i] = static_cast<Byte>((in[2 * i] & 15) | in[2 * i + 1] << 4);
  if (count % 2 != 0) out[count / 2] = static_cast<Byte>((out[count / 2] & 0xF0) | (in[count - 1] & 15));
}

void convert_integers(const Cast& cast, void* out, const void* in, int64_t count) {
  const IntegerRange source(cast.from, cast.overflow);
  const IntegerRange limit(cast.overflow == Overflow::Plain ? cast.from : cast.to, cast.overflow);
  with_integer(cast.from, [&]<class In>(In) {
    const auto lowest = static_cast<In>(source.lowest > limit.lowest ? source.lowest : limit.lowest);
    const auto highest = static_cast<In>(source.highest < limit.highest ? source.highest : limit.highest);
    with_unsigned(width(cast.to), [&]<class Out>(Out) {
      map<In, Out>(out, in, count, [=](Lane<In> x) { return clamped(x, lowest, highest); });
    });
  });
}

void integers_to_floats(const Cast& cast, void* out, const void* in, int64_t count) {
  // On the way to a narrower float, rounding to odd leaves the real rounding to the next step.
  const RoundingRule rule(cast.to == DType::Fp32 ? cast.rounding : Rounding::Odd);
  with_integer(cast.from, [&]<class In>(In) {
    if constexpr (sizeof(In) > 2) {
      if (rule.to_even == 0)
        return map<In, float>(out, in, count, [=](Lane<In> x) { return float_from_integer(x, rule); });
    }
    map<In, float>(out, in, count, [](Lane<In> x) { return convert<float>(x); });
  });
}

void decode(const Cast& cast, void* out, const void* in, int64_t count) {
  const auto bytes = [&](auto step) {
    map<uint8_t, float>(out, in, count, [=](Lane<uint8_t> code) { return step(convert<uint32_t>(code)); });
  };
  if (!is_float(cast.from)) return integers_to_floats(cast, out, in, count);
  switch (cast.from) {
    case DType::Fp16:
      widen_halves(DType::Fp16, static_cast<float*>(out), in, count);
      if (cast.to == DType::Fp32) map<float, float>(out, out, count, [](F32 x) { return canonical_nan(x); });
      return;
    case DType::Bf16:
      return map<uint16_t, float>(out, in, count, [](auto x) { return canonical_nan(float_from_bf16(x)); });
    case DType::Hf8: return bytes([](auto code) { return decode_hifloat8(code); });
    case DType::Fp8E8M0: return bytes([to = cast.to](auto code) { return decode_exponent(code, to); });
    default:
      return bytes([format = float_format(cast.from)](auto code) { return decode_float(code, format); });
  }
}

void round_to_integral(Rounding mode, void* out, const void* in, int64_t count) {
  const LaneLoop loop = mode == Rounding::NearestEven   ? lane_loop<Integral<Rounding::NearestEven>, float>
                        : mode == Rounding::NearestAway ? lane_loop<Integral<Rounding::NearestAway>, float>
                        : mode == Rounding::Down        ? lane_loop<Integral<Rounding::Down>, float>
                        : mode == Rounding::Up          ? lane_loop<Integral<Rounding::Up>, float>
                                                        : lane_loop<Integral<Rounding::TowardZero>, float>;
  loop(out, in, nullptr, nullptr, count);
}

// `scratch` may be `in`.
void encode(const Cast& cast, void* out, const void* in, int64_t count, float* scratch) {
  const RoundingRule rule(cast.rounding);
  const Overflow overflow = cast.overflow;
  if (cast.to == DType::Fp32) return round_to_integral(cast.rounding, out, in, count);
  if (!is_float(cast.to)) {
    round_to_integral(cast.rounding, scratch, in, count);
    const IntegerRange range(cast.to, overflow);
    return with_unsigned(width(cast.to), [&]<class Out>(Out) {
      map<float, Out>(out, scratch, count, [=](F32 x) { return encode_integer<Out>(x, range); });
    });
  }
  if (kHalves.contains(cast.to) && (rule.to_even | rule.away) != 0) {
    map<float, float>(scratch, in, count, [=](F32 x) { return with_ties_broken(x, rule); });
    if (overflow != Overflow::Plain)
      map<float, float>(scratch, scratch, count, [=](F32 x) { return within_half(x, cast.to, overflow); });
    return narrow_to_halves(cast.to, out, scratch, count);
  }
  if (cast.to == DType::Hf8)
    return map<float, uint8_t>(out, in, count, [=](F32 x) { return encode_hifloat8(x, cast); });
  if (cast.to == DType::Fp8E8M0)
    return map<float, uint8_t>(out, in, count, [=](F32 x) { return encode_exponent(x, overflow); });
  const auto step = [=, format = float_format(cast.to)](F32 x) {
    return encode_float(x, format, rule, overflow);
  };
  if (width(cast.to) == 2) map<float, uint16_t>(out, in, count, step);
  else map<float, uint8_t>(out, in, count, step);
}

// Here a 4-bit element has a byte of its own.
void convert_chunk(const Cast& cast, void* out, const void* in, int64_t count) {
  alignas(64) float floats[kChunk];
  if (!is_float(cast.from) && !is_float(cast.to)) return convert_integers(cast, out, in, count);
  if (cast.from == DType::Fp32) return encode(cast, out, in, count, floats);
  if (cast.to == DType::Fp32) return decode(cast, out, in, count);
  decode(cast, floats, in, count);
  encode(cast, out, floats, count, floats);
}

void convert_array(const Cast& cast, void* out, const void* in, int64_t count) {
  alignas(64) Byte sources[kChunk];
  alignas(64) Byte results[kChunk];
  for (int64_t done = 0; done < count; done += kChunk) {
    const int64_t n = count - done < kChunk ? count - done : kChunk;
    const Byte* source = static_cast<const Byte*>(in) + packed_bytes(cast.from, done);
    Byte* target = static_cast<Byte*>(out) + packed_bytes(cast.to, done);
    if (bits(cast.from) == 4) unpack_nibbles(sources, source, n, is_signed(cast.from));
    convert_chunk(cast, bits(cast.to) == 4 ? results : target, bits(cast.from) == 4 ? sources : source, n);
    if (bits(cast.to) == 4) pack_nibbles(target, results, n);
  }
}

constexpr CastKernels kKernels{convert_array};
const bool kProvided = PerIsa<CastKernels>::provide(Isa::PYPTO_ISA, &kKernels) && provide(IntegralLanes{});

}  // namespace
}  // namespace pypto
