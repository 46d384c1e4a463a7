//===- Rewriting.h - Replacing an op with primitives ------------*- C++ -*-===//
//
// What a pattern builds enters the IR only if the whole attempt succeeds and is
// valid, so a pattern may give up at any point.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_LIB_FRONTEND_BUILDER_REWRITING_H
#define QFUSE_LIB_FRONTEND_BUILDER_REWRITING_H

#include "Frontend/Builder/TensorBuilder.h"
#include "mlir/IR/PatternMatch.h"

namespace mlir::qfuse::raising {

/// Replaces `op` with the values that `build` gives, unless it gives none,
/// fails or builds an invalid op. A result without uses may be given as null.
LogicalResult
replaceWith(PatternRewriter &rewriter, Operation *op,
            function_ref<SmallVector<Value>(TensorBuilder &)> build);

/// The same for an op with one result, where null means giving up.
LogicalResult replaceWithValue(PatternRewriter &rewriter, Operation *op,
                               function_ref<Value(TensorBuilder &)> build);

/// Adds a pattern that replaces the ops named `root`, or any op if it is empty.
void addPattern(RewritePatternSet &patterns, StringRef root,
                std::function<Value(TensorBuilder &, Operation *)> build);

template <typename OpType, typename Build>
void addPattern(RewritePatternSet &patterns, Build build) {
  addPattern(patterns, OpType::getOperationName(),
             [=](TensorBuilder &b, Operation *op) -> Value {
               return build(b, cast<OpType>(op));
             });
}

} // namespace mlir::qfuse::raising

#endif // QFUSE_LIB_FRONTEND_BUILDER_REWRITING_H
