//===- PrintExtents.cpp - Shows the extent analysis -----------------------===//

#include "mlir/IR/BuiltinOps.h"
#include "qfuse/Dialect/QFuse/Analysis/Extents.h"
#include "qfuse/Dialect/QFuse/Transforms/Passes.h"
#include "llvm/ADT/StringExtras.h"

namespace mlir::qfuse {
#define GEN_PASS_DEF_PRINTEXTENTSPASS
#include "qfuse/Dialect/QFuse/Transforms/Passes.h.inc"
} // namespace mlir::qfuse

using namespace mlir;
using namespace mlir::qfuse;

namespace {

struct PrintExtents : qfuse::impl::PrintExtentsPassBase<PrintExtents> {
  void runOnOperation() override {
    ExtentAnalysis analysis;
    getOperation().walk([&](Operation *op) {
      for (Value result : op->getResults()) {
        auto type = dyn_cast<RankedTensorType>(result.getType());
        if (!type || type.hasStaticShape())
          continue;
        SmallVector<std::string> extents;
        for (const Extent &extent : analysis.getShape(result))
          extents.push_back(analysis.describe(extent));
        emitRemark(op->getLoc()) << "[" << llvm::join(extents, ", ") << "]";
      }
    });
    markAllAnalysesPreserved();
  }
};

} // namespace
