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
