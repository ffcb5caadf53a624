// The error of f32 results against libm's f64 functions. See functions.py.

#include <math.h>
#include <stddef.h>
#include <stdint.h>

void apply_unary(double (*f)(double), const float *x, const float *y, double *out, size_t n) {
  for (size_t i = 0; i < n; i++) out[i] = f(x[i]);
}

void apply_binary(double (*f)(double, double), const float *x, const float *y, double *out,
                  size_t n) {
  for (size_t i = 0; i < n; i++) out[i] = f(x[i], y[i]);
}

typedef union {
  double number;
  int64_t bits;
} Double;

// In units in the last place of an f32 near `exact`. A wrong NaN, infinity, zero or sign is an
// infinite error. It has no branches, so that the compiler vectorizes its callers.
static inline double ulps(double actual, double exact) {
  double rounded = (float)exact;
  Double power = {.bits = (Double){exact}.bits & 0x7FFll << 52};
  Double inverse = {.bits = (0x7FEll << 52) - power.bits};
  double error = fabs(actual - exact) * (power.number > 0x1p-126 ? inverse.number : 0x1p126);
  error *= 0x1p23;
  error = (fabs(rounded) == INFINITY) | (exact == 0) ? (actual == rounded ? 0 : INFINITY) : error;
  error = ((Double){actual}.bits ^ (Double){exact}.bits) < 0 ? INFINITY : error;
  int nans = (actual != actual) + (exact != exact);
  return nans == 0 ? error : nans == 2 ? 0 : INFINITY;
}

double largest_error(const float *actual, const double *exact, size_t n) {
  Double largest = {0};  // Numbers that are not negative order as their bits do.
  for (size_t i = 0; i < n; i++) {
    Double error = {ulps(actual[i], exact[i])};
    largest.bits = error.bits > largest.bits ? error.bits : largest.bits;
  }
  return largest.number;
}

size_t position_of(const float *actual, const double *exact, size_t n, double error) {
  size_t i = 0;
  while (i + 1 < n && ulps(actual[i], exact[i]) != error) i++;
  return i;
}
