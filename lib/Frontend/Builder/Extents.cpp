//===- Extents.cpp - Tracking extents, and checking conditions ------------===//

#include "TensorBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::qfuse {

std::string TensorBuilder::aboutSubject(const Twine &message) const {
  return subject.empty() ? message.str() : (subject + ": " + message).str();
}

Value TensorBuilder::fail(const Twine &message) {
  if (failure.empty())
    failure = aboutSubject(message);
  return nullptr;
}

/// True if an op of `block` asserts the boolean that `toBoolean` makes.
static bool isAssertedIn(Block *block, Value condition) {
  auto isAsserted = [&](Value boolean) {
    return llvm::any_of(boolean.getUsers(), [&](Operation *user) {
      return isa<cf::AssertOp>(user) && user->getBlock() == block;
    });
  };
  if (auto widened = condition.getDefiningOp<arith::IndexCastUIOp>())
    return isAsserted(widened.getIn());
  return llvm::any_of(condition.getUsers(), [&](Operation *user) {
    return isa<arith::IndexCastOp>(user) && isAsserted(user->getResult(0));
  });
}

bool TensorBuilder::require(Index condition, const Twine &message) {
  if (condition.is(0)) {
    fail(message);
    return false;
  }
  if (condition.isConstant())
    return true;
  // Layers repeat their conditions, and the first check serves them all.
  if (getInsertionPoint() != getBlock()->end() ||
      !isAssertedIn(getBlock(), condition.getValue()))
    cf::AssertOp::create(*this, toBoolean(condition), aboutSubject(message));
  return true;
}

/// A `tensor.dim` counts as a use of its tensor, and a second use keeps a
/// fusion from absorbing that. So extents come from an op's operands where the
/// op tells how, which also makes equal ones the same value.
Index TensorBuilder::deriveExtent(Value tensor, int64_t axis) {
  if (auto fill = tensor.getDefiningOp<linalg::FillOp>())
    return extent(fill.getOutputs()[0], axis);
  if (auto op = tensor.getDefiningOp<tensor::EmptyOp>())
    return adopt(op.getDynamicSize(axis), /*isNonNegative=*/true);
  if (auto op = tensor.getDefiningOp<ExtentOpInterface>(); op && !hasFailed()) {
    ExtentRule rule = op.getExtentRules()[axis];
    if (rule.given)
      return adopt(rule.given, /*isNonNegative=*/true);
    if (task == Task::Import || isa<TransposeOp, CastOp, ReduceOp>(*op)) {
      Index result = 1;
      for (Axis source : rule.sources)
        result = broadcastExtent(result, extent(source.tensor, source.index));
      if (rule.isWindowed())
        return maximum((result + rule.offset) / rule.stride, 0);
      return result;
    }
  }
  return adopt(createOrFold<tensor::DimOp>(tensor, axis),
               /*isNonNegative=*/true);
}

Index TensorBuilder::extent(Value tensor, int64_t axis) {
  if (!getTensorType(tensor).isDynamicDim(axis))
    return getTensorType(tensor).getDimSize(axis);
  auto known = knownExtents.find({tensor, axis});
  if (known != knownExtents.end() && isVisible(known->second))
    return known->second;
  Index result = deriveExtent(tensor, axis);
  setExtent(tensor, axis, result);
  return result;
}

Indices TensorBuilder::extents(Value tensor) {
  Indices result;
  for (int64_t axis = 0; axis < getRank(tensor); ++axis)
    result.push_back(extent(tensor, axis));
  return result;
}

void TensorBuilder::setExtent(Value tensor, int64_t axis, Index extent) {
  if (getTensorType(tensor).isDynamicDim(axis))
    record(knownExtents, {tensor, axis}, extent);
}

Value TensorBuilder::withExtents(Value tensor, ArrayRef<Index> extents) {
  for (auto [axis, extent] : llvm::enumerate(extents))
    setExtent(tensor, axis, extent);
  return tensor;
}

SmallVector<OpFoldResult> TensorBuilder::sizes(ArrayRef<Index> extents) {
  SmallVector<int64_t> constants;
  for (Index extent : extents) {
    if (extent.isConstant())
      constants.push_back(extent.getConstant());
    else if (task == Task::Import && !extent.isNonNegative())
      require(minimum(atMost(0, extent), atMost(extent, kMaxElements)),
              "an extent is negative or too large");
  }
  if (isWithinLimits(constants) &&
      !llvm::is_contained(constants, ShapedType::kDynamic))
    return toMixed(extents);
  fail("an extent is negative, or the result has more than 2^40 elements");
  return toMixed(Indices(extents.size(), 1));
}

} // namespace mlir::qfuse
