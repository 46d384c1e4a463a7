//===- Decompositions.cpp - What each fused op means ----------------------===//

#include "qfuse/Dialect/QFuse/IR/Decompositions.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "qfuse/Dialect/QFuse/IR/Builders.h"
#include "qfuse/Dialect/QFuse/IR/Custom/CustomOps.h"
#include "qfuse/Dialect/QFuse/IR/Moments/MomentOps.h"
#include "qfuse/Dialect/QFuse/IR/QFuseOps.h"
#include "llvm/Support/MathExtras.h"

#include <cmath>

using namespace mlir;
using namespace mlir::qfuse;

namespace {

/// Builds formulas on floats. Those on 16-bit floats are computed in f32 and
/// rounded once, as the kernels do.
struct Formula {
  Formula(OpBuilder &builder, Location loc, Value like)
      : builder(builder), loc(loc), stored(getElementTypeOrSelf(like)),
        computed(stored.isF64() ? stored : builder.getF32Type()) {}

  template <typename Op, typename... Args>
  Value make(Args... args) {
    return Op::create(builder, loc, args...);
  }
  Value number(double value) {
    return createScalar(builder, loc, computed, value);
  }
  Value add(Value lhs, Value rhs) { return make<AddOp>(lhs, rhs); }
  Value mul(Value lhs, Value rhs) { return make<MulOp>(lhs, rhs); }
  Value reduce(ReduceKind kind, Value input, int64_t axis) {
    return make<ReduceOp>(kind, input, ArrayRef(axis));
  }
  Value widen(Value input) { return createCast(builder, loc, input, computed); }
  Value narrow(Value input) { return createCast(builder, loc, input, stored); }

  OpBuilder &builder;
  Location loc;
  Type stored, computed;
};

} // namespace

static Value buildActivation(Formula &f, Value x, ActivationAttr activation) {
  double alpha = activation.getAlpha(), beta = activation.getBeta();
  // Halving first keeps the product finite for the largest x.
  auto halfGate = [&](Value gate) {
    Value half = f.mul(x, f.number(0.5));
    return f.mul(half, f.add(gate, f.number(1)));
  };
  auto hardSigmoid = [&] {
    return f.make<ClampOp>(f.add(f.mul(x, f.number(alpha)), f.number(beta)),
                           0.0, 1.0);
  };
  switch (activation.getKind()) {
  case ActivationKind::Relu:
    return f.make<ClampOp>(x, 0.0, std::numeric_limits<double>::infinity());
  case ActivationKind::Clamp:
    return alpha <= beta ? f.make<ClampOp>(x, alpha, beta)
                         : f.make<MinOp>(f.make<MaxOp>(x, f.number(alpha)),
                                         f.number(beta));
  case ActivationKind::LeakyRelu:
    return f.make<SelectOp>(f.make<CompareOp>(Predicate::Ge, x, f.number(0)), x,
                            f.mul(x, f.number(alpha)));
  case ActivationKind::Gelu:
    return halfGate(
        f.make<ErfOp>(f.mul(x, f.number(llvm::numbers::inv_sqrt2))));
  case ActivationKind::GeluTanh: {
    Value cubic = f.add(x, f.mul(f.mul(f.mul(x, x), x), f.number(0.044715)));
    return halfGate(f.make<TanhOp>(
        f.mul(cubic, f.number(std::sqrt(2 * llvm::numbers::inv_pi)))));
  }
  case ActivationKind::Sigmoid:
    return f.make<SigmoidOp>(x);
  case ActivationKind::Tanh:
    return f.make<TanhOp>(x);
  case ActivationKind::Silu:
    return f.mul(x, f.make<SigmoidOp>(x));
  case ActivationKind::HardSigmoid:
    return hardSigmoid();
  case ActivationKind::HardSwish:
    return f.mul(x, hardSigmoid());
  }
  llvm_unreachable("unknown activation");
}

Value ActivationOp::decompose(OpBuilder &builder) {
  Formula f(builder, getLoc(), getInput());
  return f.narrow(buildActivation(f, f.widen(getInput()), getFunction()));
}

Value BatchNormOp::expand(OpBuilder &builder) {
  Formula f(builder, getLoc(), getInput());
  auto along = [&](Value vector) {
    return alongAxis(builder, getLoc(), vector, getAxis(), getRank(getInput()));
  };
  Value deviation =
      f.make<SqrtOp>(f.add(f.widen(getVariance()), f.number(getEpsilon())));
  Value factor = along(f.make<DivOp>(f.widen(getScale()), deviation));
  Value mean = along(f.widen(getMean()));
  Value scaled = f.mul(f.make<SubOp>(f.widen(getInput()), mean), factor);
  return f.narrow(f.add(scaled, along(f.widen(getBias()))));
}

Value SoftmaxOp::expand(OpBuilder &builder) {
  Formula f(builder, getLoc(), getInput());
  Value x = f.widen(getInput());
  Value exponentials =
      f.make<ExpOp>(f.make<SubOp>(x, f.reduce(ReduceKind::Max, x, getAxis())));
  return f.narrow(f.make<DivOp>(
      exponentials, f.reduce(ReduceKind::Sum, exponentials, getAxis())));
}

/// Divides `x` by its deviation, and applies the scale and the bias of `op`.
template <typename Op>
static Value finishNorm(Formula &f, Op op, Value x, Value variance) {
  auto asRow = [&](Value vector) {
    return raiseRank(f.builder, f.loc, f.widen(vector), getRank(x));
  };
  x = f.make<DivOp>(x,
                    f.make<SqrtOp>(f.add(variance, f.number(op.getEpsilon()))));
  if (op.getScale())
    x = f.mul(x, asRow(op.getScale()));
  if (op.getBias())
    x = f.add(x, asRow(op.getBias()));
  return f.narrow(x);
}

Value LayerNormOp::decompose(OpBuilder &builder) {
  Formula f(builder, getLoc(), getInput());
  int64_t last = getRank(getInput()) - 1;
  Value x = f.widen(getInput());
  if (!getRms())
    x = f.make<SubOp>(x, f.reduce(ReduceKind::Mean, x, last));
  return finishNorm(f, *this, x, f.reduce(ReduceKind::Mean, f.mul(x, x), last));
}

Value MomentNormOp::decompose(OpBuilder &builder) {
  Formula f(builder, getLoc(), getInput());
  int64_t last = getRank(getInput()) - 1;
  Value x = f.widen(getInput());
  Value mean = f.reduce(ReduceKind::Mean, x, last);
  Value squares = f.reduce(ReduceKind::Mean, f.mul(x, x), last);
  Value variance = f.make<SubOp>(squares, f.mul(mean, mean));
  if (getClamped())
    variance = f.make<ClampOp>(variance);
  return finishNorm(f, *this, f.make<SubOp>(x, mean), variance);
}

Value BNReluOp::decompose(OpBuilder &builder) {
  Value normalized = BatchNormOp::create(
      builder, getLoc(), getInput(), getScale(), getBias(), getMean(),
      getVariance(), getAxisAttr(), getEpsilonAttr());
  return ClampOp::create(builder, getLoc(), normalized);
}

Value QuantizeTransposeOp::decompose(OpBuilder &builder) {
  Value quantized = QuantizeOp::create(builder, getLoc(), getInput(),
                                       getScale(), getZeroPoint(), getAxis());
  return TransposeOp::create(builder, getLoc(), quantized, getPermutation());
}

Value TransposeDequantizeOp::decompose(OpBuilder &builder) {
  Value real = DequantizeOp::create(builder, getLoc(), getInput(), getScale(),
                                    getZeroPoint(), getAxis());
  return TransposeOp::create(builder, getLoc(), real, getPermutation());
}

Value qfuse::buildEpilogue(OpBuilder &builder, Location loc, Value product,
                           Value bias, Value residual,
                           ActivationAttr activation) {
  if (bias)
    product = AddOp::create(builder, loc, product,
                            raiseRank(builder, loc, bias, getRank(product)));
  if (residual)
    product = AddOp::create(builder, loc, product, residual);
  if (activation)
    product = ActivationOp::create(builder, loc, product, activation);
  return product;
}

/// The epilogue of `op` on its widened `product`.
template <typename Op>
static Value finishProduct(Formula &f, Op op, Value product) {
  auto widen = [&](Value term) { return term ? f.widen(term) : term; };
  Value bias = widen(op.getBias()), residual = widen(op.getResidual());
  return f.narrow(buildEpilogue(f.builder, f.loc, product, bias, residual,
                                op.getActivationAttr()));
}

Value FusedMatMulOp::decompose(OpBuilder &builder) {
  Formula f(builder, getLoc(), getLhs());
  Value lhs = f.widen(getLhs()), rhs = f.widen(getRhs());
  return finishProduct(f, *this, f.make<MatMulOp>(lhs, rhs));
}

Value FusedConvOp::decompose(OpBuilder &builder) {
  Formula f(builder, getLoc(), getInput());
  Value input = f.widen(getInput()), weights = f.widen(getWeights());
  Value product = f.make<ConvOp>(input, weights, getStrides(), getDilations(),
                                 getPadding(), getGroups());
  return finishProduct(f, *this, product);
}

static Value applyStep(OpBuilder &builder, Location loc, Value scores,
                       ScoreStepAttr step, Value operand) {
  switch (step.getKind()) {
  case ScoreStepKind::Scale:
    return MulOp::create(builder, loc, scores, operand);
  case ScoreStepKind::Add:
    return AddOp::create(builder, loc, scores, operand);
  case ScoreStepKind::Tanh:
    return MulOp::create(builder, loc, TanhOp::create(builder, loc, scores),
                         operand);
  case ScoreStepKind::Round: {
    Value zero = createScalar(builder, loc, builder.getIntegerType(8, false),
                              -step.getFill());
    Value rounded = QuantizeOp::create(builder, loc, scores, operand, zero);
    return DequantizeOp::create(builder, loc, rounded, operand, zero);
  }
  case ScoreStepKind::Causal: {
    int64_t rank = getRank(scores);
    SmallVector<OpFoldResult> extents(rank - 2, builder.getIndexAttr(1));
    for (int64_t axis : {rank - 2, rank - 1})
      extents.push_back(tensor::getMixedSize(builder, loc, scores, axis));
    operand = CausalMaskOp::create(builder, loc, operand, extents);
    break;
  }
  case ScoreStepKind::Keep:
    operand = createCast(builder, loc, operand, builder.getI1Type());
    break;
  }
  Value fill =
      createScalar(builder, loc, getElementTypeOrSelf(scores), step.getFill());
  return SelectOp::create(builder, loc, operand, scores, fill);
}

Value qfuse::buildSoftmaxByLogSumExp(OpBuilder &builder, Location loc, Value x,
                                     int64_t axis) {
  Formula f(builder, loc, x);
  Value largest = f.reduce(ReduceKind::Max, x, axis);
  Value sum =
      f.reduce(ReduceKind::Sum, f.make<ExpOp>(f.make<SubOp>(x, largest)), axis);
  Value logarithm = MapOp::create(
      builder, loc, sum, getElementTypeOrSelf(sum),
      [](OpBuilder &inner, Location loc, ValueRange scalars) -> Value {
        return math::LogOp::create(inner, loc, scalars[0]);
      });
  return f.make<ExpOp>(f.make<SubOp>(x, f.make<AddOp>(logarithm, largest)));
}

Value qfuse::buildMaskedSoftmax(OpBuilder &builder, Location loc, Value scores,
                                ValueRange stepOperands, ArrayAttr steps,
                                bool nanToZero, bool maskedToZero,
                                bool byLogSumExp, int64_t axis) {
  Formula f(builder, loc, scores);
  scores = f.widen(scores);
  for (auto [step, operand] :
       llvm::zip_equal(steps.getAsRange<ScoreStepAttr>(), stepOperands))
    scores = applyStep(
        builder, loc, scores, step,
        getElementTypeOrSelf(operand).isFloat() ? f.widen(operand) : operand);
  Value result = byLogSumExp
                     ? buildSoftmaxByLogSumExp(builder, loc, scores, axis)
                     : f.make<SoftmaxOp>(scores, axis);
  if (nanToZero) {
    Value zero = f.number(0);
    result = f.make<SelectOp>(f.make<IsNaNOp>(result), zero, result);
  }
  if (maskedToZero) {
    Value masked =
        f.make<CompareOp>(Predicate::Eq, scores,
                          f.number(-std::numeric_limits<double>::infinity()));
    Value zero = f.number(0);
    result =
        f.make<SelectOp>(f.reduce(ReduceKind::Min, masked, axis), zero, result);
  }
  return f.narrow(result);
}

Value MaskedSoftmaxOp::decompose(OpBuilder &builder) {
  return buildMaskedSoftmax(builder, *this, getInput(), getAxis());
}

Value qfuse::repeatHeads(OpBuilder &builder, Location loc, Value query,
                         Value keyOrValue) {
  int64_t group = getHeadGroupSize(query, keyOrValue);
  if (group == 1)
    return keyOrValue;
  int64_t heads = getRank(query) - 3;
  SmallVector<OpFoldResult> merged =
      tensor::getMixedSizes(builder, loc, keyOrValue);
  SmallVector<OpFoldResult> split = merged;
  split.insert(split.begin() + heads + 1, builder.getIndexAttr(1));
  Value result = ReshapeOp::create(builder, loc, keyOrValue, split);
  split[heads + 1] = builder.getIndexAttr(group);
  result = BroadcastOp::create(builder, loc, result, split);
  merged[heads] = builder.getIndexAttr(getTensorType(query).getDimSize(heads));
  return ReshapeOp::create(builder, loc, result, merged);
}

SmallVector<int64_t> qfuse::swapLastAxes(int64_t rank) {
  SmallVector<int64_t> permutation = llvm::to_vector(llvm::seq(rank));
  std::swap(permutation[rank - 2], permutation[rank - 1]);
  return permutation;
}

Value AttentionOp::decompose(OpBuilder &builder) {
  Formula f(builder, getLoc(), getQuery());
  auto shared = [&](Value operand) {
    return repeatHeads(builder, getLoc(), getQuery(), f.widen(operand));
  };
  int64_t rank = getRank(getQuery());
  Value key = f.make<TransposeOp>(shared(getKey()), swapLastAxes(rank));
  Value probabilities = buildMaskedSoftmax(
      builder, *this, f.make<MatMulOp>(f.widen(getQuery()), key), rank - 1);
  return f.narrow(f.make<MatMulOp>(probabilities, shared(getValue())));
}

Value CustomOp::decompose(OpBuilder &builder) {
  IRMapping mapping;
  for (auto [argument, input] :
       llvm::zip_equal(getBody()->getArguments(), getInputs()))
    mapping.map(argument,
                createTypeCast(builder, getLoc(), input, argument.getType()));
  for (Operation &op : getBody()->without_terminator())
    builder.clone(op, mapping);
  return mapping.lookup(getBody()->back().getOperand(0));
}
