//===- Rearrange.cpp - Moving and scaling the elements of constants -------===//

#include "Folding.h"
#include "Loops.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "qfuse/Dialect/QFuse/IR/Constants.h"
#include "qfuse/Dialect/QFuse/IR/QFuseOps.h"

using namespace mlir;
using namespace mlir::qfuse;

static SmallVector<int64_t> getStrides(const ConstantData &data) {
  if (data.isSplat())
    return SmallVector<int64_t>(data.getType().getRank(), 0);
  return computeSuffixProduct(data.getType().getShape());
}

/// A dense copy of a view of `data`.
static ElementsAttr copyView(const ConstantData &data, int64_t offset,
                             ArrayRef<int64_t> shape,
                             ArrayRef<int64_t> strides) {
  int64_t width = getElementBytes(data.getType().getElementType());
  return makeConstant(
      data.getType().clone(shape), [&](MutableArrayRef<char> to) {
        copyStrided(to.data(), computeSuffixProduct(shape).data(),
                    data.getBytes().data() + offset * width, strides.data(),
                    shape.data(), shape.size(), width);
      });
}

ElementsAttr qfuse::evaluateConstant(Value value) {
  auto transpose = value.getDefiningOp<TransposeOp>();
  ElementsAttr constant = getConstant(transpose ? transpose.getInput() : value);
  return constant && transpose
             ? transposeConstant(constant, transpose.getPermutation())
             : constant;
}

ElementsAttr qfuse::transposeConstant(ElementsAttr value,
                                      ArrayRef<int64_t> permutation) {
  ConstantData data(value);
  SmallVector<int64_t> shape =
      applyPermutation(data.getType().getShape(), permutation);
  if (data.isSplat())
    return reshapeConstant(value, shape);
  return copyView(data, 0, shape,
                  applyPermutation(getStrides(data), permutation));
}

ElementsAttr qfuse::sliceConstant(ElementsAttr value, ArrayRef<int64_t> offsets,
                                  ArrayRef<int64_t> shape,
                                  ArrayRef<int64_t> steps) {
  ConstantData data(value);
  if (auto splat = dyn_cast<SplatElementsAttr>(value);
      splat && !llvm::is_contained(shape, 0))
    return splat.resizeSplat(splat.getType().clone(shape));
  SmallVector<int64_t> strides = getStrides(data);
  return copyView(data, linearize(offsets, strides), shape,
                  computeElementwiseMul(strides, steps));
}

ElementsAttr qfuse::concatConstants(ArrayRef<ElementsAttr> pieces,
                                    int64_t axis) {
  ShapedType first = pieces.front().getShapedType();
  SmallVector<int64_t> shape(first.getShape());
  for (ElementsAttr piece : pieces.drop_front())
    shape[axis] += piece.getShapedType().getDimSize(axis);
  SmallVector<int64_t> strides = computeSuffixProduct(shape);
  int64_t width = getElementBytes(first.getElementType());
  return makeConstant(first.clone(shape), [&](MutableArrayRef<char> bytes) {
    char *to = bytes.data();
    for (ElementsAttr piece : pieces) {
      ConstantData data(piece);
      ArrayRef<int64_t> extents = data.getType().getShape();
      copyStrided(to, strides.data(), data.getBytes().data(),
                  getStrides(data).data(), extents.data(), extents.size(),
                  width);
      to += extents[axis] * strides[axis] * width;
    }
  });
}

ElementsAttr qfuse::scaleConstant(ElementsAttr value, int64_t axis,
                                  ArrayRef<double> factors) {
  ConstantData data(value);
  ShapedType type = data.getType();
  int64_t count = type.getDimSize(axis);
  int64_t inner = computeSuffixProduct(type.getShape())[axis];
  if (data.size() == 0)
    return value;
  if (type.getElementType().isF32() && !data.isSplat())
    return makeConstant(type, [&](MutableArrayRef<char> to) {
      scaleFloats(to.data(), data.getBytes().data(), factors.data(),
                  data.size() / count / inner, count, inner);
    });
  return makeConstantOfNumbers(type, [&](int64_t index) {
    return data.getDouble(index) * factors[index / inner % count];
  });
}
