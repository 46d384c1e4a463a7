// Compiles the model that it is given, and lists what each function takes.

#include "qfuse-c/Compiler.h"

#include <stdio.h>

static int fail(void) {
  fprintf(stderr, "error: %s\n", qfuse_last_error());
  return 1;
}

int main(int argc, char **argv) {
  qfuse_compile_options options = {.size = sizeof(options), .threads = 1};
  qfuse_executable *model;
  if (qfuse_compile(argc > 1 ? argv[1] : "-", &options, &model) != QFUSE_OK)
    return fail();

  const qfuse_program *program = qfuse_executable_program(model);
  for (int64_t i = 0; i < program->function_count; ++i) {
    const qfuse_function *function = &program->functions[i];
    for (int64_t j = 0; j < function->input_count; ++j)
      printf("%s takes %s: %s of rank %d\n", function->name,
             function->inputs[j].name,
             qfuse_dtype_name(function->inputs[j].dtype),
             (int)function->inputs[j].rank);
  }
  qfuse_executable_destroy(model);
}
