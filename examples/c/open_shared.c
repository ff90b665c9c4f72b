/* The model is loaded at run time, so a new version needs no new program. */
#include <stdio.h>
#include <stdlib.h>

#include "example.h"
#include "load.h"

const fleetc_model *open_model(int argc, char **argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: %s OUTPUT/fashion-cnn VARIANT\n", argv[0]);
    exit(EXIT_FAILURE);
  }
  fleetc_loaded loaded;
  if (fleetc_load(argv[1], argv[2], &loaded)) return loaded.model;
  fprintf(stderr, "%s\n", loaded.error);
  exit(EXIT_FAILURE);
}
