// Runs classifier.mlir, which qfuse-compile has made a library of.

#include "classifier.h"

#include <stdio.h>

static int fail(void) {
  fprintf(stderr, "error: %s\n", qfuse_last_error());
  return 1;
}

int main(void) {
  qfuse_executable *model;
  if (classifier_create(/*threads=*/0, &model) != QFUSE_OK)
    return fail();

  float x[] = {1, 2, 3};
  int64_t shape[] = {1, 3};
  qfuse_tensor input = {x, QFUSE_F32, 0, 2, shape, NULL}, output;
  if (qfuse_executable_run(model, NULL, &input, 1, &output, 1) != QFUSE_OK)
    return fail();

  const float *classes = output.data;
  printf("%.4f %.4f\n", classes[0], classes[1]);
  qfuse_output_free(&output);
  qfuse_executable_destroy(model);
}
