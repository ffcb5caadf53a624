/* Call the compiled classifier, and compare its answer with PyTorch's. */

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "digits.h"

static void read_floats(const char *path, float *values, size_t count) {
  FILE *file = fopen(path, "rb");
  if (!file || fread(values, sizeof *values, count, file) != count) {
    fprintf(stderr, "cannot read %zu floats from %s\n", count, path);
    exit(1);
  }
  fclose(file);
}

int main(void) {
  float image[28 * 28], expected[10], scores[10];
  read_floats("image.bin", image, 28 * 28);
  read_floats("expected.bin", expected, 10);

  int status = classify(image, scores);
  if (status != 0) {
    fprintf(stderr, "classify failed with code %d\n", status);
    return 1;
  }

  int agrees = 1;
  for (int digit = 0; digit < 10; digit++) {
    printf("%d: %.6f (PyTorch: %.6f)\n", digit, scores[digit], expected[digit]);
    agrees &= fabsf(scores[digit] - expected[digit]) < 1e-5f;
  }
  return !agrees;
}
