//===- UserKernels.h - Patterns that call a user's own kernel ---*- C++ -*-===//

#ifndef QFUSE_LIB_TRANSFORMS_FUSE_DRIVER_USERKERNELS_H
#define QFUSE_LIB_TRANSFORMS_FUSE_DRIVER_USERKERNELS_H

#include "mlir/Dialect/PDL/IR/PDLOps.h"
#include "qfuse/Dialect/QFuse/Transforms/Fusion.h"

namespace mlir::qfuse {

/// Adds the functions `Kernel` and `HasType` of Guards.pdll.
void addKernelNatives(Natives &natives);

/// Checks the declaration in each call of `Kernel`, and makes `pattern` match
/// only where the types are the declared ones.
LogicalResult guardKernelCalls(pdl::PatternOp pattern);

/// The library of each kernel that `patterns` declare, by the kernel's name.
std::map<std::string, std::string> listKernels(ModuleOp patterns);

/// Ends the rewrite of a user's pattern with an error, which says that the
/// pattern `problem`.
void failUserRewrite(PatternRewriter &rewriter, const Twine &problem);

} // namespace mlir::qfuse

#endif // QFUSE_LIB_TRANSFORMS_FUSE_DRIVER_USERKERNELS_H
