/* One call of a public function: its state, and leaving it early when something fails.

   Each call that is under way has a `struct call` to itself, with its own memory and threads, so
   callers never wait for one another. Finished ones are kept for the calls that follow. */

enum { UNUSED, LIVE, RESULT };
struct block { void *address; size_t bytes; int state; };

enum { FIRST_BLOCKS = 16 };

struct __attribute__((aligned(64))) thread {
  struct call *call;
  int number, in_parallel;
  opaque *escape;        /* where a failure goes */
  atomic_int *preparing; /* the state of the constants that this thread is computing */
  struct block *blocks, first_blocks[FIRST_BLOCKS];
  size_t block_count, block_capacity;
  uintptr_t handle;
};

struct team {
  int size;
  unsigned first_round;
  void (*task)(int32_t *thread, int32_t *bound_thread, void *context);
  void *context;
  opaque mutex, wake;
  _Alignas(64) atomic_uint round;
  atomic_int sleepers;
  _Alignas(64) atomic_int running;
  _Alignas(64) atomic_uint arrived;
  atomic_flag reducing;
};

struct call {
  struct call *_Atomic next;
  atomic_flag busy;
  atomic_int status;
  const char *message;
  void *allocation;
  struct team team;
  struct thread threads[TDX_THREADS];
};

static struct call first_call;
static _Thread_local struct thread *current;

static void release_blocks(struct thread *thread, int failed);
static void stop_team(struct call *call);

static struct call *acquire_call(void) {
  for (struct call *call = &first_call;;) {
    if (!atomic_flag_test_and_set_explicit(&call->busy, memory_order_acquire))
      return call;
    struct call *next = call->next;
    if (!next) {
      char *raw = malloc(sizeof *next + _Alignof(struct call));
      if (!raw)
        return NULL;
      struct call *fresh = (struct call *)(raw + -(uintptr_t)raw % _Alignof(struct call));
      __builtin_memset(fresh, 0, sizeof *fresh);
      fresh->allocation = raw;
      if (atomic_compare_exchange_strong(&call->next, &next, fresh))
        next = fresh;
      else
        free(raw);
    }
    call = next;
  }
}

/* Ends a call once its results have been read. */
void tdx_finish(int64_t *frame) {
  struct call *call = (struct call *)(uintptr_t)frame[CALL];
  for (int n = 0; n < TDX_THREADS; n++)
    release_blocks(&call->threads[n], call->status != SUCCESS);
  atomic_flag_clear_explicit(&call->busy, memory_order_release);
}

/* If this succeeds and `returns_buffers`, the caller reads them and then calls tdx_finish. */
int32_t tdx_call(void (*body)(int64_t *), int64_t *frame, int32_t returns_buffers) {
  struct call *call = acquire_call();
  if (!call)
    return NO_MEMORY;
  struct thread *outer = current;
  opaque escape;
  call->status = SUCCESS;
  current = &call->threads[0];
  current->call = call;
  current->escape = &escape;
  if (!_setjmp(&escape))
    body(frame);
  current = outer;
  int status = call->status;
  frame[CALL] = (uintptr_t)call;
  frame[MESSAGE] = (uintptr_t)call->message;
  if (status != SUCCESS || !returns_buffers)
    tdx_finish(frame);
  return status;
}

__attribute__((cold, noinline)) static _Noreturn void fail(int status, const char *message) {
  if (!current) /* The code was entered by its own symbol, which has no way to report. */
    abort();
  int expected = SUCCESS;
  if (atomic_compare_exchange_strong(&current->call->status, &expected, status))
    current->call->message = message;
  if (current->preparing)
    *current->preparing = 0;
  current->preparing = NULL;
  _longjmp(current->escape, 1);
}

/* What each cf.assert becomes. The three words after `status` are a memref that holds the text. */
void tdx_check(int32_t holds, int32_t status, void *allocated, const char *message, index_t offset,
               index_t size, index_t stride) {
  if (!holds)
    fail(status, message);
}

/* The state is 0 at first, 1 while a thread prepares the constants, and 2 afterwards. Returns 0 to
   the thread that must prepare them. If that fails, the next call tries again. */
int32_t tdx_begin_once(void *allocated, atomic_int *state, index_t offset) {
  for (; atomic_load_explicit(state, memory_order_acquire) != 2; sched_yield()) {
    int expected = 0;
    if (atomic_compare_exchange_strong(state, &expected, 1)) {
      if (current)
        current->preparing = state;
      return 0;
    }
  }
  return 2;
}

void tdx_end_once(void *allocated, atomic_int *state, index_t offset) {
  if (current)
    current->preparing = NULL;
  *state = 2;
}

/* When the library is unloaded. At exit, a call may still be under way, and is left alone. */
__attribute__((destructor)) static void forget_calls(void) {
  for (struct call *call = &first_call; call; call = call->next)
    if (atomic_flag_test_and_set(&call->busy))
      return;
  for (struct call *call = &first_call, *next; call; call = next) {
    next = call->next;
    stop_team(call);
    for (int n = 0; n < TDX_THREADS; n++) {
      struct thread *thread = &call->threads[n];
      for (size_t at = 0; at < thread->block_count; at++)
        free(thread->blocks[at].address);
      if (thread->blocks != thread->first_blocks)
        free(thread->blocks);
    }
    free(call->allocation);
  }
  __builtin_memset(&first_call, 0, sizeof first_call);
}
