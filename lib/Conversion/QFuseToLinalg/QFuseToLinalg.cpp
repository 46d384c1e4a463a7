//===- QFuseToLinalg.cpp - From qfuse to upstream dialects ----------------===//

#include "qfuse/Conversion/QFuseToLinalg.h"
#include "Emitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Iterators.h"
#include "qfuse/Dialect/QFuse/Analysis/Extents.h"
#include "qfuse/Dialect/QFuse/IR/Layers/LayerOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::qfuse;
using to_linalg::Emitter;

static SmallVector<Operation *> collect(Operation *root,
                                        function_ref<bool(Operation *)> want) {
  SmallVector<Operation *> ops;
  root->walk([&](Operation *op) {
    if (want(op))
      ops.push_back(op);
  });
  return ops;
}

static void replace(Operation *op, Value value) {
  op->getResult(0).replaceAllUsesWith(value);
  op->erase();
}

/// Leaves only the primitives that have a lowering of their own.
static void expandComposites(Operation *root) {
  auto isComposite = llvm::IsaPred<FusedOpInterface, SoftmaxOp, BatchNormOp>;
  for (SmallVector<Operation *> ops = collect(root, isComposite); !ops.empty();
       ops = collect(root, isComposite)) {
    for (Operation *op : ops) {
      OpBuilder builder(op);
      Value value = TypeSwitch<Operation *, Value>(op)
                        .Case<SoftmaxOp, BatchNormOp>(
                            [&](auto whole) { return whole.expand(builder); })
                        .Case([&](FusedOpInterface fused) {
                          return fused.decompose(builder);
                        });
      Type type = op->getResult(0).getType();
      if (!tensor::preservesStaticInformation(type, value.getType())) {
        ExtentAnalysis analysis;
        Emitter checksTheStatedExtents(op, analysis);
      }
      replace(op, createTypeCast(builder, op->getLoc(), value, type));
    }
  }
}

static Value lowerPrimitive(Operation *op, ExtentAnalysis &analysis) {
  Emitter b(op, analysis);
  Value value =
      TypeSwitch<Operation *, Value>(op)
          .Case<QuantizeOp, DequantizeOp, ConstantOp, ReshapeOp, BroadcastOp,
                CausalMaskOp, TransposeOp, GatherOp, ReduceOp, MatMulOp, ConvOp,
                PoolOp, DFTOp>([&](auto known) { return lower(b, known); })
          .Default([&](Operation *) {
            return op->hasTrait<Pointwise>() ? lowerPointwise(b, op) : Value();
          });
  if (!value)
    return {};
  return createTypeCast(b, op->getLoc(), value, op->getResult(0).getType());
}

static void lowerBroadcastExtent(BroadcastExtentOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Value unit = arith::CmpIOp::create(b, arith::CmpIPredicate::eq, op.getLhs(),
                                     arith::ConstantIndexOp::create(b, 1));
  replace(op, arith::SelectOp::create(b, unit, op.getRhs(), op.getLhs()));
}

LogicalResult qfuse::lowerToLinalg(Operation *root) {
  expandComposites(root);
  SmallVector<Operation *> ops = collect(root, [](Operation *op) {
    return isa_and_present<QFuseDialect>(op->getDialect()) &&
           !isa<YieldOp, BroadcastExtentOp>(op);
  });

  // The analysis reads the primitives, so they stay until all are lowered.
  ExtentAnalysis analysis;
  DenseMap<Value, Value> replacements;
  for (Operation *op : ops) {
    Value value = lowerPrimitive(op, analysis);
    if (!value)
      return op->emitOpError("has no lowering to linalg");
    replacements[op->getResult(0)] = value;
  }
  for (Operation *op : ops) {
    // A replacement may be an operand of its op, and so be replaced in turn.
    Value value = op->getResult(0);
    while (Value next = replacements.lookup(value))
      value = next;
    op->getResult(0).replaceAllUsesWith(value);
  }
  for (Operation *op : ops)
    op->erase();
  root->walk(lowerBroadcastExtent);

  // Extents are built before it is known whether they are needed.
  root->walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (isa<arith::ConstantOp>(op) && op->use_empty())
      op->erase();
  });
  return success();
}
