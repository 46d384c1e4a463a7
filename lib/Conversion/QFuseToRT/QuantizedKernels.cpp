//===- QuantizedKernels.cpp - The kernels of the int8 ops -----------------===//

#include "qfuse/Conversion/QFuseToRT.h"

void mlir::qfuse::populateQuantizedKernels(KernelTable &) {}
