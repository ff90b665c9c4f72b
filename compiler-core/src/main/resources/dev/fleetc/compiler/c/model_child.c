/* Loads one shared library, and serves calls of it on real threads. */

/* The smallest stack that artifacts promise to run on, so that every call here tests the promise. */
enum { STACK_BYTES = 128 << 10 };
#include "child.h"
#include "model_server.h"

enum { MOST_THREADS = 1024, SPINS_BEFORE_YIELDING = 2000 };

/* The workers live for one request, so they never need to sleep. A null task stops them.
 * Jobs are numbered 1, 0, 1, ..., and each worker tells the last that it finished on a cache line
 * of its own. A shared counter would need helpers from libgcc on arm64. */
static struct {
  void (*task)(void *argument, int32_t index);
  void *argument;
  int32_t count, job;
} team;
static fleetc_executor executor;
static struct {
  _Alignas(64) int32_t finished;
  pthread_t thread;
} workers[MOST_THREADS];

static void await(const int32_t *word, int32_t value) {
  for (uint32_t spins = 0; __atomic_load_n(word, __ATOMIC_ACQUIRE) != value; spins++)
    if (spins > SPINS_BEFORE_YIELDING) sched_yield();
}

static void *work(void *argument) {
  int32_t index = (int32_t)(intptr_t)argument;
  for (int32_t job = 1;; job = !job) {
    await(&team.job, job);
    if (!team.task) return NULL;
    if (index < team.count) team.task(team.argument, index);
    __atomic_store_n(&workers[index].finished, job, __ATOMIC_RELEASE);
  }
}

static void announce(int32_t count, void (*task)(void *, int32_t), void *argument) {
  team.task = task;
  team.argument = argument;
  team.count = count;
  __atomic_store_n(&team.job, !team.job, __ATOMIC_RELEASE);
}

static void parallel_for(void *pool, int32_t count, void (*task)(void *, int32_t), void *argument) {
  (void)pool;
  if (count < 1 || count > executor.threads) fail("it asked for more tasks than threads, or none");
  announce(count, task, argument);
  task(argument, 0);
  for (int32_t i = 1; i < executor.threads; i++) await(&workers[i].finished, team.job);
}

static const fleetc_executor *start_executor(int32_t threads) {
  if (threads > MOST_THREADS) fail("the limit is 1024 threads");
  executor = (fleetc_executor){.threads = threads, .parallel_for = parallel_for};
  team.job = 0;
  for (intptr_t i = 1; i < threads; i++) {
    workers[i].finished = 0;
    workers[i].thread = start_thread(work, (void *)i);
  }
  return &executor;
}

static void stop_executor(void) {
  announce(0, NULL, NULL);
  for (int32_t i = 1; i < executor.threads; i++) pthread_join(workers[i].thread, NULL);
}

static void *serve_requests(void *unused) {
  (void)unused;
  void *library = dlopen(receive_text(), RTLD_NOW);
  if (!library) fail(dlerror());
  const fleetc_model *(*open)(void) = (const fleetc_model *(*)(void))dlsym(library, "fleetc_open");
  if (!open) fail("the library is not a fleetc artifact: it has no fleetc_open");
  serve_model(open());
}
