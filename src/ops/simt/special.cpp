// The rarer FP32 functions of `pl.simt`. Each active lane is computed in float64 and rounded once.
#include "numeric/special.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "ops/simt/lowering.h"
#include "ops/simt/special.h"

namespace pypto {
namespace {

using Operands = const std::array<double, 4>&;
using std::numbers::sqrt2;

// The variant: which operand, if any, is an integer.
enum Integer : uint8_t { kNone, kOrder, kExponent, kWideExponent };

void bind_special(Call& call, SpecialFormula formula) {
  call.plan(formula);
  const int integer = call.op.variant;
  for (size_t i = 0; i < call.args.size(); ++i) {
    if (integer == kNone || i != (integer == kOrder ? 0 : 1)) {
      require_exact_dtype(call, i, {DType::Fp32});
      continue;
    }
    if (!call[i]->is_constant() || !call[i]->is_integer())
      require_exact_dtype(
          call, i, integer == kWideExponent ? DTypeSet{DType::Int32, DType::Int64} : DTypeSet{DType::Int32});
    if (integer == kOrder && call[i]->is_constant() && call.constant(i) < 0)
      reject(Older::Type, Newer::OutOfRange, {"'order' of ", call, " must not be negative"});
    call.convert(i, DType::Fp32);
  }
  call.result(Type::scalar(DType::Fp32));
}

void run_special(Exec& x) {
  const auto formula = x.plan<SpecialFormula>();
  for_each_lane(x.active, [&](int lane) {
    std::array<double, 4> operands{};
    for (size_t i = 0; i < x.step->arg_count; ++i) operands[i] = load<float>(x.cell(i), lane);
    const auto result = static_cast<float>(formula(operands));
    if (std::isnan(result)) store<uint32_t>(x.result(), lane, 0x7FFFFFFF);
    else store(x.result(), lane, result);
  });
}

// Squares of floats cannot overflow a double. An infinity wins over a NaN, as in `hypot`.
double length(Operands v) {
  if (std::ranges::any_of(v, [](double part) { return std::isinf(part); })) return HUGE_VAL;
  return std::sqrt(v[0] * v[0] + v[1] * v[1] + v[2] * v[2] + v[3] * v[3]);
}

double scaled(Operands v) { return std::ldexp(v[0], static_cast<int>(std::clamp(v[1], -400.0, 400.0))); }

struct Signature {
  constexpr Signature(Params params, Integer integer = kNone) : params(params), integer(integer) {}

  Params params;
  Integer integer;
};

constexpr OpDef record(std::string_view name, const Signature& signature, std::string_view summary,
                       void (*bind)(Call&)) {
  OpDef op = thread_record(name, summary, signature.params, kValue, bind, run_special);
  op.dtypes = {DType::Fp32};
  op.flow = Flow::Lanewise;
  op.variant = signature.integer;
  return op;
}

#define PYPTO_SPECIAL(name, params, formula, summary) \
  record("simt." name, params, summary,               \
         [](Call& call) { bind_special(call, [](Operands v) -> double { return formula; }); })

constexpr Params kYX{scalar("y").typed(), scalar("x")};
constexpr Params kXYZ{scalar("x").typed(), scalar("y"), scalar("z")};
constexpr Params kXYZW{scalar("x").typed(), scalar("y"), scalar("z"), scalar("w")};
constexpr Signature kOrdered{{scalar("order"), kTypedValue}, kOrder};
constexpr Signature kScaled{{kTypedValue, scalar("exponent")}, kExponent};
constexpr Signature kWidelyScaled{kScaled.params, kWideExponent};

constexpr OpDef kOps[] = {
    PYPTO_SPECIAL("tan", kOne, std::tan(v[0]), "The tangent."),
    PYPTO_SPECIAL("asin", kOne, std::asin(v[0]), "The inverse sine."),
    PYPTO_SPECIAL("acos", kOne, std::acos(v[0]), "The inverse cosine."),
    PYPTO_SPECIAL("atan", kOne, std::atan(v[0]), "The inverse tangent."),
    PYPTO_SPECIAL("atan2", kYX, std::atan2(v[0], v[1]), "The angle of the point `(x, y)`."),
    PYPTO_SPECIAL("sinh", kOne, std::sinh(v[0]), "The hyperbolic sine."),
    PYPTO_SPECIAL("cosh", kOne, std::cosh(v[0]), "The hyperbolic cosine."),
    PYPTO_SPECIAL("asinh", kOne, std::asinh(v[0]), "The inverse hyperbolic sine."),
    PYPTO_SPECIAL("acosh", kOne, std::acosh(v[0]), "The inverse hyperbolic cosine."),
    PYPTO_SPECIAL("atanh", kOne, std::atanh(v[0]), "The inverse hyperbolic tangent."),
    PYPTO_SPECIAL("sinpi", kOne, special::sin_pi(v[0]), "`sin(pi * value)`, exact at multiples of 0.5."),
    PYPTO_SPECIAL("cospi", kOne, special::cos_pi(v[0]), "`cos(pi * value)`, exact at multiples of 0.5."),
    PYPTO_SPECIAL("tanpi", kOne, special::tan_pi(v[0]), "`tan(pi * value)`, exact at multiples of 0.5."),
    PYPTO_SPECIAL("cbrt", kOne, std::cbrt(v[0]), "The cube root."),
    PYPTO_SPECIAL("rcbrt", kOne, 1 / std::cbrt(v[0]), "`1 / cbrt(value)`."),
    PYPTO_SPECIAL("fmod", kTwo, std::fmod(v[0], v[1]), "The exact remainder, with the sign of `lhs`."),
    PYPTO_SPECIAL("remainder", kTwo, std::remainder(v[0], v[1]),
                  "The exact remainder of the quotient rounded to nearest."),
    PYPTO_SPECIAL("fdim", kTwo, std::fdim(v[0], v[1]), "`lhs - rhs` if that is positive, and otherwise 0."),
    PYPTO_SPECIAL("ldexp", kScaled, scaled(v), "`value * 2 ** exponent`, for an INT32 exponent."),
    PYPTO_SPECIAL("scalbn", kWidelyScaled, scaled(v),
                  "`value * 2 ** exponent`, for an INT32 or INT64 exponent."),
    PYPTO_SPECIAL("hypot", kTwo, length(v), "The length of a vector of two, without overflow on the way."),
    PYPTO_SPECIAL("norm3d", kXYZ, length(v), "The length of a vector of three."),
    PYPTO_SPECIAL("norm4d", kXYZW, length(v), "The length of a vector of four."),
    PYPTO_SPECIAL("rhypot", kTwo, 1 / length(v), "`1 / hypot(lhs, rhs)`."),
    PYPTO_SPECIAL("rnorm3d", kXYZ, 1 / length(v), "`1 / norm3d(x, y, z)`."),
    PYPTO_SPECIAL("rnorm4d", kXYZW, 1 / length(v), "`1 / norm4d(x, y, z, w)`."),
    PYPTO_SPECIAL("erfc", kOne, std::erfc(v[0]), "`1 - erf(value)`, without cancellation."),
    PYPTO_SPECIAL("erfcx", kOne, special::scaled_erfc(v[0]), "`exp(value ** 2) * erfc(value)`."),
    PYPTO_SPECIAL("erfinv", kOne, special::erf_inverse(v[0]), "The inverse of `erf`."),
    PYPTO_SPECIAL("erfcinv", kOne, special::erfc_inverse(v[0]), "The inverse of `erfc`."),
    PYPTO_SPECIAL("normcdf", kOne, std::erfc(-v[0] / sqrt2) / 2,
                  "The standard normal distribution function."),
    PYPTO_SPECIAL("normcdfinv", kOne, 0.0 - sqrt2 * special::erfc_inverse(2 * v[0]),
                  "The inverse of `normcdf`."),
    PYPTO_SPECIAL("tgamma", kOne, std::tgamma(v[0]), "The gamma function."),
    PYPTO_SPECIAL("lgamma", kOne, special::log_gamma(v[0]),
                  "The logarithm of the gamma function's magnitude."),
    PYPTO_SPECIAL("j0", kOne, special::bessel_j(0, v[0]),
                  "The Bessel function of the first kind and order 0."),
    PYPTO_SPECIAL("j1", kOne, special::bessel_j(1, v[0]),
                  "The Bessel function of the first kind and order 1."),
    PYPTO_SPECIAL("jn", kOrdered, special::bessel_j(v[0], v[1]),
                  "The Bessel function of the first kind, for an INT32 order."),
    PYPTO_SPECIAL("y0", kOne, special::bessel_y(0, v[0]),
                  "The Bessel function of the second kind and order 0."),
    PYPTO_SPECIAL("y1", kOne, special::bessel_y(1, v[0]),
                  "The Bessel function of the second kind and order 1."),
    PYPTO_SPECIAL("yn", kOrdered, special::bessel_y(v[0], v[1]),
                  "The Bessel function of the second kind, for an INT32 order."),
    PYPTO_SPECIAL("cyl_bessel_i0", kOne, special::bessel_i(0, v[0]),
                  "The modified Bessel function of order 0."),
    PYPTO_SPECIAL("cyl_bessel_i1", kOne, special::bessel_i(1, v[0]),
                  "The modified Bessel function of order 1."),
};
#undef PYPTO_SPECIAL

const OpFamily kFamily{"simt", "Special functions", kOps};

}  // namespace
}  // namespace pypto
