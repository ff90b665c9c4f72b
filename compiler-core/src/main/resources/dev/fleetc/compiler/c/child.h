/* The start of a child process. The including file defines STACK_BYTES and serve_requests. */
#include "wire.h"

static void *serve_requests(void *unused);

static pthread_t start_thread(void *(*body)(void *), void *argument) {
  pthread_attr_t attributes;
  pthread_t thread;
  if (pthread_attr_init(&attributes) || pthread_attr_setstacksize(&attributes, STACK_BYTES) ||
      pthread_create(&thread, &attributes, body, argument))
    fail("cannot start a thread");
  return thread;
}

/* The dynamic loader has set up the libraries, so no start-up file is needed. The first thread only
 * waits for the parent's end of the pipe to close: even a child that hangs dies with its parent. */
#ifdef __x86_64__
__attribute__((force_align_arg_pointer))
#endif
_Noreturn void _start(void) {
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  start_thread(serve_requests, NULL);
  while (poll(&(struct pollfd){.fd = STDIN}, 1, -1) <= 0) {}
  _exit(0);
}
