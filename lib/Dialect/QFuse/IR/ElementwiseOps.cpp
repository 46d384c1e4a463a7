//===- ElementwiseOps.cpp - Elementwise primitives ------------------------===//

#include "OpGroups.h"
#include "qfuse/Dialect/QFuse/IR/Builders.h"
#include "qfuse/Dialect/QFuse/IR/QFuseOps.h"

using namespace mlir;
using namespace mlir::qfuse;

#define GET_OP_CLASSES
#include "qfuse/Dialect/QFuse/IR/ElementwiseOps.cpp.inc"

void qfuse::registerElementwiseOps(Dialect &dialect) {
  registerOps<
#define GET_OP_LIST
#include "qfuse/Dialect/QFuse/IR/ElementwiseOps.cpp.inc"
      >(dialect);
}

LogicalResult ClampOp::verify() {
  if (!(getLow() <= getHigh()))
    return emitOpError() << "needs low <= high";
  return success();
}

OpFoldResult CastOp::fold(FoldAdaptor) {
  return getInput().getType() == getType() ? getInput() : Value();
}

void MapOp::build(OpBuilder &builder, OperationState &state, ValueRange inputs,
                  Type elementType,
                  function_ref<Value(OpBuilder &, Location, ValueRange)> body) {
  build(builder, state, inferType(broadcastRules(inputs), elementType), inputs);
  OpBuilder::InsertionGuard guard(builder);
  Block *block = builder.createBlock(state.regions.front().get());
  for (Value input : inputs)
    block->addArgument(getSignless(getElementTypeOrSelf(input)),
                       state.location);
  YieldOp::create(builder, state.location,
                  body(builder, state.location, block->getArguments()));
}

LogicalResult MapOp::verifyRegions() {
  auto scalarOf = [](Value tensor) {
    return getSignless(getElementTypeOrSelf(tensor));
  };
  if (getInputs().empty() ||
      !llvm::equal(getBody()->getArgumentTypes(),
                   llvm::map_range(getInputs(), scalarOf)))
    return emitOpError() << "needs one or more inputs, and a body that takes "
                            "an element of each";
  auto yield =
      getBody()->empty() ? YieldOp() : dyn_cast<YieldOp>(getBody()->back());
  if (!yield || yield.getValue().getType() != scalarOf(getResult()))
    return emitOpError() << "must yield an element of its result";
  if (!llvm::all_of(*getBody(),
                    [](Operation &op) { return isMemoryEffectFree(&op); }))
    return emitOpError() << "has a body with side effects";
  return success();
}
