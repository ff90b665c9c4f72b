/* The part of the runtime that asks whether this processor runs the model's kernels. */
#include <stdint.h>

/* The words in which a processor reports its features, in the order of CpuFeatures.java. */
enum { BASIC_ECX, STRUCTURED_EBX, STRUCTURED_ECX, EXTENDED_ECX, SAVED_REGISTERS, FEATURE_WORDS };

extern const uint32_t fleetc_required_features[FEATURE_WORDS] __attribute__((visibility("hidden")));

#ifdef __x86_64__
#include <cpuid.h>

static void read_features(uint32_t *words) {
  uint32_t a, b, c, d;
  __get_cpuid(1, &a, &b, &words[BASIC_ECX], &d);
  __get_cpuid_count(7, 0, &a, &words[STRUCTURED_EBX], &words[STRUCTURED_ECX], &d);
  __get_cpuid(0x80000001, &a, &b, &words[EXTENDED_ECX], &d);
  /* Wide registers are usable only if the operating system saves them. */
  if (words[BASIC_ECX] & bit_OSXSAVE) {
    c = 0;
    __asm__ volatile("xgetbv" : "=a"(words[SAVED_REGISTERS]), "=d"(d) : "c"(c));
  }
}
#else
static void read_features(uint32_t *words) { (void)words; }
#endif

int32_t fleetc_runtime_supported(void) {
  /* A hypervisor traps cpuid, so the answer is kept. Threads that race store the same one. */
  static int32_t answer = -1;
  int32_t supported = __atomic_load_n(&answer, __ATOMIC_RELAXED);
  if (supported < 0) {
    uint32_t present[FEATURE_WORDS] = {0};
    read_features(present);
    supported = 1;
    for (int i = 0; i < FEATURE_WORDS; i++)
      if (fleetc_required_features[i] & ~present[i]) supported = 0;
    __atomic_store_n(&answer, supported, __ATOMIC_RELAXED);
  }
  return supported;
}
