//===- Cpuid.cpp - Asks the processor for its features --------------------===//

#include "Core/Cpu.h"

using namespace qfuse::rt;

#ifdef __x86_64__
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>

static Features readCpuid() {
  // The builtin also checks that the system saves the registers.
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
    return 0;
  Features found = feature::Avx2;
  unsigned lastLeaf = 0, ebx = 0, ecx = 0, edx = 0, newer = 0, unused;
  __get_cpuid_count(7, 0, &lastLeaf, &ebx, &ecx, &edx);
  if (lastLeaf >= 1)
    __get_cpuid_count(7, 1, &newer, &unused, &unused, &unused);
  constexpr unsigned avxVnni = 1 << 4, avx512BF16 = 1 << 5;
  constexpr unsigned avx512Vnni = 1 << 11, amx = 1 << 22 | 1 << 24 | 1 << 25;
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
  if ((edx & amx) == amx)
    found |= feature::Amx;
  return found;
}

/// A process must ask Linux for AMX's registers. It is refused if one of its
/// signal stacks is too small to save them on.
static bool requestTileRegisters() {
  constexpr long requestPermission = 0x1023, tileData = 18;
  return syscall(SYS_arch_prctl, requestPermission, tileData) == 0;
}

Features qfuse::rt::detectFeatures(Features wanted) {
  Features found = readCpuid() & wanted;
  if (found & feature::Amx && !requestTileRegisters())
    found &= ~feature::Amx;
  return found;
}
#else
Features qfuse::rt::detectFeatures(Features) { return 0; }
#endif
