//===- Lookup.h - Tables of 256 bytes ---------------------------*- C++ -*-===//

#ifndef QFUSE_RUNTIME_MICROKERNELS_LOOKUP_H
#define QFUSE_RUNTIME_MICROKERNELS_LOOKUP_H

#include "Microkernels/Routines.h"

namespace qfuse::rt::avx2 {

/// Replaces each byte by its entry in the table at `block.parameters[0]`.
void lookUpBytes(const MapBlock &block);

} // namespace qfuse::rt::avx2

#endif // QFUSE_RUNTIME_MICROKERNELS_LOOKUP_H
