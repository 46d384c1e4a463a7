//===- Quantization.cpp - Scales and zero points in patterns --------------===//

#include "Quantization.h"

#include "qfuse/Dialect/QFuse/IR/Constants.h"

using namespace mlir;
using namespace mlir::qfuse;

Parameters::Parameters(Value step) {
  auto read = [&](auto op) {
    scale = op.getScale();
    zero = op.getZeroPoint();
    axis = op.getAxis();
  };
  if (auto quantize = step.getDefiningOp<QuantizeOp>())
    read(quantize);
  else
    read(cast<DequantizeOp>(step.getDefiningOp()));
}

bool Parameters::hasOneElement(Value parameter) {
  return llvm::count(getTensorType(parameter).getShape(), 1) ==
         getRank(parameter);
}

bool Parameters::operator==(const Parameters &other) const {
  auto same = [](Value lhs, Value rhs) {
    return lhs == rhs ||
           (getElementTypeOrSelf(lhs) == getElementTypeOrSelf(rhs) &&
            isUniform(lhs) && getUniformValue(lhs) == getUniformValue(rhs));
  };
  return same(scale, other.scale) && same(zero, other.zero) &&
         (axis == other.axis || (isPerTensor() && other.isPerTensor()));
}

bool Parameters::allScales(function_ref<bool(double)> holds) const {
  ElementsAttr constant = getConstant(scale);
  if (!constant)
    return false;
  ConstantData data(constant);
  return llvm::all_of(llvm::seq(data.size()), [&](int64_t index) {
    return holds(data.getDouble(index));
  });
}

Value qfuse::asScalar(PatternRewriter &rewriter, Value parameter) {
  return rewriter.createOrFold<ReshapeOp>(parameter.getLoc(), parameter,
                                          ArrayRef<OpFoldResult>());
}

Value qfuse::asColumns(PatternRewriter &rewriter, Value parameter) {
  if (Parameters::hasOneElement(parameter))
    return asScalar(rewriter, parameter);
  return getRank(parameter) == 1 ? parameter
                                 : createVector(rewriter, parameter);
}

bool qfuse::holdsBytes(Value tensor) {
  return getElementTypeOrSelf(tensor).isInteger(8);
}

Verdict qfuse::isInt8Step(Value step) {
  Parameters parameters(step);
  if (holdsBytes(parameters.zero) &&
      getElementTypeOrSelf(parameters.scale).isF32())
    return Verdict::accept();
  return Verdict::refuse("{0} converts between {1} and {2}; the int8 kernels "
                         "take f32 and s8 or u8",
                         describe(step.getDefiningOp()),
                         getElementTypeOrSelf(parameters.scale),
                         getElementTypeOrSelf(parameters.zero));
}

ProductParts qfuse::getParts(Value product) {
  return product.getDefiningOp<QuantizedProductOpInterface>().getParts();
}

bool qfuse::canTake(Value product, EpilogueStage stage) {
  ProductParts parts = getParts(product);
  if (stage <= EpilogueStage::ToFloat)
    return !parts.lhsScale && (stage == EpilogueStage::ToFloat || !parts.bias);
  // There is one operand for a bias of either type.
  if (!parts.lhsScale || (stage == EpilogueStage::Bias && parts.bias))
    return false;
  EpilogueStage next = parts.activation       ? EpilogueStage::Requantize
                       : parts.residual       ? EpilogueStage::Activation
                       : parts.hasFloatBias() ? EpilogueStage::Residual
                                              : EpilogueStage::Scale;
  return !parts.resultScale && stage >= next;
}

Value qfuse::grow(PatternRewriter &rewriter, Value product, Value root,
                  const ProductParts &parts) {
  Value grown = product.getDefiningOp<QuantizedProductOpInterface>().rebuild(
      rewriter, parts);
  grown.getDefiningOp()->setLoc(
      rewriter.getFusedLoc({product.getLoc(), root.getLoc()}));
  return typedLike(grown, root);
}
