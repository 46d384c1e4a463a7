//===- Cpuid.cpp - Asks the processor for its features --------------------===//

#include "Core/Cpu.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

qfuse::rt::Features qfuse::rt::detectFeatures() {
  Features found = 0;
#ifdef __x86_64__
  // The builtin also checks that the system saves the registers.
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
    return found;
  found |= feature::Avx2;
  unsigned lastLeaf = 0, ebx = 0, ecx = 0, edx = 0, newer = 0, unused;
  __get_cpuid_count(7, 0, &lastLeaf, &ebx, &ecx, &edx);
  if (lastLeaf >= 1)
    __get_cpuid_count(7, 1, &newer, &unused, &unused, &unused);
  constexpr unsigned avxVnni = 1 << 4, avx512BF16 = 1 << 5;
  constexpr unsigned avx512Vnni = 1 << 11, amxTile = 1 << 24;
  if (newer & avxVnni)
    found |= feature::AvxVnni;
  if (!__builtin_cpu_supports("avx512f") ||
      !__builtin_cpu_supports("avx512bw") ||
      !__builtin_cpu_supports("avx512dq") ||
      !__builtin_cpu_supports("avx512vl"))
    return found;
  found |= feature::Avx512;
  if (ecx & avx512Vnni)
    found |= feature::Avx512Vnni;
  if (newer & avx512BF16)
    found |= feature::Avx512BF16;
  if (edx & amxTile)
    found |= feature::Amx;
#endif
  return found;
}
