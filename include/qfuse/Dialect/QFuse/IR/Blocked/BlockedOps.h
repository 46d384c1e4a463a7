//===- BlockedOps.h - Ops on weights quantized in blocks --------*- C++ -*-===//

#ifndef QFUSE_DIALECT_QFUSE_IR_BLOCKED_BLOCKEDOPS_H
#define QFUSE_DIALECT_QFUSE_IR_BLOCKED_BLOCKEDOPS_H

#include "qfuse/Dialect/QFuse/IR/QFuseDialect.h"

#define GET_OP_CLASSES
#include "qfuse/Dialect/QFuse/IR/Blocked/BlockedOps.h.inc"

namespace mlir::qfuse {

/// One matrix, as `qfuse.blocked_dequantize` describes it.
struct BlockedWeights {
  /// `zeroPoints` may be null.
  Value data, scales, zeroPoints;
  int64_t bits, block, depth;

  /// Reads a `BlockedDequantizeOp` or a `BlockedGatherOp`.
  template <typename Op>
  static BlockedWeights of(Op op) {
    return {op.getData(), op.getScales(), op.getZeroPoints(),
            op.getBits(), op.getBlock(),  op.getDepth()};
  }

  int64_t countRows() const;

  /// True if one `qfuse.blocked_matmul` can take both matrices.
  bool hasFormatOf(const BlockedWeights &other) const;

  /// True if the kernels take blocks of this size.
  bool hasKernelBlocks() const;

  Value dequantize(OpBuilder &builder, Location loc) const;
  Value gather(OpBuilder &builder, Location loc, Value indices) const;
};

/// A `qfuse.blocked_matmul`, taken apart. Absent parts are null.
struct BlockedProduct {
  Value lhs;
  SmallVector<BlockedWeights, 3> weights;
  Value bias = {}, residual = {};
  ActivationAttr activation = {};
  bool gated = false, int8 = false;

  static BlockedProduct of(BlockedMatMulOp op);

  /// The rows of all matrices, which a bias has one element for.
  int64_t countRows() const;

  BlockedMatMulOp create(OpBuilder &builder, Location loc) const;
};

/// True if blocked weights may have integers of this width.
bool isBlockedWidth(int64_t bits);

/// Makes the `data` of blocked weights from the low bits of `integer(row, k)`.
ElementsAttr packFields(MLIRContext *context, int64_t rows, int64_t depth,
                        int64_t bits, bool isSigned,
                        function_ref<int64_t(int64_t row, int64_t k)> integer);

/// Builds the first `count` integers of each row of `data`, one to a byte.
Value unpackFields(OpBuilder &builder, Location loc, Value data, int64_t bits,
                   int64_t count);

} // namespace mlir::qfuse

#endif // QFUSE_DIALECT_QFUSE_IR_BLOCKED_BLOCKEDOPS_H
