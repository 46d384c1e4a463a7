//===- Movement.cpp - Lowers the primitives that move data ----------------===//

#include "Emitter.h"
#include "Scalars.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/DialectResourceBlobManager.h"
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
    // No row is as long as this, and the sum does not overflow.
    Type index = b.getIndexType();
    Value past = minimum(b, arith::IndexCastOp::create(b, index, offset[0]),
                         b.asValue(INT64_MAX / 2), index);
    return compare(b, Predicate::Le, column, add(b, row, past), index);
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
  int64_t known = getTensorType(table).getDimSize(axis);
  if (!areKnownInside(indices, known)) {
    auto isInside = [&](Value position) -> Value {
      return arith::CmpIOp::create(b, arith::CmpIPredicate::ult, position,
                                   extent);
    };
    // One that is outside, so that the message can show it; else 0.
    Type wide = b.getI64Type();
    Value worst = b.fill({}, wide, number(b, wide, 0));
    worst =
        b.generic(b.whole(indices), {worst, {}}, [&](ValueRange x) -> Value {
          Value given = convert(b, x[0], getElementTypeOrSelf(indices), wide);
          Value outside = arith::SelectOp::create(b, isInside(fromStart(x[0])),
                                                  number(b, wide, 0), given);
          return arith::MaxUIOp::create(b, outside, x[1]);
        });
    Value shown = arith::IndexCastOp::create(
        b, index, tensor::ExtractOp::create(b, worst, ValueRange()));
    Value valid = isInside(shown);
    // An axis without elements can still be read no times.
    for (int64_t i = 0; i < indexRank && known < 1; ++i)
      valid = b.createOrFold<arith::OrIOp>(
          valid, compare(b, Predicate::Eq, b.asValue(b.getExtent(indices, i)),
                         b.asValue(0), index));
    b.require(valid, "an index is out of range for axis " + Twine(axis));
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
