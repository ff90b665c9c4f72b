/* Serves a statically linked model under qemu-user. It makes its own system calls, so a test needs
 * no C library of the emulated architecture. */
#include "model_server.h"
#include "support.h"

#include "system.h"

long read(int fd, void *data, size_t bytes) { return system_call(READ, fd, (long)data, bytes, 0, 0); }

long write(int fd, const void *data, size_t bytes) {
  return system_call(WRITE, fd, (long)data, bytes, 0, 0);
}

void *mmap(void *address, size_t bytes, int protection, int flags, int fd, long offset) {
  (void)offset;
  long result = system_call(MMAP, (long)address, bytes, protection, flags, fd);
  return call_failed(result) ? MAP_FAILED : (void *)result;
}

int mprotect(void *address, size_t bytes, int protection) {
  return system_call(MPROTECT, (long)address, bytes, protection, 0, 0);
}

int munmap(void *address, size_t bytes) { return system_call(MUNMAP, (long)address, bytes, 0, 0, 0); }

int clock_gettime(int clock, struct timespec *time) {
  return system_call(CLOCK_GETTIME, clock, (long)time, 0, 0, 0);
}

_Noreturn void _exit(int status) { leave(status); }

/* A test makes few calls, so nothing is given back. */
void *malloc(size_t bytes) { return allocate(bytes, 16).data; }

void free(void *memory) { (void)memory; }

/* One after another and backwards, which the interface allows. */
static void parallel_for(void *pool, int32_t count, void (*task)(void *, int32_t), void *argument) {
  (void)pool;
  while (count--) task(argument, count);
}

static const fleetc_executor *start_executor(int32_t threads) {
  static fleetc_executor executor = {.parallel_for = parallel_for};
  executor.threads = threads;
  return &executor;
}

static void stop_executor(void) {}

ENTRY_POINT {
  receive_text(); /* the path of the shared library */
  serve_model(OPEN_LINKED_MODEL());
}
