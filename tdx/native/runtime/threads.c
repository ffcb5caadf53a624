/* The threads that run parallel loops.

   MLIR lowers `scf.parallel` to calls of LLVM's OpenMP runtime. These few functions stand in for
   it, so that a library needs no other, and so that a failure in a thread can end the call.
   Between loops a thread spins for a while, as the next one is usually microseconds away. */

#if TDX_THREADS > 1

int pthread_create(uintptr_t *handle, void *attributes, void *(*start)(void *), void *argument);
int pthread_join(uintptr_t handle, void **result);
int pthread_atfork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void));
int pthread_mutex_init(void *mutex, void *attributes);
int pthread_mutex_lock(void *mutex);
int pthread_mutex_unlock(void *mutex);
int pthread_cond_init(void *condition, void *attributes);
int pthread_cond_wait(void *condition, void *mutex);
int pthread_cond_broadcast(void *condition);

enum { SPINS_BETWEEN_YIELDS = 256, SPINS_BEFORE_SLEEP = 256 * SPINS_BETWEEN_YIELDS };

/* Yielding now and then lets the awaited thread run where there are more threads than cores. */
static void relax(unsigned spins) {
  if (spins % SPINS_BETWEEN_YIELDS == 0)
    sched_yield();
#if defined(__x86_64__) || defined(__i386__)
  __asm__ volatile("pause");
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

static void run_task(void) {
  struct thread *thread = current;
  opaque escape, *outer = thread->escape;
  int32_t number = thread->number;
  thread->escape = &escape;
  thread->in_parallel = 1;
  if (!_setjmp(&escape))
    thread->call->team.task(&number, &number, thread->call->team.context);
  thread->in_parallel = 0;
  thread->escape = outer;
}

static void *work(void *argument) {
  current = argument;
  struct team *team = &current->call->team;
  for (unsigned done = team->first_round;; done++) {
    for (unsigned spins = 1; team->round == done && spins < SPINS_BEFORE_SLEEP; spins++)
      relax(spins);
    if (team->round == done) {
      pthread_mutex_lock(&team->mutex);
      team->sleepers++;
      while (team->round == done)
        pthread_cond_wait(&team->wake, &team->mutex);
      team->sleepers--;
      pthread_mutex_unlock(&team->mutex);
    }
    if (!team->task)
      return NULL;
    run_task();
    team->running--;
  }
}

static void start_round(struct team *team) {
  team->round++;
  if (team->sleepers) {
    pthread_mutex_lock(&team->mutex);
    pthread_cond_broadcast(&team->wake);
    pthread_mutex_unlock(&team->mutex);
  }
}

/* A forked child has none of its parent's threads, so it starts its own. */
static void forget_teams(void) {
  for (struct call *call = &first_call; call; call = call->next)
    call->team.size = call->team.sleepers = 0;
}

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(0, 0, forget_teams); }

/* If the system refuses a thread, the others do its share. */
static void start_team(struct call *call) {
  struct team *team = &call->team;
  pthread_mutex_init(&team->mutex, NULL);
  pthread_cond_init(&team->wake, NULL);
  team->first_round = team->round;
  for (team->size = 1; team->size < TDX_THREADS; team->size++) {
    struct thread *thread = &call->threads[team->size];
    thread->call = call;
    thread->number = team->size;
    if (pthread_create(&thread->handle, NULL, work, thread))
      break;
  }
}

static void stop_team(struct call *call) {
  if (call->team.size < 2)
    return;
  call->team.task = NULL;
  start_round(&call->team);
  for (int n = 1; n < call->team.size; n++)
    pthread_join(call->threads[n].handle, NULL);
}

/* A loop inside another, or outside any call, runs on the thread that meets it. */
static int is_shared(void) { return current && current->in_parallel == 1; }

void __kmpc_fork_call(void *where, int32_t count, void (*task)(int32_t *, int32_t *, void *), ...) {
  va_list arguments;
  va_start(arguments, task);
  void *context = count ? va_arg(arguments, void *) : NULL; /* MLIR passes one struct at most. */
  va_end(arguments);
  struct thread *thread = current;
  if (!thread || thread->in_parallel) {
    int32_t number = 0;
    if (thread)
      thread->in_parallel++;
    task(&number, &number, context);
    if (thread)
      thread->in_parallel--;
    return;
  }
  struct team *team = &thread->call->team;
  if (!team->size)
    start_team(thread->call);
  team->task = task;
  team->context = context;
  atomic_store_explicit(&team->arrived, 0, memory_order_relaxed);
  atomic_store_explicit(&team->running, team->size - 1, memory_order_relaxed);
  start_round(team);
  run_task();
  for (unsigned spins = 1; team->running; spins++)
    relax(spins);
  if (thread->call->status != SUCCESS)
    fail(thread->call->status, NULL);
}

int32_t __kmpc_global_thread_num(void *where) { return is_shared() ? current->number : 0; }

/* Narrows the iterations from `*low` to `*high`, both included, to this thread's equal share. */
#define SHARE_OUT(suffix, type)                                                                    \
  void __kmpc_for_static_init_##suffix(void *where, int32_t number, int32_t kind, int32_t *last,   \
                                       type *low, type *high, type *stride, type step,             \
                                       type chunk) {                                               \
    type threads = is_shared() ? current->call->team.size : 1, n = threads > 1 ? number : 0;       \
    type count = *high - *low + 1, each = count / threads, extra = count % threads;                \
    type whole_high = *high;                                                                       \
    *low += n * each + (n < extra ? n : extra);                                                    \
    *high = *low + each + (n < extra) - 1;                                                         \
    *last = *high == whole_high && each + (n < extra);                                             \
  }
SHARE_OUT(4u, uint32_t)
SHARE_OUT(8u, uint64_t)

void __kmpc_for_static_fini(void *where, int32_t number) {}

void __kmpc_barrier(void *where, int32_t number) {
  if (!is_shared())
    return;
  struct team *team = &current->call->team;
  unsigned all = (team->arrived++ / team->size + 1) * team->size;
  for (unsigned spins = 1; team->arrived < all; spins++) {
    if (current->call->status != SUCCESS) /* The thread that failed will never arrive. */
      fail(current->call->status, NULL);
    relax(spins);
  }
}

/* Returning 1 has each thread combine its partial result, which they do one at a time. */
int32_t __kmpc_reduce(void *where, int32_t number, int32_t count, size_t bytes, void *data,
                      void *combine, void *lock) {
  for (unsigned spins = 1; is_shared() && atomic_flag_test_and_set(&current->call->team.reducing);)
    relax(spins++);
  return 1;
}

void __kmpc_end_reduce(void *where, int32_t number, void *lock) {
  if (is_shared())
    atomic_flag_clear(&current->call->team.reducing);
}

#else

static void stop_team(struct call *call) {}

#endif
