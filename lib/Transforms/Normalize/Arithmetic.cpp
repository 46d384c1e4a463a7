//===- Arithmetic.cpp - One spelling for each elementwise formula ---------===//
//
// These rewrites keep every bit but the sign of a zero.
//
//===----------------------------------------------------------------------===//

#include "Matchers.h"
#include "Normalize.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>

using namespace mlir;
using namespace mlir::qfuse;

static constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// The value of a float constant of rank 0.
static std::optional<double> getScalar(Value value) {
  if (getRank(value) != 0 || !getElementTypeOrSelf(value).isFloat())
    return std::nullopt;
  // A cast of 8 bits does not fold before the int8 fusions have run.
  auto cast = value.getDefiningOp<CastOp>();
  if (cast && getElementTypeOrSelf(cast.getInput()).isInteger(8))
    value = cast.getInput();
  return getUniformValue(value);
}

/// After a rewrite, `isBeforeInBlock` may number the whole block again, which
/// would make normalization quadratic. Most operands lie close together.
static bool isBefore(Operation *first, Operation *second) {
  constexpr int kNear = 512;
  Operation *afterFirst = first, *afterSecond = second;
  for (int step = 0; step < kNear; ++step) {
    if (afterSecond == first || !afterFirst)
      return false;
    if (afterFirst == second || !afterSecond)
      return true;
    afterFirst = afterFirst->getNextNode();
    afterSecond = afterSecond->getNextNode();
  }
  return first->isBeforeInBlock(second);
}

/// True if `lhs` belongs to the left of `rhs`: the larger tensor goes first,
/// then the one that is not a constant, then the one that is computed later.
static bool goesFirst(Value lhs, Value rhs) {
  auto weigh = [](Value value) {
    ArrayRef<int64_t> shape = getTensorType(value).getShape();
    return std::tuple(!shape.empty(), shape.size() - llvm::count(shape, 1),
                      !isConstant(value), value.getDefiningOp() != nullptr);
  };
  if (weigh(lhs) != weigh(rhs))
    return weigh(lhs) > weigh(rhs);
  Operation *left = lhs.getDefiningOp(), *right = rhs.getDefiningOp();
  return left && !isConstant(lhs) && left->getBlock() == right->getBlock() &&
         isBefore(right, left);
}

template <typename Op>
static LogicalResult orderOperands(Op op, PatternRewriter &rewriter) {
  Value lhs = op.getLhs(), rhs = op.getRhs();
  if (!goesFirst(rhs, lhs))
    return failure();
  rewriter.modifyOpInPlace(op, [&] { op->setOperands({rhs, lhs}); });
  return success();
}

template <typename Op>
static LogicalResult removeZero(Op op, PatternRewriter &rewriter) {
  if (getRank(op.getRhs()) != 0 || getUniformValue(op.getRhs()) != 0)
    return failure();
  return replaceWith(rewriter, op, op.getLhs());
}

static LogicalResult squareByMul(PowOp op, PatternRewriter &rewriter) {
  if (getScalar(op.getRhs()) != 2)
    return failure();
  return replaceWith(
      rewriter, op,
      MulOp::create(rewriter, op.getLoc(), op.getLhs(), op.getLhs()));
}

static LogicalResult squareWithoutAbs(MulOp op, PatternRewriter &rewriter) {
  Value x = getMapped<math::AbsFOp>(op.getLhs());
  if (!x || op.getLhs() != op.getRhs())
    return failure();
  return replaceWith(rewriter, op, rebuild(rewriter, op, {x, x}));
}

/// The erfc of 16-bit floats is computed in f32 anyway, and rounded once.
static LogicalResult erfcWithoutWidening(CastOp op, PatternRewriter &rewriter) {
  Value wide = getMapped<math::ErfcOp>(op.getInput());
  auto widen = wide ? wide.getDefiningOp<CastOp>() : nullptr;
  Type type = getElementTypeOrSelf(op);
  if (!widen || !type.isFloat(16) || !getElementTypeOrSelf(wide).isF32() ||
      getElementTypeOrSelf(widen.getInput()) != type)
    return failure();
  auto erfc = [](OpBuilder &builder, Location loc, ValueRange scalars) {
    return Value(math::ErfcOp::create(builder, loc, scalars[0]));
  };
  return replaceWith(
      rewriter, op,
      MapOp::create(rewriter, op.getLoc(), widen.getInput(), type, erfc));
}

/// Only a power of two has an exact reciprocal.
static LogicalResult halveByMul(DivOp op, PatternRewriter &rewriter) {
  std::optional<double> divisor = getScalar(op.getRhs());
  Type type = getElementTypeOrSelf(op);
  if (!divisor ||
      !FloatAttr::get(type, *divisor).getValue().getExactInverse(nullptr))
    return failure();
  Value factor = createScalar(rewriter, op.getLoc(), type, 1 / *divisor);
  return replaceWith(rewriter, op,
                     MulOp::create(rewriter, op.getLoc(), op.getLhs(), factor));
}

/// 1 / (exp(-x) + 1) is the sigmoid's definition.
static LogicalResult sigmoidInPieces(DivOp op, PatternRewriter &rewriter) {
  auto sum = op.getRhs().getDefiningOp<AddOp>();
  auto exp = sum ? sum.getLhs().getDefiningOp<ExpOp>() : nullptr;
  auto negated = exp ? exp.getInput().getDefiningOp<NegOp>() : nullptr;
  if (!negated || getScalar(op.getLhs()) != 1 || getScalar(sum.getRhs()) != 1)
    return failure();
  return replaceWith(
      rewriter, op,
      SigmoidOp::create(rewriter, op.getLoc(), negated.getInput()));
}

/// `erf` is odd, so `c - erf(x)` is `erf(-x) + c`.
static LogicalResult addErf(SubOp op, PatternRewriter &rewriter) {
  auto erf = op.getRhs().getDefiningOp<ErfOp>();
  if (!erf || !hasOneReader(erf) || !getScalar(op.getLhs()))
    return failure();
  Value negated = NegOp::create(rewriter, erf.getLoc(), erf.getInput());
  return replaceWith(rewriter, op,
                     AddOp::create(rewriter, op.getLoc(),
                                   rebuild(rewriter, erf, negated),
                                   op.getLhs()));
}

template <typename Op>
static LogicalResult boundToClamp(Op op, PatternRewriter &rewriter) {
  std::optional<double> bound = getScalar(op.getRhs());
  if (!bound || std::isnan(*bound))
    return failure();
  bool isLow = std::is_same_v<Op, MaxOp>;
  return replaceWith(rewriter, op,
                     ClampOp::create(rewriter, op.getLoc(), op.getLhs(),
                                     isLow ? *bound : -kInfinity,
                                     isLow ? kInfinity : *bound));
}

static LogicalResult composeClamps(ClampOp op, PatternRewriter &rewriter) {
  if (op.getLow() == -kInfinity && op.getHigh() == kInfinity)
    return replaceWith(rewriter, op, op.getInput());
  auto inner = op.getInput().getDefiningOp<ClampOp>();
  if (!inner || !hasOneReader(inner))
    return failure();
  auto bound = [&](double value) {
    return std::clamp(value, op.getLow(), op.getHigh());
  };
  return replaceWith(rewriter, op,
                     ClampOp::create(rewriter, op.getLoc(), inner.getInput(),
                                     bound(inner.getLow()),
                                     bound(inner.getHigh())));
}

static LogicalResult orderComparison(CompareOp op, PatternRewriter &rewriter) {
  static constexpr Predicate mirrored[] = {Predicate::Eq, Predicate::Ne,
                                           Predicate::Gt, Predicate::Ge,
                                           Predicate::Lt, Predicate::Le};
  if (op.getLhs() == op.getRhs() &&
      getElementTypeOrSelf(op.getLhs()).isFloat() &&
      op.getPredicate() == Predicate::Ne)
    return replaceWith(rewriter, op,
                       IsNaNOp::create(rewriter, op.getLoc(), op.getLhs()));
  if (!isConstant(op.getLhs()) || isConstant(op.getRhs()))
    return failure();
  return replaceWith(
      rewriter, op,
      CompareOp::create(rewriter, op.getLoc(),
                        mirrored[static_cast<int>(op.getPredicate())],
                        op.getRhs(), op.getLhs()));
}

/// PyTorch's scalars are f64, so it widens a tensor to compare it with one.
static LogicalResult narrowComparison(CompareOp op, PatternRewriter &rewriter) {
  auto widen = op.getLhs().getDefiningOp<CastOp>();
  std::optional<double> bound = getScalar(op.getRhs());
  if (!widen || !bound)
    return failure();
  auto type = dyn_cast<FloatType>(getElementTypeOrSelf(widen.getInput()));
  if (!type || type.getWidth() >= widen.getType().getElementTypeBitWidth() ||
      FloatAttr::get(type, *bound).getValueAsDouble() != *bound)
    return failure();
  Value narrow = createScalar(rewriter, op.getLoc(), type, *bound);
  return replaceWith(rewriter, op,
                     rebuild(rewriter, op, {widen.getInput(), narrow}));
}

static LogicalResult pushNegation(NotOp op, PatternRewriter &rewriter) {
  auto compare = op.getInput().getDefiningOp<CompareOp>();
  if (!compare || (compare.getPredicate() != Predicate::Eq &&
                   compare.getPredicate() != Predicate::Ne))
    return failure();
  Predicate opposite =
      compare.getPredicate() == Predicate::Eq ? Predicate::Ne : Predicate::Eq;
  return replaceWith(rewriter, op,
                     CompareOp::create(rewriter, op.getLoc(), opposite,
                                       compare.getLhs(), compare.getRhs()));
}

static LogicalResult selectOnPositive(SelectOp op, PatternRewriter &rewriter) {
  auto negation = op.getCondition().getDefiningOp<NotOp>();
  if (!negation)
    return failure();
  return replaceWith(rewriter, op,
                     SelectOp::create(rewriter, op.getLoc(),
                                      negation.getInput(), op.getOnFalse(),
                                      op.getOnTrue()));
}

/// `x < c ? c : x` keeps NaN, as a clamp does. `x > c ? x : c` does not.
static LogicalResult selectToClamp(SelectOp op, PatternRewriter &rewriter) {
  auto compare = op.getCondition().getDefiningOp<CompareOp>();
  std::optional<double> bound = getScalar(op.getOnTrue());
  if (!compare || !bound || compare.getLhs() != op.getOnFalse() ||
      getScalar(compare.getRhs()) != bound)
    return failure();
  Value x = op.getOnFalse();
  switch (compare.getPredicate()) {
  case Predicate::Lt:
  case Predicate::Le:
    return replaceWith(
        rewriter, op,
        ClampOp::create(rewriter, op.getLoc(), x, *bound, kInfinity));
  case Predicate::Gt:
  case Predicate::Ge:
    return replaceWith(
        rewriter, op,
        ClampOp::create(rewriter, op.getLoc(), x, -kInfinity, *bound));
  default:
    return failure();
  }
}

static LogicalResult activationToPrimitive(ActivationOp op,
                                           PatternRewriter &rewriter) {
  ActivationAttr function = op.getFunction();
  Location loc = op.getLoc();
  Value x = op.getInput();
  switch (function.getKind()) {
  case ActivationKind::Relu:
    return replaceWith(rewriter, op, ClampOp::create(rewriter, loc, x));
  case ActivationKind::Sigmoid:
    return replaceWith(rewriter, op, SigmoidOp::create(rewriter, loc, x));
  case ActivationKind::Tanh:
    return replaceWith(rewriter, op, TanhOp::create(rewriter, loc, x));
  default:
    return failure();
  }
}

void qfuse::populateArithmeticPatterns(RewritePatternSet &patterns) {
  // These come before every fusion, so that the fusions see the normal form.
  PatternBenefit benefit = 15;
  patterns.add(orderOperands<AddOp>, benefit);
  patterns.add(orderOperands<MulOp>, benefit);
  patterns.add(orderOperands<MaxOp>, benefit);
  patterns.add(orderOperands<MinOp>, benefit);
  patterns.add(removeZero<AddOp>, benefit);
  patterns.add(removeZero<SubOp>, benefit);
  populateElementwiseIdentityPatterns(patterns, benefit);
  patterns.add(squareByMul, benefit);
  patterns.add(squareWithoutAbs, benefit);
  patterns.add(erfcWithoutWidening, benefit);
  patterns.add(halveByMul, benefit);
  patterns.add(sigmoidInPieces, benefit);
  patterns.add(addErf, benefit);
  patterns.add(boundToClamp<MaxOp>, benefit);
  patterns.add(boundToClamp<MinOp>, benefit);
  patterns.add(composeClamps, benefit);
  patterns.add(orderComparison, benefit);
  patterns.add(narrowComparison, benefit);
  patterns.add(pushNegation, benefit);
  patterns.add(selectOnPositive, benefit);
  patterns.add(selectToClamp, benefit);
  patterns.add(activationToPrimitive, benefit);
}
