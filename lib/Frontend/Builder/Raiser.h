//===- Raiser.h - Builds the primitives that stand for one op ---*- C++ -*-===//

#ifndef QFUSE_LIB_FRONTEND_BUILDER_RAISER_H
#define QFUSE_LIB_FRONTEND_BUILDER_RAISER_H

#include "mlir/IR/PatternMatch.h"
#include "qfuse/Dialect/QFuse/IR/Builders.h"
#include "qfuse/Dialect/QFuse/IR/Constants.h"
#include "qfuse/Dialect/QFuse/IR/QFuseOps.h"

namespace mlir::qfuse::raising {

/// True for the element types of qfuse's tensors.
bool isSupportedElement(Type type);

/// The lowest finite value of a float type, or the lowest of an integer type.
double getLowest(Type type);
double getHighest(Type type);

/// A builder of primitives. What it builds enters the IR only if the whole
/// attempt succeeds and is valid, so a pattern may give up at any point.
class Raiser : public ImplicitLocOpBuilder {
public:
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;

  template <typename OpType, typename... Arguments>
  Value make(Arguments &&...arguments) {
    return OpType::create(*this, std::forward<Arguments>(arguments)...);
  }

  /// An operand as primitives take it: quantized elements become their storage,
  /// and fills and other dialects' constants become ours.
  Value read(Value tensor);

  /// Each gives a tensor of rank 0. An index becomes an `i64`.
  Value scalar(Type type, double value);
  Value scalar(TypedAttr value);
  Value scalar(Value value);
  Value scalarLike(Value tensor, double value) {
    return scalar(getElementTypeOrSelf(tensor), value);
  }

  Value convert(Value tensor, Type elementType);
  Value asUnsigned(Value tensor);
  Value asSignless(Value tensor);
  Value clamp(Value tensor, double low, double high);
  Value reciprocal(Value tensor);

  /// A `qfuse.map` of one op from floats to floats.
  template <typename OpType>
  Value map(Value tensor) {
    return make<MapOp>(tensor, getElementTypeOrSelf(tensor),
                       [](OpBuilder &b, Location loc, ValueRange x) -> Value {
                         return OpType::create(b, loc, x[0]);
                       });
  }

  OpFoldResult getExtent(Value tensor, int64_t axis);
  SmallVector<OpFoldResult> getExtents(Value tensor);
  Value asValue(OpFoldResult extent);
  OpFoldResult multiply(OpFoldResult lhs, OpFoldResult rhs);

  Value reshape(Value tensor, ArrayRef<OpFoldResult> extents);
  Value broadcast(Value tensor, ArrayRef<OpFoldResult> extents);
  Value transpose(Value tensor, ArrayRef<int64_t> permutation);
  Value moveAxis(Value tensor, int64_t from, int64_t to);
  Value mergeAxes(Value tensor, int64_t first, int64_t count);
  Value splitAxis(Value tensor, int64_t axis, ArrayRef<OpFoldResult> parts);
  Value slice(Value tensor, int64_t axis, int64_t offset, OpFoldResult size);
};

/// Replaces `op` with the values that `build` gives, unless it gives none or
/// builds an invalid op. A result without uses may be given as null.
LogicalResult replaceWith(PatternRewriter &rewriter, Operation *op,
                          function_ref<SmallVector<Value>(Raiser &)> build);

/// The same for an op with one result, where null means giving up.
LogicalResult replaceWithValue(PatternRewriter &rewriter, Operation *op,
                               function_ref<Value(Raiser &)> build);

/// Adds a pattern that replaces the ops named `root`, or any op if it is empty.
void addPattern(RewritePatternSet &patterns, StringRef root,
                std::function<Value(Raiser &, Operation *)> build);

template <typename OpType, typename Build>
void addPattern(RewritePatternSet &patterns, Build build) {
  addPattern(patterns, OpType::getOperationName(),
             [=](Raiser &b, Operation *op) -> Value {
               return build(b, cast<OpType>(op));
             });
}

} // namespace mlir::qfuse::raising

#endif // QFUSE_LIB_FRONTEND_BUILDER_RAISER_H
