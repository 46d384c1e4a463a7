// Embeds "hello world" with MiniLM, compiled ahead as minilm.so.

#include "minilm.h"

#include <stdio.h>

static int fail(void) {
  fprintf(stderr, "error: %s\n", qfuse_last_error());
  return 1;
}

int main(void) {
  qfuse_executable *model;
  if (minilm_create(/*threads=*/0, &model) != QFUSE_OK)
    return fail();

  int64_t ids[] = {101, 7592, 2088, 102}, mask[] = {1, 1, 1, 1}, types[4] = {0};
  int64_t shape[] = {1, 4};
  qfuse_tensor inputs[] = {{ids, QFUSE_I64, 0, 2, shape, NULL},
                           {mask, QFUSE_I64, 0, 2, shape, NULL},
                           {types, QFUSE_I64, 0, 2, shape, NULL}};
  qfuse_tensor states;
  if (qfuse_executable_run(model, NULL, inputs, 3, &states, 1) != QFUSE_OK)
    return fail();

  // The first token's state.
  for (int64_t i = 0; i < states.extents[2]; ++i)
    printf("%.6f\n", ((const float *)states.data)[i]);
  qfuse_output_free(&states);
  qfuse_executable_destroy(model);
}
