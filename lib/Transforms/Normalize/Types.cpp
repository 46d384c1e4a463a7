//===- Types.cpp - Types as static as they can be -------------------------===//

#include "Normalize.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::qfuse;

namespace {

/// Puts the extents that the analysis knows into the result's type.
struct RefineResult : OpInterfaceRewritePattern<ExtentOpInterface> {
  using OpInterfaceRewritePattern::OpInterfaceRewritePattern;

  LogicalResult matchAndRewrite(ExtentOpInterface op,
                                PatternRewriter &rewriter) const override {
    Value result = op->getResult(0);
    auto type = dyn_cast<RankedTensorType>(result.getType());
    if (!type || type.hasStaticShape())
      return failure();
    SmallVector<int64_t> shape;
    for (const Extent &extent : ScopedExtents()->getShape(result))
      shape.push_back(extent.getConstant() >= 0 ? *extent.getConstant()
                                                : ShapedType::kDynamic);
    if (type.getShape() == ArrayRef(shape))
      return failure();
    if (failed(refine(rewriter, op, [&](Operation *refined) {
          refined->getResult(0).setType(type.clone(shape));
        })))
      return failure();
    rewriter.setInsertionPointAfter(op);
    auto cast = tensor::CastOp::create(rewriter, op.getLoc(), type, result);
    rewriter.replaceAllUsesExcept(result, cast, cast);
    return success();
  }
};

/// Reads past casts that only forget static extents.
struct SkipOperandCasts : OpInterfaceRewritePattern<ExtentOpInterface> {
  using OpInterfaceRewritePattern::OpInterfaceRewritePattern;

  LogicalResult matchAndRewrite(ExtentOpInterface op,
                                PatternRewriter &rewriter) const override {
    if (!isa<QFuseDialect>(op->getDialect()))
      return failure();
    SmallVector<Value> sources = op->getOperands();
    for (Value &source : sources)
      if (auto cast = source.getDefiningOp<tensor::CastOp>();
          tensor::canFoldIntoConsumerOp(cast))
        source = cast.getSource();
    if (llvm::equal(sources, op->getOperands()))
      return failure();
    return refine(rewriter, op,
                  [&](Operation *refined) { refined->setOperands(sources); });
  }
};

} // namespace

template <typename Op>
static LogicalResult foldGivenExtents(Op op, PatternRewriter &rewriter) {
  auto extents = splitExtents(op.getMixedExtents());
  if (extents.second.size() == op.getExtents().size())
    return failure();
  return refine(rewriter, op, [&](Operation *refined) {
    cast<Op>(refined).setStaticExtents(extents.first);
    cast<Op>(refined).getExtentsMutable().assign(extents.second);
  });
}

void qfuse::populateTypePatterns(RewritePatternSet &patterns) {
  MLIRContext *context = patterns.getContext();
  patterns.add<RefineResult, SkipOperandCasts>(context, /*benefit=*/100);
  patterns.add(foldGivenExtents<ReshapeOp>, 100);
  patterns.add(foldGivenExtents<BroadcastOp>, 100);
  patterns.add(foldGivenExtents<CausalMaskOp>, 100);
  tensor::CastOp::getCanonicalizationPatterns(patterns, context);
  tensor::ConcatOp::getCanonicalizationPatterns(patterns, context);
  tensor::ExtractSliceOp::getCanonicalizationPatterns(patterns, context);
  if (context->getLoadedDialect<cf::ControlFlowDialect>())
    cf::AssertOp::getCanonicalizationPatterns(patterns, context);
}
