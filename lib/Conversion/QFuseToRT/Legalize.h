//===- Legalize.h - Brings ops to forms that have kernels -------*- C++ -*-===//

#ifndef QFUSE_LIB_CONVERSION_QFUSETORT_LEGALIZE_H
#define QFUSE_LIB_CONVERSION_QFUSETORT_LEGALIZE_H

#include "mlir/IR/BuiltinOps.h"
#include "qfuse/Conversion/QFuseToRT.h"

namespace mlir::qfuse {

/// Makes f16 layers compute in f32, and decomposes the fused ops that have no
/// kernel, since their parts may have one.
void legalizeForKernels(ModuleOp module, const KernelTable &table);

/// Turns `qfuse.constant`s into globals. Upstream cannot bufferize an unsigned
/// constant, and `--qfuse-to-linalg` would copy it on every call.
void makeUnsignedGlobals(ModuleOp module);

} // namespace mlir::qfuse

#endif // QFUSE_LIB_CONVERSION_QFUSETORT_LEGALIZE_H
