//===- RaisePipeline.cpp - Leaves no TOSA and no quant op behind ----------===//

#include "qfuse/Conversion/Upstream.h"

#include "Globals.h"
#include "mlir/Conversion/TosaToArith/TosaToArith.h"
#include "mlir/Conversion/TosaToLinalg/TosaToLinalg.h"
#include "mlir/Conversion/TosaToSCF/TosaToSCF.h"
#include "mlir/Conversion/TosaToTensor/TosaToTensor.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Quant/IR/QuantTypes.h"
#include "mlir/Dialect/Quant/Transforms/Passes.h"
#include "mlir/Dialect/Tosa/Transforms/Passes.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Pass/PassManager.h"

namespace mlir::qfuse {
#define GEN_PASS_DEF_RAISEREMAINDERPASS
#include "qfuse/Conversion/UpstreamPasses.h.inc"
} // namespace mlir::qfuse

using namespace mlir;

static bool hasRemainder(ModuleOp module) {
  auto isQuantized = [](Type type) {
    return isa<quant::QuantizedType>(getElementTypeOrSelf(type));
  };
  auto visit = [&](Operation *op) {
    StringRef dialect = op->getName().getDialectNamespace();
    bool found = dialect == "tosa" || dialect == "quant" ||
                 llvm::any_of(op->getOperandTypes(), isQuantized);
    return found ? WalkResult::interrupt() : WalkResult::advance();
  };
  return module.walk(visit).wasInterrupted();
}

static OpPassManager buildUpstreamLowering() {
  OpPassManager pm(ModuleOp::getOperationName());
  OpPassManager &functions = pm.nest<func::FuncOp>();
  functions.addPass(tosa::createTosaOptionalDecompositionsPass());
  functions.addPass(createTosaToSCFPass());
  functions.addPass(tosa::createTosaToLinalgNamed());
  functions.addPass(tosa::createTosaToLinalg());
  functions.addPass(createTosaToTensorPass());
  TosaToArithPassOptions arithmetic;
  arithmetic.includeApplyRescale = true;
  functions.addPass(createTosaToArithPass(arithmetic));
  functions.addPass(quant::createLowerQuantOps());
  pm.addPass(quant::createStripFuncQuantTypes());
  pm.addPass(qfuse::createRaisePass());
  return pm;
}

namespace {
struct RaiseRemainderPass
    : qfuse::impl::RaiseRemainderPassBase<RaiseRemainderPass> {
  void getDependentDialects(DialectRegistry &registry) const override {
    buildUpstreamLowering().getDependentDialects(registry);
  }

  void runOnOperation() override {
    if (failed(qfuse::inlineGlobals(getOperation())))
      return signalPassFailure();
    if (!hasRemainder(getOperation()))
      return;
    OpPassManager pm = buildUpstreamLowering();
    if (failed(runPipeline(pm, getOperation())))
      signalPassFailure();
  }
};
} // namespace

void qfuse::buildRaisePipeline(OpPassManager &pm) {
  pm.addPass(createRaisePass());
  pm.addPass(createRaiseRemainderPass());
}
