// Appends to a cache until it is full, sets it back, and misuses it.

#include "qfuse-c/Cache.h"
#include "qfuse-c/Compiler.h"

#include <stdio.h>

static void report(qfuse_status status) {
  puts(status == QFUSE_OK ? "ok" : qfuse_last_error());
}

static void append(qfuse_cache *cache, float first, float second) {
  float step[] = {first, second};
  int64_t shape[] = {2, 1};
  qfuse_tensor input = {step, QFUSE_F32, 0, 2, shape, NULL}, output;
  if (qfuse_cache_run(cache, &input, 1, &output, 1) == QFUSE_OK)
    printf("sums %g %g", ((float *)output.data)[0], ((float *)output.data)[1]);
  else
    printf("%s", qfuse_last_error());
  printf(", length %d\n", (int)qfuse_cache_length(cache));
  qfuse_output_free(&output);
}

int main(int argc, char **argv) {
  qfuse_executable *model;
  qfuse_cache *cache;
  const qfuse_tie *ties;
  int64_t count;
  if (qfuse_compile(argv[argc - 1], NULL, &model) ||
      qfuse_executable_ties(model, NULL, &ties, &count))
    return 1;
  printf("%d ties\n", (int)count);
  qfuse_status status = qfuse_cache_create(model, NULL, 3, 1, &cache);
  report(status);
  if (status != QFUSE_OK)
    return 0;

  for (int i = 1; i <= 4; ++i)
    append(cache, i, 10 * i);
  report(qfuse_cache_truncate(cache, 4));
  report(qfuse_cache_truncate(cache, 1));
  append(cache, 5, 50);
  const qfuse_tensor *held = qfuse_cache_tensor(cache, 0);
  printf("%d of %d, the last is %g\n", (int)held->extents[1],
         (int)held->strides[0], ((float *)held->data)[held->strides[0] + 1]);
  report(qfuse_cache_run(cache, NULL, 0, NULL, 0));
  report(qfuse_cache_run(NULL, NULL, 0, NULL, 0));
  qfuse_cache_destroy(cache);
  qfuse_executable_destroy(model);
  return 0;
}
