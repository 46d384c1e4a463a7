//===- Product.h - A float product and its epilogue -------------*- C++ -*-===//

#ifndef QFUSE_LIB_TRANSFORMS_FUSE_EPILOGUE_PRODUCT_H
#define QFUSE_LIB_TRANSFORMS_FUSE_EPILOGUE_PRODUCT_H

#include "qfuse/Dialect/QFuse/Transforms/Guards.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::qfuse {

/// A convolution or a matmul, bare or fused, taken apart.
struct Product {
  explicit Product(Value result) : op(result.getDefiningOp()) {
    weights = op->getOperand(1);
    TypeSwitch<Operation *>(op).Case<FusedConvOp, FusedMatMulOp>(
        [&](auto fused) {
          bias = fused.getBias();
          residual = fused.getResidual();
          activation = fused.getActivationAttr();
        });
  }

  bool isConv() const { return isa<ConvOp, FusedConvOp>(op); }

  /// The axis of the weights that the output channels lie along.
  int64_t getChannelAxis() const { return isConv() ? 0 : getRank(weights) - 1; }

  int64_t countChannels() const {
    return getTensorType(weights).getDimSize(getChannelAxis());
  }

  /// Builds the fused op that replaces `root`.
  Value build(PatternRewriter &rewriter, Value root) const {
    Location loc = rewriter.getFusedLoc({op->getLoc(), root.getLoc()});
    Value input = op->getOperand(0);
    return TypeSwitch<Operation *, Value>(op)
        .Case<ConvOp, FusedConvOp>([&](auto conv) {
          return FusedConvOp::create(rewriter, loc, root.getType(), input,
                                     weights, bias, residual, activation,
                                     conv.getStrides(), conv.getDilations(),
                                     conv.getPadding(), conv.getGroups());
        })
        .Default([&](Operation *) {
          return FusedMatMulOp::create(rewriter, loc, root.getType(), input,
                                       weights, bias, residual, activation);
        });
  }

  Operation *op;
  Value weights, bias, residual;
  ActivationAttr activation;
};

/// How many times larger than the result a term may be that is rounded to
/// `type` and then cancels. Its error is then within the numerics contract.
inline double getMostCancellation(Type type) {
  return type.getIntOrFloatBitWidth() < 32 ? 8 : 256;
}

} // namespace mlir::qfuse

#endif // QFUSE_LIB_TRANSFORMS_FUSE_EPILOGUE_PRODUCT_H
