//===- Verifiers.cpp - Checks that several ops share ----------------------===//

#include "qfuse/Dialect/QFuse/IR/Verifiers.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "qfuse/Dialect/QFuse/IR/Builders.h"
#include "qfuse/Dialect/QFuse/IR/QFuseDialect.h"

using namespace mlir;
using namespace mlir::qfuse;

/// Keeps the arithmetic on windows far from overflow.
static constexpr int64_t kLargestWindowParameter = int64_t(1) << 30;

/// The static extent of an axis that is counted from the end.
static int64_t fromEnd(Value tensor, int64_t back) {
  return getTensorType(tensor).getDimSize(getRank(tensor) - back);
}

static bool differ(int64_t lhs, int64_t rhs) {
  return ShapedType::isStatic(lhs) && ShapedType::isStatic(rhs) && lhs != rhs;
}

LogicalResult qfuse::verifyBroadcastRanks(Operation *op, ValueRange operands,
                                          int64_t rank) {
  for (Value operand : operands)
    if (getRank(operand) != 0 && getRank(operand) != rank)
      return op->emitOpError() << "needs operands of rank " << rank
                               << " or 0, but got " << operand.getType();
  return success();
}

LogicalResult qfuse::verifyAxis(Operation *op, Value tensor, int64_t axis) {
  if (axis < 0 || axis >= getRank(tensor))
    return op->emitOpError()
           << "has axis " << axis << ", but the rank is " << getRank(tensor);
  return success();
}

LogicalResult qfuse::verifyPermutation(Operation *op, Value tensor,
                                       ArrayRef<int64_t> permutation) {
  if (static_cast<int64_t>(permutation.size()) != getRank(tensor) ||
      !isPermutationVector(permutation))
    return op->emitOpError()
           << "needs a permutation of " << getRank(tensor) << " axes";
  return success();
}

LogicalResult qfuse::verifyVector(Operation *op, StringRef name, Value vector,
                                  int64_t extent) {
  if (vector && differ(fromEnd(vector, 1), extent))
    return op->emitOpError() << "needs " << extent << " elements in its "
                             << name << ", but got " << fromEnd(vector, 1);
  return success();
}

LogicalResult qfuse::verifyMatMul(Operation *op, Value lhs, Value rhs) {
  if (getRank(lhs) < 2 || (getRank(rhs) != 2 && getRank(rhs) != getRank(lhs)))
    return op->emitOpError() << "needs an lhs of rank 2 or more, and an rhs of "
                                "that rank or rank 2";
  if (differ(fromEnd(lhs, 1), fromEnd(rhs, 2)))
    return op->emitOpError() << "multiplies " << fromEnd(lhs, 1)
                             << " columns by " << fromEnd(rhs, 2) << " rows";
  return success();
}

LogicalResult qfuse::verifyWindow(Operation *op, Value input,
                                  ArrayRef<int64_t> window,
                                  ArrayRef<int64_t> strides,
                                  ArrayRef<int64_t> dilations,
                                  ArrayRef<int64_t> padding) {
  int64_t spatial = getRank(input) - 2;
  if (spatial < 1 || spatial > 3)
    return op->emitOpError() << "needs an input of rank 3 to 5";
  auto verifyList = [&](StringRef name, ArrayRef<int64_t> values, int64_t count,
                        int64_t least) -> LogicalResult {
    if (static_cast<int64_t>(values.size()) == count &&
        llvm::all_of(values, [&](int64_t value) {
          return value >= least && value <= kLargestWindowParameter;
        }))
      return success();
    return op->emitOpError() << "needs " << count << " " << name << " from "
                             << least << " to " << kLargestWindowParameter;
  };
  return success(succeeded(verifyList("window extents", window, spatial, 1)) &&
                 succeeded(verifyList("strides", strides, spatial, 1)) &&
                 succeeded(verifyList("dilations", dilations, spatial, 1)) &&
                 succeeded(verifyList("pads", padding, 2 * spatial, 0)));
}

LogicalResult qfuse::verifyConv(Operation *op, Value input, Value weights,
                                ArrayRef<int64_t> strides,
                                ArrayRef<int64_t> dilations,
                                ArrayRef<int64_t> padding, int64_t groups) {
  RankedTensorType type = getTensorType(weights);
  if (type.getRank() != getRank(input) || type.getRank() < 2 ||
      !type.hasStaticShape())
    return op->emitOpError()
           << "needs weights of the input's rank, with static extents";
  if (failed(verifyWindow(op, input, type.getShape().drop_front(2), strides,
                          dilations, padding)))
    return failure();
  if (groups < 1 || groups > kLargestWindowParameter ||
      type.getDimSize(0) % groups != 0)
    return op->emitOpError() << "cannot split " << type.getDimSize(0)
                             << " outputs into " << groups << " groups";
  if (differ(fromEnd(input, 1), type.getDimSize(1) * groups))
    return op->emitOpError()
           << "has weights for " << type.getDimSize(1) * groups
           << " channels, but the input has " << fromEnd(input, 1);
  return success();
}

LogicalResult qfuse::verifyBatchNorm(Operation *op, int64_t axis) {
  Value input = op->getOperand(0);
  if (failed(verifyAxis(op, input, axis)))
    return failure();
  StringRef names[] = {"scale", "bias", "mean", "variance"};
  int64_t channels = getTensorType(input).getDimSize(axis);
  for (auto [name, vector] : llvm::zip(names, op->getOperands().drop_front())) {
    if (failed(verifyVector(op, name, vector, channels)))
      return failure();
    if (ShapedType::isDynamic(channels))
      channels = fromEnd(vector, 1);
  }
  return success();
}

LogicalResult qfuse::verifyQuantization(Operation *op, Value input, Value scale,
                                        Value zeroPoint, int64_t axis) {
  for (auto [name, parameter] :
       {std::pair("scale", scale), std::pair("zero point", zeroPoint)}) {
    if (getRank(parameter) == 0)
      continue;
    if (failed(verifyAxis(op, input, axis)) ||
        (fromEnd(parameter, 1) != 1 &&
         failed(verifyVector(op, name, parameter,
                             getTensorType(input).getDimSize(axis)))))
      return failure();
  }
  return success();
}

LogicalResult qfuse::verifyScoreSteps(Operation *op, ArrayAttr steps,
                                      ValueRange operands, int64_t rank,
                                      Type scoreType) {
  if (steps.size() != operands.size())
    return op->emitOpError() << "needs one operand for each step";
  for (auto [step, operand] :
       llvm::zip(steps.getAsRange<ScoreStepAttr>(), operands)) {
    Type element = getElementTypeOrSelf(operand);
    bool fits = element == scoreType;
    if (step.getKind() == ScoreStepKind::Keep)
      fits = element.isInteger();
    else if (step.getKind() == ScoreStepKind::Causal)
      fits = element.isSignlessInteger(64) && getRank(operand) == 0 && rank > 1;
    else if (step.getKind() == ScoreStepKind::Round)
      fits &= getRank(operand) == 0 && step.getFillValue().isInteger() &&
              step.getFill() >= -255 && step.getFill() <= 0;
    if (!fits)
      return op->emitOpError()
             << "cannot use " << operand.getType() << " in a '"
             << stringifyEnum(step.getKind()) << "' step";
  }
  return verifyBroadcastRanks(op, operands, rank);
}

LogicalResult qfuse::verifyAttention(Operation *op, Value query, Value key,
                                     Value value) {
  int64_t rank = getRank(query);
  if (rank < 2 || getRank(key) != rank || getRank(value) != rank)
    return op->emitOpError()
           << "needs a query, key and value of one rank, 2 or more";
  if (differ(fromEnd(query, 1), fromEnd(key, 1)))
    return op->emitOpError() << "has queries of size " << fromEnd(query, 1)
                             << " and keys of size " << fromEnd(key, 1);
  if (fromEnd(key, 2) != 1 && differ(fromEnd(key, 2), fromEnd(value, 2)))
    return op->emitOpError() << "has " << fromEnd(key, 2) << " keys and "
                             << fromEnd(value, 2) << " values";
  return success();
}
