//===- OutlineLoops.cpp - Structured ops on the runtime's threads ---------===//

#include "LoopNest.h"

#include "Dialect/QFuse/IR/Independent.h"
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
  void outline(LoopLikeOpInterface loop);

private:
  void outlineSerial(Operation *loop);
  void replace(Operation *op, const LoopNest &nest, Value steps);
  func::FuncOp share(func::FuncOp body);
  Value getClosure(Operation *op, int64_t words);
  void launch(Operation *op, const LoopNest &nest, func::FuncOp body,
              ArrayRef<OpFoldResult> words, Value steps);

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

/// `steps` is about how often the loops within the body repeat it.
void Outliner::launch(Operation *op, const LoopNest &nest, func::FuncOp body,
                      ArrayRef<OpFoldResult> words, Value steps) {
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
  scale(cost, steps);
  auto extents = llvm::map_to_vector(nest.loops, [&](const Loop &loop) {
    return getValueOrCreateConstantIndexOp(b, b.getLoc(), loop.extent);
  });
  for (auto [loop, extent] : llvm::zip_equal(nest.loops, extents)) {
    if (!loop.parallel) {
      scale(count, b.createOrFold<arith::MinUIOp>(extent, b.getIndex(1)));
      scale(cost, extent);
    } else if (&loop != &nest.loops.back()) {
      scale(count, extent);
    } else {
      Value length = nest.getBlockLength(b, extents);
      scale(count, countBlocks(b, extent, length));
      scale(cost, b.createOrFold<arith::MinUIOp>(extent, length));
    }
  }
  Value function =
      func::ConstantOp::create(b, body.getFunctionType(), body.getName());
  b.checkRecorded(b.call("qfuse_parallel_for_at", b.getI32Type(),
                         {context, b.getI64(count), b.getI64(cost), function,
                          closure, b.getString(describeSite(b.getLoc()))}));
}

void Outliner::replace(Operation *op, const LoopNest &nest, Value steps) {
  func::FuncOp body =
      b.addFunction("qfuse_loop_" + Twine(bodyCount),
                    {b.getPointerType(), b.getI64Type(), b.getI64Type()});
  body->setAttr(kLoopBodyAttr, b.getUnitAttr());
  SmallVector<OpFoldResult> words = emitLoopBody(b, nest, body.front(), lanes);
  func::ReturnOp::create(b);
  b.moveBefore(op);
  launch(op, nest, share(body), words, steps);
  op->erase();
}

void Outliner::outline(linalg::LinalgOp op) {
  b.moveBefore(op);
  if (std::optional<LoopNest> nest = buildLoopNest(b, op))
    replace(op, *nest, b.getIndex(1));
}

/// A serial loop is one task, which gains it an entry in the profile. Its
/// results come back through the stack.
void Outliner::outlineSerial(Operation *loop) {
  SmallVector<Value> words;
  b.setInsertionPointToStart(
      &loop->getParentOfType<FunctionOpInterface>().front());
  for (size_t count = loop->getNumResults(); count; --count)
    words.push_back(b.allocateWords(1));
  b.setInsertionPointAfter(loop);
  for (auto [result, word] : llvm::zip(loop->getResults(), words))
    result.replaceAllUsesWith(b.load(result.getType(), word));

  b.moveBefore(loop);
  auto task = scf::ExecuteRegionOp::create(b, TypeRange());
  Block *body = b.createBlock(&task.getRegion());
  loop->moveBefore(body, body->end());
  for (auto [result, word] : llvm::zip(loop->getResults(), words))
    b.store(result, word);
  scf::YieldOp::create(b);
  b.moveBefore(task);
  LoopNest nest = buildLoopNest(b, task, *body, std::nullopt);
  replace(task, nest, b.getIndex(1));
}

void Outliner::outline(LoopLikeOpInterface op) {
  b.moveBefore(op);
  auto loop = dyn_cast<scf::ForOp>(*op);
  if (!loop || !loop->hasAttr(kIndependentAttr) || loop.getNumResults() ||
      !loop.getInductionVar().getType().isIndex() ||
      !isZeroInteger(loop.getLowerBound()) || !isOneInteger(loop.getStep()))
    return outlineSerial(op);

  Value steps = b.getIndex(1);
  loop.getBody()->walk([&](scf::ForOp inner) {
    Value end = inner.getUpperBound();
    if (end.getType().isIndex() && loop.isDefinedOutsideOfLoop(end))
      steps = b.createOrFold<arith::MaxSIOp>(steps, end);
  });
  // A scalar step takes as long as a whole vector does.
  steps = b.createOrFold<arith::MulIOp>(steps, b.getIndex(lanes));
  Value count =
      b.createOrFold<arith::MaxSIOp>(loop.getUpperBound(), b.getIndex(0));
  Loop tasks{count, /*parallel=*/true, {loop.getInductionVar()}};
  replace(loop, buildLoopNest(b, loop, *loop.getBody(), tasks), steps);
}

/// A view is made just before its reader, which may be in a loop. This moves it
/// out, with the arithmetic of its strides.
static void hoistViews(LoopLikeOpInterface loop) {
  bool hasView = false, hasLayer = false;
  loop.walk([&](Operation *op) {
    hasView |= isa<ViewLikeOpInterface>(op);
    hasLayer |= isa<CallOpInterface, linalg::LinalgOp>(op);
  });
  if (!hasView || hasLayer)
    return;
  loop.walk([&](Operation *op) {
    if (op->getNumResults() && !op->getNumRegions() && isPure(op) &&
        llvm::all_of(op->getOperands(), [&](Value operand) {
          return loop.isDefinedOutsideOfLoop(operand);
        }))
      op->moveBefore(loop);
  });
}

/// The outermost loops over single elements of buffers.
static SmallVector<LoopLikeOpInterface> findScalarLoops(ModuleOp module) {
  SmallVector<LoopLikeOpInterface> loops;
  module.walk<WalkOrder::PreOrder>([&](Operation *op) {
    // Upstream's helper for freeing buffers is no work of the model's.
    auto function = dyn_cast<func::FuncOp>(op);
    if (isa<linalg::LinalgOp>(op) ||
        (function && (function->hasAttr(kLoopBodyAttr) ||
                      function.getName().starts_with("dealloc_helper"))))
      return WalkResult::skip();
    if (!isa<scf::ForOp, scf::WhileOp>(op) ||
        !op->getParentOfType<func::FuncOp>() ||
        !op->walk([](memref::StoreOp) {
             return WalkResult::interrupt();
           }).wasInterrupted())
      return WalkResult::advance();
    auto loop = cast<LoopLikeOpInterface>(op);
    hoistViews(loop);
    if (!llvm::all_of(op->getRegions(), canOutline))
      return WalkResult::advance();
    loops.push_back(loop);
    return WalkResult::skip();
  });
  return loops;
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
    for (LoopLikeOpInterface loop : findScalarLoops(module))
      outliner.outline(loop);
    for (linalg::LinalgOp op : ops)
      outliner.outline(op);
  }
};
} // namespace
