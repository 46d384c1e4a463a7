//===- Results.cpp - The epilogue of an integer product -------------------===//

#include "Int8/Results.h"

#include <algorithm>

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

/// `convert` of each element of `parameter`, broadcast to `extents`, with room
/// for a vector to be read past the end.
template <typename Stored, typename Convert>
static auto expand(Call &call, const View &parameter, const Dims &extents,
                   Convert convert) {
  View all = parameter.broadcastTo(extents);
  int64_t count = all.count(), stride = 0;
  auto *values =
      call.allocate<decltype(convert(Stored()))>(count + kPanelColumns);
  bool even = all.collapses(0, all.rank(), stride);
  for (int64_t index = 0; index < count; ++index)
    values[index] = convert(elementAt<Stored>(
        all, even ? index * stride : all.offsetOf(index, all.rank())));
  std::fill_n(values + count, kPanelColumns, 1);
  return values;
}

template <typename T>
static T *expand(Call &call, const View &parameter, const Dims &extents) {
  return expand<T>(call, parameter, extents, [](T value) { return value; });
}

static int32_t *expandCodes(Call &call, const View &zeroPoint,
                            const Dims &extents) {
  uint8_t flip = flipOf(zeroPoint);
  return expand<uint8_t>(
      call, zeroPoint, extents,
      [flip](uint8_t byte) -> int32_t { return byte ^ flip; });
}

/// The extents of a parameter with one element for each row of `out`.
static Dims rowsOf(const View &out) {
  Dims extents = out.extents;
  extents[-1] = 1;
  return extents;
}

Results::Results(Call &call, const ProductOperands &operands,
                 const Activation &activation)
    : out(call, operands.out, Layout::Matrix, operands.out.dtype) {
  Dims columns = {out.view.extents[-1]};
  const View &zeroPoint = operands.lhsZeroPoint;
  if (isScalar(zeroPoint))
    whole.zero = *zeroPoint.as<uint8_t>() ^ flipOf(zeroPoint);
  else
    whole.rowZeros = expandCodes(call, zeroPoint, rowsOf(out.view));
  if (operands.bias.dtype == QFUSE_I32)
    whole.integerBias = expand<int32_t>(call, operands.bias, columns);
  else if (operands.bias)
    whole.bias = expand<float>(call, operands.bias, columns);

  whole.out = out.view.data;
  whole.outStride = rowStrideOf(out.view);
  whole.outElement = Element::Int32;
  whole.activation = activation;
  require(operands.lhsScale || activation.kind == ActivationKind::None,
          "an activation needs scales");
  if (operands.lhsScale)
    bindScales(call, operands);
  if (operands.residual)
    bindResidual(call, operands);
}

void Results::bindScales(Call &call, const ProductOperands &operands) {
  Dims columns = {out.view.extents[-1]};
  float factor = 1;
  if (isScalar(operands.lhsScale))
    factor = elementAt<float>(operands.lhsScale, 0);
  else
    whole.rowScales = expand<float>(call, operands.lhsScale, rowsOf(out.view));
  whole.scales =
      expand<float>(call, operands.rhsScale, columns,
                    [factor](float scale) { return scale * factor; });
  whole.outElement = operands.outScale ? Element::Byte : Element::Float;
  if (!operands.outScale)
    return;
  whole.outScales = expand<float>(call, operands.outScale, columns);
  whole.outZeros = expandCodes(call, operands.outZeroPoint, columns);
  whole.outFlip = flipOf(out.view);
}

void Results::bindResidual(Call &call, const ProductOperands &operands) {
  View residual = stage(call, operands.residual.broadcastTo(out.view.extents),
                        Layout::Matrix, operands.residual.dtype);
  whole.residual = residual.data;
  whole.residualStride = rowStrideOf(residual);
  whole.residualElement =
      operands.residualScale ? Element::Byte : Element::Float;
  if (operands.residualScale)
    whole.residualGrid =
        readGrid(operands.residualScale, operands.residualZeroPoint);
}

void Results::finish(const Region &region, int32_t *sums, int64_t sumStride,
                     const int32_t *columnSums) const {
  SumTile tile = whole;
  tile.sums = sums;
  tile.sumStride = sumStride;
  tile.rows = region.rows;
  tile.columns = region.columns;
  tile.columnSums = columnSums;
  auto advance = [](auto *&pointer, int64_t count) {
    pointer = pointer ? pointer + count : nullptr;
  };
  advance(tile.rowZeros, region.row);
  advance(tile.rowScales, region.row);
  advance(tile.integerBias, region.column);
  advance(tile.scales, region.column);
  advance(tile.bias, region.column);
  advance(tile.outScales, region.column);
  advance(tile.outZeros, region.column);
  auto offset = [&](int64_t stride, Element element) {
    return (region.row * stride + region.column) *
           (element == Element::Byte ? 1 : 4);
  };
  tile.out =
      static_cast<char *>(tile.out) + offset(tile.outStride, tile.outElement);
  if (tile.residual)
    tile.residual = static_cast<const char *>(tile.residual) +
                    offset(tile.residualStride, tile.residualElement);
  int8Routines().finish(tile);
}

} // namespace qfuse::rt::int8
