//===- QuantizedEpilogues.cpp - Epilogues of 8-bit products, add and multiply
//--===//

#include "Transforms/Guards/Quantization.h"

using namespace mlir;
using namespace mlir::qfuse;

static Verdict requantizesColumns(Value step) {
  Parameters parameters(step);
  if (parameters.isPerTensorOrAlong(getRank(step) - 1))
    return Verdict::accept();
  return Verdict::refuse("the product is fused, but {0} stays apart: its scale "
                         "lies along axis {1}, not the outputs",
                         describe(step.getDefiningOp()), parameters.axis);
}

static Value withBias(PatternRewriter &rewriter, Value product, Value root,
                      Value bias) {
  ProductParts parts = getParts(product);
  parts.bias = createVector(rewriter, bias);
  return grow(rewriter, product, root, parts);
}

static Value withResidual(PatternRewriter &rewriter, Value product, Value root,
                          Value residual, Value scale = {}, Value zero = {}) {
  ProductParts parts = getParts(product);
  parts.residual = residual;
  if (scale) {
    parts.residualScale = asScalar(rewriter, scale);
    parts.residualZeroPoint = asScalar(rewriter, zero);
  }
  return grow(rewriter, product, root, parts);
}

static Value withActivation(PatternRewriter &rewriter, Value product,
                            Value root) {
  ProductParts parts = getParts(product);
  parts.activation = getActivation(root.getDefiningOp());
  return grow(rewriter, product, root, parts);
}

static Value requantize(PatternRewriter &rewriter, Value product, Value root,
                        Value scale, Value zero) {
  ProductParts parts = getParts(product);
  parts.resultScale = asColumns(rewriter, scale);
  parts.resultZeroPoint = asColumns(rewriter, zero);
  return grow(rewriter, product, root, parts);
}

namespace {
namespace conv {
#include "Transforms/Fuse/Epilogue/QuantizedConvEpilogue.inc"
} // namespace conv
namespace matmul {
#include "Transforms/Fuse/Epilogue/QuantizedMatMulEpilogue.inc"
} // namespace matmul
namespace add {
#include "Transforms/Fuse/Epilogue/QuantizedAdd.inc"
} // namespace add
namespace mul {
#include "Transforms/Fuse/Epilogue/QuantizedMul.inc"
} // namespace mul
} // namespace

namespace mlir::qfuse {
void addQuantizedEpilogues(std::vector<Fusion> &fusions) {
  Phase phase = Phase::QuantizedEpilogues;
  fusions.push_back({"quantized_conv", phase, conv::populateWithGenerated});
  fusions.push_back({"quantized_matmul", phase, matmul::populateWithGenerated});
  fusions.push_back({"quantized_add", phase, add::populateWithGenerated});
  fusions.push_back({"quantized_mul", phase, mul::populateWithGenerated});
}
} // namespace mlir::qfuse
