//===- FeedForward.cpp - ONNX Runtime's products and activations ----------===//

#include "Contrib.h"

#include "Frontend/ONNX/Converters/Layers.h"

namespace mlir::qfuse::onnx_import {

//===----------------------------------------------------------------------===//
// GELU
//===----------------------------------------------------------------------===//

template <ActivationKind kind>
static Value convertGelu(TensorBuilder &b, Node &n) {
  if (!n[1])
    return b.activation(n[0], kind);
  Value y = b.activation(addBias(b, b.widen(n[0]), n[1]), kind);
  return b.round(y, getElementTypeOrSelf(n[0]));
}

static Value convertQuickGelu(TensorBuilder &b, Node &n) {
  Value y = buildSwish(b, b.widen(n[0]), n.number("alpha", 1.702));
  return b.round(y, getElementTypeOrSelf(n[0]));
}

static Value convertBiasSplitGelu(TensorBuilder &b, Node &n) {
  Index half = b.extents(n[0]).back() / 2;
  std::optional<SmallVector<Value>> parts =
      b.split(addBias(b, b.widen(n[0]), n[1]), getRank(n[0]) - 1, {half, half});
  if (!parts)
    return nullptr;
  Value gate = b.activation(parts->back(), ActivationKind::Gelu);
  return b.round(b.mul(parts->front(), gate), getElementTypeOrSelf(n[0]));
}

static Value convertBiasAdd(TensorBuilder &b, Node &n) {
  Value sum = addTerm(b, addBias(b, b.widen(n[0]), n[1]), n[2], "the skip");
  return b.round(sum, getElementTypeOrSelf(n[0]));
}

//===----------------------------------------------------------------------===//
// Matrix products
//===----------------------------------------------------------------------===//

/// The activation's attributes are the node's, after "activation_".
static Value activateProduct(TensorBuilder &b, Node &n, Value x) {
  if (!x || !n.has("activation"))
    return x;
  return buildActivation(
      b, n.text("activation", ""), x, [&](StringRef name, float fallback) {
        return n.number("activation_" + name.str(), fallback);
      });
}

/// Applies the attributes of the operand that is called `side`.
static Value transposeOperand(TensorBuilder &b, Node &n, Value x,
                              const std::string &side) {
  int64_t rank = getRank(x);
  // The rows are the first axis, in front of the batch.
  if (n.integer("transBatch" + side, 0) &&
      b.require(rank > 2 && getRank(n[0]) == getRank(n[1]),
                "transBatch needs operands of one rank, 3 or more"))
    x = b.moveAxis(x, 0, rank - 2);
  if (n.integer("trans" + side, 0) && rank > 1)
    x = b.moveAxis(x, rank - 2, rank - 1);
  return x;
}

static Value convertFusedMatMul(TensorBuilder &b, Node &n) {
  Value lhs = transposeOperand(b, n, n[0], "A");
  Value y = b.matmul(lhs, transposeOperand(b, n, n[1], "B"));
  double alpha = n.number("alpha", 1);
  return alpha == 1 ? y : b.mul(y, alpha);
}

static Value convertFusedMatMulActivation(TensorBuilder &b, Node &n) {
  return activateProduct(b, n, convertFusedMatMul(b, n));
}

static Value convertFusedGemm(TensorBuilder &b, Node &n) {
  return activateProduct(
      b, n, buildGemm(b, n, n[0], n[1], n[2], n.number("beta", 1)));
}

static Value convertGemmFastGelu(TensorBuilder &b, Node &n) {
  return b.activation(addBias(b, b.matmul(n[0], n[1]), n[2]),
                      ActivationKind::GeluTanh);
}

//===----------------------------------------------------------------------===//
// Convolutions
//===----------------------------------------------------------------------===//

/// The activation's parameters are a list, in the order of its attributes.
static Value activateConv(TensorBuilder &b, Node &n, Value x) {
  if (!n.has("activation"))
    return x;
  SmallVector<double> parameters = n.numbers("activation_params");
  size_t used = 0;
  Value y = buildActivation(
      b, n.text("activation", ""), x, [&](StringRef, float fallback) {
        return used++ < parameters.size() ? parameters[used - 1] : fallback;
      });
  // ONNX Runtime reads no list for an activation without parameters.
  b.require(!used || used == parameters.size(),
            "activation_params must have " + Twine(used) + " elements");
  return y;
}

template <bool isChannelsLast>
static Value convertFusedConv(TensorBuilder &b, Node &n) {
  Value y = buildConv(b, n, isChannelsLast ? b.toChannelsFirst(n[0]) : n[0],
                      n[1], n[2]);
  if (!y)
    return nullptr;
  if (isChannelsLast)
    y = b.toChannelsLast(y);
  if (n[3] && requireShape(b, n[3], b.extents(y), "the summand"))
    y = b.add(y, n[3]);
  return activateConv(b, n, y);
}

/// Unlike in NhwcFusedConv, the weights have their channels last too.
static Value convertNhwcConv(TensorBuilder &b, Node &n) {
  Value input = b.toChannelsFirst(n[0]);
  Value y = buildConv(b, n, input, b.toChannelsFirst(n[1]), n[2]);
  return y ? b.toChannelsLast(y) : nullptr;
}

ArrayRef<Converter> getContribFeedForwardConverters() {
  static const Converter table[] = {
      {"com.microsoft.BiasAdd", "F1 F=1 F1", convertBiasAdd},
      {"com.microsoft.BiasGelu", "F1 F=1", convertGelu<ActivationKind::Gelu>},
      {"com.microsoft.BiasSplitGelu", "F1 F=1", convertBiasSplitGelu},
      {"com.microsoft.FastGelu", "F1 F=1?",
       convertGelu<ActivationKind::GeluTanh>},
      {"com.microsoft.FusedConv", "F3 F3 F=1? F3?", convertFusedConv<false>,
       "as Conv"},
      {"com.microsoft.FusedGemm", "F=2 F=2 F?", convertFusedGemm},
      {"com.microsoft.FusedMatMul", "F1 F1", convertFusedMatMul},
      {"com.microsoft.FusedMatMulActivation", "F1 F1",
       convertFusedMatMulActivation, "elementwise activations"},
      {"com.microsoft.Gelu", "f", convertGelu<ActivationKind::Gelu>},
      {"com.microsoft.GemmFastGelu", "F1 F2 F=1?", convertGemmFastGelu},
      {"com.microsoft.NhwcConv", "F3 F3 F=1?", convertNhwcConv, "as Conv"},
      {"com.microsoft.NhwcFusedConv", "F3 F3 F=1? F3?", convertFusedConv<true>,
       "as Conv"},
      {"com.microsoft.QuickGelu", "f", convertQuickGelu},
      {"com.microsoft.TransposeMatMul", "F1 F1", convertFusedMatMul},
  };
  return table;
}

} // namespace mlir::qfuse::onnx_import
