//===- Rewriter.h - Builds the quantized form of a layer --------*- C++ -*-===//

#ifndef QFUSE_LIB_TRANSFORMS_PRECISION_REWRITER_H
#define QFUSE_LIB_TRANSFORMS_PRECISION_REWRITER_H

#include "Layers.h"

#include "llvm/ADT/EquivalenceClasses.h"

namespace mlir::qfuse {

/// Builds quantized layers out of primitives, beside the float ones. A tensor
/// that several layers read is quantized once.
class LayerRewriter {
public:
  /// `ranges` is null in dynamic mode, and else has those of every layer that
  /// is quantized.
  LayerRewriter(ArrayRef<Layer> layers, const Ranges *ranges);

  /// Builds the result that `layer` has when it is quantized.
  Value build(const Layer &layer);

private:
  /// 8-bit integers and their parameters.
  struct Quantized {
    Value integers, scale, zeroPoint;
  };

  void alignConcat(Value tensor);
  Quantized quantize(OpBuilder &builder, Value tensor, ValueInterval range);
  Quantized quantizeStatically(Value tensor);
  Quantized quantizeDynamically(Value tensor, bool byRow);
  Value round(OpBuilder &builder, Value tensor);
  Value buildAttention(OpBuilder &builder, const Layer &layer);
  Value buildProduct(OpBuilder &builder, const Layer &layer);

  const Ranges *ranges;
  /// The tensors that have one scale, and the range under each group's leader.
  llvm::EquivalenceClasses<void *> groups;
  DenseMap<void *, ValueInterval> groupRanges;
  DenseMap<std::pair<Value, int>, Quantized> quantized;
};

} // namespace mlir::qfuse

#endif // QFUSE_LIB_TRANSFORMS_PRECISION_REWRITER_H
