//===- Cpuid.cpp - The features of the emulated processor -----------------===//

#include "Core/Cpu.h"

qfuse::rt::Features qfuse::rt::detectFeatures(Features wanted) {
  return wanted;
}
