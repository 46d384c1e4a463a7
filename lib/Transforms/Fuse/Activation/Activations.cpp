//===- Activations.cpp - Guards of GELU and the gated activations ---------===//

#include "Transforms/Normalize/Matchers.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "qfuse/Dialect/QFuse/IR/Constants.h"
#include "qfuse/Dialect/QFuse/Transforms/Guards.h"
#include "llvm/Support/MathExtras.h"

#include <array>
#include <cmath>

using namespace mlir;
using namespace mlir::qfuse;

/// The coefficients of 1, x, x² and x³.
using Cubic = std::array<double, 4>;

static std::optional<Cubic> multiply(const Cubic &lhs, const Cubic &rhs) {
  Cubic product = {};
  for (size_t i = 0; i < lhs.size(); ++i) {
    for (size_t j = 0; j < rhs.size(); ++j) {
      if (i + j < product.size())
        product[i + j] += lhs[i] * rhs[j];
      else if (lhs[i] * rhs[j] != 0)
        return std::nullopt;
    }
  }
  return product;
}

/// `value` as a polynomial of `x` with scalar constants.
static std::optional<Cubic> getCubic(Value value, Value x, int depth = 6) {
  if (value == x)
    return Cubic{0, 1};
  if (std::optional<double> number = getUniformValue(value))
    return getRank(value) == 0 ? std::optional(Cubic{*number}) : std::nullopt;
  Operation *op = value.getDefiningOp();
  if (depth == 0 || !isa_and_nonnull<AddOp, MulOp, DivOp, NegOp, PowOp>(op))
    return std::nullopt;
  std::optional<Cubic> lhs = getCubic(op->getOperand(0), x, depth - 1);
  if (isa<NegOp>(op))
    return lhs ? multiply(*lhs, Cubic{-1}) : lhs;
  std::optional<Cubic> rhs = getCubic(op->getOperand(1), x, depth - 1);
  if (!lhs || !rhs)
    return std::nullopt;
  if (isa<MulOp>(op))
    return multiply(*lhs, *rhs);
  if (isa<AddOp>(op)) {
    for (auto [sum, term] : llvm::zip(*lhs, *rhs))
      sum += term;
    return lhs;
  }
  if (*rhs != Cubic{(*rhs)[0]})
    return std::nullopt;
  if (isa<DivOp>(op))
    return multiply(*lhs, Cubic{1 / (*rhs)[0]});
  std::optional<Cubic> square = multiply(*lhs, *lhs);
  return (*rhs)[0] == 3 && square ? multiply(*square, *lhs) : std::nullopt;
}

static bool isPolynomialOf(Value value, Value x) {
  return getCubic(value, x).has_value();
}

static Verdict isGeluArgument(Value argument, Value x, ActivationKind kind,
                              double sign = 1) {
  double slope = std::sqrt(2 * llvm::numbers::inv_pi);
  Cubic wanted = kind == ActivationKind::Gelu
                     ? Cubic{0, llvm::numbers::inv_sqrt2}
                     : Cubic{0, slope, 0, slope * 0.044715};
  Cubic found = *getCubic(argument, x);
  // Six digits, or two roundings of a narrower type.
  int bits = cast<FloatType>(getElementTypeOrSelf(x)).getFPMantissaWidth();
  double tolerance = std::max(4e-6, std::ldexp(2.0, -bits));
  for (auto [power, got, want] : llvm::enumerate(found, wanted))
    if (!(std::abs(got - sign * want) <= tolerance * want))
      return Verdict::refuse(
          "the gate's argument has {0:f6}·x^{1}, where GELU has {2:f6}·x^{1}",
          got, power, sign * want);
  return Verdict::accept();
}

static bool isKind(ActivationAttr function, ActivationKind kind) {
  return function.getKind() == kind;
}

static bool isRelu6(ClampOp clamp) {
  return clamp.getLow() == 0 && clamp.getHigh() == 6;
}

static ActivationAttr getHardSwish(ActivationAttr gate) {
  return ActivationAttr::get(gate.getContext(), ActivationKind::HardSwish,
                             gate.getAlpha(), gate.getBeta());
}

namespace {
namespace gelu {
#include "Transforms/Fuse/Activation/Gelu.inc"
} // namespace gelu
namespace activation {
#include "Transforms/Fuse/Activation/Activation.inc"
} // namespace activation
} // namespace

namespace mlir::qfuse {
void addActivations(std::vector<Fusion> &fusions) {
  fusions.push_back({"gelu", Phase::Pieces, gelu::populateWithGenerated});
  fusions.push_back(
      {"activation", Phase::Pieces, activation::populateWithGenerated});
}
} // namespace mlir::qfuse
