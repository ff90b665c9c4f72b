/* Says that it has started, and then never reads or ends. */
enum { STACK_BYTES = 128 << 10 };
#include "child.h"

static void *serve_requests(void *unused) {
  (void)unused;
  send_word(0);
  for (;;) sched_yield();
}
