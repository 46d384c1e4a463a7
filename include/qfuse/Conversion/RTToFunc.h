//===- RTToFunc.h - Bufferized qfuse_rt ops to calls ------------*- C++ -*-===//

#ifndef QFUSE_CONVERSION_RTTOFUNC_H
#define QFUSE_CONVERSION_RTTOFUNC_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::qfuse {

/// Does what `--convert-qfuse-rt-to-func` does. The dialects of
/// `RuntimeBuilder::getDependentDialects` must be loaded.
LogicalResult convertRTToFunc(ModuleOp module, bool assertStatus);

} // namespace mlir::qfuse

#endif // QFUSE_CONVERSION_RTTOFUNC_H
