/* One call on a batch of images, shared among the threads of a pool. */
#include <stdio.h>
#include <stdlib.h>

#include "example.h"
#include "pool.h"

enum { BATCH = 64, THREADS = 4 };

static void require(int condition, const char *call) {
  if (condition) return;
  fprintf(stderr, "%s failed\n", call);
  exit(EXIT_FAILURE);
}

int main(int argc, char **argv) {
  const fleetc_model *model = open_model(argc, argv);
  const fleetc_signature *signature = &model->signatures[0];
  fleetc_executor *pool = fleetc_pool_start(THREADS);
  require(pool != NULL, "starting the pool");

  static uint8_t images[BATCH][SIDE * SIDE];
  static float logits[BATCH][CLASSES];
  for (int i = 0; i < BATCH; i++) draw_trousers(images[i]);
  fleetc_tensor input = {images, FLEETC_U8, 4, {BATCH, 1, SIDE, SIDE}};
  fleetc_tensor output = {.data = logits};

  /* Each thread needs some workspace of its own, so the plan is for the pool's number. */
  size_t bytes;
  require(signature->plan(&input, &output, pool->threads, &bytes) == FLEETC_OK, "plan");
  void *workspace = aligned_alloc(FLEETC_WORKSPACE_ALIGNMENT, bytes);
  require(signature->run(&input, &output, workspace, bytes, NULL, pool) == FLEETC_OK, "run");
  free(workspace);
  fleetc_pool_stop(pool);

  int trousers = 0;
  for (int i = 0; i < BATCH; i++) trousers += is_trousers(logits[i]);
  printf("%s: %d of %d are trousers\n", model->target, trousers, BATCH);
  return EXIT_SUCCESS;
}
