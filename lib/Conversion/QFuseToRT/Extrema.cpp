//===- Extrema.cpp - The range that dynamic quantization takes ------------===//

#include "Extrema.h"

#include "qfuse-c/Runtime.h"
#include "qfuse/Dialect/QFuse/IR/Builders.h"
#include "qfuse/Dialect/QFuse/IR/QFuseOps.h"

using namespace mlir;
using namespace mlir::qfuse;

static OpResult findWholeReduction(Value tensor, Block *block,
                                   ReduceKind kind) {
  for (Operation *user : tensor.getUsers()) {
    auto reduce = dyn_cast<ReduceOp>(user);
    if (reduce && reduce.getKind() == kind && user->getBlock() == block &&
        int64_t(reduce.getAxes().size()) == getRank(tensor) &&
        !user->hasAttr(kGenericAttr))
      return user->getResult(0);
  }
  return nullptr;
}

SmallVector<OpResult, 2> qfuse::findExtrema(Value tensor, Block *block) {
  RankedTensorType type = getTensorType(tensor);
  if (!type.getElementType().isF32() || type.getRank() > QFUSE_MAX_RANK ||
      llvm::is_contained(type.getShape(), 0))
    return {};
  OpResult least = findWholeReduction(tensor, block, ReduceKind::Min);
  OpResult greatest = findWholeReduction(tensor, block, ReduceKind::Max);
  if (!least || !greatest)
    return {};
  return {least, greatest};
}

bool qfuse::addExtrema(KernelCall &call) {
  if (call.name != "layer_norm" && call.name != "quantized_matmul")
    return false;
  call.name += "_with_extrema";
  return true;
}
