//===- NarrowIntegers.cpp - Constants of fewer than eight bits ------------===//

#include "NarrowIntegers.h"

#include "mlir/IR/Matchers.h"
#include "qfuse/Dialect/QFuse/IR/Builders.h"
#include "qfuse/Dialect/QFuse/IR/Constants.h"

namespace mlir::qfuse::raising {

static bool widenInput(PatternRewriter &rewriter, linalg::LinalgOp op,
                       OpOperand &input) {
  DenseIntElementsAttr given;
  if (!matchPattern(input.get(), m_Constant(&given)) ||
      !given.getElementType().isSignlessInteger())
    return false;
  unsigned width = given.getElementType().getIntOrFloatBitWidth();
  BlockArgument element = op.getMatchingBlockArgument(&input);
  bool isSigned = llvm::all_of(element.getUsers(),
                               llvm::IsaPred<arith::ExtSIOp, arith::SIToFPOp>);
  bool isUnsigned = llvm::all_of(
      element.getUsers(), llvm::IsaPred<arith::ExtUIOp, arith::UIToFPOp>);
  if (width < 2 || width >= 8 || !(isSigned || isUnsigned) ||
      llvm::any_of(
          element.getUsers(),
          [](Operation *user) {
            return user->getResult(0).getType().getIntOrFloatBitWidth() < 8;
          }))
    return false;

  Type byte = rewriter.getI8Type();
  ElementsAttr wide =
      makeConstant(given.getType().clone(byte), [&](MutableArrayRef<char> to) {
        llvm::transform(given, to.begin(), [&](const APInt &value) {
          return isSigned ? value.getSExtValue() : value.getZExtValue();
        });
      });
  rewriter.setInsertionPoint(op);
  Value constant = createConstant(rewriter, input.get().getLoc(), wide);
  rewriter.modifyOpInPlace(op, [&] {
    input.set(constant);
    element.setType(byte);
  });
  for (Operation *user : llvm::to_vector(element.getUsers())) {
    if (user->getResult(0).getType() != byte)
      continue;
    rewriter.replaceAllUsesWith(user->getResult(0), element);
    rewriter.eraseOp(user);
  }
  return true;
}

bool widenNarrowConstants(PatternRewriter &rewriter, linalg::LinalgOp op) {
  bool changed = false;
  if (isa<linalg::GenericOp>(op) && op.hasPureTensorSemantics())
    for (OpOperand *input : op.getDpsInputOperands())
      changed |= widenInput(rewriter, op, *input);
  return changed;
}

} // namespace mlir::qfuse::raising
