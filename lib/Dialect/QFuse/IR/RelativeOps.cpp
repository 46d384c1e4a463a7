//===- RelativeOps.cpp - Attention with relative positions ----------------===//

#include "qfuse/Dialect/QFuse/IR/Relative/RelativeOps.h"

#include "Bytecode.h"
#include "OpGroups.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qfuse/Dialect/QFuse/IR/Builders.h"
#include "qfuse/Dialect/QFuse/IR/Decompositions.h"
#include "qfuse/Dialect/QFuse/IR/QFuseOps.h"
#include "qfuse/Dialect/QFuse/IR/Verifiers.h"

using namespace mlir;
using namespace mlir::qfuse;

#define GET_OP_CLASSES
#include "qfuse/Dialect/QFuse/IR/Relative/RelativeOps.cpp.inc"

void qfuse::registerRelativeOps(Dialect &dialect) {
  registerOps<RelativeAttentionOp>(dialect);
}

QFUSE_DEFINE_BYTECODE(RelativeAttentionOp, "")

StringRef RelativeAttentionOp::getFusionName() { return "attention"; }

ExtentRules RelativeAttentionOp::inferExtents(Adaptor adaptor) {
  ExtentRules rules = broadcastRules(adaptor.getQuery());
  rules.back().sources = {{adaptor.getValue(), int64_t(rules.size()) - 1}};
  return rules;
}

LogicalResult RelativeAttentionOp::verify() {
  if (failed(verifyAttention(*this, getQuery(), getKey(), getValue())) ||
      failed(verifyAttention(*this, getQuery(), getRelativeKey(),
                             getRelativeValue())))
    return failure();
  int64_t rank = getRank(getQuery());
  ArrayRef<int64_t> query = getQuery().getType().getShape();
  int64_t length = query[rank - 2];
  int64_t distances = length > 0 ? 2 * length - 1 : ShapedType::kDynamic;
  for (auto [index, operand] : llvm::enumerate(getOperands().slice(1, 4))) {
    ArrayRef<int64_t> shape = getTensorType(operand).getShape();
    for (auto [extent, wanted] : llvm::zip(shape.drop_back(2), query))
      if (extent != 1 && failed(verifyCompatibleDims({extent, wanted})))
        return emitOpError() << "needs leading axes that broadcast to the "
                                "query's";
    if (failed(verifyCompatibleDims(
            {shape[rank - 2], index < 2 ? length : distances})))
      return emitOpError() << "needs N keys and values and 2N - 1 relative "
                              "ones for N queries";
  }
  if (failed(verifyCompatibleDims(
          {getValue().getType().getShape().back(),
           getRelativeValue().getType().getShape().back()})))
    return emitOpError() << "needs values and relative values of one width";
  return verifyScoreSteps(*this, getSteps(), getStepOperands(), rank,
                          getElementTypeOrSelf(getQuery()));
}

namespace {

/// Moves the rows of matrices against each other, by reading their elements
/// with another number of columns.
class Skewer {
public:
  Skewer(OpBuilder &builder, Location loc, Value query) : b(loc, builder) {
    batch = tensor::getMixedSizes(b, loc, query);
    batch.pop_back();
    length = getValueOrCreateConstantIndexOp(b, loc, batch.pop_back_val());
    last = b.createOrFold<arith::MaxSIOp>(add(length, number(-1)), number(0));
    distances = add(length, last);
  }

  /// From a column for each distance to one for each key.
  Value toKeys(Value matrices) {
    Value flat = reshape(pad(matrices, number(0), number(1)),
                         {multiply(length, add(distances, number(1)))});
    return cut(reshape(pad(flat, number(0), last),
                       {add(length, number(1)), distances}),
               last, length);
  }

  Value toDistances(Value matrices) {
    Value flat =
        reshape(pad(matrices, number(0), last), {multiply(length, distances)});
    return cut(reshape(pad(flat, length, number(0)),
                       {length, add(distances, number(1))}),
               number(1), distances);
  }

private:
  Value number(int64_t value) {
    return arith::ConstantIndexOp::create(b, value);
  }
  Value add(Value lhs, Value rhs) {
    return b.createOrFold<arith::AddIOp>(lhs, rhs);
  }
  Value multiply(Value lhs, Value rhs) {
    return b.createOrFold<arith::MulIOp>(lhs, rhs);
  }
  SmallVector<OpFoldResult> withBatch(ValueRange extents) {
    SmallVector<OpFoldResult> all = batch;
    all.append(getAsOpFoldResult(extents));
    return all;
  }
  Value reshape(Value input, ArrayRef<Value> extents) {
    return ReshapeOp::create(b, input, withBatch(extents));
  }
  Value pad(Value input, Value before, Value after) {
    SmallVector<OpFoldResult> low(getRank(input), b.getIndexAttr(0)),
        high = low;
    low.back() = getAsOpFoldResult(before);
    high.back() = getAsOpFoldResult(after);
    Value zero = arith::ConstantOp::create(
        b, b.getZeroAttr(getElementTypeOrSelf(input)));
    return tensor::PadOp::create(b, Type(), input, low, high, zero);
  }
  /// Keeps a row for each query, and `count` columns.
  Value cut(Value input, Value first, Value count) {
    SmallVector<OpFoldResult> starts(getRank(input), b.getIndexAttr(0));
    SmallVector<OpFoldResult> steps(getRank(input), b.getIndexAttr(1));
    starts.back() = getAsOpFoldResult(first);
    return tensor::ExtractSliceOp::create(b, input, starts,
                                          withBatch({length, count}), steps);
  }

  ImplicitLocOpBuilder b;
  SmallVector<OpFoldResult> batch;
  Value length, last, distances;
};

} // namespace

Value RelativeAttentionOp::decompose(OpBuilder &builder) {
  Location loc = getLoc();
  int64_t rank = getRank(getQuery());
  Type type = getElementTypeOrSelf(getQuery());
  auto widen = [&](Value value) {
    return createCast(builder, loc, value,
                      type.isF64() ? type : builder.getF32Type());
  };
  auto score = [&](Value keys) -> Value {
    Value columns =
        TransposeOp::create(builder, loc, widen(keys), swapLastAxes(rank));
    return MatMulOp::create(builder, loc, widen(getQuery()), columns);
  };
  Skewer skewer(builder, loc, getQuery());
  Value scores = score(getKey());
  scores = AddOp::create(builder, loc, scores,
                         skewer.toKeys(score(getRelativeKey())));
  Value probabilities = buildMaskedSoftmax(builder, *this, scores, rank - 1);
  Value plain =
      MatMulOp::create(builder, loc, probabilities, widen(getValue()));
  Value byDistance = skewer.toDistances(probabilities);
  Value relative =
      MatMulOp::create(builder, loc, byDistance, widen(getRelativeValue()));
  return createCast(builder, loc, AddOp::create(builder, loc, plain, relative),
                    type);
}
