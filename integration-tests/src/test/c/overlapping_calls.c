/* Calls every signature of some libraries from several threads at once, for SharingTest.java.
 * Usage: overlapping_calls HOW LIBRARY...
 *
 * Every block has its exact size and starts undefined, so that memcheck sees any access outside it,
 * and any result that depends on what a workspace held. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pool.h"

/* Odd, so that tiles have edges, and enough work for the pool. */
enum { VARYING_SIZE = 5, CALLERS = 3, POOL_THREADS = 3, MOST_TENSORS = 64 };

#define REQUIRE(condition) \
  if (!(condition)) fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(EXIT_FAILURE)

typedef struct {
  const fleetc_model *model;
  const fleetc_signature *signature;
  const fleetc_tensor *inputs;
  const fleetc_executor *executor;
  fleetc_tensor outputs[MOST_TENSORS];
} call;

static const char *how;
static void *one_workspace;

static int is_called(const char *way) { return strcmp(how, way) == 0; }

static void *allocate(size_t bytes) {
  void *block;
  REQUIRE(posix_memalign(&block, FLEETC_WORKSPACE_ALIGNMENT, bytes) == 0);
  return block;
}

static size_t bytes_of(const fleetc_tensor *tensor) {
  size_t bytes = 0;
  switch (tensor->dtype) {
    case FLEETC_U8: case FLEETC_BOOL: bytes = 1; break;
    case FLEETC_F32: case FLEETC_I32: bytes = 4; break;
    case FLEETC_I64: bytes = 8; break;
  }
  REQUIRE(bytes > 0);
  for (int axis = 0; axis < tensor->rank; axis++) bytes *= (size_t)tensor->dims[axis];
  return bytes;
}

/* Wide integers are small, since they may be indices or sizes. */
static fleetc_tensor make_input(const fleetc_tensor_info *info) {
  fleetc_tensor x = {.dtype = info->dtype, .rank = info->rank};
  for (int axis = 0; axis < x.rank; axis++)
    x.dims[axis] = info->dims[axis] < 0 ? VARYING_SIZE : info->dims[axis];
  size_t bytes = bytes_of(&x) - is_called("with-short-inputs");
  x.data = allocate(bytes);
  for (size_t i = 0; i < bytes; i++) {
    if (x.dtype == FLEETC_U8) ((uint8_t *)x.data)[i] = (uint8_t)rand();
    if (x.dtype == FLEETC_BOOL) ((uint8_t *)x.data)[i] = rand() % 2;
    if (x.dtype == FLEETC_F32 && i < bytes / 4) ((float *)x.data)[i] = rand() % 17 / 8.0f - 1;
    if (x.dtype == FLEETC_I32 && i < bytes / 4) ((int32_t *)x.data)[i] = 1 + rand() % 2;
    if (x.dtype == FLEETC_I64 && i < bytes / 8) ((int64_t *)x.data)[i] = 1 + rand() % 2;
  }
  return x;
}

static void *make_call(void *argument) {
  call *c = argument;
  size_t bytes;
  REQUIRE(c->model->supported());
  int32_t threads = c->executor ? c->executor->threads : 1;
  REQUIRE(c->signature->plan(c->inputs, c->outputs, threads, &bytes) == FLEETC_OK);
  for (int i = 0; i < c->signature->output_count; i++)
    c->outputs[i].data = allocate(bytes_of(&c->outputs[i]));
  void *workspace = one_workspace ? one_workspace : allocate(bytes);
  void *state = c->model->state_bytes ? allocate(c->model->state_bytes) : NULL;
  if (state) c->model->reset_state(state);
  REQUIRE(c->signature->run(c->inputs, c->outputs, workspace, bytes, state, c->executor) == 0);
  return NULL;
}

/* Nothing is freed: a block that one thread takes over from another would order their calls. */
static void overlap(const fleetc_model *model, const fleetc_signature *signature,
                    const fleetc_executor *pool) {
  fleetc_tensor inputs[MOST_TENSORS];
  REQUIRE(signature->input_count <= MOST_TENSORS && signature->output_count <= MOST_TENSORS);
  for (int i = 0; i < signature->input_count; i++) inputs[i] = make_input(&signature->inputs[i]);

  call calls[CALLERS];
  pthread_t threads[CALLERS];
  for (int i = 0; i < CALLERS; i++) {
    calls[i] = (call){model, signature, inputs, .executor = i == CALLERS - 1 ? pool : NULL};
    REQUIRE(pthread_create(&threads[i], NULL, make_call, &calls[i]) == 0);
  }
  for (int i = 0; i < CALLERS; i++) pthread_join(threads[i], NULL);

  for (int i = 1; i < CALLERS; i++)
    for (int j = 0; j < signature->output_count; j++) {
      const fleetc_tensor *first = &calls[0].outputs[j], *other = &calls[i].outputs[j];
      REQUIRE(bytes_of(first) == bytes_of(other));
      REQUIRE(memcmp(first->data, other->data, bytes_of(first)) == 0);
    }
}

int main(int argc, char **argv) {
  how = argv[1];
  if (is_called("with-one-workspace")) one_workspace = allocate(16 << 20);
  fleetc_executor *pool = fleetc_pool_start(POOL_THREADS);
  for (int i = 2; i < argc; i++) {
    void *library = dlopen(argv[i], RTLD_NOW);
    REQUIRE(library);
    const fleetc_model *(*open_model)(void) = dlsym(library, "fleetc_open");
    const fleetc_model *model = open_model();
    for (int s = 0; s < model->signature_count; s++) overlap(model, &model->signatures[s], pool);
    puts("ok");
  }
  fleetc_pool_stop(pool);

  if (is_called("and-show-mappings")) {
    FILE *maps = fopen("/proc/self/maps", "r");
    for (int c; (c = fgetc(maps)) != EOF;) putchar(c);
  }
}
