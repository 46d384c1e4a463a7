//===- Softmax.cpp - Softmax, its relatives and the losses ----------------===//

#include "Frontend/ONNX/Converters/Layers.h"
#include "Frontend/ONNX/Utils/Offsets.h"
#include "qfuse/Dialect/QFuse/IR/Layers/LayerOps.h"

namespace mlir::qfuse::onnx_import {

using RowFunction = Value (*)(TensorBuilder &, Value, int64_t);

/// Before opset 13, a row is all axes from `axis` on.
static Value applyToRows(TensorBuilder &b, Node &n, RowFunction function,
                         Value x, int64_t opset) {
  int64_t rank = getRank(x);
  std::optional<int64_t> axis = n.axis("axis", opset < 13 ? 1 : -1, rank);
  if (!axis)
    return nullptr;
  if (opset >= 13 || *axis == rank - 1)
    return function(b, x, *axis);
  return b.reshape(function(b, b.flattenAt(x, *axis), 1), b.extents(x));
}

static Value softmax(TensorBuilder &b, Value x, int64_t axis) {
  return SoftmaxOp::create(b, x, axis);
}

static Value logSoftmax(TensorBuilder &b, Value x, int64_t axis) {
  return LogSoftmaxOp::create(b, x, axis);
}

static Value hardmax(TensorBuilder &b, Value x, int64_t axis) {
  Value positions = b.alongAxis(b.iota(b.extent(x, axis)), axis, getRank(x));
  Value first = b.findExtreme(ReduceKind::Max, x, axis, /*takesLast=*/false);
  return b.cast(b.compare(Predicate::Eq, positions, first),
                getElementTypeOrSelf(x));
}

template <RowFunction function>
static Value rowwise(TensorBuilder &b, Node &n) {
  return applyToRows(b, n, function, n[0], n.opset);
}

Value buildSoftmax(TensorBuilder &b, Node &n, Value input, int64_t opset) {
  return applyToRows(b, n, softmax, input, opset);
}

static Value buildLoss(TensorBuilder &b, Node &n, Value logProbabilities) {
  Type type = getElementTypeOrSelf(logProbabilities);
  Value labels = b.cast(n[1], b.getI64Type()), isIgnored;
  if (n.has("ignore_index")) {
    isIgnored = b.compare(Predicate::Eq, labels,
                          b.fromIndex(n.integer("ignore_index")));
    labels = b.select(isIgnored, 0, labels);
  }
  Value offsets =
      getElementOffsets(b, logProbabilities, b.insertAxis(labels, 1), 1);
  if (!offsets)
    return nullptr;
  Value picked =
      b.gather(b.flatten(logProbabilities), b.removeAxes(offsets, 1), 0);
  Value weights = n[2] ? b.gather(n[2], labels, 0)
                       : b.broadcast(b.scalar(type, 1), b.extents(labels));
  Value losses = b.mul(b.make<NegOp>(picked), weights);
  if (isIgnored) {
    losses = b.select(isIgnored, 0, losses);
    weights = b.select(isIgnored, 0, weights);
  }

  StringRef mode = n.text("reduction", "mean");
  if (mode == "none")
    return losses;
  if (mode != "sum" && mode != "mean")
    return b.fail("the reduction '" + mode + "' is unknown");
  auto total = [&](Value x) {
    return b.toScalar(b.reduce(ReduceKind::Sum, b.flatten(x), 0));
  };
  return mode == "sum" ? total(losses) : b.div(total(losses), total(weights));
}

static Value convertCrossEntropy(TensorBuilder &b, Node &n) {
  Value logProbabilities = logSoftmax(b, n[0], 1);
  n.set(1, logProbabilities);
  return buildLoss(b, n, logProbabilities);
}

ArrayRef<Converter> getSoftmaxConverters() {
  static const Converter table[] = {
      {"Hardmax", "f1", rowwise<hardmax>},
      {"LogSoftmax", "f1", rowwise<logSoftmax>},
      {"NegativeLogLikelihoodLoss", "F2 i1 F=1?",
       [](TensorBuilder &b, Node &n) { return buildLoss(b, n, n[0]); }},
      {"Softmax", "f1", rowwise<softmax>},
      {"SoftmaxCrossEntropyLoss", "F2 i1 F=1?", convertCrossEntropy},
  };
  return table;
}

} // namespace mlir::qfuse::onnx_import
