/* What the example programs share. */
#ifndef EXAMPLE_H
#define EXAMPLE_H

#include "fleetc.h"

enum { SIDE = 28, CLASSES = 10 };

/* From open_static.c or open_shared.c. It ends the program if there is no model to run. */
#ifdef __cplusplus
extern "C"
#endif
const fleetc_model *open_model(int argc, char **argv);

static inline void draw_trousers(uint8_t *image) {
  for (int y = 0; y < SIDE; y++)
    for (int x = 0; x < SIDE; x++)
      image[y * SIDE + x] = x >= 9 && x < 19 && (y < 9 || x < 13 || x > 14) ? 200 : 0;
}

static inline int is_trousers(const float *logits) {
  for (int i = 0; i < CLASSES; i++)
    if (i != 1 && !(logits[1] > logits[i])) return 0;
  return 1;
}

#endif
