/* The most that one x86 core can multiply: independent sums, with every operand in a register.
 * Compile it for the target that is raced. */
#include <immintrin.h>
#include <stdint.h>

#ifdef __AVX512VNNI__
typedef __m512 floats;
typedef __m512i integers;
#define MULTIPLY_FLOATS _mm512_fmadd_ps
#define MULTIPLY_BYTES _mm512_dpbusd_epi32
#else
typedef __m256 floats;
typedef __m256i integers;
#define MULTIPLY_FLOATS _mm256_fmadd_ps
#define MULTIPLY_BYTES(sums, a, b) \
  _mm256_add_epi32(sums, _mm256_madd_epi16(_mm256_maddubs_epi16(a, b), _mm256_set1_epi16(1)))
#endif

enum { SUMS = 12, ROUNDS = 1 << 20 };

/* The empty assembly keeps the compiler from merging or dropping the products. */
#define REPEAT(type, step)                                                      \
  type a = {0}, b = {0}, sums[SUMS] = {0};                                      \
  for (int round = 0; round < ROUNDS; round++) {                                \
    _Pragma("GCC unroll 12") for (int i = 0; i < SUMS; i++) {                   \
      __asm__ volatile("" : "+v"(a), "+v"(b), "+v"(sums[i]));                   \
      sums[i] = step;                                                           \
    }                                                                           \
  }

/* Each returns the number of its multiply-adds. */
int64_t multiply_floats(void) {
  REPEAT(floats, MULTIPLY_FLOATS(a, b, sums[i]))
  return (int64_t)ROUNDS * SUMS * (int64_t)(sizeof a / sizeof(float));
}

int64_t multiply_bytes(void) {
  REPEAT(integers, MULTIPLY_BYTES(sums[i], a, b))
  return (int64_t)ROUNDS * SUMS * (int64_t)sizeof a;
}
