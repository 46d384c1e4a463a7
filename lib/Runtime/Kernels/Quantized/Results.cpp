//===- Results.cpp - The epilogue of an integer product -------------------===//

#include "Kernels/Quantized/Results.h"

#include <algorithm>
#include <cmath>

namespace qfuse::rt::int8 {

ProductOperands::ProductOperands(Call &call, const Records &records)
    : lhs(call.operand(records[0], "lhs")),
      lhsZeroPoint(call.operand(records[1], "lhs's zero point")),
      rhs(call.operand(records[2], "rhs")),
      rhsZeroPoint(call.operand(records[3], "rhs's zero point")),
      lhsScale(call.optionalOperand(records[4], "lhs's scale")),
      rhsScale(call.optionalOperand(records[5], "rhs's scale")),
      bias(call.optionalOperand(records[6], "bias")),
      residual(call.optionalOperand(records[7], "residual")),
      residualScale(call.optionalOperand(records[8], "the residual's scale")),
      residualZeroPoint(
          call.optionalOperand(records[9], "the residual's zero point")),
      outScale(call.optionalOperand(records[10], "out's scale")),
      outZeroPoint(call.optionalOperand(records[11], "out's zero point")),
      out(call.operand(records[12], "out")) {
  flipOf(lhs, lhsZeroPoint);
  flipOf(rhs, rhsZeroPoint);
  require(!lhsScale == !rhsScale && !outScale == !outZeroPoint &&
              !residualScale == !residualZeroPoint,
          "a scale or a zero point lacks its partner");
  if (!lhsScale) {
    require(!residual && !outScale, "an epilogue on floats needs scales");
    out.requireType({QFUSE_I32});
  } else if (outScale) {
    flipOf(out, outZeroPoint);
  } else {
    out.requireType({QFUSE_F32});
  }
  if (bias)
    bias.requireType({QFUSE_I32, lhsScale ? qfuse_dtype(QFUSE_F32)
                                          : qfuse_dtype(QFUSE_I32)});
  if (residual && residualScale)
    flipOf(residual, residualZeroPoint);
  else if (residual)
    residual.requireType({QFUSE_F32});
  for (const View *scale : {&lhsScale, &rhsScale, &outScale})
    if (*scale)
      scale->requireType({QFUSE_F32});
}

/// The parameter where it lies, if it needs no broadcast.
template <typename T>
static const T *denseOf(Call &call, const View &parameter,
                        const Dims &extents) {
  if (parameter.broadcastTo(extents).isDense() &&
      reinterpret_cast<uintptr_t>(parameter.data) % alignof(T) == 0)
    return parameter.as<T>();
  return expand<T>(call, parameter, extents, [](T value) { return value; });
}

/// Zero points, flipped and multiplied by `sign`.
static int32_t *expandZeros(Call &call, const View &zeroPoint,
                            const Dims &extents, int32_t sign) {
  uint8_t flip = flipOf(zeroPoint);
  return expand<uint8_t>(call, zeroPoint, extents,
                         [=](uint8_t byte) { return (byte ^ flip) * sign; });
}

/// The extents of a parameter with one element for each row of `out`.
static Dims rowsOf(const View &out) {
  Dims extents = out.extents;
  extents[-1] = 1;
  return extents;
}

Results::Results(Call &call, const ProductOperands &operands,
                 const Activation &activation)
    : call(call), out(call, operands.out, Layout::Matrix, operands.out.dtype) {
  Dims columns = {out.view.extents[-1]};
  const View &zeroPoint = operands.lhsZeroPoint;
  if (isScalar(zeroPoint))
    negatedZero = -(*zeroPoint.as<uint8_t>() ^ flipOf(zeroPoint));
  else
    whole.leftZeroPointTerm.rows =
        expandZeros(call, zeroPoint, rowsOf(out.view), -1);
  if (operands.bias.dtype == QFUSE_I32)
    integerBias = denseOf<int32_t>(call, operands.bias, columns);
  else if (operands.bias)
    whole.bias = denseOf<float>(call, operands.bias, columns);

  whole.out = out.view.data;
  whole.outStride = rowStrideOf(out.view);
  whole.outElement = Element::I32;
  whole.activation = activation;
  require(operands.lhsScale || activation.kind == ActivationKind::None,
          "an activation needs scales");
  if (operands.lhsScale)
    bindScales(operands);
  if (operands.residual)
    bindResidual(operands);
  if (operands.lhsScale)
    deferIfScalesAreExtreme(operands);
}

void Results::bindScales(const ProductOperands &operands) {
  Dims columns = {out.view.extents[-1]};
  float factor = 1;
  if (isScalar(operands.lhsScale))
    factor = elementAt<float>(operands.lhsScale, 0);
  else
    whole.rowScales = denseOf<float>(call, operands.lhsScale, rowsOf(out.view));
  whole.scales =
      expand<float>(call, operands.rhsScale, columns,
                    [factor](float scale) { return scale * factor; });
  whole.outElement = Element::F32;
  if (operands.outScale)
    bindQuantization(operands);
}

void Results::bindQuantization(const ProductOperands &operands) {
  View scale = operands.outScale, zeroPoint = operands.outZeroPoint;
  int64_t columns = out.view.extents[-1];
  for (View *parameter : {&scale, &zeroPoint})
    *parameter = parameter->broadcastTo({columns}).withoutRepeats();
  whole.isUniform = isScalar(scale) && isScalar(zeroPoint);
  if (whole.isUniform)
    columns = Output::uniformColumns;
  whole.outElement = Element::Byte;
  whole.outFlip = flipOf(out.view);
  if (!isScalar(zeroPoint) || *zeroPoint.as<uint8_t>() != whole.outFlip)
    whole.outZeros = expandZeros(call, zeroPoint, {columns}, 1);
  const float *scales = whole.outScales =
      denseOf<float>(call, scale, {columns});
  const float *end = scales + (isScalar(scale) ? 1 : columns);
  if (!std::all_of(scales, end, hasUsableReciprocal))
    return;
  whole.outReciprocals = expand<float>(call, scale, {columns},
                                       [](float each) { return 1 / each; });
  // No sum reaches 2^31.
  ActivationKind kind = whole.activation.kind;
  whole.hasSmallQuotients =
      !whole.bias && !whole.rowScales && !operands.residual &&
      (kind == ActivationKind::None || kind == ActivationKind::Relu) &&
      routines().largestMagnitude(whole.scales, out.view.extents[-1]) <
          *std::min_element(scales, end) / 2;
}

void Results::bindResidual(const ProductOperands &operands) {
  View residual = stage(call, operands.residual.broadcastTo(out.view.extents),
                        Layout::Matrix, operands.residual.dtype);
  whole.addend = residual.data;
  whole.addendStride = rowStrideOf(residual);
  whole.addendElement = operands.residualScale ? Element::Byte : Element::F32;
  if (operands.residualScale)
    whole.addendQuantization =
        readQuantization(operands.residualScale, operands.residualZeroPoint);
}

/// The kernels multiply the two scales first. If even their largest product
/// underflows, the sums' digits would be lost; if it overflows, a sum of 0
/// would become NaN.
void Results::deferIfScalesAreExtreme(const ProductOperands &operands) {
  int64_t columns = out.view.extents[-1], rows = out.view.count() / columns;
  auto largestOf = routines().largestMagnitude;
  if (std::isnormal(largestOf(whole.scales, columns) *
                    (whole.rowScales ? largestOf(whole.rowScales, rows) : 1)))
    return;
  deferred = whole;
  deferred->leftZeroPointTerm = {};
  deferred->scales = denseOf<float>(call, operands.rhsScale, {columns});
  deferred->rowScales =
      denseOf<float>(call, operands.lhsScale, rowsOf(out.view));
  Output sums;
  sums.leftZeroPointTerm = whole.leftZeroPointTerm;
  sums.out = call.allocate<int32_t>(out.view.count());
  sums.outStride = columns;
  sums.outElement = Element::I32;
  whole = sums;
}

/// Scales each row's sums in f64, and hands them to the usual epilogue as the
/// bias of sums that are 0.
void Results::finishDeferred() {
  int64_t columns = out.view.extents[-1], rows = out.view.count() / columns;
  auto *noSums = allocateFilled<Word>(call, columns + routines().lanes, 0);
  auto *ones = allocateFilled(call, columns, 1.0F);
  auto *scaled = call.allocate<float>(columns);
  const auto *sums = static_cast<const int32_t *>(whole.out);
  for (int64_t row = 0; row < rows; ++row, sums += columns) {
    Output rest = deferred->from(row, 0);
    for (int64_t c = 0; c < columns; ++c)
      scaled[c] = float(double(sums[c]) * *rest.rowScales * rest.scales[c]) +
                  (rest.bias ? rest.bias[c] : 0);
    rest.rowScales = nullptr;
    rest.scales = ones;
    rest.bias = scaled;
    routines().finishIntegers(rest, noSums, columns, 1, columns);
  }
}

void Results::commit() {
  if (deferred)
    finishDeferred();
  out.commit();
}

Output Results::output(Call &call, const int32_t *columnSums,
                       int64_t count) const {
  auto *offsets = call.allocate<uint32_t>(count);
  for (int64_t index = 0; index < count; ++index)
    offsets[index] = uint32_t(columnSums[index]) * negatedZero;
  int64_t columns = out.view.extents[-1];
  for (int64_t first = 0; integerBias && first < count; first += columns)
    for (int64_t column = 0; column < columns; ++column)
      offsets[first + column] += integerBias[column];
  Output made = whole;
  made.offsets = reinterpret_cast<const int32_t *>(offsets);
  made.leftZeroPointTerm.columns = columnSums;
  return made;
}

} // namespace qfuse::rt::int8
