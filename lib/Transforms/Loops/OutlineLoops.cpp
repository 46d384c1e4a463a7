//===- OutlineLoops.cpp - Structured ops on the runtime's threads ---------===//

#include "LoopNest.h"

#include "Support/Sites.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "qfuse/Lowering/Passes.h"

namespace mlir::qfuse {
#define GEN_PASS_DEF_OUTLINELOOPSPASS
#include "qfuse/Lowering/Passes.h.inc"
} // namespace mlir::qfuse

using namespace mlir;
using namespace mlir::qfuse;

namespace {

class Outliner {
public:
  Outliner(ModuleOp module, unsigned lanes) : b(module), lanes(lanes) {}

  void outline(linalg::LinalgOp op);

private:
  func::FuncOp share(func::FuncOp body);
  Value getClosure(Operation *op, int64_t words);
  void launch(Operation *op, const LoopNest &nest, func::FuncOp body,
              ArrayRef<OpFoldResult> words);

  RuntimeBuilder b;
  unsigned lanes;
  /// The distinct bodies, by a hash of their ops.
  DenseMap<llvm::hash_code, SmallVector<func::FuncOp, 1>> bodies;
  int64_t bodyCount = 0;
  /// The stack space of each function, by its size in words.
  DenseMap<std::pair<Block *, int64_t>, Value> closures;
};

} // namespace

/// Returns an earlier body that equals `body`, which it then erases.
func::FuncOp Outliner::share(func::FuncOp body) {
  llvm::hash_code hash(0);
  body.getBody().walk([&](Operation *op) {
    hash =
        llvm::hash_combine(hash, OperationEquivalence::computeHash(
                                     op, OperationEquivalence::ignoreHashValue,
                                     OperationEquivalence::ignoreHashValue,
                                     OperationEquivalence::IgnoreLocations));
  });
  for (func::FuncOp earlier : bodies[hash]) {
    if (OperationEquivalence::isRegionEquivalentTo(
            &earlier.getBody(), &body.getBody(),
            OperationEquivalence::IgnoreLocations)) {
      b.getSymbols().erase(body);
      return earlier;
    }
  }
  bodies[hash].push_back(body);
  ++bodyCount;
  return body;
}

Value Outliner::getClosure(Operation *op, int64_t words) {
  Block *entry = &op->getParentOfType<FunctionOpInterface>().front();
  words = llvm::PowerOf2Ceil(words);
  Value &closure = closures[{entry, words}];
  if (!closure) {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(entry);
    closure = b.allocateWords(words);
  }
  return closure;
}

void Outliner::launch(Operation *op, const LoopNest &nest, func::FuncOp body,
                      ArrayRef<OpFoldResult> words) {
  Value context = b.getRuntimeContext();
  Value closure = getClosure(op, words.size() + 1);
  b.store(context, closure);
  for (auto [index, word] : llvm::enumerate(words))
    b.store(isa<Value>(word) ? cast<Value>(word) : b.getI64(word),
            b.getWord(closure, index + 1));

  // An element of a long body costs more than its loads and stores do.
  int64_t weight = nest.accesses.size() + nest.body->getOperations().size() / 4;
  Value count = b.getIndex(1), cost = b.getIndex(weight);
  auto scale = [&](Value &product, Value factor) {
    product = b.createOrFold<arith::MulIOp>(product, factor);
  };
  for (const Loop &loop : nest.loops) {
    Value extent = getValueOrCreateConstantIndexOp(b, b.getLoc(), loop.extent);
    if (!loop.parallel) {
      scale(count, b.createOrFold<arith::MinUIOp>(extent, b.getIndex(1)));
      scale(cost, extent);
    } else if (&loop != &nest.loops.back()) {
      scale(count, extent);
    } else {
      scale(count, countBlocks(b, nest, extent));
      scale(cost, b.createOrFold<arith::MinUIOp>(
                      extent, b.getIndex(nest.getBlockLength())));
    }
  }
  Value function =
      func::ConstantOp::create(b, body.getFunctionType(), body.getName());
  b.checkRecorded(b.call("qfuse_parallel_for_at", b.getI32Type(),
                         {context, b.getI64(count), b.getI64(cost), function,
                          closure, b.getString(describeSite(b.getLoc()))}));
}

void Outliner::outline(linalg::LinalgOp op) {
  b.moveBefore(op);
  std::optional<LoopNest> nest = buildLoopNest(b, op);
  if (!nest)
    return;
  func::FuncOp body =
      b.addFunction("qfuse_loop_" + Twine(bodyCount),
                    {b.getPointerType(), b.getI64Type(), b.getI64Type()});
  body->setAttr(kLoopBodyAttr, b.getUnitAttr());
  SmallVector<OpFoldResult> words = emitLoopBody(b, *nest, body.front(), lanes);
  func::ReturnOp::create(b);
  b.moveBefore(op);
  launch(op, *nest, share(body), words);
  op->erase();
}

namespace {
struct OutlineLoopsPass : qfuse::impl::OutlineLoopsPassBase<OutlineLoopsPass> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    RuntimeBuilder::getDependentDialects(registry);
    registry.insert<linalg::LinalgDialect, scf::SCFDialect,
                    vector::VectorDialect>();
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (!llvm::isPowerOf2_32(lanes) || lanes > 64) {
      emitError(module.getLoc(), "the lanes must be a power of two up to 64");
      return signalPassFailure();
    }
    IRRewriter rewriter(&getContext());
    module.walk([&](memref::CopyOp copy) {
      rewriter.setInsertionPoint(copy);
      if (llvm::all_of(copy->getOperandTypes(), llvm::IsaPred<MemRefType>))
        rewriter.replaceOpWithNewOp<linalg::CopyOp>(copy, copy.getSource(),
                                                    copy.getTarget());
    });
    SmallVector<linalg::LinalgOp> ops;
    module.walk([&](linalg::LinalgOp op) {
      if (op.hasPureBufferSemantics())
        ops.push_back(op);
    });
    Outliner outliner(module, lanes);
    for (linalg::LinalgOp op : ops)
      outliner.outline(op);
  }
};
} // namespace
