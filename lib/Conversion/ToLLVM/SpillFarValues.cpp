//===- SpillFarValues.cpp - Keeps register allocation linear --------------===//

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Matchers.h"
#include "qfuse/Lowering/Passes.h"

namespace mlir::qfuse {
#define GEN_PASS_DEF_SPILLFARVALUESPASS
#include "qfuse/Lowering/Passes.h.inc"
} // namespace mlir::qfuse

using namespace mlir;
using namespace mlir::qfuse;

static bool needsRegister(Value value) {
  return isa<IntegerType, FloatType, LLVM::LLVMPointerType>(value.getType()) &&
         !value.getDefiningOp<LLVM::AllocaOp>() &&
         !matchPattern(value, m_Constant());
}

static void spill(LLVM::LLVMFuncOp function, unsigned distance) {
  DenseMap<Block *, int64_t> positions;
  SmallVector<Value> values;
  for (auto [position, block] : llvm::enumerate(function.getBody())) {
    positions[&block] = position;
    llvm::append_range(values, block.getArguments());
    for (Operation &op : block)
      if (!op.hasTrait<OpTrait::IsTerminator>())
        llvm::append_range(values, op.getResults());
  }

  ImplicitLocOpBuilder b(function.getLoc(), function.getContext());
  Value one;
  for (Value value : llvm::make_filter_range(values, needsRegister)) {
    int64_t home = positions[value.getParentBlock()];
    SmallVector<OpOperand *> far;
    for (OpOperand &use : value.getUses())
      if (std::abs(positions[use.getOwner()->getBlock()] - home) > distance)
        far.push_back(&use);
    if (far.empty())
      continue;
    if (!one) {
      b.setInsertionPointToStart(&function.front());
      one = LLVM::ConstantOp::create(b, b.getI64Type(), 1);
    }
    b.setInsertionPointAfterValue(one);
    Value slot = LLVM::AllocaOp::create(b, b.getType<LLVM::LLVMPointerType>(),
                                        value.getType(), one);
    b.setInsertionPoint(value.getParentBlock()->getTerminator());
    LLVM::StoreOp::create(b, value, slot);
    for (OpOperand *use : far) {
      b.setInsertionPoint(use->getOwner());
      use->set(LLVM::LoadOp::create(b, value.getType(), slot));
    }
  }
}

namespace {
struct SpillFarValuesPass
    : qfuse::impl::SpillFarValuesPassBase<SpillFarValuesPass> {
  using Base::Base;

  void runOnOperation() override {
    for (auto function : getOperation().getOps<LLVM::LLVMFuncOp>())
      if (function.getOptimizeNone())
        spill(function, distance);
  }
};
} // namespace
