//===- Movement.cpp - Lowers the primitives that move data ----------------===//

#include "Emitter.h"
#include "Scalars.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qfuse/Dialect/QFuse/IR/Constants.h"

namespace mlir::qfuse::to_linalg {

static Value copy(Emitter &b, const Access &input) {
  return b.pointwise(input, [](ValueRange elements) { return elements[0]; });
}

Value lower(Emitter &b, ConstantOp op) {
  ShapedType type = op.getValue().getShapedType();
  Type signless = getSignless(type.getElementType());
  TypedAttr value = op.getValue();
  if (signless == type.getElementType())
    return arith::ConstantOp::create(b, value);
  if (auto dense = dyn_cast<DenseElementsAttr>(value))
    value = dense.bitcast(signless);
  else if (auto resource = dyn_cast<DenseResourceElementsAttr>(value))
    value = DenseResourceElementsAttr::get(type.clone(signless),
                                           resource.getRawHandle());
  else
    return {};
  return copy(b, b.whole(arith::ConstantOp::create(b, value)));
}

Value lower(Emitter &b, BroadcastOp op) {
  return copy(b, b.broadcast(op.getInput()));
}

Value lower(Emitter &b, TransposeOp op) {
  Access input = b.whole(op.getInput());
  for (auto [axis, source] : llvm::enumerate(op.getPermutation()))
    input.subscripts[source] = b.getAffineDimExpr(axis);
  return copy(b, input);
}

Value lower(Emitter &b, CausalMaskOp op) {
  int64_t rank = getRank(op);
  return b.pointwise(b.whole(op.getInput()), [&](ValueRange offset) {
    Value row = linalg::IndexOp::create(b, rank - 2);
    Value column = linalg::IndexOp::create(b, rank - 1);
    Value diagonal =
        arith::IndexCastOp::create(b, b.getI64Type(), subtract(b, column, row));
    return compare(b, Predicate::Le, diagonal, offset[0], b.getI64Type());
  });
}

static bool areKnownInside(Value indices, int64_t extent) {
  ElementsAttr constant = getConstant(indices);
  if (!constant || ShapedType::isDynamic(extent))
    return false;
  ConstantData data(constant);
  return llvm::all_of(llvm::seq(data.size()), [&](int64_t i) {
    return -extent <= data.getInteger(i) && data.getInteger(i) < extent;
  });
}

Value lower(Emitter &b, GatherOp op) {
  Value table = op.getInput(), indices = op.getIndices();
  int64_t axis = op.getAxis(), indexRank = getRank(indices);
  Type index = b.getIndexType();
  Value extent = b.asValue(b.getExtent(table, axis));
  auto fromStart = [&](Value element) -> Value {
    Value position = b.createOrFold<arith::IndexCastOp>(index, element);
    Value negative = compare(b, Predicate::Lt, position, b.asValue(0), index);
    return b.createOrFold<arith::SelectOp>(negative, add(b, position, extent),
                                           position);
  };

  // All indices are checked first, which keeps branches out of the copy.
  if (!areKnownInside(indices, getTensorType(table).getDimSize(axis))) {
    Value all = b.fill({}, b.getI1Type(), number(b, b.getI1Type(), 1));
    all = b.generic(b.whole(indices), {all, {}}, [&](ValueRange x) -> Value {
      Value inside = arith::CmpIOp::create(b, arith::CmpIPredicate::ult,
                                           fromStart(x[0]), extent);
      return arith::AndIOp::create(b, inside, x[1]);
    });
    int64_t known = getTensorType(table).getDimSize(axis);
    b.require(tensor::ExtractOp::create(b, all, ValueRange()),
              "an index is out of range for axis " + Twine(axis) +
                  (ShapedType::isStatic(known)
                       ? ", of extent " + std::to_string(known)
                       : std::string()));
  }

  Access picks{indices, b.getLoops(indexRank, axis)};
  return b.pointwise(picks, [&](ValueRange x) -> Value {
    SmallVector<Value> position;
    for (int64_t i : llvm::seq(getRank(table)))
      position.push_back(i == axis ? fromStart(x[0])
                                   : linalg::IndexOp::create(
                                         b, i < axis ? i : i + indexRank - 1));
    return tensor::ExtractOp::create(b, table, position);
  });
}

} // namespace mlir::qfuse::to_linalg
