/* A stopwatch for each of TDX_LAPS places in a program, which keeps that place's best time. */

#include <stdint.h>
#include <time.h>

double tdx_lap_seconds[TDX_LAPS];
static struct timespec start;

void tdx_start_lap(void) { clock_gettime(CLOCK_MONOTONIC, &start); }

void tdx_end_lap(int32_t place) {
  struct timespec end;
  clock_gettime(CLOCK_MONOTONIC, &end);
  double seconds = (end.tv_sec - start.tv_sec) + 1e-9 * (end.tv_nsec - start.tv_nsec);
  if (!tdx_lap_seconds[place] || seconds < tdx_lap_seconds[place])
    tdx_lap_seconds[place] = seconds;
}
