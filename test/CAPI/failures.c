// Prints the message of each call that must fail.

#include "qfuse-c/Compiler.h"

#include <stdio.h>

static void expectFailure(qfuse_status status) {
  puts(status == QFUSE_OK ? "no failure" : qfuse_last_error());
}

int main(int argc, char **argv) {
  const char *path = argv[argc - 1];
  qfuse_executable *model;
  qfuse_source *source;
  qfuse_compile_options options = {.size = 4};
  expectFailure(qfuse_compile(NULL, NULL, &model));
  expectFailure(qfuse_compile("absent.onnx", NULL, &model));
  expectFailure(qfuse_compile(path, &options, &model));
  options = (qfuse_compile_options){.size = sizeof(options), .int8 = 7};
  expectFailure(qfuse_compile(path, &options, &model));
  expectFailure(qfuse_executable_open(path, 1, &model));
  expectFailure(qfuse_source_parse("\x08\xff", 2, "cut", NULL, NULL, &source));

  if (qfuse_source_open(path, NULL, &source) ||
      qfuse_source_compile(source, NULL, &model))
    return 1;
  expectFailure(qfuse_source_lower(source, QFUSE_STAGE_FUSED, NULL));
  qfuse_source_destroy(source);

  float x[] = {-3, 4, 5, -6};
  int64_t shape[] = {2, 2}, negative[] = {-2, 2}, huge[] = {INT64_MAX, 2};
  int64_t transposed[] = {1, 2};
  qfuse_tensor good = {x, QFUSE_F32, 0, 2, shape, NULL}, output;
  qfuse_tensor bad[] = {{NULL, QFUSE_F32, 0, 2, shape, NULL},
                        {x, 99, 0, 2, shape, NULL},
                        {x, QFUSE_F32, 0, 2, NULL, NULL},
                        {x, QFUSE_F32, 0, 2, negative, NULL},
                        {x, QFUSE_F32, 0, 2, huge, NULL},
                        {x, QFUSE_F32, 0, 2, shape, transposed}};
  for (size_t i = 0; i < sizeof(bad) / sizeof(*bad); ++i)
    expectFailure(qfuse_executable_run(model, NULL, &bad[i], 1, &output, 1));
  expectFailure(qfuse_executable_run(model, NULL, &good, 0, &output, 1));
  expectFailure(qfuse_executable_run(model, NULL, &good, 1, &output, 0));
  expectFailure(qfuse_executable_run(NULL, NULL, &good, 1, &output, 1));

  if (qfuse_executable_run(model, NULL, &good, 1, &output, 1))
    return 1;
  qfuse_executable_destroy(model);
  printf("then %g\n", ((float *)output.data)[2]);
  qfuse_output_free(&output);
}
