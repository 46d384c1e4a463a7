//===- Rewriter.h - Builds the quantized form of a layer --------*- C++ -*-===//

#ifndef QFUSE_LIB_TRANSFORMS_PRECISION_REWRITER_H
#define QFUSE_LIB_TRANSFORMS_PRECISION_REWRITER_H

#include "Grids.h"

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

  /// `result`, which stands for that of `layer`, as a gate reads it.
  Value roundIfGated(const Layer &layer, Value result);

  /// Has sums, products and means read integers where that leaves a tensor's
  /// floats unused.
  void redirectArithmetic();

private:
  /// 8-bit integers and their parameters.
  struct Quantized {
    Value integers, scale, zeroPoint;
  };

  static Quantized createParameters(OpBuilder &builder, Location loc,
                                    const Grid &grid);
  static Quantized quantize(OpBuilder &builder, Value tensor, const Grid &grid);
  static Value dequantize(OpBuilder &builder, const Quantized &tensor);
  Quantized quantizeStatically(Value tensor);
  Quantized quantizeDynamically(Value tensor, bool byRow);
  Value round(OpBuilder &builder, Value tensor);
  Value buildAttention(OpBuilder &builder, const Layer &layer);
  Value buildProduct(OpBuilder &builder, const Layer &layer);

  /// Empty in dynamic mode.
  std::optional<Grids> grids;
  DenseMap<std::pair<Value, int>, Quantized> quantized;
};

} // namespace mlir::qfuse

#endif // QFUSE_LIB_TRANSFORMS_PRECISION_REWRITER_H
