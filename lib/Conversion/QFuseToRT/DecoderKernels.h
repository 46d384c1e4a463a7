//===- DecoderKernels.h - Calls of a decoder's kernels ----------*- C++ -*-===//

#ifndef QFUSE_LIB_CONVERSION_QFUSETORT_DECODERKERNELS_H
#define QFUSE_LIB_CONVERSION_QFUSETORT_DECODERKERNELS_H

#include "qfuse/Conversion/QFuseToRT.h"

namespace mlir::qfuse {

/// Adds all but `qfuse_append`, which is the concern of Appends.h.
void populateDecoderKernels(KernelTable &table);

} // namespace mlir::qfuse

#endif // QFUSE_LIB_CONVERSION_QFUSETORT_DECODERKERNELS_H
