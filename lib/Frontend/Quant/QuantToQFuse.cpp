//===- QuantToQFuse.cpp - Raises the quant dialect's casts ----------------===//

#include "Frontend/Builder/Rewriting.h"
#include "qfuse/Conversion/Raising.h"

#include "mlir/Dialect/Quant/IR/Quant.h"
#include "mlir/Dialect/Quant/IR/QuantTypes.h"

using namespace mlir;
using namespace mlir::qfuse;
using namespace mlir::qfuse::raising;

namespace {
/// The scales and zero points of a uniform type, per tensor or per axis.
struct Uniform {
  static std::optional<Uniform> get(Value tensor) {
    Type element = getElementTypeOrSelf(tensor);
    if (auto type = dyn_cast<quant::UniformQuantizedType>(element))
      return Uniform{
          type, {type.getScale()}, {static_cast<double>(type.getZeroPoint())}};
    if (auto type = dyn_cast<quant::UniformQuantizedPerAxisType>(element))
      return Uniform{type, SmallVector<double>(type.getScales()),
                     SmallVector<double>(type.getZeroPoints()),
                     type.getQuantizedDimension()};
    return std::nullopt;
  }

  Type getStorage() const {
    return IntegerType::get(
        type.getContext(), type.getStorageTypeIntegralWidth(),
        type.isSigned() ? IntegerType::Signless : IntegerType::Unsigned);
  }

  Value build(TensorBuilder &b, ArrayRef<double> values, Type element) const {
    SmallVector<int64_t> shape(axis.has_value(), values.size());
    return b.constant(
        makeConstant(RankedTensorType::get(shape, element), values));
  }

  quant::QuantizedType type;
  SmallVector<double> scales, zeroPoints;
  std::optional<int64_t> axis = std::nullopt;
};
} // namespace

/// Rounds as `--lower-quant-ops` does: toward zero, after adding the zero
/// point. Where that pass overflows, this saturates.
static Value raiseQuantize(TensorBuilder &b, quant::QuantizeCastOp op) {
  std::optional<Uniform> uniform = Uniform::get(op);
  if (!uniform)
    return {};
  Value x = b.read(op.getInput());
  Type real = getElementTypeOrSelf(x), storage = uniform->getStorage();
  auto parameter = [&](ArrayRef<double> values) {
    return b.alongAxis(uniform->build(b, values, real),
                       uniform->axis.value_or(0), getRank(x));
  };
  x = b.div(x, parameter(uniform->scales));
  if (llvm::any_of(uniform->zeroPoints, [](double zero) { return zero != 0; }))
    x = b.add(x, parameter(uniform->zeroPoints));
  if (storage.isInteger(8)) {
    // Whole numbers pass through a quantize unrounded, and fusions look for
    // one.
    x = b.cast(b.cast(x, b.getI32Type()), real);
    Value one = b.scalar(real, 1);
    x = b.make<QuantizeOp>(x, one, b.scalar(storage, 0));
  }
  return b.clamp(b.cast(x, storage), uniform->type.getStorageTypeMin(),
                 uniform->type.getStorageTypeMax());
}

static Value raiseDequantize(TensorBuilder &b, quant::DequantizeCastOp op) {
  std::optional<Uniform> uniform = Uniform::get(op.getInput());
  if (!uniform)
    return {};
  Type storage = uniform->getStorage();
  if (llvm::any_of(uniform->zeroPoints, [&](double zero) {
        return zero < getLowest(storage) || zero > getHighest(storage);
      }))
    return {};
  Value x = b.read(op.getInput());
  Value scale = uniform->build(b, uniform->scales, getElementTypeOrSelf(op));
  return b.make<DequantizeOp>(x, scale,
                              uniform->build(b, uniform->zeroPoints, storage),
                              uniform->axis.value_or(0));
}

/// Raised ops hand quantized values over as casts from their storage.
static Value cancelStorageCasts(TensorBuilder &, quant::StorageCastOp op) {
  auto inner = op.getInput().getDefiningOp<quant::StorageCastOp>();
  if (!inner || !getElementTypeOrSelf(op).isInteger())
    return {};
  return inner.getInput();
}

void qfuse::populateQuantToQFusePatterns(RewritePatternSet &patterns) {
  addPattern<quant::QuantizeCastOp>(patterns, raiseQuantize);
  addPattern<quant::DequantizeCastOp>(patterns, raiseDequantize);
  addPattern<quant::StorageCastOp>(patterns, cancelStorageCasts);
}
