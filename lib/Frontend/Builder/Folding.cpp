//===- Folding.cpp - Computing the tensors that hold shapes ---------------===//
//
// Models compute shapes as tensors, with gathers, concatenations and so on.
// Their primitives are evaluated here over `Index`, so that an op that takes a
// shape finds constants and arithmetic on `tensor.dim`.
//
//===----------------------------------------------------------------------===//

#include "TensorBuilder.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::qfuse {
namespace {

using Position = SmallVector<int64_t>;

/// A small tensor whose elements are known.
struct Known {
  ArrayRef<int64_t> shape;
  Indices elements;

  /// Axes of extent 1 broadcast, as does rank 0.
  Index at(ArrayRef<int64_t> position) const {
    int64_t offset = 0;
    for (auto [extent, index] : llvm::zip(shape, position))
      offset = offset * extent + (extent == 1 ? 0 : index);
    return elements[offset];
  }
};

} // namespace

static Index compareIndices(Predicate predicate, Index lhs, Index rhs) {
  switch (predicate) {
  case Predicate::Eq:
    return equal(lhs, rhs);
  case Predicate::Ne:
    return 1 - equal(lhs, rhs);
  case Predicate::Lt:
    return less(lhs, rhs);
  case Predicate::Le:
    return atMost(lhs, rhs);
  case Predicate::Gt:
    return less(rhs, lhs);
  case Predicate::Ge:
    return atMost(rhs, lhs);
  }
  llvm_unreachable("unknown predicate");
}

static std::optional<Index> gatherAt(int64_t axis, const Known &input,
                                     const Known &indices, Position position) {
  auto begin = position.begin() + axis, end = begin + indices.shape.size();
  Index index = indices.at(Position(begin, end));
  if (!index.isConstant())
    return std::nullopt;
  int64_t picked = fromEnd(index, input.shape[axis]).getConstant();
  if (picked < 0 || picked >= input.shape[axis])
    return std::nullopt;
  position.insert(position.erase(begin, end), picked);
  return input.at(position);
}

static std::optional<Index> reduceAll(ReduceKind kind, const Known &input) {
  if (input.elements.empty() || kind == ReduceKind::Mean)
    return std::nullopt;
  Index result = input.elements.front();
  for (Index element : llvm::drop_begin(input.elements))
    result = kind == ReduceKind::Sum   ? result + element
             : kind == ReduceKind::Max ? maximum(result, element)
             : kind == ReduceKind::Min ? minimum(result, element)
                                       : result * element;
  return result;
}

/// The element of `op`'s result at `position`, which is `offset` in row-major
/// order.
static std::optional<Index> evaluate(Operation *op, ArrayRef<Known> operands,
                                     Position position, int64_t offset) {
  RankedTensorType type = getTensorType(op->getResult(0));
  auto at = [&](int operand) { return operands[operand].at(position); };
  using Result = std::optional<Index>;
  return TypeSwitch<Operation *, Result>(op)
      .Case([&](AddOp) { return at(0) + at(1); })
      .Case([&](SubOp) { return at(0) - at(1); })
      .Case([&](MulOp) { return at(0) * at(1); })
      .Case([&](DivOp) { return at(0) / at(1); })
      .Case([&](NegOp) { return 0 - at(0); })
      .Case([&](NotOp) { return 1 - at(0); })
      .Case<MaxOp, OrOp>([&](auto) { return maximum(at(0), at(1)); })
      .Case<MinOp, AndOp>([&](auto) { return minimum(at(0), at(1)); })
      .Case([&](SelectOp) { return choose(at(0), at(1), at(2)); })
      .Case([&](CompareOp comparison) {
        return compareIndices(comparison.getPredicate(), at(0), at(1));
      })
      .Case([&](CastOp) {
        return type.getElementType().isInteger(1) ? 1 - equal(at(0), 0) : at(0);
      })
      .Case([&](BroadcastOp) { return at(0); })
      .Case([&](ReshapeOp) { return operands[0].elements[offset]; })
      .Case([&](TransposeOp transpose) {
        return operands[0].at(applyPermutation(
            position, invertPermutationVector(transpose.getPermutation())));
      })
      .Case([&](GatherOp gather) {
        return gatherAt(gather.getAxis(), operands[0], operands[1], position);
      })
      .Case([&](ReduceOp reduce) -> Result {
        if (type.getNumElements() != 1)
          return std::nullopt;
        return reduceAll(reduce.getKind(), operands[0]);
      })
      .Case([&](tensor::ExtractSliceOp slice) {
        for (auto [axis, index] : llvm::enumerate(position))
          index =
              slice.getStaticOffset(axis) + index * slice.getStaticStride(axis);
        return at(0);
      })
      .Case([&](tensor::ConcatOp concat) {
        int64_t axis = concat.getDim(), part = 0;
        while (position[axis] >= operands[part].shape[axis])
          position[axis] -= operands[part++].shape[axis];
        return at(part);
      })
      .Default(std::nullopt);
}

static bool isFoldable(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor || !tensor.hasStaticShape() ||
      tensor.getNumElements() > kMaxFolded)
    return false;
  Type element = tensor.getElementType();
  return element.isSignlessInteger(64) || element.isSignlessInteger(32) ||
         element.isSignlessInteger(1);
}

/// True if `index` looks like an extent, and not like a hash or a seed that is
/// meant to overflow.
static bool isLikeAnExtent(Index index) {
  Extent polynomial = index.getExtent();
  return index.isConstant() ||
         (index.isNonNegative() &&
          llvm::all_of(polynomial.getTerms(),
                       [](auto &term) { return term.second <= UINT16_MAX; }));
}

Value TensorBuilder::fold(Operation *op, const DenseMap<Value, Value> &folded) {
  if (op->getNumResults() != 1 || !op->getNumOperands() ||
      !isFoldable(op->getResult(0).getType()) ||
      !llvm::all_of(op->getOperandTypes(), isFoldable))
    return nullptr;
  SmallVector<Known> operands, unwrappedOperands;
  bool hasWrapped = false;
  for (Value operand : op->getOperands()) {
    std::optional<Indices> elements =
        knownElements(folded.lookup_or(operand, operand));
    if (!elements)
      return nullptr;
    operands.push_back({getTensorType(operand).getShape(), *elements});
    for (Index &element : *elements) {
      hasWrapped |= !element.isSame(getUnwrapped(element));
      element = getUnwrapped(element);
    }
    unwrappedOperands.push_back({operands.back().shape, *elements});
  }

  RankedTensorType type = getTensorType(op->getResult(0));
  SmallVector<int64_t> strides = computeStrides(type.getShape());
  Indices elements;
  for (int64_t offset = 0; offset < type.getNumElements(); ++offset) {
    Position position = delinearize(offset, strides);
    std::optional<Index> element = evaluate(op, operands, position, offset);
    std::optional<Index> unwrapped =
        hasWrapped ? evaluate(op, unwrappedOperands, position, offset)
                   : element;
    if (!element || !unwrapped)
      return nullptr;
    bool wraps = type.getElementType().isInteger(32);
    if (wraps)
      element = wrapToI32(*element);
    if (!wraps || isLikeAnExtent(*unwrapped))
      setUnwrapped(*element, *unwrapped);
    elements.push_back(*element);
  }
  return fromElements(elements, type);
}

void TensorBuilder::foldShapeTensors(ArrayRef<Operation *> ops,
                                     MutableArrayRef<Value> results) {
  DenseMap<Value, Value> folded;
  for (Operation *op : ops)
    if (Value replacement = fold(op, folded))
      folded[op->getResult(0)] = replacement;
  for (Value &result : results)
    result = folded.lookup_or(result, result);
}

} // namespace mlir::qfuse
