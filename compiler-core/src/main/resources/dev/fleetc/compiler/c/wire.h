/* A child's side of Wire.java: 64-bit words and counted bytes on standard input and output. */
#ifndef FLEETC_WIRE_H
#define FLEETC_WIRE_H

#include "libc.h"

static inline size_t length_of(const char *text) {
  size_t length = 0;
  while (text[length]) length++;
  return length;
}

/* Every failure ends the child. The parent reports the message, and starts another. */
static inline _Noreturn void fail(const char *message) {
  write(STDERR, message, length_of(message));
  _exit(1);
}

static inline void receive_bytes(void *buffer, size_t bytes) {
  for (size_t done = 0; done < bytes;) {
    long count = read(STDIN, (char *)buffer + done, bytes - done);
    if (count <= 0) _exit(0);
    done += (size_t)count;
  }
}

/* The wire is little-endian. This turns elements to its order, or back. */
static inline void turn(void *data, size_t bytes, size_t element_bytes) {
  if (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__) return;
  for (char *element = data; element < (char *)data + bytes; element += element_bytes) {
    for (char *low = element, *high = element + element_bytes - 1; low < high; low++, high--) {
      char kept = *low;
      *low = *high, *high = kept;
    }
  }
}

static inline int64_t receive_word(void) {
  int64_t word;
  receive_bytes(&word, sizeof word);
  turn(&word, sizeof word, sizeof word);
  return word;
}

/* The caller frees the text. */
static inline char *receive_text(void) {
  size_t length = (size_t)receive_word();
  char *text = malloc(length + 1);
  if (!text) fail("out of memory");
  receive_bytes(text, length);
  text[length] = 0;
  return text;
}

static inline void send_bytes(const void *buffer, size_t bytes) {
  for (size_t done = 0; done < bytes;) {
    long count = write(STDOUT, (const char *)buffer + done, bytes - done);
    if (count <= 0) _exit(0);
    done += (size_t)count;
  }
}

static inline void send_word(int64_t word) {
  turn(&word, sizeof word, sizeof word);
  send_bytes(&word, sizeof word);
}

static inline void send_text(const char *text) {
  size_t length = text ? length_of(text) : 0;
  send_word((int64_t)length);
  send_bytes(text, length);
}

#endif
