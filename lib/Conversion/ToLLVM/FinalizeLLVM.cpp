//===- FinalizeLLVM.cpp - The conversion to the LLVM dialect --------------===//

#include "Dialect/QFuseRT/Utils/RuntimeBuilder.h"
#include "Support/Convergence.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h"
#include "mlir/Conversion/IndexToLLVM/IndexToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MathToLibm/MathToLibm.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Dialect/Vector/Transforms/VectorRewritePatterns.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "qfuse/Lowering/Passes.h"

namespace mlir::qfuse {
#define GEN_PASS_DEF_FINALIZELLVMPASS
#include "qfuse/Lowering/Passes.h.inc"
} // namespace mlir::qfuse

using namespace mlir;
using namespace mlir::qfuse;

/// Calls libm for what LLVM has no intrinsic for, or only an inexact rewrite.
static LogicalResult callLibm(ModuleOp module) {
  SmallVector<Operation *> ops;
  module.walk([&](Operation *op) {
    if (isa<math::AcoshOp, math::AsinhOp, math::AtanhOp, math::CbrtOp,
            math::ErfOp, math::ErfcOp, math::ExpM1Op, math::Log1pOp>(op))
      ops.push_back(op);
  });
  if (ops.empty())
    return success();
  RewritePatternSet patterns(module.getContext());
  populateMathToLibmConversionPatterns(patterns);
  GreedyRewriteConfig config;
  config.setStrictness(GreedyRewriteStrictness::ExistingAndNewOps)
      .setMaxNumRewrites(getMostRewrites(module));
  return checkConvergence(
      applyOpPatternsGreedily(ops, std::move(patterns), config), module,
      "the conversion to libm");
}

/// Canonicalization joins the rows of a vector into one list of elements, but
/// the conversion takes only those of rank 1.
static LogicalResult splitElementLists(ModuleOp module) {
  SmallVector<Operation *> ops;
  module.walk([&](Operation *op) {
    if (isa<vector::FromElementsOp, vector::ToElementsOp>(op))
      ops.push_back(op);
  });
  if (ops.empty())
    return success();
  RewritePatternSet patterns(module.getContext());
  vector::populateVectorFromElementsUnrollPatterns(patterns);
  vector::populateVectorToElementsUnrollPatterns(patterns);
  return checkConvergence(
      applyOpPatternsGreedily(ops, std::move(patterns),
                              GreedyRewriteConfig().setStrictness(
                                  GreedyRewriteStrictness::ExistingAndNewOps)),
      module, "lowering vectors");
}

/// The conversion would no longer see that the axis is a constant, and would
/// index a copy of the sizes on the stack.
static void readExtentsFromMetadata(ModuleOp module) {
  IRRewriter rewriter(module);
  module.walk([&](memref::DimOp dim) {
    auto type = dyn_cast<MemRefType>(dim.getSource().getType());
    int64_t axis = dim.getConstantIndex().value_or(-1);
    if (!type || !type.isStrided() || axis < 0 || axis >= type.getRank())
      return;
    rewriter.setInsertionPoint(dim);
    rewriter.replaceOp(dim, memref::ExtractStridedMetadataOp::create(
                                rewriter, dim.getLoc(), dim.getSource())
                                .getSizes()[axis]);
  });
}

static bool hasLoop(func::FuncOp function) {
  DenseSet<Block *> earlier;
  for (Block &block : function) {
    earlier.insert(&block);
    // Failures jump back to the exit, which has no successor.
    for (Block *successor : block.getSuccessors())
      if (earlier.contains(successor) && !successor->hasNoSuccessors())
        return true;
  }
  return false;
}

/// LLVM's optimizing code generator takes quadratic time in a function's
/// blocks. A function of very many is a whole model, whose loops only make
/// calls too.
static bool isWorthOptimizing(func::FuncOp function) {
  constexpr size_t kMostBlocks = 512;
  return function->hasAttr(kLoopBodyAttr) ||
         (hasLoop(function) &&
          llvm::hasNItemsOrLess(function.getBody(), kMostBlocks));
}

static LogicalResult convert(ModuleOp module) {
  MLIRContext *context = module.getContext();
  LLVMTypeConverter converter(context);
  SymbolTableCollection symbols;
  RewritePatternSet patterns(context);
  arith::populateArithToLLVMConversionPatterns(converter, patterns);
  cf::populateControlFlowToLLVMConversionPatterns(converter, patterns);
  index::populateIndexToLLVMConversionPatterns(converter, patterns);
  ub::populateUBToLLVMConversionPatterns(converter, patterns);
  populateFinalizeMemRefToLLVMConversionPatterns(converter, patterns, &symbols);
  populateFuncToLLVMConversionPatterns(converter, patterns, &symbols);
  populateMathToLLVMConversionPatterns(converter, patterns);
  populateVectorToLLVMConversionPatterns(converter, patterns);
  ConversionConfig config;
  config.allowPatternRollback = false;
  return applyPartialConversion(module, LLVMConversionTarget(*context),
                                std::move(patterns), config);
}

static LogicalResult refuseLeftovers(ModuleOp module) {
  SmallVector<UnrealizedConversionCastOp> casts, unresolved;
  Operation *leftover = nullptr;
  module.getBody()->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (auto cast = dyn_cast<UnrealizedConversionCastOp>(op))
      casts.push_back(cast);
    else if (!leftover && !isa_and_nonnull<LLVM::LLVMDialect>(op->getDialect()))
      leftover = op;
  });
  if (!leftover)
    reconcileUnrealizedCasts(casts, &unresolved);
  if (!unresolved.empty())
    leftover = unresolved.front();
  if (!leftover)
    return success();
  return emitError(leftover->getLoc(), "cannot lower '")
         << leftover->getName() << "' to LLVM";
}

namespace {
struct FinalizeLLVMPass : qfuse::impl::FinalizeLLVMPassBase<FinalizeLLVMPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (failed(callLibm(module)) || failed(splitElementLists(module)))
      return signalPassFailure();
    readExtentsFromMetadata(module);
    DenseSet<StringAttr> unoptimized;
    for (auto function : module.getOps<func::FuncOp>()) {
      function.removeArgAttrsAttr();
      function.removeResAttrsAttr();
      if (!isWorthOptimizing(function))
        unoptimized.insert(function.getNameAttr());
    }
    if (failed(convert(module)) || failed(refuseLeftovers(module)))
      return signalPassFailure();

    for (auto function : module.getOps<LLVM::LLVMFuncOp>()) {
      if (function.isExternal())
        continue;
      if (!function->hasAttr(kEntryAttr))
        function.setLinkage(LLVM::Linkage::Internal);
      function.setNoUnwind(true);
      function.setNoInline(true);
      function.setOptimizeNone(unoptimized.contains(function.getNameAttr()));
      for (StringRef marker : {kEntryAttr, kKernelAttr, kLoopBodyAttr})
        function->removeAttr(marker);
    }
  }
};
} // namespace
