/* What a signature's `extension` points to. It is fleetc's own, for `bench --profile`. */
#ifndef FLEETC_PROFILING_H
#define FLEETC_PROFILING_H

#include "abi.h"

enum { PROFILING_VERSION = 1 };

/* Is told of each call of a function, on the caller's thread. */
typedef struct {
  void (*before)(void);
  void (*after)(int64_t step, const int64_t *sizes, int64_t size_count, size_t result_bytes);
} observer;

typedef struct {
  int32_t version, step_count;
  const char *labels; /* a line for each step, as StepLabel.java writes it */
  const void *program;
  int32_t (*run)(const fleetc_tensor *inputs, fleetc_tensor *outputs, void *workspace,
                 size_t workspace_bytes, void *state, const fleetc_executor *executor,
                 const void *program, const observer *observer);
} profiling;

#endif
