// Real functions that the C library lacks, in float64 and good to far more bits than a float has.
#pragma once

namespace pypto::special {

// Of pi * x, reduced exactly.
double sin_pi(double x);
double cos_pi(double x);
double tan_pi(double x);

double erf_inverse(double y);
double erfc_inverse(double y);
double scaled_erfc(double x);  // exp(x * x) * erfc(x)
double log_gamma(double x);    // unlike `lgamma`, it writes no global

// Bessel functions: of the first and second kind, and modified, for an order of 0 or 1.
double bessel_j(double order, double x);
double bessel_y(double order, double x);
double bessel_i(int order, double x);

}  // namespace pypto::special
