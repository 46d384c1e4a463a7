//===- Conversions.cpp - The passes to qfuse_rt and from it ---------------===//

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qfuse/Conversion/QFuseToRT.h"
#include "qfuse/Conversion/RTToFunc.h"
#include "qfuse/Dialect/QFuseRT/IR/QFuseRTOps.h"
#include "qfuse/Dialect/QFuseRT/Utils/RuntimeBuilder.h"
#include "qfuse/Lowering/Passes.h"

namespace mlir::qfuse {
#define GEN_PASS_DEF_QFUSETORTPASS
#define GEN_PASS_DEF_RTTOFUNCPASS
#include "qfuse/Lowering/Passes.h.inc"
} // namespace mlir::qfuse

using namespace mlir;
using namespace mlir::qfuse;

namespace {

struct QFuseToRTPass : qfuse::impl::QFuseToRTPassBase<QFuseToRTPass> {
  using Base::Base;

  void runOnOperation() override {
    KernelTable table;
    populateFloatKernels(table);
    populateQuantizedKernels(table);
    if (failed(convertToRT(getOperation(), kernels ? &table : nullptr)))
      signalPassFailure();
  }
};

struct RTToFuncPass : qfuse::impl::RTToFuncPassBase<RTToFuncPass> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    RuntimeBuilder::getDependentDialects(registry);
  }

  void runOnOperation() override {
    if (failed(convertRTToFunc(getOperation(), assertStatus)))
      signalPassFailure();
  }
};

} // namespace
