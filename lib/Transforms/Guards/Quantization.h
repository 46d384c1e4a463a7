//===- Quantization.h - Scales and zero points in patterns ------*- C++ -*-===//

#ifndef QFUSE_LIB_TRANSFORMS_GUARDS_QUANTIZATION_H
#define QFUSE_LIB_TRANSFORMS_GUARDS_QUANTIZATION_H

#include "SharedGuards.h"
#include "qfuse/Dialect/QFuse/IR/Quantized/QuantizedOps.h"
#include "qfuse/Dialect/QFuse/Transforms/Guards.h"

namespace mlir::qfuse {

/// The scale and the zero point of a quantize or dequantize op. Every pattern
/// reads them through this, so each takes scalars, vectors of one element and
/// vectors along an axis alike, whether constant or not.
struct Parameters {
  /// `step` is the op's result.
  explicit Parameters(Value step);

  bool isPerTensor() const {
    return hasOneElement(scale) && hasOneElement(zero);
  }
  bool isPerTensorOrAlong(int64_t wanted) const {
    return isPerTensor() || axis == wanted;
  }
  bool operator==(const Parameters &other) const;

  /// True if the scales are constants of which `holds` is true.
  bool allScales(function_ref<bool(double)> holds) const;

  static bool hasOneElement(Value parameter);

  Value scale, zero;
  int64_t axis;
};

/// A parameter of one element, at rank 0.
Value asScalar(PatternRewriter &rewriter, Value parameter);

/// A parameter that varies along one axis at most, at rank 0 or 1.
Value asColumns(PatternRewriter &rewriter, Value parameter);

bool holdsBytes(Value tensor);

/// Accepts a quantize or dequantize op between f32 and 8 bits.
Verdict isInt8Step(Value step);

/// The steps of a product's epilogue, in order.
enum class EpilogueStage {
  IntegerBias,
  ToFloat,
  Scale,
  Bias,
  Residual,
  Activation,
  Requantize
};

/// True if the quantized `product` can take a step of `stage` next.
bool canTake(Value product, EpilogueStage stage);

ProductParts getParts(Value product);

/// Builds what replaces `root`: `product` with other parts.
Value grow(PatternRewriter &rewriter, Value product, Value root,
           const ProductParts &parts);

} // namespace mlir::qfuse

#endif // QFUSE_LIB_TRANSFORMS_GUARDS_QUANTIZATION_H
