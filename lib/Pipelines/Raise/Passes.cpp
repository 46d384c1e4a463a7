//===- Passes.cpp - The passes to and from upstream's dialects ------------===//

#include "qfuse/Conversion/Upstream.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qfuse/Conversion/QFuseToLinalg.h"
#include "qfuse/Conversion/Raising.h"
#include "qfuse/Dialect/QFuse/IR/QFuseDialect.h"

namespace mlir::qfuse {
#define GEN_PASS_DEF_QFUSETOLINALGPASS
#define GEN_PASS_DEF_RAISEPASS
#define GEN_PASS_REGISTRATION
#include "qfuse/Conversion/UpstreamPasses.h.inc"

namespace {
struct QFuseToLinalgPass : impl::QFuseToLinalgPassBase<QFuseToLinalgPass> {
  void runOnOperation() override {
    if (failed(lowerToLinalg(getOperation())))
      signalPassFailure();
  }
};

struct RaisePass : impl::RaisePassBase<RaisePass> {
  LogicalResult initialize(MLIRContext *context) override {
    RewritePatternSet all(context);
    populateLinalgToQFusePatterns(all);
    populateTosaToQFusePatterns(all);
    populateQuantToQFusePatterns(all);
    patterns = std::move(all);
    return success();
  }

  void runOnOperation() override {
    if (failed(raise(getOperation(), patterns)))
      signalPassFailure();
  }

  FrozenRewritePatternSet patterns;
};
} // namespace

void registerUpstreamConversionPasses() { registerUpstreamPasses(); }

} // namespace mlir::qfuse
