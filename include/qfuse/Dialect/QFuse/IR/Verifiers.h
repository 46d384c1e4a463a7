//===- Verifiers.h - Checks and syntax that several ops share ---*- C++ -*-===//

#ifndef QFUSE_DIALECT_QFUSE_IR_VERIFIERS_H
#define QFUSE_DIALECT_QFUSE_IR_VERIFIERS_H

#include "mlir/IR/OpImplementation.h"

namespace mlir::qfuse {

LogicalResult verifyAxis(Operation *op, Value tensor, int64_t axis);

LogicalResult verifyPermutation(Operation *op, Value tensor,
                                ArrayRef<int64_t> permutation);

/// Checks that `vector`, if there is one, can have `extent` elements.
LogicalResult verifyVector(Operation *op, StringRef name, Value vector,
                           int64_t extent);

LogicalResult verifyMatMul(Operation *op, Value lhs, Value rhs);

LogicalResult verifyWindow(Operation *op, Value input, ArrayRef<int64_t> window,
                           ArrayRef<int64_t> strides,
                           ArrayRef<int64_t> dilations,
                           ArrayRef<int64_t> padding);

LogicalResult verifyConv(Operation *op, Value input, Value weights,
                         ArrayRef<int64_t> strides, ArrayRef<int64_t> dilations,
                         ArrayRef<int64_t> padding, int64_t groups);

/// Checks an op whose operands are an input and the four vectors of a norm.
LogicalResult verifyBatchNorm(Operation *op, int64_t axis);

LogicalResult verifyQuantization(Operation *op, Value input, Value scale,
                                 Value zeroPoint, int64_t axis);

/// Checks the steps on scores of rank `rank` and element type `scoreType`.
LogicalResult verifyScoreSteps(Operation *op, ArrayAttr steps,
                               ValueRange operands, int64_t rank,
                               Type scoreType);

/// Checks the shapes of attention's three main operands.
LogicalResult verifyAttention(Operation *op, Value query, Value key,
                              Value value);

/// The `custom<ScoreSteps>` directive.
ParseResult
parseScoreSteps(OpAsmParser &parser,
                SmallVectorImpl<OpAsmParser::UnresolvedOperand> &operands,
                ArrayAttr &steps);
void printScoreSteps(OpAsmPrinter &printer, Operation *op, ValueRange operands,
                     ArrayAttr steps);

} // namespace mlir::qfuse

#endif // QFUSE_DIALECT_QFUSE_IR_VERIFIERS_H
