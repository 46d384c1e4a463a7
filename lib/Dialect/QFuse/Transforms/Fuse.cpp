//===- Fuse.cpp - The fusion pass -----------------------------------------===//

#include "mlir/Dialect/PDL/IR/PDL.h"
#include "mlir/Dialect/PDLInterp/IR/PDLInterp.h"
#include "qfuse/Dialect/QFuse/IR/QFuseDialect.h"
#include "qfuse/Dialect/QFuse/Transforms/Passes.h"
#include "qfuse/Dialect/QFuse/Transforms/Report.h"

namespace mlir::qfuse {
#define GEN_PASS_DEF_FUSEPASS
#define GEN_PASS_DEF_NORMALIZEPASS
#include "qfuse/Dialect/QFuse/Transforms/Passes.h.inc"
} // namespace mlir::qfuse

using namespace mlir;
using namespace mlir::qfuse;

namespace {
struct Fuse : qfuse::impl::FusePassBase<Fuse> {
  using Base::Base;
  void runOnOperation() override {
    FusionReport report;
    getOperation().walk(
        [&](FusedOpInterface op) { ++report.fused[op.getFusionName().str()]; });
    report.write(getOperation());
  }
};
struct Normalize : qfuse::impl::NormalizePassBase<Normalize> {
  void runOnOperation() override {}
};
} // namespace
