/* Serves a statically linked model under qemu-user. It makes its own system calls, so a test needs
 * no C library of the emulated architecture. */
#include "model_server.h"
#include "support.h"

#if defined(__x86_64__)
enum { READ = 0, WRITE = 1, MMAP = 9, MPROTECT = 10, MUNMAP = 11, CLOCK_GETTIME = 228, EXIT = 231 };

static long system_call(long number, long a, long b, long c, long d, long e) {
  register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = 0;
  __asm__ volatile("syscall"
                   : "+a"(number)
                   : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                   : "rcx", "r11", "memory");
  return number;
}
#elif defined(__aarch64__)
enum { READ = 63, WRITE = 64, MMAP = 222, MPROTECT = 226, MUNMAP = 215, CLOCK_GETTIME = 113, EXIT = 94 };

static long system_call(long number, long a, long b, long c, long d, long e) {
  register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b,
                   x2 __asm__("x2") = c, x3 __asm__("x3") = d, x4 __asm__("x4") = e,
                   x5 __asm__("x5") = 0;
  __asm__ volatile("svc 0"
                   : "+r"(x0)
                   : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                   : "memory");
  return x0;
}
#endif

long read(int fd, void *data, size_t bytes) { return system_call(READ, fd, (long)data, bytes, 0, 0); }

long write(int fd, const void *data, size_t bytes) {
  return system_call(WRITE, fd, (long)data, bytes, 0, 0);
}

void *mmap(void *address, size_t bytes, int protection, int flags, int fd, long offset) {
  (void)offset;
  long result = system_call(MMAP, (long)address, bytes, protection, flags, fd);
  return result < 0 ? MAP_FAILED : (void *)result;
}

int mprotect(void *address, size_t bytes, int protection) {
  return system_call(MPROTECT, (long)address, bytes, protection, 0, 0);
}

int munmap(void *address, size_t bytes) { return system_call(MUNMAP, (long)address, bytes, 0, 0, 0); }

int clock_gettime(int clock, struct timespec *time) {
  return system_call(CLOCK_GETTIME, clock, (long)time, 0, 0, 0);
}

_Noreturn void _exit(int status) {
  for (;;) system_call(EXIT, status, 0, 0, 0, 0);
}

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

#ifdef __x86_64__
__attribute__((force_align_arg_pointer))
#endif
_Noreturn void _start(void) {
  receive_text(); /* the path of the shared library */
  serve_model(fleetc_open());
}
