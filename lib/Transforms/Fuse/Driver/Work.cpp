//===- Work.cpp - What an op computes, roughly ----------------------------===//

#include "Work.h"

#include "Transforms/Normalize/Normalize.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::qfuse;

static std::optional<double> getNumber(Value value) {
  if (APFloat number(0.0); matchPattern(value, m_ConstantFloat(&number)))
    return number.convertToDouble();
  if (APInt number; matchPattern(value, m_ConstantInt(&number)))
    return number.signedRoundToDouble();
  return std::nullopt;
}

/// The dialects agree on these names, so unregistered ones are read too.
void Work::add(Operation *op) {
  StringRef name = op->getName().stripDialect();
  auto isOneOf = [&](std::initializer_list<StringRef> names) {
    return llvm::is_contained(names, name);
  };
  exponentiates |= isOneOf({"exp", "exp2", "softmax", "masked_softmax"});
  takesLogarithm |= isOneOf({"log", "log2", "log1p"});
  takesRoot |= isOneOf({"sqrt", "rsqrt"});
  divides |= isOneOf({"div", "divf", "reciprocal", "rsqrt"});
  rounds |= isOneOf({"round", "roundeven", "floor", "quantize"});
  reduces |= name.starts_with("reduce");
  if (op->getNumOperands() < 2)
    return;
  if (isOneOf({"mul", "mulf"}))
    (op->getOperand(0) == op->getOperand(1) ? squares : multiplies) = true;
  if (isOneOf({"pow", "powf", "fpowi"})) {
    double power = getNumber(op->getOperand(1)).value_or(1);
    exponentiates |= getNumber(op->getOperand(0)).has_value();
    squares |= power == 2;
    takesRoot |= std::abs(power) == 0.5;
    divides |= power < 0;
  }
}

/// True for the products of vectors with themselves.
static bool sumsSquares(MatMulOp product) {
  auto getSource = [](Value factor) {
    while (isa_and_present<ReshapeOp, TransposeOp>(factor.getDefiningOp()))
      factor = factor.getDefiningOp()->getOperand(0);
    return factor;
  };
  return llvm::count(product.getType().getShape().take_back(2), 1) == 2 &&
         getSource(product.getLhs()) == getSource(product.getRhs());
}

/// True for a sum of products whose factors each lack an axis of the other.
static bool sumsProducts(ReduceOp reduce) {
  auto terms = reduce.getInput().getDefiningOp<MulOp>();
  return terms && reduce.getKind() == ReduceKind::Sum &&
         llvm::none_of(terms->getOperands(), [&](Value factor) {
           return getTensorType(factor).getShape() ==
                  terms.getType().getShape();
         });
}

Work::Work(Operation *op) {
  StringRef name = op->getName().stripDialect();
  isProduct = name.ends_with("matmul");
  isElementwise = op->hasTrait<Pointwise>() || isa<QuantizeOp>(op) ||
                  op->hasTrait<OpTrait::Elementwise>();
  transposes = name == "transpose";
  isLayer =
      op->hasAttr("dilations") || (isa<FusedOpInterface>(op) &&
                                   !isa<MaskedSoftmaxOp>(op) && !isElementwise);
  add(op);
  if (auto product = dyn_cast<MatMulOp>(op); product && sumsSquares(product)) {
    squares = reduces = true;
    isProduct = false;
  }
  if (auto reduce = dyn_cast<ReduceOp>(op))
    isProduct = sumsProducts(reduce);
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  if (!structured && !isa<MapOp>(op))
    return;
  // Only one level deep, so that no op is visited twice.
  for (Operation &inner : op->getRegion(0).getOps())
    add(&inner);
  if (!structured)
    return;

  reduces = structured.getNumReductionLoops() > 0;
  isElementwise = !reduces;
  SmallVector<AffineMap> maps = structured.getIndexingMapsArray();
  for (AffineMap map : maps)
    transposes |= !reduces && map != maps.back() && map.isPermutation() &&
                  maps.back().isPermutation();
  // Two operands, each with a loop that the other lacks, meet in a sum.
  auto isWithin = [](AffineMap lhs, AffineMap rhs) {
    return llvm::all_of(lhs.getResults(), [&](AffineExpr subscript) {
      return llvm::is_contained(rhs.getResults(), subscript);
    });
  };
  isProduct |= reduces && multiplies && structured.getNumDpsInputs() >= 2 &&
               !isWithin(maps[0], maps[1]) && !isWithin(maps[1], maps[0]);
}
