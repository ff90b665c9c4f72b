/* The part of the runtime that asks whether this processor runs the model's kernels. */
#include <stdint.h>

/* The words in which features are reported, in the order of CpuFeatures.java. */
enum {
  BASIC_ECX, BASIC_EDX, STRUCTURED_EBX, STRUCTURED_ECX, EXTENDED_ECX, SAVED_REGISTERS,
  HWCAP, HWCAP2, FEATURE_WORDS
};

extern const uint32_t fleetc_required_features[FEATURE_WORDS] __attribute__((visibility("hidden")));

#if defined(__x86_64__) || defined(__i386__)
#include <cpuid.h>

static int read_features(uint32_t *words) {
  uint32_t a, b, c, d;
  __get_cpuid(1, &a, &b, &words[BASIC_ECX], &words[BASIC_EDX]);
  __get_cpuid_count(7, 0, &a, &words[STRUCTURED_EBX], &words[STRUCTURED_ECX], &d);
  __get_cpuid(0x80000001, &a, &b, &words[EXTENDED_ECX], &d);
  /* Wide registers are usable only if the operating system saves them. */
  if (words[BASIC_ECX] & bit_OSXSAVE) {
    c = 0;
    __asm__ volatile("xgetbv" : "=a"(words[SAVED_REGISTERS]), "=d"(d) : "c"(c));
  }
  return 1;
}
#else
#include "system.h"

#ifdef __riscv
enum { VECTOR_BIT = 1 << ('V' - 'A') };
enum { SIGACTION = 134, SIGPROCMASK = 135, CLONE = 220, HWPROBE = 258, WAIT4 = 260 };
enum { ILLEGAL_INSTRUCTION = 4, CHILD_ENDED = 17, INTERRUPTED = -4, NO_SUCH_CALL = -38, SET_MASK = 2 };

static void give_up(void) { leave(1); }

/* Systems from before hwprobe may have vectors and not say so. Only trying one tells, which a child
 * process does. Fractional register groups came with version 1.0. */
static int runs_vectors_unannounced(void) {
  if (system_call(HWPROBE, 0, 0, 0, 0, 0) != NO_SUCH_CALL) return 0;
  long child = system_call(CLONE, CHILD_ENDED, 0, 0, 0, 0);
  if (child == 0) {
    long action[3] = {(long)give_up, 0, 0}, others = ~(1L << (ILLEGAL_INSTRUCTION - 1)), length;
    system_call(SIGACTION, ILLEGAL_INSTRUCTION, (long)action, 0, sizeof others, 0);
    system_call(SIGPROCMASK, SET_MASK, (long)&others, 0, sizeof others, 0);
    __asm__ volatile(".option push; .option arch, +v; vsetvli %0, zero, e8, mf2, ta, ma; .option pop"
                     : "=r"(length));
    leave(length < 8);
  }
  int status = 1;
  while (child > 0 && system_call(WAIT4, child, (long)&status, 0, 0, 0) == INTERRUPTED) {}
  return status == 0;
}
#endif

enum { CURRENT_FOLDER = -100, CLOSE_ON_EXEC = 02000000, GET_AUXV = 0x41555856 };
enum { AT_HWCAP = 16, AT_HWCAP2 = 26, AUXV_WORDS = 256 };

/* Only the kernel knows these processors' features. False where it cannot be asked. */
static int read_features(uint32_t *words) {
  if (!(fleetc_required_features[HWCAP] | fleetc_required_features[HWCAP2])) return 1;
  unsigned long pairs[AUXV_WORDS] = {0};
  long file = system_call(OPENAT, CURRENT_FOLDER, (long)"/proc/self/auxv", CLOSE_ON_EXEC, 0, 0);
  long bytes = file < 0 ? system_call(PRCTL, GET_AUXV, (long)pairs, sizeof pairs, 0, 0)
                        : system_call(READ, file, (long)pairs, sizeof pairs, 0, 0);
  if (file >= 0) system_call(CLOSE, file, 0, 0, 0, 0);
  for (int i = 0; i < AUXV_WORDS && pairs[i]; i += 2) {
    if (pairs[i] == AT_HWCAP) words[HWCAP] = (uint32_t)pairs[i + 1];
    if (pairs[i] == AT_HWCAP2) words[HWCAP2] = (uint32_t)pairs[i + 1];
  }
#ifdef __riscv
  if (!(words[HWCAP] & VECTOR_BIT) && runs_vectors_unannounced()) words[HWCAP] |= VECTOR_BIT;
#endif
  return bytes > 0;
}
#endif

int32_t fleetc_runtime_supported(void) {
  /* Asking is slow, so the answer is kept. Threads that race store the same one. */
  static int32_t answer = -1;
  int32_t supported = __atomic_load_n(&answer, __ATOMIC_RELAXED);
  if (supported < 0) {
    uint32_t present[FEATURE_WORDS] = {0};
    if (!read_features(present)) return 0;
    supported = 1;
    for (int i = 0; i < FEATURE_WORDS; i++)
      if (fleetc_required_features[i] & ~present[i]) supported = 0;
    /* Race detectors know that an exchange is atomic, and cannot tell so of a store. */
    __atomic_exchange_n(&answer, supported, __ATOMIC_RELAXED);
  }
  return supported;
}
