//===- Cpu.cpp - The processor's features and caches ----------------------===//

#include "Core/Cpu.h"
#include "qfuse-c/Runtime.h"

#include <algorithm>
#include <cstdlib>
#include <strings.h>
#include <unistd.h>

using namespace qfuse::rt;

static Features allowedFeatures() {
  using namespace feature;
  static constexpr std::pair<const char *, Features> limits[] = {
      {"portable", 0},
      {"avx2", Avx2},
      {"avx2_vnni", Avx2 | AvxVnni},
      {"avx512", Avx2 | Avx512},
      {"avx512_vnni", Avx2 | Avx512 | Avx512Vnni},
      {"avx512_bf16", Avx2 | Avx512 | Avx512Vnni | Avx512BF16},
      {"amx", Avx2 | Avx512 | Avx512Vnni | Avx512BF16 | Amx}};
  if (const char *limit = std::getenv("QFUSE_MAX_ISA"))
    for (auto [name, features] : limits)
      if (!strcasecmp(limit, name))
        return features;
  return ~Features();
}

static int64_t cacheSize(int name, int64_t typical) {
  int64_t size = sysconf(name);
  return size > 0 ? std::clamp(size, typical / 2, typical * 4) : typical;
}

static bool isIntel() {
#ifdef __x86_64__
  return __builtin_cpu_is("intel");
#else
  return false;
#endif
}

const Cpu &qfuse::rt::cpu() {
  static const Cpu detected = {detectFeatures(allowedFeatures()),
                               cacheSize(_SC_LEVEL1_DCACHE_SIZE, 32 << 10),
                               cacheSize(_SC_LEVEL2_CACHE_SIZE, 512 << 10),
                               cacheSize(_SC_LEVEL3_CACHE_SIZE, 8 << 20),
                               isIntel()};
  return detected;
}

const char *qfuse_isa(void) {
  return cpu().has(feature::Avx512) ? "avx512"
         : cpu().has(feature::Avx2) ? "avx2"
                                    : "portable";
}
