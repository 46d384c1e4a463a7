//===- QuantizedProjections.cpp - Merging 8-bit projections ---------------===//

#include "Projections.h"

#include "Transforms/Guards/Quantization.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qfuse/Dialect/QFuse/IR/Constants.h"

using namespace mlir;
using namespace mlir::qfuse;

/// The parts that have one value for each column, and so can be joined.
static constexpr Value ProductParts::*kColumnParts[] = {
    &ProductParts::rhsZeroPoint, &ProductParts::rhsScale, &ProductParts::bias,
    &ProductParts::resultScale, &ProductParts::resultZeroPoint};

/// True for a product with constant weights and column parts, whose result is
/// split into heads, perhaps after a quantized bias is added.
static bool isProjection(QuantizedMatMulOp op) {
  ProductParts parts = op.getParts();
  auto splits = [](Operation *reader) {
    return !reader->use_empty() &&
           llvm::all_of(reader->getUsers(),
                        llvm::IsaPred<ReshapeOp, tensor::DimOp>);
  };
  return getRank(parts.rhs) == 2 && isConstant(parts.rhs) &&
         hasKernel(parts.lhs).isAccepted() &&
         hasKernel(parts.rhs).isAccepted() && !parts.residual &&
         !parts.activation &&
         llvm::all_of(kColumnParts,
                      [&](auto part) {
                        return !(parts.*part) || getConstant(parts.*part);
                      }) &&
         (splits(op) ||
          (op->hasOneUse() && isa<QuantizedAddOp>(*op->user_begin()) &&
           splits(*op->user_begin())));
}

static bool areAlike(QuantizedMatMulOp lhs, QuantizedMatMulOp rhs) {
  ProductParts a = lhs.getParts(), b = rhs.getParts();
  auto elementOf = [](Value part) {
    return part ? getElementTypeOrSelf(part) : Type();
  };
  return lhs->getBlock() == rhs->getBlock() && a.lhs == b.lhs &&
         a.lhsZeroPoint == b.lhsZeroPoint && a.lhsScale == b.lhsScale &&
         getTensorType(a.rhs).getDimSize(0) ==
             getTensorType(b.rhs).getDimSize(0) &&
         llvm::all_of(kColumnParts, [&](auto part) {
           // A missing bias becomes zeros.
           return elementOf(a.*part) == elementOf(b.*part) ||
                  (part == &ProductParts::bias &&
                   (!a.bias || a.hasFloatBias()) &&
                   (!b.bias || b.hasFloatBias()));
         });
}

/// The projections that can be merged with `product`, and itself, in order.
static SmallVector<Operation *> getSiblings(QuantizedMatMulOp product) {
  SmallVector<Operation *> siblings;
  for (OpOperand &use : product.getLhs().getUses())
    if (auto other = dyn_cast<QuantizedMatMulOp>(use.getOwner());
        other && use.getOperandNumber() == 0 && isProjection(other) &&
        areAlike(product, other))
      siblings.push_back(other);
  llvm::sort(siblings, [](Operation *lhs, Operation *rhs) {
    return lhs->isBeforeInBlock(rhs);
  });
  return siblings;
}

static Value mergeColumns(PatternRewriter &rewriter, Location loc,
                          ArrayRef<ProductParts> siblings,
                          Value ProductParts::*part) {
  std::vector<double> values;
  Type element;
  for (const ProductParts &parts : siblings) {
    size_t first = values.size();
    values.resize(first + getTensorType(parts.rhs).getDimSize(1));
    if (!(parts.*part))
      continue;
    element = getElementTypeOrSelf(parts.*part);
    ConstantData data(getConstant(parts.*part));
    for (size_t index = first; index < values.size(); ++index)
      values[index] = data.getDouble(data.size() == 1 ? 0 : index - first);
  }
  if (!element)
    return nullptr;
  return createConstant(
      rewriter, loc,
      makeConstant(RankedTensorType::get(values.size(), element), values));
}

static LogicalResult mergeSiblings(QuantizedMatMulOp product,
                                   PatternRewriter &rewriter) {
  if (!isProjection(product))
    return failure();
  SmallVector<Operation *> siblings = getSiblings(product);
  if (siblings.size() < 2)
    return failure();
  auto all = llvm::map_to_vector(
      siblings, [](Operation *op) { return getParts(op->getResult(0)); });
  auto weights = llvm::map_to_vector(
      all, [](const ProductParts &parts) { return parts.rhs; });
  mergeProjections(rewriter, siblings, weights,
                   [&](Location loc, Value merged) -> Value {
                     ProductParts parts = all.front();
                     parts.rhs = merged;
                     for (auto part : kColumnParts)
                       parts.*part = mergeColumns(rewriter, loc, all, part);
                     return parts.create<QuantizedMatMulOp>(rewriter, loc);
                   });
  return success();
}

static void populate(RewritePatternSet &patterns) {
  patterns.add(mergeSiblings);
}

namespace mlir::qfuse {
void addQuantizedProjections(std::vector<Fusion> &fusions) {
  fusions.push_back({"merge_projections", Phase::Chains, populate});
}
} // namespace mlir::qfuse
