//===- Neighbours.cpp - Short searches up and down the graph --------------===//

#include "Normalize.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::qfuse;

/// How many ops a search visits. It keeps matching linear in the model's size.
static constexpr size_t kMostVisited = 32;

bool qfuse::isElementwise(Operation *op) {
  if (isa<QuantizeOp, DequantizeOp>(op))
    return getRank(op->getOperand(1)) == 0 && getRank(op->getOperand(2)) == 0;
  return op->hasTrait<Pointwise>();
}

bool qfuse::isProduct(Operation *op) {
  return isa_and_nonnull<QFuseDialect>(op->getDialect()) &&
         op->getName().stripDialect().ends_with("matmul");
}

static bool isSoftmax(Operation *op) {
  return isa<SoftmaxOp, MaskedSoftmaxOp>(op);
}

/// The nearest op that `isWanted`, through elementwise ops and views.
static Operation *findNearest(Value start, bool upward,
                              function_ref<bool(Operation *)> isWanted) {
  llvm::SmallSetVector<Operation *, kMostVisited> queue;
  auto enqueue = [&](Value value) {
    if (upward && value.getDefiningOp())
      queue.insert(value.getDefiningOp());
    if (!upward)
      for (Operation *user : value.getUsers())
        if (queue.size() < kMostVisited)
          queue.insert(user);
  };
  enqueue(start);
  for (size_t i = 0; i < std::min(queue.size(), kMostVisited); ++i) {
    Operation *op = queue[i];
    if (isWanted(op))
      return op;
    if (!isElementwise(op) && !isa<ReshapeOp, TransposeOp, tensor::CastOp>(op))
      continue;
    if (!upward)
      enqueue(op->getResult(0));
    else
      for (Value operand : op->getOperands())
        if (isa<RankedTensorType>(operand.getType()) && getRank(operand) > 0)
          enqueue(operand);
  }
  return nullptr;
}

Operation *qfuse::findSoftmaxAbove(Value value) {
  return findNearest(value, /*upward=*/true, isSoftmax);
}

bool qfuse::followsProduct(Value value) {
  return findNearest(value, /*upward=*/true, isProduct);
}

bool qfuse::precedesProduct(Value value) {
  return findNearest(value, /*upward=*/false, isProduct);
}

bool qfuse::precedesSoftmax(Value value) {
  return findNearest(value, /*upward=*/false, isSoftmax);
}
