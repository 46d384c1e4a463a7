//===- Cpu.h - The processor's instruction set and caches -------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_CORE_CPU_H
#define QFUSE_RUNTIME_CORE_CPU_H

#include <cstdint>

namespace qfuse::rt {

enum class Isa { Portable, Avx2, Avx512 };

struct Cpu {
  /// The best that the processor has and QFUSE_MAX_ISA allows. Avx2 includes
  /// FMA; Avx512 includes BW, DQ and VL.
  Isa isa;
  /// Bytes of data cache, for one core.
  int64_t level1, level2;
  /// Bytes of the cache that cores share.
  int64_t level3;
};

const Cpu &cpu();

} // namespace qfuse::rt

#endif // QFUSE_RUNTIME_CORE_CPU_H
