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
    return refineResultShape(rewriter, op, shape, noteContradiction);
  }
};

} // namespace

void qfuse::populateTypePatterns(RewritePatternSet &patterns) {
  MLIRContext *context = patterns.getContext();
  patterns.add<RefineResult>(context, /*benefit=*/100);
  populateStaticExtentPatterns(patterns, noteContradiction);
  tensor::CastOp::getCanonicalizationPatterns(patterns, context);
  tensor::ConcatOp::getCanonicalizationPatterns(patterns, context);
  tensor::ExtractSliceOp::getCanonicalizationPatterns(patterns, context);
  if (context->getLoadedDialect<cf::ControlFlowDialect>())
    cf::AssertOp::getCanonicalizationPatterns(patterns, context);
}
