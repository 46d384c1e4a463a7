//===- Cpu.h - The processor's features and caches --------------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_CORE_CPU_H
#define QFUSE_RUNTIME_CORE_CPU_H

#include <cstdint>

namespace qfuse::rt {

/// Features are bits and not levels: Alder Lake has VNNI without AVX-512, and
/// Zen 4 has bf16 without AMX.
using Features = uint32_t;
namespace feature {
enum : Features {
  /// Includes FMA.
  Avx2 = 1 << 0,
  AvxVnni = 1 << 1,
  /// Includes BW, DQ and VL.
  Avx512 = 1 << 2,
  Avx512Vnni = 1 << 3,
  Avx512BF16 = 1 << 4,
  /// Includes its int8 and bf16 products, and leave to use them.
  Amx = 1 << 5
};
} // namespace feature

/// Which of the `wanted` features the processor and the system offer.
Features detectFeatures(Features wanted);

struct Cpu {
  bool has(Features wanted) const { return (features & wanted) == wanted; }

  /// Those that the processor has and QFUSE_MAX_ISA allows.
  Features features;
  /// Bytes of data cache, for one core.
  int64_t level1, level2;
  /// Bytes of the cache that cores share.
  int64_t level3;
  /// Whether a loop that works long on each cache line of a stream should
  /// prefetch it. That gains up to a half on Intel's cores, and slows AMD's.
  bool wantsPrefetches;
};

const Cpu &cpu();

} // namespace qfuse::rt

#endif // QFUSE_RUNTIME_CORE_CPU_H
