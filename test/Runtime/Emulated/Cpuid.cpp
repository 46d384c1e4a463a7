//===- Cpuid.cpp - The features of the emulated processor -----------------===//

#include "Core/Cpu.h"

qfuse::rt::Features qfuse::rt::detectFeatures() {
  using namespace feature;
  return Avx2 | AvxVnni | Avx512 | Avx512Vnni | Avx512BF16;
}
