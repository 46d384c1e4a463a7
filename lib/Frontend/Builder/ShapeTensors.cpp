//===- ShapeTensors.cpp - Between indices and tensors of integers ---------===//

#include "TensorBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::qfuse {

static bool isSmall(RankedTensorType type) {
  return type.hasStaticShape() && isWithinLimits(type.getShape()) &&
         type.getNumElements() <= kMaxFolded &&
         isa<IntegerType>(type.getElementType());
}

std::optional<Indices> TensorBuilder::knownElements(Value tensor) {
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
  // Only `fromElements` is known to have wrapped each index to its type.
  if (task != Task::Import)
    return std::nullopt;
  for (Value element : op.getElements())
    result.push_back(
        adopt(element.getDefiningOp<arith::IndexCastOp>().getIn()));
  return result;
}

Index TensorBuilder::getUnwrapped(Index element) const {
  if (element.isConstant())
    return element;
  Index unwrapped = unwrappedElements.lookup_or(element.getValue(), element);
  return isVisible(unwrapped) ? unwrapped : element;
}

void TensorBuilder::setUnwrapped(Index element, Index unwrapped) {
  if (!element.isConstant() && !element.isSame(unwrapped))
    record(unwrappedElements, element.getValue(), unwrapped);
}

std::optional<Indices> TensorBuilder::elements(Value tensor) {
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
    Value element = tensor::ExtractOp::create(*this, flat, materialize(index));
    result.push_back(adopt(make<arith::IndexCastOp>(getIndexType(), element),
                           type.getElementType().isInteger(1)));
  }
  return result;
}

Index TensorBuilder::element(Value tensor) {
  if (!getTensorType(tensor).hasStaticShape())
    tensor = toScalar(tensor);
  std::optional<Indices> all = elements(tensor);
  if (all && all->size() == 1)
    return all->front();
  fail("an input that must hold one element holds another number");
  return 0;
}

Value TensorBuilder::fromElements(ArrayRef<Index> elements,
                                  RankedTensorType type) {
  auto elementType = llvm::cast<IntegerType>(type.getElementType());
  if (std::optional<SmallVector<int64_t>> constants = getConstants(elements)) {
    SmallVector<APInt> values;
    for (int64_t constant : *constants)
      values.push_back(APInt(64, constant).trunc(elementType.getWidth()));
    return constant(DenseElementsAttr::get(type, values));
  }
  SmallVector<Value> values;
  for (Index element : elements)
    values.push_back(
        arith::IndexCastOp::create(*this, elementType, materialize(element)));
  return tensor::FromElementsOp::create(*this, type, values);
}

Value TensorBuilder::fromIndex(Index index, Type elementType) {
  return cast(fromElements(index, RankedTensorType::get({}, getI64Type())),
              elementType);
}

} // namespace mlir::qfuse
