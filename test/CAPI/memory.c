// Compiles a model under ever higher limits on memory, until that succeeds.
// Usage: memory as|data STEP_MIB MODEL

#include "qfuse-c/Compiler.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static int resource;
static rlim_t step;
static const char *path;

/// What the limit counts at present.
static rlim_t getUse(void) {
  unsigned long all = 0, data = 0;
  FILE *file = fopen("/proc/self/statm", "r");
  if (!file || fscanf(file, "%lu %*u %*u %*u %*u %lu", &all, &data) != 2)
    exit(2);
  fclose(file);
  return (resource == RLIMIT_AS ? all : data) * sysconf(_SC_PAGESIZE);
}

static void *sweep(void *name) {
  struct rlimit original, limit;
  getrlimit(resource, &original);
  limit = original;
  qfuse_compile_options options = {sizeof(options), .threads = 1};
  qfuse_executable *executable;
  qfuse_status status;
  int refusals = -1;
  do {
    limit.rlim_cur = getUse() + ++refusals * step;
    setrlimit(resource, &limit);
    status = qfuse_compile(path, &options, &executable);
    setrlimit(resource, &original);
  } while (status == QFUSE_OUT_OF_MEMORY);
  printf("%s: %s after %d refusals\n", (const char *)name,
         status == QFUSE_OK ? "compiled" : qfuse_last_error(), refusals);
  qfuse_executable_destroy(executable);
  return NULL;
}

int main(int argc, char **argv) {
  if (argc != 4)
    return 2;
  resource = strcmp(argv[1], "as") ? RLIMIT_DATA : RLIMIT_AS;
  step = (rlim_t)atoi(argv[2]) << 20;
  path = argv[3];
  sweep("main thread");
  pthread_t thread;
  return pthread_create(&thread, NULL, sweep, "other thread") ||
         pthread_join(thread, NULL);
}
