//===- Sequences.cpp - Sequences of tensors -------------------------------===//

#include "Sequences.h"

#include "mlir/IR/BuiltinOps.h"

namespace mlir::qfuse::onnx_import {

static constexpr StringLiteral kAxis = "axis";

static Operation *makePlaceholder(TensorBuilder &b, TypeRange types,
                                  ValueRange operands) {
  return UnrealizedConversionCastOp::create(b, b.getTupleType(types), operands);
}

static Type getHeldType(Value placeholder) {
  return cast<TupleType>(placeholder.getType()).getType(0);
}

Sequence Sequence::of(Value placeholder) {
  return {getHeldType(placeholder), placeholder.getDefiningOp()->getOperands()};
}

Value Sequence::pack(TensorBuilder &b) const {
  if (parts.size() > kMaxSequence)
    return b.fail("a sequence has more than " + Twine(kMaxSequence) +
                  " tensors");
  return makePlaceholder(b, elementType, parts)->getResult(0);
}

Value makeEarlierPart(TensorBuilder &b) {
  return makePlaceholder(b, {}, {})->getResult(0);
}

std::optional<Run> Run::of(TensorBuilder &b, Value part) {
  Operation *op = part.getDefiningOp();
  if (!b.require(op->getNumOperands() != 0,
                 "a loop may only append to a sequence that it carries"))
    return std::nullopt;
  auto axis = op->getAttrOfType<IntegerAttr>(kAxis);
  return Run{op->getOperand(0), op->getOperand(1), axis ? axis.getInt() : 0,
             /*isFlat=*/!axis, cast<RankedTensorType>(getHeldType(part))};
}

Value Run::pack(TensorBuilder &b) const {
  Operation *op = makePlaceholder(b, type, {data, table});
  if (!isFlat)
    op->setAttr(kAxis, b.getI64IntegerAttr(axis));
  return op->getResult(0);
}

Value Run::at(TensorBuilder &b, Index position) const {
  auto read = [&](int64_t column) {
    return maximum(toIndex(b, load(b, table, {position, column})), 0);
  };
  auto readExtent = [&](int64_t along, int64_t column) {
    return type.isDynamicDim(along) ? read(column) : type.getDimSize(along);
  };
  if (isFlat) {
    Indices extents;
    for (int64_t along : llvm::seq(type.getRank()))
      extents.push_back(readExtent(along, 1 + along));
    return b.reshape(b.slice(data, 0, read(0), product(extents)), extents);
  }
  if (type.getRank() < getRank(data))
    return b.removeAxes(b.slice(data, axis, read(0), 1), axis);
  return b.slice(data, axis, read(0), readExtent(axis, 1));
}

State RunWriter::start(TensorBuilder &b, Type elementType) {
  return {b.empty(Index(0), elementType), b.fromIndex(0)};
}

Value RunWriter::append(ArrayRef<Value> tensors) {
  SmallVector<Value> rows;
  Index needed = used;
  for (Value tensor : tensors) {
    type =
        joinTypes(type ? type : getTensorType(tensor), getTensorType(tensor));
    if (!type || type.getElementType() != getElementTypeOrSelf(data))
      return b.fail("the tensors of a sequence differ in rank or type");
    Indices row = b.extents(tensor);
    Index start = std::exchange(needed, needed + product(row));
    row.insert(row.begin(), start);
    rows.push_back(b.fromElements(
        row, RankedTensorType::get({1, int64_t(row.size())}, b.getI64Type())));
  }

  Type vector = type.clone(ArrayRef(ShapedType::kDynamic));
  Index isFull = less(b.extent(data, 0), needed);
  Value old = data;
  data = when(b, isFull, createTypeCast(b, b.getLoc(), old, vector), [&] {
    Value larger = b.empty(2 * needed, type.getElementType());
    return State{createTypeCast(b, b.getLoc(),
                                insertAlong(b, old, larger, 0, 0), vector)};
  })[0];
  for (Value tensor : tensors) {
    data = insertAlong(b, b.flatten(tensor), data, 0, used);
    used = used + product(b.extents(tensor));
  }
  return b.concat(rows, 0);
}

RankedTensorType joinTypes(RankedTensorType lhs, RankedTensorType rhs) {
  if (lhs.getRank() != rhs.getRank() ||
      lhs.getElementType() != rhs.getElementType())
    return nullptr;
  SmallVector<int64_t> shape;
  for (auto [left, right] : llvm::zip(lhs.getShape(), rhs.getShape()))
    shape.push_back(left == right ? left : ShapedType::kDynamic);
  return lhs.clone(shape);
}

} // namespace mlir::qfuse::onnx_import
