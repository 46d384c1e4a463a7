//===- Cpu.cpp - The processor's instruction set and caches ---------------===//

#include "Core/Cpu.h"
#include "qfuse-c/Runtime.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <unistd.h>

using namespace qfuse::rt;

static const char *nameOf(Isa isa) {
  return isa == Isa::Avx512 ? "avx512" : isa == Isa::Avx2 ? "avx2" : "portable";
}

static Isa detectIsa() {
#ifdef __x86_64__
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
    return Isa::Portable;
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
    return Isa::Avx512;
  return Isa::Avx2;
#else
  return Isa::Portable;
#endif
}

static Isa chooseIsa() {
  Isa best = detectIsa();
  if (const char *limit = std::getenv("QFUSE_MAX_ISA"))
    for (Isa isa : {Isa::Portable, Isa::Avx2})
      if (!std::strcmp(limit, nameOf(isa)))
        return std::min(best, isa);
  return best;
}

static int64_t cacheSize(int name, int64_t typical) {
  int64_t size = sysconf(name);
  return size > 0 ? std::clamp(size, typical / 2, typical * 4) : typical;
}

const Cpu &qfuse::rt::cpu() {
  static const Cpu detected = {chooseIsa(),
                               cacheSize(_SC_LEVEL1_DCACHE_SIZE, 32 << 10),
                               cacheSize(_SC_LEVEL2_CACHE_SIZE, 512 << 10),
                               cacheSize(_SC_LEVEL3_CACHE_SIZE, 8 << 20)};
  return detected;
}

const char *qfuse_isa(void) { return nameOf(cpu().isa); }
