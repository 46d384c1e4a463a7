//===- Formulas.cpp - Functions as arithmetic that vectorizes -------------===//
//
// The polynomials are minimax fits of the relative error, with the highest
// power first. No formula relies on a fused multiply-add.
//
//===----------------------------------------------------------------------===//

#include "Formulas.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

using namespace mlir;
using llvm::numbers::pi;

namespace {

/// Builds arithmetic on scalars or vectors of one shape.
class Formula {
public:
  explicit Formula(Operation *op)
      : b(op->getLoc(), op), op(op), real(shaped(b.getF32Type())),
        word(shaped(b.getI32Type())) {}

  Value build();

private:
  /// A value, or a number that stands for a constant.
  struct Term {
    Term(Value value) : value(value) {}
    Term(double number) : number(number) {}
    Value value;
    double number = 0;
  };

  Type shaped(Type element) {
    auto vector = dyn_cast<VectorType>(op->getResult(0).getType());
    return vector ? vector.clone(element) : element;
  }
  Value get(Term term) {
    return term.value ? term.value
                      : createScalarOrSplatConstant(
                            b, b.getLoc(), real, APFloat(float(term.number)));
  }
  template <typename Op, typename... Terms>
  Value make(Terms... terms) {
    SmallVector<Value> operands{get(terms)...};
    return Op::create(b, operands.back().getType(), operands);
  }
  Value add(Term x, Term y) { return make<arith::AddFOp>(x, y); }
  Value sub(Term x, Term y) { return make<arith::SubFOp>(x, y); }
  Value mul(Term x, Term y) { return make<arith::MulFOp>(x, y); }
  Value div(Term x, Term y) { return make<arith::DivFOp>(x, y); }
  Value fma(Term x, Term y, Term z) { return make<LLVM::FMulAddOp>(x, y, z); }
  Value abs(Value x) { return make<math::AbsFOp>(x); }
  Value sqrt(Value x) { return make<math::SqrtOp>(x); }
  Value withSignOf(Value x, Value size) {
    return make<math::CopySignOp>(size, x);
  }
  Value less(Term x, Term y) {
    return arith::CmpFOp::create(b, arith::CmpFPredicate::OLT, get(x), get(y));
  }
  Value select(Value condition, Term x, Term y) {
    return make<arith::SelectOp>(condition, x, y);
  }
  /// NaN stays NaN.
  Value clamp(Value x, double low, double high) {
    x = select(less(x, low), low, x);
    return select(less(high, x), high, x);
  }
  Value toBits(Value x) { return arith::BitcastOp::create(b, word, x); }
  Value toReal(Value bits) { return arith::BitcastOp::create(b, real, bits); }
  template <typename Op>
  Value shift(Value bits, int64_t count) {
    return make<Op>(bits,
                    createScalarOrSplatConstant(b, b.getLoc(), word, count));
  }
  Value powerOfTwo(Value biased) {
    return toReal(shift<arith::ShLIOp>(biased, 23));
  }

  Value polynomial(Value x, ArrayRef<double> coefficients);
  /// x + x³ · polynomial(x²).
  Value odd(Value x, ArrayRef<double> coefficients);
  Value orLibrary(Value fast, Value isBeyond, ValueRange operands);

  std::pair<Value, Value> reduceByLog2(Value x, int bias);
  Value exp(Value x, int exponent = 0);
  Value expm1(Value x);
  Value sinh(Value x);
  Value cosh(Value x);
  Value saturating(Value x, double bound, ArrayRef<double> above,
                   ArrayRef<double> below);
  Value tanh(Value x);
  Value erf(Value x);
  Value sine(Value x, bool isCosine);
  Value periodic(Value x, Value fast);
  Value arcsine(Value x, bool isCosine);
  Value atan(Value x);
  Value logOfSum(Value x, Value lessOne);
  Value remainder(Value x, Value y);

  ImplicitLocOpBuilder b;
  Operation *op;
  Type real, word;
};

} // namespace

/// Adding this rounds a magnitude below 2²² to an integer, which is then in the
/// low bits.
static constexpr double kRounder = 0x1.8p23;

Value Formula::polynomial(Value x, ArrayRef<double> coefficients) {
  Value sum = get(coefficients.front());
  for (double coefficient : coefficients.drop_front())
    sum = fma(sum, x, coefficient);
  return sum;
}

Value Formula::odd(Value x, ArrayRef<double> coefficients) {
  Value square = mul(x, x), cube = mul(square, x);
  return fma(cube, polynomial(square, coefficients), x);
}

/// Calls libm after all for the elements that are beyond a formula's range.
Value Formula::orLibrary(Value fast, Value isBeyond, ValueRange operands) {
  Value any = isBeyond;
  if (isa<VectorType>(real))
    any = vector::ReductionOp::create(b, vector::CombiningKind::OR, isBeyond);
  OpBuilder::InsertionGuard guard(b);
  auto choice = scf::IfOp::create(b, real, any, /*withElseRegion=*/true);
  b.setInsertionPointToStart(choice.elseBlock());
  scf::YieldOp::create(b, fast);
  b.setInsertionPointToStart(choice.thenBlock());
  Operation *call = b.clone(*op);
  call->setOperands(operands);
  call->getResult(0).setType(real);
  scf::YieldOp::create(b, select(isBeyond, call->getResult(0), fast));
  return choice.getResult(0);
}

/// For x = k · ln 2 + r, gives r and a word whose low bits are k + `bias`.
std::pair<Value, Value> Formula::reduceByLog2(Value x, int bias) {
  // This has so few bits that its product with k is exact.
  constexpr double kHead = 355.0 / 512;
  Value rounded = fma(x, llvm::numbers::log2e, kRounder + bias);
  Value k = sub(rounded, kRounder + bias);
  Value r = fma(k, kHead - llvm::numbers::ln2, fma(k, -kHead, x));
  return {r, toBits(rounded)};
}

/// eˣ · 2^exponent. The power of two comes as two factors, so that the result
/// may be subnormal or infinite.
Value Formula::exp(Value x, int exponent) {
  auto [r, both] = reduceByLog2(clamp(x, -104, 90), 2 * 127 + exponent);
  Value half = shift<arith::ShRUIOp>(both, 1);
  Value power = polynomial(
      r, {0.0083125094, 0.0418902747, 0.166671157, 0.499992311, 1, 1});
  power = mul(power, powerOfTwo(half));
  return mul(power, powerOfTwo(make<arith::SubIOp>(both, half)));
}

Value Formula::expm1(Value x) {
  // Half of 2ᵏ is finite wherever the result is.
  auto [r, biased] = reduceByLog2(clamp(x, -18, 89), 127 - 1);
  Value half = powerOfTwo(biased), square = mul(r, r);
  Value rest = polynomial(
      r, {0.00138825155, 0.00836653821, 0.0416672006, 0.166665435, 0.49999997});
  rest = fma(square, rest, r);
  Value far = mul(fma(half, rest, sub(half, 0.5)), 2);
  return select(less(abs(x), 0.25), rest, far);
}

Value Formula::sinh(Value x) {
  Value size = abs(x), half = exp(size, -1);
  Value far = withSignOf(x, sub(half, div(0.25, half)));
  Value near = odd(x, {1.0 / 362880, 1.0 / 5040, 1.0 / 120, 1.0 / 6});
  return select(less(size, 1), near, far);
}

Value Formula::cosh(Value x) {
  Value half = exp(abs(x), -1);
  return add(half, div(0.25, half));
}

/// x · above(x²) / below(x²), for a function that goes from -1 to 1. The
/// quotient reaches 1 at `bound`, so larger arguments give just that.
Value Formula::saturating(Value x, double bound, ArrayRef<double> above,
                          ArrayRef<double> below) {
  x = clamp(x, -bound, bound);
  Value square = mul(x, x), dividend = mul(polynomial(square, above), x);
  return clamp(div(dividend, polynomial(square, below)), -1, 1);
}

Value Formula::tanh(Value x) {
  return saturating(
      x, 9.5, {1.34196325e-08, 2.06611276e-05, 0.00349898799, 0.133839726, 1},
      {7.804652e-07, 0.000329102506, 0.0258901753, 0.467172951, 1});
}

Value Formula::erf(Value x) {
  return saturating(
      x, 3.95,
      {2.02590991e-06, 0.000284687325, 0.00380814658, 0.0528753996, 0.191549972,
       1.12837911},
      {3.78318e-05, 0.00117072195, 0.0150550604, 0.114559487, 0.503089428, 1});
}

/// Subtracts the nearest zero of the function from x, which is below 2¹⁵.
Value Formula::sine(Value x, bool isCosine) {
  constexpr double kTurn = llvm::numbers::inv_pi;
  Value rounded =
      isCosine ? add(fma(x, kTurn, 0.5), kRounder) : fma(x, kTurn, kRounder);
  Value zero = sub(rounded, kRounder);
  if (isCosine)
    zero = sub(zero, 0.5);
  // π comes in pieces of 9 bits, whose products with 15 bits are exact.
  double rest = pi;
  for (double unit : {0x1p-7, 0x1p-17, 0x1p-26, 0x1p-36}) {
    double piece = std::round(rest / unit) * unit;
    x = fma(zero, -piece, x);
    rest -= piece;
  }
  constexpr double kPiBeyondDouble = 1.2246467991473532e-16;
  x = fma(zero, -(rest + kPiBeyondDouble), x);
  Value sign = shift<arith::ShLIOp>(toBits(rounded), 31);
  return odd(toReal(make<arith::XOrIOp>(toBits(x), sign)),
             {2.60402339e-06, -0.00019808847, 0.00833305623, -0.166666597});
}

Value Formula::periodic(Value x, Value fast) {
  return orLibrary(fast, less(0x1p15, abs(x)), x);
}

Value Formula::arcsine(Value x, bool isCosine) {
  // Near 1 it takes the half angle, whose sine is small.
  Value size = abs(x), isFar = less(0.5, size);
  Value angle = odd(
      select(isFar, sqrt(fma(size, -0.5, 0.5)), size),
      {0.0421662852, 0.0241795257, 0.0454703756, 0.0749529749, 0.166667521});
  if (!isCosine)
    return withSignOf(x, select(isFar, fma(angle, -2, pi / 2), angle));
  angle = withSignOf(x, angle);
  Value far = fma(angle, 2, select(less(x, 0), pi, 0));
  return select(isFar, far, sub(pi / 2, angle));
}

Value Formula::atan(Value x) {
  Value size = abs(x), isFar = less(1, size);
  Value angle = odd(select(isFar, div(1, size), size),
                    {0.00292064599, -0.0163677447, 0.0432115644, -0.0755218938,
                     0.106659934, -0.142110527, 0.199937731, -0.333331525});
  return withSignOf(x, select(isFar, sub(pi / 2, angle), angle));
}

/// log(x + sqrt(x² ± 1)), given that sum less 1, which overflows for a large x.
Value Formula::logOfSum(Value x, Value lessOne) {
  Value isHuge = less(0x1p30, x);
  Value log = make<math::Log1pOp>(select(isHuge, x, lessOne));
  return add(log, select(isHuge, llvm::numbers::ln2, 0));
}

/// In f64 every step is exact, if the quotient has at most 24 bits.
Value Formula::remainder(Value x, Value y) {
  Type wide = shaped(b.getF64Type());
  Value dividend = arith::ExtFOp::create(b, wide, x);
  Value divisor = arith::ExtFOp::create(b, wide, y);
  Value quotient = make<math::TruncOp>(div(dividend, divisor));
  Value rest =
      arith::TruncFOp::create(b, real, sub(dividend, mul(quotient, divisor)));
  Value bound = mul(abs(y), 0x1p24);
  bound = select(less(bound, HUGE_VAL), bound, 0);
  Value isBeyond =
      arith::CmpFOp::create(b, arith::CmpFPredicate::UGE, abs(x), bound);
  return orLibrary(withSignOf(x, rest), isBeyond, {x, y});
}

Value Formula::build() {
  Type type = op->getResult(0).getType();
  SmallVector<Value, 2> operands;
  for (Value operand : op->getOperands())
    operands.push_back(type == real ? operand
                                    : arith::ExtFOp::create(b, real, operand));
  Value x = operands[0];
  Value result =
      TypeSwitch<Operation *, Value>(op)
          .Case([&](math::ExpOp) { return exp(x); })
          .Case([&](math::ExpM1Op) { return expm1(x); })
          .Case([&](math::SinhOp) { return sinh(x); })
          .Case([&](math::CoshOp) { return cosh(x); })
          .Case([&](math::TanhOp) { return tanh(x); })
          .Case([&](math::ErfOp) { return erf(x); })
          .Case([&](math::SinOp) { return periodic(x, sine(x, false)); })
          .Case([&](math::CosOp) { return periodic(x, sine(x, true)); })
          .Case([&](math::TanOp) {
            Value sin = sine(x, false);
            return periodic(x, div(sin, sine(x, true)));
          })
          .Case([&](math::AsinOp) { return arcsine(x, false); })
          .Case([&](math::AcosOp) { return arcsine(x, true); })
          .Case([&](math::AtanOp) { return atan(x); })
          .Case([&](math::AsinhOp) {
            Value size = abs(x), root = sqrt(fma(x, x, 1));
            Value lessOne = fma(size, div(size, add(root, 1)), size);
            return withSignOf(x, logOfSum(size, lessOne));
          })
          .Case([&](math::AcoshOp) {
            Value above = sub(x, 1), root = sqrt(mul(above, add(x, 1)));
            Value log = logOfSum(x, add(above, root));
            return select(less(x, 1), NAN, log);
          })
          .Case([&](math::AtanhOp) {
            Value size = abs(x), twice = add(size, size);
            Value log = make<math::Log1pOp>(div(twice, sub(1, size)));
            return withSignOf(x, mul(log, 0.5));
          })
          .Case([&](arith::RemFOp) { return remainder(x, operands[1]); });
  return type == real ? result : arith::TruncFOp::create(b, type, result);
}

void qfuse::expandToFormula(Operation *op) {
  if (!isa<math::ExpOp, math::ExpM1Op, math::SinhOp, math::CoshOp, math::TanhOp,
           math::ErfOp, math::SinOp, math::CosOp, math::TanOp, math::AsinOp,
           math::AcosOp, math::AtanOp, math::AsinhOp, math::AcoshOp,
           math::AtanhOp, arith::RemFOp>(op))
    return;
  Type type = op->getResult(0).getType();
  if (auto vector = dyn_cast<VectorType>(type); vector && vector.getRank() == 1)
    type = vector.getElementType();
  if (!type.isF32() && !type.isF16() && !type.isBF16())
    return;
  op->getResult(0).replaceAllUsesWith(Formula(op).build());
  op->erase();
}
