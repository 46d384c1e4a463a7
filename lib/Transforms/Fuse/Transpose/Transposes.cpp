//===- Transposes.cpp - Guards of the quantizing transposes ---------------===//

#include "qfuse/Dialect/QFuse/Transforms/Guards.h"

using namespace mlir;
using namespace mlir::qfuse;

static Verdict isEightBit(Value zeroPoint) {
  Type type = getElementTypeOrSelf(zeroPoint);
  if (type.isInteger(8))
    return Verdict::accept();
  return Verdict::refuse("the quantized type is {0}, not i8 or ui8", type);
}

/// With one scale the axis means nothing, and may lie outside the rank.
static IntegerAttr getInputAxis(Builder &builder, IntegerAttr axis,
                                ArrayRef<int64_t> permutation) {
  auto index = static_cast<size_t>(axis.getInt());
  return builder.getI64IntegerAttr(
      index < permutation.size() ? permutation[index] : 0);
}

namespace {
namespace quantize {
#include "Transforms/Fuse/Transpose/QuantizeTranspose.inc"
} // namespace quantize
namespace dequantize {
#include "Transforms/Fuse/Transpose/TransposeDequantize.inc"
} // namespace dequantize
} // namespace

namespace mlir::qfuse {
void addTransposes(std::vector<Fusion> &fusions) {
  fusions.push_back(
      {"quantize_transpose", Phase::Chains, quantize::populateWithGenerated});
  fusions.push_back({"transpose_dequantize", Phase::Chains,
                     dequantize::populateWithGenerated});
}
} // namespace mlir::qfuse
