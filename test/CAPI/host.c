// Runs a loop on a host's threads, into a host's memory.

#include "qfuse-c/Host.h"
#include "qfuse-c/Compiler.h"

#include <stdio.h>

enum { ROWS = 64, COLUMNS = 1024, COUNT = ROWS * COLUMNS };

static const char model[] =
    "func.func @main(%x: tensor<64x1024xf32>) -> tensor<64x1024xf32> {"
    "  %0 = arith.negf %x : tensor<64x1024xf32>"
    "  return %0 : tensor<64x1024xf32>"
    "}";
static _Alignas(64) float x[COUNT], place[COUNT + 1];
static int offered, willing;

static void runTasks(void *user, int32_t count, void (*task)(void *, size_t),
                     void *closure) {
  offered = count;
  for (int index = count; willing && index--;)
    task(closure, index);
}

static void *placeOutput(void *user, const qfuse_tensor *record,
                         qfuse_dtype dtype, int64_t rank,
                         const int64_t *extents) {
  return user;
}

static void run(qfuse_executable *executable, const char *name, float *memory) {
  qfuse_host host = {sizeof(host), memory, runTasks, placeOutput};
  int64_t shape[] = {ROWS, COLUMNS};
  qfuse_tensor input = {x, QFUSE_F32, 0, 2, shape, NULL}, output;
  offered = 0;
  qfuse_set_host(memory ? &host : NULL);
  if (qfuse_executable_run(executable, NULL, &input, 1, &output, 1)) {
    puts(qfuse_last_error());
    return;
  }
  qfuse_set_host(NULL);
  int right = 0;
  for (int i = 0; i < COUNT; ++i)
    right += ((float *)output.data)[i] == -x[i];
  printf("%s: %d tasks, %d right, %s memory\n", name, offered, right,
         output.data == memory ? "the host's" : "own");
  qfuse_output_free(&output);
}

int main(void) {
  qfuse_compile_options options = {sizeof(options), /*threads=*/3};
  qfuse_executable *executable;
  if (qfuse_compile_bytes(model, sizeof(model) - 1, NULL, NULL, &options,
                          &executable))
    return puts(qfuse_last_error());
  for (int i = 0; i < COUNT; ++i)
    x[i] = i + 1;
  run(executable, "idle", place);
  willing = 1;
  run(executable, "unaligned", place + 1);
  run(executable, "removed", NULL);
  qfuse_executable_destroy(executable);
}
