// A C caller of release 0.1. It is frozen: every later release must build and
// run it as it is. It declares the records itself, so it also holds the ABI.

#include <stdint.h>
#include <stdio.h>

typedef struct {
  void *data;
  int32_t dtype;
  uint32_t flags;
  int64_t rank;
  const int64_t *extents, *strides;
} tensor;
typedef struct {
  const char *name;
  int64_t dtype, rank;
  const int64_t *extents;
  const char *const *dims;
} value;
typedef struct {
  const char *name;
  void *entry;
  int64_t input_count;
  const value *inputs;
  int64_t output_count;
  const value *outputs;
} function;
typedef struct {
  int64_t size;
  int32_t threads, kernels, int8, precision;
  const char *disable, *require, *patterns, *overridden, *cpu;
  int64_t map_weights;
} options;
typedef void (*writer)(void *, const char *, int64_t);

const char *qfuse_last_error(void);
int32_t qfuse_compile(const char *, const options *, void **);
int32_t qfuse_source_open(const char *, const options *, void **);
int32_t qfuse_source_lower(void *, int32_t, const options *);
int32_t qfuse_source_write(void *, int32_t, writer, void *);
int32_t qfuse_source_compile_library(void *, const options *, const char *);
void qfuse_source_destroy(void *);
int32_t qfuse_executable_open(const char *, int32_t, void **);
int32_t qfuse_executable_find(void *, const char *, const function **);
int32_t qfuse_executable_run(void *, const function *, const tensor *, int64_t,
                             tensor *, int64_t);
int32_t qfuse_executable_report(void *, writer, void *);
void qfuse_executable_destroy(void *);
void qfuse_output_free(tensor *);

#define REQUIRE(call)                                                          \
  if ((call) != 0)                                                             \
  return printf("%s: %s\n", #call, qfuse_last_error()), 1

static void print(void *user, const char *bytes, int64_t size) {
  fwrite(bytes, 1, size, user);
}

static int use(void *executable) {
  const function *entry;
  REQUIRE(qfuse_executable_find(executable, "main", &entry));
  printf("%s: %d %d\n", entry->inputs[0].name, (int)entry->inputs[0].extents[0],
         (int)entry->inputs[0].extents[1]);
  float x[] = {-3, 4, 5, -6};
  int64_t shape[] = {2, 2};
  tensor input = {x, /*f64*/ 2, 0, 2, shape, NULL}, output;
  printf("status %d\n",
         qfuse_executable_run(executable, entry, &input, 1, &output, 1));
  input.dtype = /*f32*/ 1;
  REQUIRE(qfuse_executable_run(executable, NULL, &input, 1, &output, 1));
  const float *y = output.data;
  printf("%g %g %g %g\n", y[0], y[1], y[2], y[3]);
  qfuse_output_free(&output);
  REQUIRE(qfuse_executable_report(executable, print, stdout));
  qfuse_executable_destroy(executable);
  return 0;
}

int main(int argc, char **argv) {
  options chosen = {sizeof(options), 1};
  chosen.require = "bn_relu:1";
  void *executable, *source;
  REQUIRE(argc - 3);
  REQUIRE(qfuse_compile(argv[1], &chosen, &executable));
  REQUIRE(use(executable));

  REQUIRE(qfuse_source_open(argv[1], NULL, &source));
  REQUIRE(qfuse_source_lower(source, /*fused*/ 1, &chosen));
  REQUIRE(qfuse_source_write(source, /*text*/ 0, print, stdout));
  REQUIRE(qfuse_source_compile_library(source, NULL, argv[2]));
  qfuse_source_destroy(source);
  REQUIRE(qfuse_executable_open(argv[2], 1, &executable));
  return use(executable);
}
