//===- TensorBuilder.h - What every frontend builds with --------*- C++ -*-===//

#ifndef QFUSE_LIB_FRONTEND_BUILDER_TENSORBUILDER_H
#define QFUSE_LIB_FRONTEND_BUILDER_TENSORBUILDER_H

#include "Frontend/Builder/ElementTypes.h"
#include "Frontend/Builder/Index.h"
#include "Frontend/Builder/Limits.h"
#include "qfuse/Dialect/QFuse/IR/Builders.h"
#include "qfuse/Dialect/QFuse/IR/Constants.h"
#include "qfuse/Dialect/QFuse/IR/QFuseOps.h"

namespace mlir::qfuse {

/// A tensor, or a number that takes the element type of its fellow operand.
struct TensorOrNumber {
  TensorOrNumber(Value tensor) : tensor(tensor) {}
  TensorOrNumber(double number) : number(number) {}
  Value tensor;
  double number = 0;
};

/// Builds primitives with NumPy's broadcasting, and tracks their extents.
///
/// After a failure the first message is kept, and the methods that build a
/// tensor go on returning one. The ops are verified afterwards, so a caller
/// checks only what it needs in order to build them: ranks and axes.
class TensorBuilder : public IndexBuilder {
public:
  enum class Task {
    /// Writes a whole function from a file. Nothing has checked the file's
    /// extents, and no pass runs between two ops, so the builder checks
    /// extents,
    /// traces them to the function's arguments, and casts small constants.
    Import,
    /// Replaces one op of valid IR; see Rewriting.h. The builder looks only at
    /// the ops nearby, so that the cost does not grow with the function.
    Rewrite,
  };

  TensorBuilder(Location loc, Task task)
      : IndexBuilder(loc, loc.getContext()), task(task) {}

  /// In ONNX/Utils/Draft.h.
  class Checkpoint;

  /// `Op::create`, as a value.
  template <typename Op, typename... Arguments>
  Value make(Arguments &&...arguments) {
    return Op::create(*this, std::forward<Arguments>(arguments)...);
  }

  //===--- Checks and extents (Extents.cpp) -------------------------------===//

  /// What messages are about, such as "node 'conv1' (Conv)".
  std::string subject;

  /// Records a failure. Returns null, for the caller to return.
  Value fail(const Twine &message);
  bool hasFailed() const { return !failure.empty(); }
  StringRef getFailure() const { return failure; }

  /// Fails if `condition` is known to be false, and checks it at run time if it
  /// is not known. Returns false in the first case.
  bool require(Index condition, const Twine &message);

  Index extent(Value tensor, int64_t axis);
  Indices extents(Value tensor);

  /// Records extents that the tensor's op does not state.
  void setExtent(Value tensor, int64_t axis, Index extent);
  Value withExtents(Value tensor, ArrayRef<Index> extents);

  /// Checks extents, and gives them in the form that the ops' builders take.
  SmallVector<OpFoldResult> sizes(ArrayRef<Index> extents);

  //===--- Shapes that are held in tensors (ShapeTensors.cpp) -------------===//

  /// The elements of a small tensor of integers, read at run time if need be.
  std::optional<Indices> elements(Value tensor);

  /// The only element of a tensor of integers.
  Index element(Value tensor);

  Value fromElements(ArrayRef<Index> elements, RankedTensorType type);

  /// A tensor of rank 0.
  Value fromIndex(Index index, Type elementType);
  Value fromIndex(Index index) { return fromIndex(index, getI64Type()); }

  /// In Folding.cpp: computes those of the verified `ops` that work on small
  /// tensors of integers, and replaces each of `results` that is among them.
  void foldShapeTensors(ArrayRef<Operation *> ops,
                        MutableArrayRef<Value> results);

  //===--- Values of other dialects (Rewriting.cpp) -----------------------===//

  /// An operand as primitives take it: quantized elements become their storage,
  /// and fills and other dialects' constants become ours.
  Value read(Value tensor);

  /// Each gives a tensor of rank 0. An index becomes an `i64`.
  Value scalar(TypedAttr value);
  Value scalar(Value value);

  //===--- Constants and arithmetic (Arithmetic.cpp) ----------------------===//

  Value constant(ElementsAttr value);
  Value scalar(Type elementType, double number);
  Value scalarLike(Value tensor, double number) {
    return scalar(getElementTypeOrSelf(tensor), number);
  }

  /// Set when `scalar` had to round a number to a 16-bit float.
  bool hasRoundedNumber = false;

  /// A scalar that no element of the type is below, which is -inf for floats.
  Value lowest(Type elementType);

  /// 0, 1, ... as i64.
  Value iota(Index count);

  Value cast(Value input, Type elementType);

  /// These keep the bits of integers.
  Value asUnsigned(Value input);
  Value asSignless(Value input);

  /// Casts floats to a type that holds both them and those of `least`.
  Value widen(Value input, Type least) {
    return cast(input, getWider(getElementTypeOrSelf(input), least));
  }
  Value widen(Value input) { return widen(input, getF32Type()); }

  /// Casts what was computed in a wider type back.
  Value round(Value input, Type elementType);

  /// Gives the operands one rank.
  SmallVector<Value> align(ArrayRef<TensorOrNumber> operands);

  template <typename Op>
  Value apply(TensorOrNumber lhs, TensorOrNumber rhs) {
    SmallVector<Value> operands = align({lhs, rhs});
    return Op::create(*this, operands[0], operands[1]);
  }
  Value add(TensorOrNumber lhs, TensorOrNumber rhs) {
    return apply<AddOp>(lhs, rhs);
  }
  Value sub(TensorOrNumber lhs, TensorOrNumber rhs) {
    return apply<SubOp>(lhs, rhs);
  }
  Value mul(TensorOrNumber lhs, TensorOrNumber rhs) {
    return apply<MulOp>(lhs, rhs);
  }
  Value div(TensorOrNumber lhs, TensorOrNumber rhs) {
    return apply<DivOp>(lhs, rhs);
  }
  Value max(TensorOrNumber lhs, TensorOrNumber rhs) {
    return apply<MaxOp>(lhs, rhs);
  }
  Value min(TensorOrNumber lhs, TensorOrNumber rhs) {
    return apply<MinOp>(lhs, rhs);
  }
  Value compare(Predicate predicate, TensorOrNumber lhs, TensorOrNumber rhs);
  Value select(Value condition, TensorOrNumber onTrue, TensorOrNumber onFalse);
  Value abs(Value input);
  Value clamp(Value input, double low, double high);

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

  /// Keeps the rank. `axes` is sorted, and may be empty.
  Value reduce(ReduceKind kind, Value input, ArrayRef<int64_t> axes);

  /// The position of the first or last maximum or minimum along `axis`, which
  /// keeps extent 1. NaN counts as both.
  Value findExtreme(ReduceKind kind, Value input, int64_t axis, bool takesLast);

  /// A softmax in which a row that is all -inf gives zeros.
  Value maskedSoftmax(Value scores, int64_t axis);

  /// NumPy's matmul, for operands of rank 1 and more.
  Value matmul(Value lhs, Value rhs);

  //===--- Moving data (Movement.cpp) -------------------------------------===//

  Value reshape(Value input, ArrayRef<Index> extents);
  Value flatten(Value input);

  /// A matrix whose rows are the axes before `axis`.
  Value flattenAt(Value input, int64_t axis);

  /// Reshapes a tensor of one element to rank 0.
  Value toScalar(Value input) { return reshape(input, {}); }

  /// Prepends axes of extent 1.
  Value raiseRank(Value input, int64_t rank);

  /// Lays a vector along `axis` of a tensor of `rank`. Rank 0 stays as it is.
  Value alongAxis(Value vector, int64_t axis, int64_t rank);
  Value insertAxis(Value input, int64_t axis);
  Value removeAxes(Value input, ArrayRef<int64_t> axes);
  Value mergeAxes(Value input, int64_t first, int64_t count);
  Value splitAxis(Value input, int64_t axis, ArrayRef<Index> parts);

  Value broadcast(Value input, ArrayRef<Index> extents);

  /// Repeats each axis as a whole: 0, 1, 0, 1.
  Value tile(Value input, ArrayRef<Index> counts);

  /// Repeats each index along `axis`: 0, 0, 1, 1.
  Value repeatEach(Value input, int64_t axis, Index count);

  Value transpose(Value input, ArrayRef<int64_t> permutation);
  Value moveAxis(Value input, int64_t from, int64_t to);
  Value toChannelsLast(Value input) {
    return moveAxis(input, 1, getRank(input) - 1);
  }
  Value toChannelsFirst(Value input) {
    return moveAxis(input, getRank(input) - 1, 1);
  }

  /// The bounds are the caller's to check.
  Value slice(Value input, ArrayRef<Index> starts, ArrayRef<Index> counts,
              ArrayRef<Index> steps);
  Value slice(Value input, int64_t axis, Index start, Index count,
              Index step = 1);

  /// Cuts an axis into parts of the given extents; nothing on failure.
  std::optional<SmallVector<Value>> split(Value input, int64_t axis,
                                          ArrayRef<Index> parts);
  Value concat(ArrayRef<Value> inputs, int64_t axis);

  /// `fill` has rank 0.
  Value pad(Value input, ArrayRef<Index> low, ArrayRef<Index> high, Value fill);
  Value gather(Value input, Value indices, int64_t axis);
  Value empty(ArrayRef<Index> extents, Type elementType);

private:
  Index deriveExtent(Value tensor, int64_t axis);
  std::string aboutSubject(const Twine &message) const;

  /// The elements of a small tensor of integers, if the builder computed them.
  std::optional<Indices> knownElements(Value tensor);

  /// The tensor that stands for `op`'s result, or null.
  Value fold(Operation *op, const DenseMap<Value, Value> &folded);

  /// For an element that has passed through i32: its value if nothing has
  /// overflowed, which is a polynomial in the extents. Else `element` itself.
  Index getUnwrapped(Index element) const;
  void setUnwrapped(Index element, Index unwrapped);

  Task task;
  std::string failure;
  DenseMap<std::pair<Value, int64_t>, Index> knownExtents;
  DenseMap<Value, Index> unwrappedElements;
};

/// The axes from `begin` up to `end`.
inline SmallVector<int64_t> axisRange(int64_t begin, int64_t end) {
  return llvm::to_vector(llvm::seq(begin, std::max(begin, end)));
}

} // namespace mlir::qfuse

#endif // QFUSE_LIB_FRONTEND_BUILDER_TENSORBUILDER_H
