/* The library functions that LLVM calls from generated code. They stay local to the artifact. */
#include <stddef.h>
#include <stdint.h>

/* Sixteen bytes at any address. */
typedef char chunk __attribute__((vector_size(16), aligned(1), may_alias));

/* Copies upwards, which memmove relies on. */
void *memcpy(void *destination, const void *source, size_t bytes) {
  char *to = destination;
  const char *from = source;
  for (; bytes >= sizeof(chunk); bytes -= sizeof(chunk), to += sizeof(chunk), from += sizeof(chunk))
    *(chunk *)to = *(const chunk *)from;
  while (bytes--) *to++ = *from++;
  return destination;
}

void *memmove(void *destination, const void *source, size_t bytes) {
  if ((uintptr_t)destination - (uintptr_t)source >= bytes) return memcpy(destination, source, bytes);
  while (bytes--) ((char *)destination)[bytes] = ((const char *)source)[bytes];
  return destination;
}

void *memset(void *destination, int value, size_t bytes) {
  char *to = destination;
  for (; bytes >= sizeof(chunk); bytes -= sizeof(chunk), to += sizeof(chunk))
    *(chunk *)to = (chunk){0} + (char)value;
  while (bytes--) *to++ = (char)value;
  return destination;
}

#if UINTPTR_MAX == UINT32_MAX
uint64_t __udivdi3(uint64_t dividend, uint64_t divisor) {
  if ((dividend | divisor) >> 32 == 0) return (uint32_t)dividend / (uint32_t)divisor;
  uint64_t quotient = 0;
  for (int place = __builtin_clzll(divisor) - __builtin_clzll(dividend | 1); place >= 0; place--) {
    if (dividend >= divisor << place) {
      dividend -= divisor << place;
      quotient |= UINT64_C(1) << place;
    }
  }
  return quotient;
}

static uint64_t magnitude_of(int64_t x) { return x < 0 ? -(uint64_t)x : (uint64_t)x; }

int64_t __divdi3(int64_t dividend, int64_t divisor) {
  uint64_t quotient = __udivdi3(magnitude_of(dividend), magnitude_of(divisor));
  return (int64_t)((dividend < 0) == (divisor < 0) ? quotient : -quotient);
}

uint64_t __umoddi3(uint64_t dividend, uint64_t divisor) {
  return dividend - __udivdi3(dividend, divisor) * divisor;
}

int64_t __moddi3(int64_t dividend, int64_t divisor) {
  return dividend - __divdi3(dividend, divisor) * divisor;
}
#endif
