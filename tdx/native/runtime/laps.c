/* A stopwatch for each of TDX_LAPS places in a program. A call of the program passes a place
   `runs` times, perhaps on several threads. The least total of those is kept. */

#include <stdatomic.h>
#include <stdint.h>
#include <time.h>

int64_t tdx_lap_nanoseconds[TDX_LAPS];
static _Atomic int64_t totals[TDX_LAPS], counts[TDX_LAPS];
static _Thread_local struct timespec start;

void tdx_start_lap(void) { clock_gettime(CLOCK_MONOTONIC, &start); }

void tdx_end_lap(int64_t place, int64_t runs) {
  struct timespec end;
  clock_gettime(CLOCK_MONOTONIC, &end);
  totals[place] += (end.tv_sec - start.tv_sec) * 1000000000 + (end.tv_nsec - start.tv_nsec);
  if (++counts[place] % runs)
    return;
  int64_t total = atomic_exchange(&totals[place], 0);
  if (!tdx_lap_nanoseconds[place] || total < tdx_lap_nanoseconds[place])
    tdx_lap_nanoseconds[place] = total;
}
