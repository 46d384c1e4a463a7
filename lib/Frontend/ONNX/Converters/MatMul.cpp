//===- MatMul.cpp - Matrix products ---------------------------------------===//

#include "Frontend/ONNX/Converters/Layers.h"

namespace mlir::qfuse::onnx_import {

/// True if `bias` has one element for each column of `product`, and no more.
static bool isRow(TensorBuilder &b, Value bias, Value product) {
  Indices extents = b.extents(bias);
  return !extents.empty() && extents.back().isSame(b.extents(product).back()) &&
         llvm::all_of(llvm::drop_end(extents),
                      [](Index extent) { return extent.is(1); });
}

Value buildGemm(TensorBuilder &b, Node &n, Value lhs, Value rhs, Value bias,
                double beta) {
  int64_t rank = getRank(lhs);
  if (n.integer("transA", 0) && rank > 1)
    lhs = b.moveAxis(lhs, rank - 2, rank - 1);
  if (n.integer("transB", 0))
    rhs = b.transpose(rhs, {1, 0});
  double alpha = n.number("alpha", 1);
  if (beta == 0)
    bias = nullptr;
  if (bias)
    b.require(getRank(bias) <= rank, "the bias has more axes than the result");
  Value result = b.matmul(lhs, rhs);
  Type type = getElementTypeOrSelf(result);

  if (alpha == 1 && (!bias || beta == 1)) {
    // The fused op adds the bias before it rounds.
    if (bias && isHalf(type) && rank > 1 && isRow(b, bias, result))
      return FusedMatMulOp::create(b, lhs, rhs, b.flatten(bias),
                                   /*residual=*/Value(), ActivationAttr());
    return bias ? b.add(result, bias) : result;
  }
  // Integers are scaled as doubles, since the factors need not be whole.
  auto scale = [&](Value x, double factor) {
    x = isa<FloatType>(type) ? x : b.cast(x, b.getF64Type());
    return factor == 1 ? x : b.mul(x, factor);
  };
  result = scale(result, alpha);
  return b.cast(bias ? b.add(result, scale(bias, beta)) : result, type);
}

static Value convertGemm(TensorBuilder &b, Node &n) {
  if (n.opset < 29 && getRank(n[0]) != 2)
    return b.fail("input 0 must have rank 2 before opset 29");
  // The shape of the bias tells whether it broadcasts.
  if (n.opset < 7)
    n.ignore({"broadcast"});
  return buildGemm(b, n, n[0], n[1], n[2], n.number("beta", 1));
}

ArrayRef<Converter> getMatMulConverters() {
  static const Converter table[] = {
      {"Gemm", "N1 N=2 N?", convertGemm},
      {"MatMul", "N1 N1",
       [](TensorBuilder &b, Node &n) { return b.matmul(n[0], n[1]); }},
  };
  return table;
}

} // namespace mlir::qfuse::onnx_import
