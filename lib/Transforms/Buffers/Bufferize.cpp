//===- Bufferize.cpp - One-shot bufferization for the pipeline ------------===//

#include "Dialect/QFuseRT/Utils/Buffers.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotAnalysis.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotModuleBufferize.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qfuse/Lowering/Passes.h"

namespace mlir::qfuse {
#define GEN_PASS_DEF_BUFFERIZEPASS
#include "qfuse/Lowering/Passes.h.inc"
} // namespace mlir::qfuse

using namespace mlir;
using namespace mlir::qfuse;
using bufferization::BufferizationDialect;

/// True for an op that makes a tensor from no other tensor's elements.
static bool isBlank(Operation *op) {
  if (isa<tensor::EmptyOp>(op))
    return true;
  auto fill = dyn_cast<linalg::LinalgOp>(op);
  return fill && op->getNumResults() == 1 &&
         llvm::hasSingleElement(*fill.getBlock()) &&
         fill.getDpsInits()[0].getDefiningOp<tensor::EmptyOp>() &&
         llvm::none_of(fill.getDpsInputs(), [](Value input) {
           return isa<ShapedType>(input.getType());
         });
}

/// Undoes what common subexpression elimination did to destinations. Shared,
/// they would cost copies, live long, and make the analysis quadratic.
static void separateDestinations(ModuleOp module) {
  SmallVector<Operation *> blanks;
  module.walk([&](Operation *op) {
    if (isBlank(op))
      blanks.push_back(op);
  });
  for (Operation *blank : llvm::reverse(blanks)) {
    for (OpOperand &use : llvm::make_early_inc_range(blank->getUses())) {
      auto user = dyn_cast<DestinationStyleOpInterface>(use.getOwner());
      if (user && user.isDpsInit(&use) &&
          !isa<tensor::ParallelInsertSliceOp>(*user))
        use.set(OpBuilder(user).clone(*blank)->getResult(0));
    }
    if (blank->use_empty())
      blank->erase();
  }
}

/// Upstream chooses the layout of what a loop or a branch yields before it
/// bufferizes the body, and takes that of a `tensor.empty` to be unknown. Each
/// view of such a value would then begin with a copy.
static void allocateInRegions(ModuleOp module) {
  module.walk([&](tensor::EmptyOp empty) {
    if (!empty->getParentOfType<scf::ForOp>() &&
        !empty->getParentOfType<scf::IfOp>())
      return;
    IRRewriter rewriter(empty);
    rewriter.replaceOpWithNewOp<bufferization::AllocTensorOp>(
        empty, empty.getType(), empty.getDynamicSizes());
  });
}

/// Upstream would search all earlier globals for each constant.
static void makeGlobals(ModuleOp module) {
  SymbolTable symbols(module);
  DenseMap<Attribute, memref::GlobalOp> globals;
  module.walk([&](arith::ConstantOp constant) {
    auto value = dyn_cast<ElementsAttr>(constant.getValue());
    if (!value || !isa<RankedTensorType>(constant.getType()) ||
        !MemRefType::isValidElementType(value.getElementType()))
      return;
    memref::GlobalOp &global = globals[value];
    if (!global)
      global = addConstantGlobal(symbols, constant.getLoc(), value);
    OpBuilder builder(constant);
    constant.replaceAllUsesWith(readGlobal(builder, constant.getLoc(), global));
    constant.erase();
  });
}

/// Upstream looks at all uses of a tensor for each one of them, which is
/// quadratic for the weights of an unrolled recurrent network. Arguments and
/// constants are never written, so each user can have its own alias of one.
static void separateReaders(ModuleOp module) {
  constexpr unsigned kMostUses = 32;
  auto separate = [&](bufferization::ToTensorOp read) {
    for (OpOperand &use : llvm::make_early_inc_range(read->getUses()))
      use.set(OpBuilder(use.getOwner()).clone(*read)->getResult(0));
    read.erase();
  };
  SmallVector<bufferization::ToTensorOp> reads;
  for (auto function : module.getOps<func::FuncOp>()) {
    if (function.isExternal())
      continue;
    for (Value argument : function.getArguments()) {
      auto type = dyn_cast<RankedTensorType>(argument.getType());
      if (!type || !argument.hasNUsesOrMore(kMostUses) ||
          !MemRefType::isValidElementType(type.getElementType()))
        continue;
      auto builder = OpBuilder::atBlockBegin(&function.front());
      auto buffer = bufferization::ToBufferOp::create(
          builder, argument.getLoc(),
          MemRefType::get(type.getShape(), type.getElementType()), argument,
          /*read_only=*/true);
      reads.push_back(bufferization::ToTensorOp::create(
          builder, argument.getLoc(), type, buffer, /*restrict=*/true));
      argument.replaceAllUsesExcept(reads.back(), buffer);
    }
  }
  module.walk([&](bufferization::ToTensorOp read) {
    if (read.getBuffer().getDefiningOp<memref::GetGlobalOp>() &&
        !read.getWritable() && read.getResult().hasNUsesOrMore(kMostUses))
      reads.push_back(read);
  });
  llvm::for_each(reads, separate);
}

/// At a call or a return, upstream casts a slice to the dense layout if both
/// have a dynamic stride in the same places, although the strides may differ.
static void copyInsteadOfCasting(memref::CastOp cast) {
  auto from = dyn_cast<MemRefType>(cast.getSource().getType());
  auto to = dyn_cast<MemRefType>(cast.getType());
  if (!from || !to || from.getLayout().isIdentity() ||
      !to.getLayout().isIdentity() ||
      !ShapedType::isDynamicShape(from.getStridesAndOffset().first))
    return;
  OpBuilder builder(cast);
  cast.getSourceMutable().assign(
      copyToNewBuffer(builder, cast.getLoc(), cast.getSource()));
}

/// Upstream would say only that some op was not bufferized.
static LogicalResult refuseUnknownOps(ModuleOp module) {
  WalkResult result = module.walk([&](Operation *op) -> WalkResult {
    auto isTensor = llvm::IsaPred<TensorType>;
    if (isa<bufferization::BufferizableOpInterface>(op) ||
        isOpTriviallyDead(op) ||
        isa<bufferization::ToBufferOp, bufferization::ToTensorOp>(op) ||
        (llvm::none_of(op->getOperandTypes(), isTensor) &&
         llvm::none_of(op->getResultTypes(), isTensor)))
      return WalkResult::advance();
    return emitError(op->getLoc(), "cannot lower '")
           << op->getName() << "'"
           << (op->isRegistered() ? " with these types"
                                  : ", which is not a known op");
  });
  return failure(result.wasInterrupted());
}

namespace {
struct BufferizePass : qfuse::impl::BufferizePassBase<BufferizePass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (failed(refuseUnknownOps(module)))
      return signalPassFailure();
    separateDestinations(module);
    allocateInRegions(module);
    makeGlobals(module);
    separateReaders(module);

    Builder builder(module);
    for (auto function : module.getOps<func::FuncOp>()) {
      for (auto [index, type] : llvm::enumerate(function.getArgumentTypes())) {
        if (!isa<TensorType>(type))
          continue;
        if (function.isExternal())
          function.setArgAttr(index,
                              BufferizationDialect::kBufferAccessAttrName,
                              builder.getStringAttr("read"));
        else
          function.setArgAttr(index, BufferizationDialect::kWritableAttrName,
                              builder.getBoolAttr(false));
      }
    }

    bufferization::OneShotBufferizationOptions options;
    options.bufferizeFunctionBoundaries = true;
    options.allowReturnAllocsFromLoops = true;
    options.setFunctionBoundaryTypeConversion(
        bufferization::LayoutMapOption::IdentityLayoutMap);
    DenseSet<Operation *> userCasts;
    module.walk([&](memref::CastOp cast) { userCasts.insert(cast); });
    bufferization::BufferizationState state;
    if (failed(runOneShotModuleBufferize(module, options, state)))
      return signalPassFailure();
    module.walk([&](memref::CastOp cast) {
      if (!userCasts.contains(cast))
        copyInsteadOfCasting(cast);
    });
  }
};
} // namespace
