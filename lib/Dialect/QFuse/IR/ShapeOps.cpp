//===- ShapeOps.cpp - Primitives that move data ---------------------------===//

#include "OpGroups.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Interfaces/ViewLikeInterface.h"
#include "qfuse/Dialect/QFuse/IR/Builders.h"
#include "qfuse/Dialect/QFuse/IR/Constants.h"
#include "qfuse/Dialect/QFuse/IR/QFuseOps.h"
#include "qfuse/Dialect/QFuse/IR/Verifiers.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace mlir;
using namespace mlir::qfuse;

#define GET_OP_CLASSES
#include "qfuse/Dialect/QFuse/IR/ShapeOps.cpp.inc"

void qfuse::registerShapeOps(Dialect &dialect) {
  registerOps<
#define GET_OP_LIST
#include "qfuse/Dialect/QFuse/IR/ShapeOps.cpp.inc"
      >(dialect);
}

OpFoldResult ConstantOp::fold(FoldAdaptor) { return getValue(); }

OpFoldResult BroadcastExtentOp::fold(FoldAdaptor adaptor) {
  if (getLhs() == getRhs())
    return getLhs();
  // A constant other than 1 is the result wherever the extents agree.
  if (auto lhs = dyn_cast_or_null<IntegerAttr>(adaptor.getLhs()))
    return lhs.getInt() == 1 ? getRhs() : getLhs();
  if (auto rhs = dyn_cast_or_null<IntegerAttr>(adaptor.getRhs()))
    return rhs.getInt() == 1 ? getLhs() : getRhs();
  for (auto [outer, other] :
       {std::pair(getLhs(), getRhs()), std::pair(getRhs(), getLhs())})
    if (auto inner = outer.getDefiningOp<BroadcastExtentOp>())
      if (llvm::is_contained(inner->getOperands(), other))
        return outer;
  return {};
}

template <typename Adaptor>
static ExtentRules givenRules(Adaptor adaptor) {
  ExtentRules rules;
  for (OpFoldResult extent :
       getMixedValues(adaptor.getStaticExtents(), adaptor.getExtents(),
                      adaptor.getInput().getContext()))
    rules.push_back({{}, extent});
  return rules;
}

/// The number of elements, or nothing if it is dynamic or overflows.
static std::optional<int64_t> countElements(ArrayRef<int64_t> shape) {
  std::optional<int64_t> count = 1;
  for (int64_t extent : shape)
    count = count && ShapedType::isStatic(extent)
                ? llvm::checkedMul(*count, extent)
                : std::nullopt;
  return count;
}

static LogicalResult verifyGiven(Operation *op, ArrayRef<int64_t> extents,
                                 ValueRange values) {
  if (llvm::any_of(extents, [](int64_t extent) {
        return extent < 0 && ShapedType::isStatic(extent);
      }))
    return op->emitOpError() << "has a negative extent";
  if (ShapedType::isStaticShape(extents) && !countElements(extents))
    return op->emitOpError() << "has more elements than 64 bits can count";
  return verifyListOfOperandsOrIntegers(op, "extent", extents.size(), extents,
                                        values);
}

ExtentRules ReshapeOp::inferExtents(Adaptor adaptor) {
  return givenRules(adaptor);
}

LogicalResult ReshapeOp::verify() {
  if (failed(verifyGiven(*this, getStaticExtents(), getExtents())))
    return failure();
  std::optional<int64_t> from = countElements(getInput().getType().getShape());
  for (ArrayRef<int64_t> shape : {getStaticExtents(), getType().getShape()})
    if (std::optional<int64_t> to = countElements(shape);
        from && to && from != to)
      return emitOpError() << "turns " << *from << " elements into " << *to;
  return success();
}

OpFoldResult ReshapeOp::fold(FoldAdaptor) {
  if (!getType().hasStaticShape())
    return {};
  if (getInput().getType() == getType())
    return getInput();
  ElementsAttr constant = getConstant(getInput());
  if (constant && constant.size() == getType().getNumElements())
    return reshapeConstant(constant, getType().getShape());
  return {};
}

ExtentRules BroadcastOp::inferExtents(Adaptor adaptor) {
  return givenRules(adaptor);
}

LogicalResult BroadcastOp::verify() {
  ArrayRef<int64_t> extents = getStaticExtents();
  if (failed(verifyGiven(*this, extents, getExtents())) ||
      failed(verifyBroadcastRanks(*this, getInput(), extents.size())))
    return failure();
  for (auto [from, to] : llvm::zip(getInput().getType().getShape(), extents))
    if (ShapedType::isStaticShape({from, to}) && from != 1 && from != to)
      return emitOpError() << "cannot broadcast extent " << from << " to "
                           << to;
  return success();
}

OpFoldResult BroadcastOp::fold(FoldAdaptor) {
  if (getType().hasStaticShape() && getInput().getType() == getType())
    return getInput();
  return {};
}

ExtentRules CausalMaskOp::inferExtents(Adaptor adaptor) {
  return givenRules(adaptor);
}

LogicalResult CausalMaskOp::verify() {
  if (getStaticExtents().size() < 2)
    return emitOpError() << "needs at least two extents";
  return verifyGiven(*this, getStaticExtents(), getExtents());
}

ExtentRules TransposeOp::inferExtents(Adaptor adaptor) {
  return transposeRules(adaptor.getInput(), adaptor.getPermutation());
}

LogicalResult TransposeOp::verify() {
  return verifyPermutation(*this, getInput(), getPermutation());
}

OpFoldResult TransposeOp::fold(FoldAdaptor) {
  if (isIdentityPermutation(getPermutation()) &&
      getInput().getType() == getType())
    return getInput();
  return {};
}

ExtentRules GatherOp::inferExtents(Adaptor adaptor) {
  ExtentRules rules = broadcastRules(adaptor.getInput());
  ExtentRules picked = broadcastRules(adaptor.getIndices());
  auto *position = rules.erase(rules.begin() + adaptor.getAxis());
  rules.insert(position, picked.begin(), picked.end());
  return rules;
}

LogicalResult GatherOp::verify() {
  return verifyAxis(*this, getInput(), getAxis());
}
