/* What generated code needs at run time. It is linked into each library, and exports nothing.

   It includes no system header, so that an object for another machine needs none of that machine's.
   The compiler defines:
     TDX_INDEX        the C type of MLIR's `index`
     TDX_THREADS      how many threads run a parallel loop
     TDX_KEEPS_BLOCKS 1 to keep memory from one call to the next
     TDX_HALVES       if the code has 16-bit floats
     TDX_PREPARED_BYTES  the size of the prepared constants, if there are any */

#include <stdarg.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

void *malloc(size_t bytes);
void free(void *address);
_Noreturn void abort(void);
int sched_yield(void);
int madvise(void *address, size_t bytes, int advice);
__attribute__((returns_twice)) int _setjmp(void *buffer);
_Noreturn void _longjmp(void *buffer, int value);

typedef TDX_INDEX index_t;

/* Room for a jmp_buf, a mutex or a condition variable of any C library. */
typedef struct { _Alignas(16) char bytes[1024]; } opaque;

enum { SUCCESS, ASSERTION_FAILED, SIZES_DISAGREE, NO_MEMORY, ARGUMENTS_OVERLAP };

/* A memref's descriptor in a frame goes on with its sizes, and then its strides. */
enum { ALLOCATED, ALIGNED, OFFSET, SIZES };

/* A frame starts with these words, and goes on with the arguments and then the results. */
enum { CALL, MESSAGE };

#include "calls.c"
#include "memory.c"
#include "threads.c"
#include "c_arguments.c"
#include "routines.c"
