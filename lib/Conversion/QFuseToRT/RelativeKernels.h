//===- RelativeKernels.h - Calls of relative attention ----------*- C++ -*-===//

#ifndef QFUSE_LIB_CONVERSION_QFUSETORT_RELATIVEKERNELS_H
#define QFUSE_LIB_CONVERSION_QFUSETORT_RELATIVEKERNELS_H

#include "qfuse/Conversion/QFuseToRT.h"

namespace mlir::qfuse {

void populateRelativeKernels(KernelTable &table);

} // namespace mlir::qfuse

#endif // QFUSE_LIB_CONVERSION_QFUSETORT_RELATIVEKERNELS_H
