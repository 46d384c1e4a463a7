//===- Extrema.h - The range that dynamic quantization takes ----*- C++ -*-===//

#ifndef QFUSE_CONVERSION_QFUSETORT_EXTREMA_H
#define QFUSE_CONVERSION_QFUSETORT_EXTREMA_H

#include "qfuse/Conversion/QFuseToRT.h"

namespace mlir::qfuse {

/// The minimum and then the maximum of all of an f32 tensor, if `block` takes
/// both, and else nothing. One kernel then gives them as two of its results.
SmallVector<OpResult, 2> findExtrema(Value tensor, Block *block);

/// Changes `call` to one that also gives the extrema of its result, if the
/// runtime has such a kernel.
bool addExtrema(KernelCall &call);

} // namespace mlir::qfuse

#endif // QFUSE_CONVERSION_QFUSETORT_EXTREMA_H
