//===- ExpandMath.cpp - Math that vectorizes and cannot trap --------------===//

#include "Formulas.h"

#include "Dialect/QFuseRT/Utils/Checks.h"
#include "Support/Convergence.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Index/IR/IndexOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "qfuse/Lowering/Passes.h"

#include <cmath>

namespace mlir::qfuse {
#define GEN_PASS_DEF_EXPANDMATHPASS
#include "qfuse/Lowering/Passes.h.inc"
} // namespace mlir::qfuse

using namespace mlir;
using namespace mlir::qfuse;

/// Upstream's other approximations are slower than those of Formulas.h, or lose
/// accuracy on large arguments.
static bool isApproximated(StringRef name) {
  return llvm::is_contained({"math.log", "math.log1p"}, name);
}

static Value createFloat(ImplicitLocOpBuilder &b, Type type, float value) {
  return createScalarOrSplatConstant(b, b.getLoc(), type, APFloat(value));
}

/// Upstream's logarithm takes a subnormal for the least normal number.
static void scaleSubnormals(math::LogOp log) {
  ImplicitLocOpBuilder b(log.getLoc(), log);
  Value x = log.getOperand();
  auto constant = [&](float value) {
    return createFloat(b, x.getType(), value);
  };
  Value tiny = arith::CmpFOp::create(b, arith::CmpFPredicate::OLT, x,
                                     constant(0x1p-126F));
  Value scaled = arith::MulFOp::create(b, x, constant(0x1p24F));
  log.getOperandMutable().assign(arith::SelectOp::create(b, tiny, scaled, x));
  b.setInsertionPointAfter(log);
  Value excess = arith::SelectOp::create(
      b, tiny, constant(24 * llvm::numbers::ln2f), constant(0));
  auto result = arith::SubFOp::create(b, log, excess);
  log.getResult().replaceAllUsesExcept(result, result);
}

/// LLVM's maximum and minimum also order the two zeros, which takes twice the
/// instructions. They are good enough with a constant.
template <typename Op>
static void ignoreSignOfZero(Op op, arith::CmpFPredicate wins) {
  auto type = dyn_cast<VectorType>(op.getType());
  if (!type || !type.getElementType().isF32() ||
      matchPattern(op.getRhs(), m_Constant()))
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Value x = op.getLhs(), y = op.getRhs();
  Value chosen =
      arith::SelectOp::create(b, arith::CmpFOp::create(b, wins, x, y), x, y);
  // A word of ones is a NaN.
  Type words = type.clone(b.getI32Type());
  Value isNaN = arith::ExtSIOp::create(
      b, words, arith::CmpFOp::create(b, arith::CmpFPredicate::UNO, x, x));
  Value bits = arith::OrIOp::create(
      b, arith::BitcastOp::create(b, words, chosen), isNaN);
  op.replaceAllUsesWith(arith::BitcastOp::create(b, type, bits).getResult());
  op.erase();
}

/// No vector instruction divides integers. In f64, the quotient of 32 bits is
/// never rounded across a whole number.
static void divideAsFloats(arith::DivSIOp op) {
  auto type = dyn_cast<VectorType>(op.getType());
  if (!type || !type.getElementType().isInteger(32) ||
      matchPattern(op.getRhs(), m_Constant()))
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Type reals = type.clone(b.getF64Type());
  Value dividend = arith::SIToFPOp::create(b, reals, op.getLhs());
  Value quotient = arith::DivFOp::create(
      b, dividend, arith::SIToFPOp::create(b, reals, op.getRhs()));
  op.replaceAllUsesWith(arith::FPToSIOp::create(b, type, quotient).getResult());
  op.erase();
}

/// Before AVX-512, no vector instruction converts floats to 64 bits. Most
/// values fit in 32.
static void convertThroughWords(arith::FPToSIOp op) {
  auto from = dyn_cast<VectorType>(op.getIn().getType());
  if (!from || from.getRank() != 1 || !from.getElementType().isF32() ||
      !getElementTypeOrSelf(op).isInteger(64))
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Value size = math::AbsFOp::create(b, op.getIn());
  Value fits = arith::CmpFOp::create(b, arith::CmpFPredicate::OLT, size,
                                     createFloat(b, from, 0x1p31F));
  auto choice = scf::IfOp::create(
      b, op.getType(),
      vector::ReductionOp::create(b, vector::CombiningKind::AND, fits),
      /*withElseRegion=*/true);
  b.setInsertionPointToStart(choice.thenBlock());
  Value words =
      arith::FPToSIOp::create(b, from.clone(b.getI32Type()), op.getIn());
  scf::YieldOp::create(b,
                       Value(arith::ExtSIOp::create(b, op.getType(), words)));
  b.setInsertionPointToStart(choice.elseBlock());
  scf::YieldOp::create(b, b.clone(*op)->getResults());
  op->replaceAllUsesWith(choice);
  op.erase();
}

/// With an exponent such as 0.5, a cheaper form differs at -0 and -infinity.
static bool hasIntegerExponent(math::PowFOp power) {
  APFloat exponent(0.0);
  return matchPattern(power.getRhs(), m_ConstantFloat(&exponent)) &&
         exponent.isInteger();
}

/// Whether all elements of a vector of any rank are true.
static Value allOf(ImplicitLocOpBuilder &b, Value truths) {
  auto type = cast<VectorType>(truths.getType());
  if (type.getRank() <= 1)
    return vector::ReductionOp::create(b, vector::CombiningKind::AND, truths);
  Value all = allOf(b, vector::ExtractOp::create(b, truths, int64_t(0)));
  for (int64_t row = 1; row < type.getDimSize(0); ++row)
    all = arith::AndIOp::create(
        b, all, allOf(b, vector::ExtractOp::create(b, truths, row)));
  return all;
}

static void checkDivision(Operation *op, bool isSigned) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  Value dividend = op->getOperand(0), divisor = op->getOperand(1);
  Type type = divisor.getType(), element = getElementTypeOrSelf(type);
  unsigned width = element.isIndex() ? 64 : element.getIntOrFloatBitWidth();
  auto differs = [&](Value value, const APInt &from) {
    TypedAttr constant = b.getIntegerAttr(element, from);
    if (auto shaped = dyn_cast<ShapedType>(type))
      constant = DenseElementsAttr::get(shaped, from);
    return b.createOrFold<arith::CmpIOp>(
        arith::CmpIPredicate::ne, value,
        arith::ConstantOp::create(b, constant));
  };
  auto require = [&](Value condition, StringRef message) {
    if (isa<VectorType>(type) && !matchPattern(condition, m_One()))
      condition = allOf(b, condition);
    Checks(b, b.getLoc()).require(condition, message);
  };
  if (!matchPattern(divisor, m_Op<arith::MaxUIOp>(matchers::m_Any(), m_One())))
    require(differs(divisor, APInt::getZero(width)), "division by zero");
  if (isSigned)
    require(b.createOrFold<arith::OrIOp>(
                differs(dividend, APInt::getSignedMinValue(width)),
                differs(divisor, APInt::getAllOnes(width))),
            "a division overflows");
}

namespace {
struct ExpandMathPass : qfuse::impl::ExpandMathPassBase<ExpandMathPass> {
  void getDependentDialects(DialectRegistry &registry) const override {
    Base::getDependentDialects(registry);
    registry.insert<scf::SCFDialect>();
  }

  LogicalResult initialize(MLIRContext *context) override {
    RewritePatternSet all(context);
    populateMathF32ExpansionPatterns(all, isApproximated);
    populateMathPolynomialApproximationPatterns(all, isApproximated);
    populateMathAlgebraicSimplificationPatterns(all);
    patterns = std::move(all);
    return success();
  }

  void runOnOperation() override {
    getOperation().walk(expandToFormula);
    SmallVector<Operation *> expanded;
    DenseSet<Operation *> original;
    getOperation().walk([&](Operation *op) {
      auto power = dyn_cast<math::PowFOp>(op);
      if (isApproximated(op->getName().getStringRef()) ||
          (power && hasIntegerExponent(power)))
        expanded.push_back(op);
      else if (isa<math::FmaOp>(op))
        original.insert(op);
      else if (isa<arith::DivSIOp, arith::RemSIOp, arith::CeilDivSIOp,
                   arith::FloorDivSIOp, index::DivSOp, index::RemSOp,
                   index::CeilDivSOp, index::FloorDivSOp>(op))
        checkDivision(op, /*isSigned=*/true);
      else if (isa<arith::DivUIOp, arith::RemUIOp, arith::CeilDivUIOp,
                   index::DivUOp, index::RemUOp, index::CeilDivUOp>(op))
        checkDivision(op, /*isSigned=*/false);
    });

    GreedyRewriteConfig config;
    config.setStrictness(GreedyRewriteStrictness::ExistingAndNewOps)
        .setMaxNumRewrites(getMostRewrites(getOperation()));
    for (Operation *op : expanded)
      if (isa<math::LogOp>(op) &&
          getElementTypeOrSelf(op->getResult(0)).isF32())
        scaleSubnormals(cast<math::LogOp>(op));
    if (failed(checkConvergence(
            applyOpPatternsGreedily(expanded, patterns, config), getOperation(),
            "the expansion of math")))
      return signalPassFailure();

    // The polynomials do not need the single rounding, which is a library call
    // on a CPU without the instruction.
    IRRewriter rewriter(&getContext());
    getOperation().walk([&](math::FmaOp op) {
      rewriter.setInsertionPoint(op);
      if (!original.contains(op))
        rewriter.replaceOpWithNewOp<LLVM::FMulAddOp>(op, op.getA(), op.getB(),
                                                     op.getC());
    });

    getOperation().walk([](Operation *op) {
      if (auto maximum = dyn_cast<arith::MaximumFOp>(op))
        ignoreSignOfZero(maximum, arith::CmpFPredicate::OGT);
      else if (auto minimum = dyn_cast<arith::MinimumFOp>(op))
        ignoreSignOfZero(minimum, arith::CmpFPredicate::OLT);
      else if (auto division = dyn_cast<arith::DivSIOp>(op))
        divideAsFloats(division);
      else if (auto conversion = dyn_cast<arith::FPToSIOp>(op))
        convertThroughWords(conversion);
    });
  }

  FrozenRewritePatternSet patterns;
};
} // namespace
