// The error of f32 results against libm's f64 functions. See functions.py.

#include <math.h>
#include <stddef.h>

void apply_unary(double (*f)(double), const float *x, const float *y, double *out, size_t n) {
  for (size_t i = 0; i < n; i++) out[i] = f(x[i]);
}

void apply_binary(double (*f)(double, double), const float *x, const float *y, double *out,
                  size_t n) {
  for (size_t i = 0; i < n; i++) out[i] = f(x[i], y[i]);
}

// In units in the last place of an f32 near `exact`. A wrong NaN, infinity, zero or sign is an
// infinite error.
static double ulps(float actual, double exact) {
  float rounded = (float)exact;
  if (isnan(exact) || isnan(actual)) return isnan(exact) && isnan(actual) ? 0 : INFINITY;
  if (!signbit(actual) != !signbit(exact)) return INFINITY;
  if (isinf(rounded) || exact == 0) return actual == rounded ? 0 : INFINITY;
  union { double number; unsigned long long bits; } power = {exact};
  power.bits &= 0x7FFull << 52;
  return fabs(actual - exact) / (power.number > 0x1p-126 ? power.number : 0x1p-126) * 0x1p23;
}

// The largest error, and in `where` its position.
double largest_error(const float *actual, const double *exact, size_t n, size_t *where) {
  double largest = -1;
  for (size_t i = 0; i < n; i++) {
    double error = ulps(actual[i], exact[i]);
    if (error > largest) largest = error, *where = i;
  }
  return largest;
}
