//===- PlanBuffers.cpp - Ownership of results, and early frees ------------===//

#include "Dialect/QFuseRT/Utils/Buffers.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Bufferization/Transforms/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "qfuse/Lowering/Passes.h"

namespace mlir::qfuse {
#define GEN_PASS_DEF_PLANBUFFERSPASS
#include "qfuse/Lowering/Passes.h.inc"
} // namespace mlir::qfuse

using namespace mlir;
using namespace mlir::qfuse;

static bool isBuffer(Type type) { return isa<BaseMemRefType>(type); }

/// True if the results of `op` are buffers that its function owns.
static bool makesBuffers(Operation *op) {
  return isa_and_nonnull<memref::AllocOp, func::CallOp>(op);
}

/// True if `root` is a new buffer, or each branch of an `scf.if` makes one for
/// this result alone.
static bool isFresh(Value root) {
  auto choice = root.getDefiningOp<scf::IfOp>();
  if (!choice)
    return makesBuffers(root.getDefiningOp());
  auto yieldsFresh = [&](scf::YieldOp yield) {
    auto roots = llvm::map_to_vector(yield.getOperands(), getViewedBuffer);
    Value own = roots[cast<OpResult>(root).getResultNumber()];
    return own.getParentBlock() == yield->getBlock() &&
           llvm::count(roots, own) == 1 && isFresh(own) &&
           // Another result could be chosen from it.
           llvm::all_of(roots, [&](Value other) {
             return other == own || !isBuffer(other.getType()) ||
                    makesBuffers(other.getDefiningOp());
           });
  };
  return yieldsFresh(choice.thenYield()) && yieldsFresh(choice.elseYield());
}

/// Copies each result that is an argument, a constant, or another result too.
static void makeResultsFresh(func::ReturnOp exit) {
  OpBuilder b(exit);
  DenseSet<Value> returned;
  for (OpOperand &result : exit->getOpOperands()) {
    Value value = result.get();
    auto type = dyn_cast<MemRefType>(value.getType());
    if (!type || !type.getLayout().isIdentity())
      continue;
    Value root = getViewedBuffer(value);
    if (isFresh(root) && returned.insert(root).second)
      continue;
    result.set(copyToNewBuffer(b, exit.getLoc(), value));
  }
}

namespace {

struct Lifetime {
  Value buffer;
  /// The last op in the buffer's block that uses it or a view of it.
  Operation *last;
  bool returned = false;
  /// Whether it flows into control flow, where no one place can free it.
  bool escapes = false;
};

Lifetime findLifetime(Value buffer) {
  Lifetime lifetime{buffer, buffer.getDefiningOp()};
  forEachBufferUse(buffer, [&](OpOperand &use) {
    Operation *user = use.getOwner();
    Operation *top = buffer.getParentBlock()->findAncestorOpInBlock(*user);
    if (isa<func::ReturnOp>(user))
      lifetime.returned = true;
    else if (!top || user->hasTrait<OpTrait::IsTerminator>() ||
             (!makesBuffers(user) &&
              (llvm::any_of(user->getResultTypes(), isBuffer) ||
               isa<RegionBranchOpInterface>(user))))
      lifetime.escapes = true;
    else if (lifetime.last->isBeforeInBlock(top))
      lifetime.last = top;
  });
  return lifetime;
}

struct PlanBuffersPass : qfuse::impl::PlanBuffersPassBase<PlanBuffersPass> {
  LogicalResult plan(func::FuncOp function, SymbolTableCollection &symbols) {
    // A function that frees anything manages its own memory.
    if (function.walk([](memref::DeallocOp) { return WalkResult::interrupt(); })
            .wasInterrupted())
      return success();
    function.walk(makeResultsFresh);

    SmallVector<Lifetime> lifetimes;
    function.walk([&](Operation *op) {
      if (makesBuffers(op))
        for (Value result : op->getResults())
          if (isBuffer(result.getType()))
            lifetimes.push_back(findLifetime(result));
    });
    bool needsOwnership =
        llvm::any_of(lifetimes, [](Lifetime &life) { return life.escapes; });

    for (auto [buffer, last, returned, escapes] : lifetimes) {
      Operation *maker = buffer.getDefiningOp();
      // Upstream frees what calls return, whatever we do.
      if (returned || escapes || (needsOwnership && isa<func::CallOp>(maker)))
        continue;
      OpBuilder b(last->getBlock(), std::next(last->getIterator()));
      Operation *free = memref::DeallocOp::create(b, maker->getLoc(), buffer);
      if (needsOwnership)
        for (Operation *op : {maker, free})
          op->setAttr(bufferization::BufferizationDialect::kManualDeallocation,
                      b.getUnitAttr());
    }
    if (!needsOwnership)
      return success();
    return bufferization::deallocateBuffersOwnershipBased(function, {},
                                                          symbols);
  }

  void runOnOperation() override {
    SymbolTableCollection symbols;
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (!function.isExternal() && failed(plan(function, symbols)))
        return signalPassFailure();
  }
};

} // namespace
