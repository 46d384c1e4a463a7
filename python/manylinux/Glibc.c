//===- Glibc.c - What glibc 2.28 lacks ------------------------------------===//
//
// The wheel links objects that were compiled with the headers of a newer glibc.
// Each library of the wheel has a hidden copy of these.
//
//===----------------------------------------------------------------------===//

#define _GNU_SOURCE

#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/// 0 is always safe: reference counts are then atomic.
char __libc_single_threaded = 0;

pid_t gettid(void) { return syscall(SYS_gettid); }

uint32_t arc4random(void) {
  uint32_t number = 0;
  (void)!getrandom(&number, sizeof(number), 0);
  return number;
}

/// LLVM reads this only for the statistics of its timers.
struct mallinfo2 mallinfo2(void) { return (struct mallinfo2){0}; }

/// Moves the deadline to the real-time clock, as libstdc++ does without this.
int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                           clockid_t clock, const struct timespec *deadline) {
  const long second = 1000000000;
  struct timespec now, real;
  clock_gettime(clock, &now);
  clock_gettime(CLOCK_REALTIME, &real);
  long nanoseconds = real.tv_nsec + deadline->tv_nsec - now.tv_nsec + second;
  real.tv_sec += deadline->tv_sec - now.tv_sec + nanoseconds / second - 1;
  real.tv_nsec = nanoseconds % second;
  return pthread_cond_timedwait(condition, mutex, &real);
}
