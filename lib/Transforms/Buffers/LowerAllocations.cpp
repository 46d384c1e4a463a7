//===- LowerAllocations.cpp - Buffers from the context's arena ------------===//

#include "Dialect/QFuseRT/Utils/Checks.h"
#include "Dialect/QFuseRT/Utils/RuntimeBuilder.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "qfuse/Lowering/Passes.h"

namespace mlir::qfuse {
#define GEN_PASS_DEF_LOWERALLOCATIONSPASS
#include "qfuse/Lowering/Passes.h.inc"
} // namespace mlir::qfuse

using namespace mlir;
using namespace mlir::qfuse;

static LogicalResult lower(RuntimeBuilder &b, memref::AllocOp alloc) {
  MemRefType type = alloc.getType();
  Type element = type.getElementType();
  if (!type.getLayout().isIdentity() || !element.isIntOrIndexOrFloat())
    return alloc.emitError("cannot allocate a buffer of type ") << type;
  SmallVector<OpFoldResult> sizes = alloc.getMixedSizes(), factors = sizes;
  factors.push_back(b.getIndexAttr(
      element.isIndex() ? 8
                        : llvm::PowerOf2Ceil(llvm::divideCeil(
                              element.getIntOrFloatBitWidth(), 8))));
  Value bytes = b.getI64(Checks(b, b.getLoc()).multiply(factors));
  Value pointer =
      b.call("qfuse_alloc", b.getPointerType(), {b.getRuntimeContext(), bytes});
  b.checkRecorded(pointer, /*locate=*/true);
  alloc.replaceAllUsesWith(b.makeMemRef(type, pointer, sizes));
  return success();
}

namespace {
struct LowerAllocationsPass
    : qfuse::impl::LowerAllocationsPassBase<LowerAllocationsPass> {
  void getDependentDialects(DialectRegistry &registry) const override {
    RuntimeBuilder::getDependentDialects(registry);
  }

  void runOnOperation() override {
    RuntimeBuilder b(getOperation());
    getOperation().walk([&](Operation *op) {
      if (!isa<memref::AllocOp, memref::DeallocOp>(op))
        return;
      b.moveBefore(op);
      if (isa<memref::DeallocOp>(op))
        b.call("qfuse_free", nullptr,
               {b.getRuntimeContext(), b.getAllocation(op->getOperand(0))});
      else if (failed(lower(b, cast<memref::AllocOp>(op))))
        return signalPassFailure();
      op->erase();
    });
  }
};
} // namespace
