//===- LastPosition.cpp - Logits for the last token only ------------------===//

#include "Transforms/ABI/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qfuse/Dialect/QFuse/IR/Blocked/BlockedOps.h"
#include "qfuse/Dialect/QFuse/IR/Builders.h"
#include "qfuse/Dialect/QFuse/IR/QFuseOps.h"
#include "qfuse/Dialect/QFuse/IR/Quantized/QuantizedOps.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::qfuse {
#define GEN_PASS_DEF_LASTPOSITIONPASS
#include "Transforms/ABI/Passes.h.inc"
} // namespace mlir::qfuse

using namespace mlir;
using namespace mlir::qfuse;

/// Logits are [batch, length, vocabulary].
static constexpr int64_t kRank = 3, kLengthAxis = 1;

/// Few elementwise ops follow the last layer. This bounds the recursion.
static constexpr int kLongestChain = 16;

static bool hasPositions(Value value) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  return type && type.getRank() == kRank && type.getDimSize(kLengthAxis) != 1;
}

static bool isLinearLayer(Operation *op) {
  return TypeSwitch<Operation *, bool>(op)
      .Case<MatMulOp, FusedMatMulOp, QuantizedMatMulOp>(
          [](auto product) { return getRank(product.getRhs()) == 2; })
      .Default(isa<BlockedMatMulOp>(op));
}

static Value sliceLast(OpBuilder &b, Location loc, Value value) {
  SmallVector<OpFoldResult> sizes = tensor::getMixedSizes(b, loc, value);
  SmallVector<OpFoldResult> offsets(kRank, b.getIndexAttr(0));
  offsets[kLengthAxis] = b.createOrFold<arith::SubIOp>(
      loc, getValueOrCreateConstantIndexOp(b, loc, sizes[kLengthAxis]),
      arith::ConstantIndexOp::create(b, loc, 1));
  sizes[kLengthAxis] = b.getIndexAttr(1);
  return tensor::ExtractSliceOp::create(
      b, loc, value, offsets, sizes,
      SmallVector<OpFoldResult>(kRank, b.getIndexAttr(1)));
}

/// Makes `use` read the last position. Where nothing else reads the others, the
/// ops up to a linear layer stop computing them. An operand that broadcasts
/// along the length needs no care, as its only position is its last.
static void keepLast(OpOperand &use, int steps) {
  Value value = use.get();
  if (!hasPositions(value))
    return;
  Operation *op = value.getDefiningOp();
  if (!steps || !op || !value.hasOneUse() ||
      !(op->hasTrait<Pointwise>() || isLinearLayer(op))) {
    OpBuilder b(use.getOwner());
    return use.set(sliceLast(b, value.getLoc(), value));
  }
  for (OpOperand &operand : op->getOpOperands())
    keepLast(operand, isLinearLayer(op) ? 0 : steps - 1);
  auto type = cast<RankedTensorType>(value.getType());
  SmallVector<int64_t> shape(type.getShape());
  shape[kLengthAxis] = 1;
  value.setType(type.clone(shape));
}

namespace {
struct LastPositionPass : qfuse::impl::LastPositionPassBase<LastPositionPass> {
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<arith::ArithDialect, tensor::TensorDialect>();
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    for (auto function : module.getOps<func::FuncOp>()) {
      if (!function.isPublic())
        continue;
      auto end = dyn_cast<func::ReturnOp>(function.front().back());
      auto logits =
          end && end.getNumOperands()
              ? dyn_cast<RankedTensorType>(end.getOperand(0).getType())
              : nullptr;
      if (!logits || logits.getRank() != kRank ||
          !SymbolTable::symbolKnownUseEmpty(function, module)) {
        emitError(function.getLoc(),
                  "to keep only the last position, the first output must be "
                  "[batch, length, vocabulary], in a function that has one "
                  "block and no callers");
        return signalPassFailure();
      }
      keepLast(end->getOpOperand(0), kLongestChain);
      function.setType(FunctionType::get(
          &getContext(), function.getArgumentTypes(), end.getOperandTypes()));
      function.removeResultAttr(
          0, StringAttr::get(&getContext(), QFuseDialect::kDimsAttr));
    }
  }
};
} // namespace
