//===- Pass.cpp - The pass from qfuse to qfuse_rt -------------------------===//

#include "DecoderKernels.h"
#include "RelativeKernels.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qfuse/Conversion/QFuseToRT.h"
#include "qfuse/Dialect/QFuseRT/IR/QFuseRTOps.h"
#include "qfuse/Lowering/Passes.h"

namespace mlir::qfuse {
#define GEN_PASS_DEF_QFUSETORTPASS
#include "qfuse/Lowering/Passes.h.inc"
} // namespace mlir::qfuse

using namespace mlir;
using namespace mlir::qfuse;

namespace {
struct QFuseToRTPass : qfuse::impl::QFuseToRTPassBase<QFuseToRTPass> {
  using Base::Base;

  void runOnOperation() override {
    KernelTable table;
    populateDecoderKernels(table);
    populateFloatKernels(table);
    populateLayerKernels(table);
    populateQuantizedKernels(table);
    populateBlockedKernels(table);
    populateRelativeKernels(table);
    if (failed(convertToRT(getOperation(), kernels ? &table : nullptr)))
      signalPassFailure();
  }
};
} // namespace
