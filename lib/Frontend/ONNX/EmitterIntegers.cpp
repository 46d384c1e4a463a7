//===- EmitterIntegers.cpp - Extents, checks and small integer tensors ----===//

#include "Emitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qfuse/Dialect/QFuse/IR/Constants.h"

namespace mlir::qfuse::onnx_import {

Value Emitter::fail(const Twine &message) {
  if (failure.empty())
    failure =
        subject.empty() ? message.str() : (subject + ": " + message).str();
  return nullptr;
}

bool Emitter::require(Index condition, const Twine &message) {
  if (condition.is(0)) {
    fail(message);
    return false;
  }
  if (!condition.isConstant())
    cf::AssertOp::create(
        *this,
        arith::IndexCastOp::create(*this, getI1Type(), condition.getValue()),
        (subject + ": " + message).str());
  return true;
}

Index Emitter::toIndex(OpFoldResult value) {
  if (std::optional<int64_t> constant = getConstantIntValue(value))
    return *constant;
  return algebra.adopt(llvm::cast<Value>(value));
}

/// Extents are traced back to the function's arguments where ops tell how, so
/// that equal ones are the same value and no intermediate gains a user.
Index Emitter::deriveExtent(Value tensor, int64_t axis) {
  if (auto op = tensor.getDefiningOp<ExtentOpInterface>(); op && !hasFailed()) {
    ExtentRule rule = op.getExtentRules()[axis];
    if (rule.given)
      return toIndex(rule.given);
    Index result = 1;
    for (Axis source : rule.sources)
      result = broadcastExtent(result, extent(source.tensor, source.index));
    if (rule.isWindowed())
      return maximum((result + rule.offset) / rule.stride, 0);
    return result;
  }
  return algebra.adopt(tensor::DimOp::create(*this, tensor, axis), true);
}

Index Emitter::extent(Value tensor, int64_t axis) {
  if (!getTensorType(tensor).isDynamicDim(axis))
    return getTensorType(tensor).getDimSize(axis);
  auto known = knownExtents.find({tensor, axis});
  if (known != knownExtents.end() && algebra.isVisible(known->second))
    return known->second;
  Index result = deriveExtent(tensor, axis);
  setExtent(tensor, axis, result);
  return result;
}

Indices Emitter::extents(Value tensor) {
  Indices result;
  for (int64_t axis = 0; axis < getRank(tensor); ++axis)
    result.push_back(extent(tensor, axis));
  return result;
}

void Emitter::setExtent(Value tensor, int64_t axis, Index extent) {
  if (getTensorType(tensor).isDynamicDim(axis))
    knownExtents[{tensor, axis}] = extent;
}

SmallVector<OpFoldResult> Emitter::sizes(ArrayRef<Index> extents) {
  SmallVector<OpFoldResult> result;
  SmallVector<int64_t> constants;
  for (Index extent : extents) {
    if (extent.isConstant()) {
      constants.push_back(extent.getConstant());
      result.push_back(getIndexAttr(extent.getConstant()));
      continue;
    }
    if (!extent.isNonNegative())
      require(minimum(atMost(0, extent), atMost(extent, kMaxElements)),
              "an extent is negative or too large");
    result.push_back(extent.getValue());
  }
  if (isWithinLimits(constants) &&
      !llvm::is_contained(constants, ShapedType::kDynamic))
    return result;
  fail("an extent is negative, or the result has more than 2^40 elements");
  return SmallVector<OpFoldResult>(extents.size(), getIndexAttr(1));
}

static bool isSmall(RankedTensorType type) {
  return type.hasStaticShape() && isWithinLimits(type.getShape()) &&
         type.getNumElements() <= kMaxFolded &&
         isa<IntegerType>(type.getElementType());
}

std::optional<Indices> Emitter::knownElements(Value tensor) {
  if (!isSmall(getTensorType(tensor)))
    return std::nullopt;
  Indices result;
  if (ElementsAttr value = getConstant(tensor)) {
    ConstantData data(value);
    for (int64_t index = 0; index < data.size(); ++index)
      result.push_back(data.getInteger(index));
    return result;
  }
  auto op = tensor.getDefiningOp<tensor::FromElementsOp>();
  if (!op)
    return std::nullopt;
  for (Value element : op.getElements())
    result.push_back(
        toIndex(element.getDefiningOp<arith::IndexCastOp>().getIn()));
  return result;
}

Index Emitter::getUnwrapped(Index element) const {
  if (element.isConstant())
    return element;
  Index unwrapped = unwrappedElements.lookup_or(element.getValue(), element);
  return algebra.isVisible(unwrapped) ? unwrapped : element;
}

void Emitter::setUnwrapped(Index element, Index unwrapped) {
  if (!element.isConstant() && !element.isSame(unwrapped))
    unwrappedElements[element.getValue()] = unwrapped;
}

std::optional<Indices> Emitter::elements(Value tensor) {
  RankedTensorType type = getTensorType(tensor);
  if (std::optional<Indices> known = knownElements(tensor)) {
    if (type.getElementType().isInteger(1))
      return known;
    // TensorFlow's models compute shapes in i32, and would not fuse if their
    // extents were not visibly those of their inputs.
    for (Index &element : *known) {
      Index unwrapped = getUnwrapped(element);
      require(equal(element, unwrapped), "an extent or a bound overflows i32");
      element = unwrapped;
    }
    return known;
  }
  if (!isSmall(type)) {
    fail("a list of extents, axes or bounds must hold integers, and a fixed "
         "number of them, at most " +
         Twine(kMaxFolded));
    return std::nullopt;
  }
  Value flat = flatten(cast(tensor, getI64Type()));
  Indices result;
  for (int64_t index = 0; index < type.getNumElements(); ++index) {
    Value element =
        tensor::ExtractOp::create(*this, flat, algebra.materialize(index));
    result.push_back(algebra.adopt(
        arith::IndexCastOp::create(*this, getIndexType(), element),
        type.getElementType().isInteger(1)));
  }
  return result;
}

Index Emitter::element(Value tensor) {
  if (!getTensorType(tensor).hasStaticShape())
    tensor = toScalar(tensor);
  std::optional<Indices> all = elements(tensor);
  if (all && all->size() == 1)
    return all->front();
  fail("an input that must hold one element holds another number");
  return 0;
}

Value Emitter::fromElements(ArrayRef<Index> elements, RankedTensorType type) {
  auto elementType = llvm::cast<IntegerType>(type.getElementType());
  if (std::optional<SmallVector<int64_t>> constants = getConstants(elements)) {
    SmallVector<APInt> values;
    for (int64_t constant : *constants)
      values.push_back(APInt(64, constant).trunc(elementType.getWidth()));
    return constant(DenseElementsAttr::get(type, values));
  }
  SmallVector<Value> values;
  for (Index element : elements)
    values.push_back(arith::IndexCastOp::create(*this, elementType,
                                                algebra.materialize(element)));
  return tensor::FromElementsOp::create(*this, type, values);
}

Value Emitter::fromIndex(Index index, Type elementType) {
  return cast(fromElements(index, RankedTensorType::get({}, getI64Type())),
              elementType);
}

} // namespace mlir::qfuse::onnx_import
