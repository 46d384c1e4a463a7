//===- Body.h - A linalg op's scalars as tensors ----------------*- C++ -*-===//
//
// Each scalar of a body takes one value in each iteration, and so stands for a
// tensor over the loops. Evaluating it builds that tensor, with one primitive
// for each scalar op.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_LIB_FRONTEND_LINALG_BODY_H
#define QFUSE_LIB_FRONTEND_LINALG_BODY_H

#include "Frontend/Builder/Rewriting.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::qfuse::raising {

/// What each axis of a tensor runs over: a loop, the subscript of a window, or,
/// for an axis of extent 1, nothing.
using Space = SmallVector<AffineExpr>;

/// A set of loops, one bit each.
using Loops = uint64_t;
Loops getLoops(ArrayRef<AffineExpr> space);

/// Transposes and reshapes a tensor from one space to another. The axes that
/// are new have extent 1. Gives null if an axis has no place.
Value arrange(TensorBuilder &b, Value tensor, ArrayRef<AffineExpr> from,
              ArrayRef<AffineExpr> to);

/// A linalg op, named or generic, seen as its loops and its body.
class Body {
public:
  Body(TensorBuilder &b, linalg::LinalgOp op);

  /// False if the body does anything but compute and assert.
  static bool isSupported(linalg::LinalgOp op);

  linalg::LinalgOp getOp() const { return op; }
  Loops getReductions() const { return reductions; }

  /// An operand's subscripts, with null for 0.
  Space getSubscripts(OpOperand &operand) const;

  /// The loops in `loops`, in the order that they have in `order`.
  static Space select(ArrayRef<AffineExpr> order, Loops loops);
  Space getAllLoops() const;

  /// Nothing if no operand has an axis that runs over just this loop.
  std::optional<Index> getExtent(AffineExpr loop);

  /// The loops that a scalar varies with.
  Loops getDependence(Value scalar);

  /// The scalar in `space`, with extent 1 along the loops that it does not vary
  /// with, or with rank 0 if it varies with none. Null if it cannot be built.
  Value evaluate(Value scalar, ArrayRef<AffineExpr> space);

  /// Broadcasts a tensor in `space` along the loops that it does not cover.
  Value spread(Value tensor, ArrayRef<AffineExpr> space, Loops covered);

  Value evaluateInFull(Value scalar, ArrayRef<AffineExpr> space);

  /// Checks the body's assertions for all iterations at once.
  LogicalResult hoistAssertions();

private:
  struct Evaluation {
    ArrayRef<AffineExpr> space;
    DenseMap<Value, Value> tensors;
  };

  bool isInside(Value scalar) const;
  TypedAttr fold(Value scalar);
  Value evaluate(Value scalar, Evaluation &state);
  Value build(Value scalar, Evaluation &state);
  Value readOperand(OpOperand &operand, ArrayRef<AffineExpr> space);
  Value conform(Value tensor, OpOperand &operand);
  Value countAlong(unsigned loop, ArrayRef<AffineExpr> space);
  Value gather(tensor::ExtractOp extract, Evaluation &state);
  AffineExpr getSweepingLoop(Value index, Axis axis);
  bool runsOnce(AffineExpr loop);

  TensorBuilder &b;
  mutable linalg::LinalgOp op;
  Loops reductions = 0;
  /// Parallel loops of one iteration that no result has an axis for.
  Loops idle = 0;
  DenseMap<Value, Loops> dependences;
  DenseMap<Value, TypedAttr> constants;
};

/// Applies an arith or math op, on scalars or on tensors, to `operands`.
Value raiseElementwise(TensorBuilder &b, Operation *op, ValueRange operands);

/// The value of a result that accumulates over the reduction loops.
Value raiseReduction(TensorBuilder &b, Body &body, OpOperand &init);

void populateTensorPatterns(RewritePatternSet &patterns);
void populateTMTensorPatterns(RewritePatternSet &patterns);

} // namespace mlir::qfuse::raising

#endif // QFUSE_LIB_FRONTEND_LINALG_BODY_H
