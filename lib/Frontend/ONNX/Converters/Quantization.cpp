//===- Quantization.cpp - The three forms of quantized models -------------===//
//
// An op on quantized tensors becomes its float op between `dequantize` and
// `quantize`, as in the QDQ form. An integer product becomes one of i32.
//
//===----------------------------------------------------------------------===//

#include "Frontend/ONNX/Converters/Blocked.h"
#include "Frontend/ONNX/Converters/Layers.h"

namespace mlir::qfuse::onnx_import {

/// A scale or a zero point: of rank 0 if it has one element, and null if it is
/// left out. Every op reads its parameters through this.
static Value getParameter(TensorBuilder &b, Value parameter) {
  if (!parameter || !getRank(parameter))
    return parameter;
  return product(b.extents(parameter)).is(1) ? b.toScalar(parameter)
                                             : parameter;
}

/// The same, for a parameter of the whole tensor.
static Value getScalar(TensorBuilder &b, Value parameter) {
  if (!parameter || !b.require(equal(product(b.extents(parameter)), 1),
                               "a scale or zero point must have one element"))
    return parameter;
  return b.toScalar(parameter);
}

static bool isVectorOrScalar(Value parameter) {
  return !parameter || getRank(parameter) <= 1;
}

/// A parameter in the form in which it broadcasts with `tensor`.
static Value layOut(TensorBuilder &b, Value parameter, Value tensor,
                    int64_t axis) {
  if (getRank(parameter) != 1 || !getRank(tensor))
    return parameter;
  return b.alongAxis(parameter, axis, getRank(tensor));
}

/// `x - zeroPoint` as i32.
static Value center(TensorBuilder &b, Value x, Value zeroPoint, int64_t axis) {
  Value wide = b.cast(x, b.getI32Type());
  if (!(zeroPoint = getParameter(b, zeroPoint)))
    return wide;
  return b.sub(wide, layOut(b, b.cast(zeroPoint, b.getI32Type()), x, axis));
}

Value dequantize(TensorBuilder &b, Value x, Value scale, Value zeroPoint,
                 int64_t axis) {
  scale = getParameter(b, scale);
  zeroPoint = getParameter(b, zeroPoint);
  if (!isVectorOrScalar(scale) || !isVectorOrScalar(zeroPoint)) {
    Value factor = layOut(b, b.widen(scale), x, axis);
    Value steps =
        b.cast(center(b, x, zeroPoint, axis), getElementTypeOrSelf(factor));
    return b.round(b.mul(steps, factor), getElementTypeOrSelf(scale));
  }
  if (!zeroPoint)
    zeroPoint = b.scalar(getElementTypeOrSelf(x), 0);
  bool hasAxis = getRank(scale) || getRank(zeroPoint);
  return DequantizeOp::create(b, x, scale, zeroPoint, hasAxis ? axis : 0);
}

/// `type` is the result's where there is no zero point.
static Value quantize(TensorBuilder &b, Value x, Value scale, Value zeroPoint,
                      Type type, int64_t axis = 0) {
  scale = b.cast(getParameter(b, scale), getElementTypeOrSelf(x));
  zeroPoint = zeroPoint ? getParameter(b, zeroPoint) : b.scalar(type, 0);
  if (isVectorOrScalar(scale) && isVectorOrScalar(zeroPoint)) {
    bool hasAxis = getRank(scale) || getRank(zeroPoint);
    return QuantizeOp::create(b, x, scale, zeroPoint, hasAxis ? axis : 0);
  }
  // With parameters for each element, flattening puts them along one axis.
  Indices extents = b.extents(x);
  auto flat = [&](Value parameter) {
    return b.flatten(b.broadcast(layOut(b, parameter, x, axis), extents));
  };
  return b.reshape(
      QuantizeOp::create(b, b.flatten(x), flat(scale), flat(zeroPoint), 0),
      extents);
}

//===----------------------------------------------------------------------===//
// QDQ and dynamic forms
//===----------------------------------------------------------------------===//

namespace {
struct Parameters {
  Value scale, zeroPoint;
  int64_t axis = 0;
};
} // namespace

/// Those of QuantizeLinear or DequantizeLinear, with blocks written out.
static std::optional<Parameters> readParameters(TensorBuilder &b, Node &n) {
  Parameters result = {getParameter(b, n[1]),
                       getParameter(b, asBytes(b, n[2]))};
  if (!getRank(result.scale) && (!n[2] || !getRank(result.zeroPoint))) {
    n.ignore({"axis", "block_size"});
    return result;
  }
  std::optional<int64_t> axis = n.axis("axis", 1, getRank(n[0]));
  if (!axis)
    return std::nullopt;
  result.axis = *axis;
  bool isBlocked = n.integer("block_size", 0);
  for (Value *parameter : {&result.scale, &result.zeroPoint}) {
    if (!*parameter || !getRank(*parameter))
      continue;
    if (!b.require(getRank(*parameter) == (isBlocked ? getRank(n[0]) : 1),
                   "a scale or zero point has the wrong rank"))
      return std::nullopt;
    if (isBlocked)
      *parameter =
          spreadOverBlocks(b, *parameter, n[0], *axis, n.count("block_size"));
  }
  return result;
}

static Value convertQuantize(TensorBuilder &b, Node &n) {
  std::optional<Parameters> p = readParameters(b, n);
  // Integers always saturate.
  n.ignore({"saturate"});
  Type type = readTypeOfAnyWidth(b, n, "output_dtype",
                                 n[2] ? getElementTypeOrSelf(n[2])
                                      : b.getIntegerType(8, false));
  Type precision = n.elementType("precision", getElementTypeOrSelf(n[1]));
  if (!p || !type || !precision)
    return nullptr;
  if (!isa<IntegerType>(type) || !isa<FloatType>(precision))
    return b.fail("the output_dtype or the precision is of the wrong kind");
  if (n[2] && type != getElementTypeOrSelf(n[2]))
    return b.fail("the output_dtype is not the zero point's type");
  bool hasFourBits = type.isInteger(4);
  Value y =
      quantize(b, b.cast(asBytes(b, n[0]), precision), p->scale, p->zeroPoint,
               hasFourBits ? getByteType(type) : type, p->axis);
  return hasFourBits ? saturateToFourBits(b, y) : y;
}

/// Null unless the node's input is a matrix of weights that can stay packed.
static Value dequantizeWeights(TensorBuilder &b, Node &n, Value scale,
                               int64_t axis) {
  if (getRank(n[0]) != 2)
    return nullptr;
  if (getRank(scale) == 2 && n.integer("block_size", 0))
    return dequantizePacked(b, n[0], scale, n[2], axis, n.count("block_size"));
  // One scale for each row or column makes it a block. Eight bits stay a plain
  // `qfuse.dequantize`, which the int8 fusions match.
  if (getRank(scale) != 1 || !getPackedBytes(n[0]) ||
      (n[2] && getRank(n[2]) != 1))
    return nullptr;
  auto asBlocks = [&](Value vector) {
    return vector ? b.insertAxis(asBytes(b, vector), 1 - axis) : vector;
  };
  return dequantizePacked(b, n[0], asBlocks(scale), asBlocks(n[2]), 1 - axis,
                          getTensorType(n[0]).getDimSize(1 - axis));
}

static Value convertDequantize(TensorBuilder &b, Node &n) {
  std::optional<Parameters> p = readParameters(b, n);
  Type type = n.elementType("output_dtype", getElementTypeOrSelf(n[1]));
  if (!p || !type)
    return nullptr;
  if (!isa<FloatType>(type))
    return b.fail("the output_dtype must be a float");
  Value y = getRank(p->scale)
                ? dequantizeWeights(b, n, b.widen(n[1], type), p->axis)
                : nullptr;
  if (!y)
    y = dequantize(b, asBytes(b, n[0]), b.widen(p->scale, type), p->zeroPoint,
                   p->axis);
  return b.round(y, type);
}

/// The parameters that spread `x` and 0 over u8.
static Parameters measure(TensorBuilder &b, Value x) {
  Type type = b.getIntegerType(8, /*isSigned=*/false);
  auto extreme = [&](ReduceKind kind) {
    return b.toScalar(b.reduce(kind, x, axisRange(0, getRank(x))));
  };
  Value low = b.min(extreme(ReduceKind::Min), 0);
  Value range = b.sub(b.max(extreme(ReduceKind::Max), 0), low);
  Value scale =
      b.select(b.compare(Predicate::Eq, range, 0), 1, b.div(range, 255));
  return {scale, quantize(b, b.make<NegOp>(low), scale, nullptr, type)};
}

static Value convertDynamicQuantize(TensorBuilder &b, Node &n) {
  Parameters p = measure(b, n[0]);
  n.set(1, p.scale);
  n.set(2, p.zeroPoint);
  return quantize(b, n[0], p.scale, p.zeroPoint, /*type=*/nullptr);
}

//===----------------------------------------------------------------------===//
// Operator form
//===----------------------------------------------------------------------===//

/// The axis of a matmul's operand that its vectors of parameters lie along.
static int64_t rowAxis(Value lhs) {
  return std::max<int64_t>(getRank(lhs) - 2, 0);
}
static int64_t columnAxis(Value rhs) { return getRank(rhs) - 1; }

static Value convertMatMulInteger(TensorBuilder &b, Node &n) {
  Value lhs = center(b, n[0], n[2], rowAxis(n[0]));
  return b.matmul(lhs, center(b, n[1], n[3], columnAxis(n[1])));
}

static Value convertConvInteger(TensorBuilder &b, Node &n) {
  Value input = center(b, n[0], n[2], 1);
  return buildConv(b, n, input, center(b, n[1], n[3], 0), nullptr);
}

/// The floats of the input at `index`, whose parameters follow it. Half-size
/// scales are widened, so that sums keep their precision.
static Value operand(TensorBuilder &b, Node &n, size_t index, int64_t axis) {
  return dequantize(b, n[index], b.cast(n[index + 1], b.getF32Type()),
                    n[index + 2], axis);
}

/// The same, for an input with one scale and zero point.
static Value operand(TensorBuilder &b, Node &n, size_t index) {
  return dequantize(b, n[index],
                    getScalar(b, b.cast(n[index + 1], b.getF32Type())),
                    getScalar(b, n[index + 2]));
}

/// Quantizes `x`, which may be null, by the parameters at `index`.
static Value result(TensorBuilder &b, Node &n, Value x, size_t index) {
  if (!x)
    return nullptr;
  Value scale = getScalar(b, n[index]);
  return quantize(b, x, scale, getScalar(b, n[index + 1]),
                  getElementTypeOrSelf(n[0]));
}

/// The i32 bias at `index`, whose scale is the product of the operands'.
static Value getBias(TensorBuilder &b, Node &n, size_t index) {
  if (!n[index])
    return nullptr;
  Value scale = b.mul(b.cast(getParameter(b, n[1]), b.getF32Type()),
                      b.cast(getParameter(b, n[4]), b.getF32Type()));
  Value bias = getRank(n[index]) ? n[index] : b.flatten(n[index]);
  return dequantize(b, bias, scale, nullptr, getRank(bias) - 1);
}

static Value convertQLinearMatMul(TensorBuilder &b, Node &n) {
  Value lhs = operand(b, n, 0, rowAxis(n[0]));
  return result(b, n, b.matmul(lhs, operand(b, n, 3, columnAxis(n[3]))), 6);
}

static Value convertQLinearConv(TensorBuilder &b, Node &n) {
  Value input = operand(b, n, 0, 1), weights = operand(b, n, 3, 0);
  return result(b, n, buildConv(b, n, input, weights, getBias(b, n, 8)), 6);
}

static Value convertContribQLinearConv(TensorBuilder &b, Node &n) {
  if (!n.integer("channels_last", 0))
    return convertQLinearConv(b, n);
  Value input = b.toChannelsFirst(operand(b, n, 0)),
        weights = operand(b, n, 3, 0);
  Value y = buildConv(b, n, input, weights, getBias(b, n, 8));
  return result(b, n, y ? b.toChannelsLast(y) : y, 6);
}

static Value convertQGemm(TensorBuilder &b, Node &n) {
  Value lhs = operand(b, n, 0), bias = getBias(b, n, 6);
  Value rhs = operand(b, n, 3, n.integer("transB", 0) ? 0 : 1);
  if (double alpha = n.number("alpha", 1); bias && alpha != 1)
    bias = b.mul(bias, alpha);
  Value y = buildGemm(b, n, lhs, rhs, bias, /*beta=*/1);
  if (!n[7] != !n[8])
    return b.fail("the result needs a scale and a zero point, or neither");
  return n[7] ? result(b, n, y, 7) : y;
}

template <typename Op>
static Value binary(TensorBuilder &b, Node &n) {
  Value lhs = operand(b, n, 0);
  return result(b, n, b.apply<Op>(lhs, operand(b, n, 3)), 6);
}

static Value convertQLinearConcat(TensorBuilder &b, Node &n) {
  SmallVector<Value> parts;
  for (size_t index = 2; index < n.getInputs().size(); index += 3) {
    if (!n[index + 2] || !isa<FloatType>(getElementTypeOrSelf(n[index + 1])))
      return b.fail("each input needs a scale and a zero point");
    parts.push_back(operand(b, n, index));
  }
  std::optional<int64_t> axis = n.axis("axis", std::nullopt, getRank(n[2]));
  return axis ? result(b, n, b.concat(parts, *axis), 0) : nullptr;
}

static Value convertQLinearWhere(TensorBuilder &b, Node &n) {
  Value onTrue = operand(b, n, 1);
  return result(b, n, b.select(n[0], onTrue, operand(b, n, 4)), 7);
}

template <bool isGlobal>
static Value averagePool(TensorBuilder &b, Node &n) {
  bool isChannelsLast = n.integer("channels_last", 0);
  Value x = operand(b, n, 0);
  if (isChannelsLast)
    x = b.toChannelsFirst(x);
  x = isGlobal ? buildGlobalPool(b, ReduceKind::Mean, x)
               : buildAveragePool(b, n, x);
  return result(b, n, x && isChannelsLast ? b.toChannelsLast(x) : x, 3);
}

static Value convertQLinearSigmoid(TensorBuilder &b, Node &n) {
  return result(b, n, b.make<SigmoidOp>(operand(b, n, 0)), 3);
}

static Value convertQLinearLeakyRelu(TensorBuilder &b, Node &n) {
  return result(b, n,
                b.activation(operand(b, n, 0), ActivationKind::LeakyRelu,
                             n.number("alpha", 0.01)),
                3);
}

static Value convertQLinearSoftmax(TensorBuilder &b, Node &n) {
  // The axis defaults to the last one, whichever opset the node names.
  int64_t opset = n.integer("opset");
  return result(
      b, n, buildSoftmax(b, n, operand(b, n, 0), n.has("axis") ? opset : 13),
      3);
}

/// com.microsoft's products broadcast their scales with the result, so a vector
/// lies along its columns. A scalar or a vector goes into an operand's
/// dequantization, so that the product fuses.
static Value buildScaledProduct(TensorBuilder &b, Value lhs, Parameters left,
                                Value rhs, Parameters right, Value bias) {
  left.scale = getParameter(b, left.scale);
  right.scale = getParameter(b, right.scale);
  if (getRank(left.scale) && !getRank(right.scale))
    std::swap(left.scale, right.scale);
  SmallVector<Value> factors;
  for (auto [scale, limit] : {std::pair(&left.scale, 0),
                              std::pair(&right.scale, int(getRank(rhs) > 1))})
    if (getRank(*scale) > limit)
      factors.push_back(
          std::exchange(*scale, b.scalar(getElementTypeOrSelf(*scale), 1)));

  // Nothing settles which axis a vector would lie along.
  if (left.zeroPoint && getRank(left.zeroPoint) == 1)
    left.zeroPoint = getScalar(b, left.zeroPoint);
  lhs = dequantize(b, lhs, left.scale, left.zeroPoint);
  Value y = b.matmul(
      lhs, dequantize(b, rhs, right.scale, right.zeroPoint, columnAxis(rhs)));
  for (Value factor : factors)
    y = b.mul(y, factor);
  return bias ? b.add(y, bias) : y;
}

static Value convertDynamicQuantizeMatMul(TensorBuilder &b, Node &n) {
  Parameters p = measure(b, n[0]);
  Value lhs = quantize(b, n[0], p.scale, p.zeroPoint, /*type=*/nullptr);
  return buildScaledProduct(b, lhs, p, n[1], {n[2], n[3]}, n[4]);
}

static Value convertMatMulIntegerToFloat(TensorBuilder &b, Node &n) {
  return buildScaledProduct(b, n[0], {n[2], n[4]}, n[1], {n[3], n[5]}, n[6]);
}

ArrayRef<Converter> getQuantizationConverters() {
  static const Converter table[] = {
      {"ConvInteger", "q3 q3 q? q?", convertConvInteger, "as Conv"},
      {"DequantizeLinear", "Q f Q?", convertDequantize},
      {"DynamicQuantizeLinear", "f", convertDynamicQuantize},
      {"MatMulInteger", "q1 q1 q? q?", convertMatMulInteger},
      {"QLinearConv", "q3 f q q3 f q f q q=1?", convertQLinearConv, "as Conv"},
      {"QLinearMatMul", "q1 f q q1 f q f q", convertQLinearMatMul},
      {"QuantizeLinear", "n f q?", convertQuantize},
      {"com.microsoft.DequantizeLinear", "Q f Q?", convertDequantize},
      {"com.microsoft.DynamicQuantizeMatMul", "F1 Q1 F Q? F?",
       convertDynamicQuantizeMatMul},
      {"com.microsoft.MatMulIntegerToFloat", "q1 q1 F F q? q? F?",
       convertMatMulIntegerToFloat},
      {"com.microsoft.QGemm", "q=2 f q q=2 f q q? f? q?", convertQGemm},
      {"com.microsoft.QLinearAdd", "Q f Q? Q f Q? f Q?", binary<AddOp>},
      {"com.microsoft.QLinearAveragePool", "Q3 f Q? f Q?", averagePool<false>,
       "as AveragePool"},
      {"com.microsoft.QLinearConcat", "f q t*", convertQLinearConcat},
      {"com.microsoft.QLinearConv", "q3 f q q3 f q f q q=1?",
       convertContribQLinearConv, "as Conv"},
      {"com.microsoft.QLinearGlobalAveragePool", "Q2 f Q? f Q?",
       averagePool<true>},
      {"com.microsoft.QLinearLeakyRelu", "Q f Q? f Q?",
       convertQLinearLeakyRelu},
      {"com.microsoft.QLinearMul", "Q f Q? Q f Q? f Q?", binary<MulOp>},
      {"com.microsoft.QLinearSigmoid", "Q f Q? f Q?", convertQLinearSigmoid},
      {"com.microsoft.QLinearSoftmax", "Q1 f Q? f Q?", convertQLinearSoftmax},
      {"com.microsoft.QLinearWhere", "b Q f Q Q f Q f Q", convertQLinearWhere},
      {"com.microsoft.QuantizeLinear", "n f q?", convertQuantize},
  };
  return table;
}

} // namespace mlir::qfuse::onnx_import
