//===- Emitter.h - The vocabulary that converters build with ----*- C++ -*-===//

#ifndef QFUSE_LIB_FRONTEND_ONNX_EMITTER_H
#define QFUSE_LIB_FRONTEND_ONNX_EMITTER_H

#include "Index.h"
#include "Limits.h"
#include "qfuse/Dialect/QFuse/IR/Builders.h"
#include "qfuse/Dialect/QFuse/IR/QFuseOps.h"

namespace mlir::qfuse::onnx_import {

/// A tensor, or a number that takes the element type of its fellow operand.
struct Operand {
  Operand(Value tensor) : tensor(tensor) {}
  Operand(double number) : number(number) {}
  Value tensor;
  double number = 0;
};

inline bool isHalf(Type type) { return type.isF16() || type.isBF16(); }

/// The narrowest float type that holds the values of two others.
inline Type getWider(Type lhs, Type rhs) {
  if (lhs == rhs || lhs.isF64())
    return lhs;
  return rhs.isF64() ? rhs : Float32Type::get(lhs.getContext());
}

/// Builds primitives with NumPy's broadcasting, and tracks their extents.
///
/// Failure is sticky: the first message is kept, and the methods that build a
/// tensor go on returning one. The importer verifies the ops of each node, so a
/// converter checks only what it needs in order to build them: ranks and axes.
class Emitter : public ImplicitLocOpBuilder {
public:
  explicit Emitter(Location loc)
      : ImplicitLocOpBuilder(loc, loc.getContext()) {}

  /// What messages are about, such as "node 'conv1' (Conv)".
  std::string subject;

  /// Records a failure. Returns null, for a converter to return.
  Value fail(const Twine &message);
  bool hasFailed() const { return !failure.empty(); }
  StringRef getFailure() const { return failure; }

  /// Fails if `condition` is known to be false, and checks it at run time if it
  /// is not known. Returns false in the first case.
  bool require(Index condition, const Twine &message);

  //===--- Integers ------------------------------------------------------===//

  IndexAlgebra algebra{*this};

  Index extent(Value tensor, int64_t axis);
  Indices extents(Value tensor);
  void setExtent(Value tensor, int64_t axis, Index extent);

  /// The elements of a small tensor of integers, if the import computed them.
  std::optional<Indices> knownElements(Value tensor);

  /// The elements of a small tensor of integers, read at run time if need be.
  std::optional<Indices> elements(Value tensor);

  /// For an element that has passed through i32: its value if nothing has
  /// overflowed, which is a polynomial in the extents. Else `element` itself.
  Index getUnwrapped(Index element) const;
  void setUnwrapped(Index element, Index unwrapped);

  /// The only element of a tensor of integers.
  Index element(Value tensor);

  Value fromElements(ArrayRef<Index> elements, RankedTensorType type);

  /// A tensor of rank 0.
  Value fromIndex(Index index, Type elementType);
  Value fromIndex(Index index) { return fromIndex(index, getI64Type()); }

  /// Checks extents, and gives them in the form that builders take.
  SmallVector<OpFoldResult> sizes(ArrayRef<Index> extents);

  //===--- Elementwise ---------------------------------------------------===//

  Value constant(ElementsAttr value);
  Value scalar(Type elementType, double number);
  Value cast(Value input, Type elementType);

  /// Casts floats to a type that holds both them and those of `least`.
  Value widen(Value input, Type least) {
    return cast(input, getWider(getElementTypeOrSelf(input), least));
  }
  Value widen(Value input) { return widen(input, getF32Type()); }

  /// Casts what was computed in a wider type back.
  Value round(Value input, Type elementType);

  /// Set when `scalar` makes a 16-bit float of a number that is none.
  bool hasRoundedNumber = false;

  /// Gives the operands one rank.
  SmallVector<Value> align(ArrayRef<Operand> operands);

  template <typename Op>
  Value apply(Operand input) {
    return Op::create(*this, input.tensor);
  }
  template <typename Op>
  Value apply(Operand lhs, Operand rhs) {
    SmallVector<Value> operands = align({lhs, rhs});
    return Op::create(*this, operands[0], operands[1]);
  }
  Value add(Operand lhs, Operand rhs) { return apply<AddOp>(lhs, rhs); }
  Value sub(Operand lhs, Operand rhs) { return apply<SubOp>(lhs, rhs); }
  Value mul(Operand lhs, Operand rhs) { return apply<MulOp>(lhs, rhs); }
  Value div(Operand lhs, Operand rhs) { return apply<DivOp>(lhs, rhs); }
  Value max(Operand lhs, Operand rhs) { return apply<MaxOp>(lhs, rhs); }
  Value min(Operand lhs, Operand rhs) { return apply<MinOp>(lhs, rhs); }
  Value compare(Predicate predicate, Operand lhs, Operand rhs);
  Value select(Value condition, Operand onTrue, Operand onFalse);
  Value abs(Value input);

  /// What `div` leaves of integers, with the dividend's sign.
  Value remainder(Value lhs, Value rhs) {
    return sub(lhs, mul(div(lhs, rhs), rhs));
  }
  Value activation(Value input, ActivationKind kind, double alpha = 0,
                   double beta = 0);

  /// Applies an op of the arith or math dialect to each element.
  template <typename Op, typename... Values>
  Value map(Value first, Values... others) {
    return MapOp::create(
        *this, align({first, others...}), getElementTypeOrSelf(first),
        [](OpBuilder &builder, Location loc, ValueRange args) {
          return Op::create(builder, loc, args[0].getType(), args)
              ->getResult(0);
        });
  }

  //===--- Moving data ---------------------------------------------------===//

  Value reshape(Value input, ArrayRef<Index> extents);
  Value flatten(Value input);

  /// Reshapes a tensor of one element to rank 0.
  Value toScalar(Value input) { return reshape(input, {}); }

  /// Prepends axes of extent 1.
  Value raiseRank(Value input, int64_t rank);

  /// Lays a vector along `axis` of a tensor of `rank`. Rank 0 stays as it is.
  Value alongAxis(Value vector, int64_t axis, int64_t rank);
  Value insertAxis(Value input, int64_t axis);
  Value removeAxes(Value input, ArrayRef<int64_t> axes);
  Value broadcast(Value input, ArrayRef<Index> extents);
  Value transpose(Value input, ArrayRef<int64_t> permutation);
  Value moveAxis(Value input, int64_t from, int64_t to);

  /// The bounds are the caller's to check.
  Value slice(Value input, ArrayRef<Index> starts, ArrayRef<Index> counts,
              ArrayRef<Index> steps);
  Value slice(Value input, int64_t axis, Index start, Index count,
              Index step = 1);
  Value concat(ArrayRef<Value> inputs, int64_t axis);

  /// `fill` has rank 0.
  Value pad(Value input, ArrayRef<Index> low, ArrayRef<Index> high, Value fill);
  Value gather(Value input, Value indices, int64_t axis);

  /// 0, 1, ... as i64.
  Value iota(Index count);
  Value empty(ArrayRef<Index> extents, Type elementType);

  //===--- Reductions ----------------------------------------------------===//

  /// Keeps the rank. `axes` is sorted, and may be empty.
  Value reduce(ReduceKind kind, Value input, ArrayRef<int64_t> axes);

  /// NumPy's matmul, for operands of rank 1 and more.
  Value matmul(Value lhs, Value rhs);

private:
  Index deriveExtent(Value tensor, int64_t axis);
  Index toIndex(OpFoldResult value);

  std::string failure;
  DenseMap<std::pair<Value, int64_t>, Index> knownExtents;
  DenseMap<Value, Index> unwrappedElements;
};

/// The axes from `begin` up to `end`.
inline SmallVector<int64_t> axisRange(int64_t begin, int64_t end) {
  return llvm::to_vector(llvm::seq(begin, std::max(begin, end)));
}

/// Computes those of the verified `ops` that work on small tensors of integers,
/// and replaces each of `results` that is among them.
void foldSmallTensors(Emitter &b, ArrayRef<Operation *> ops,
                      MutableArrayRef<Value> results);

} // namespace mlir::qfuse::onnx_import

#endif // QFUSE_LIB_FRONTEND_ONNX_EMITTER_H
