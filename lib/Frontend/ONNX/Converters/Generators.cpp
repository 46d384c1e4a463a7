//===- Generators.cpp - Ops that make a tensor from a few numbers ---------===//

#include "Frontend/ONNX/Rounding.h"
#include "Frontend/ONNX/Utils/ScalarLoops.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::qfuse::onnx_import {

static Value fromList(TensorBuilder &b, ArrayRef<Index> elements) {
  return b.fromElements(elements,
                        RankedTensorType::get(elements.size(), b.getI64Type()));
}

static Value convertConstant(TensorBuilder &b, Node &n) {
  if (n.has("value_int"))
    return b.fromIndex(n.integer("value_int"));
  if (n.has("value_ints"))
    return fromList(b, llvm::to_vector_of<Index>(n.integers("value_ints")));
  if (n.has("value_float"))
    return b.scalar(b.getF32Type(), n.number("value_float", 0));
  if (n.has("value_floats")) {
    SmallVector<double> values = n.numbers("value_floats");
    return b.constant(makeConstant(
        RankedTensorType::get(values.size(), b.getF32Type()), values));
  }
  if (!n.has("value"))
    return b.fail("only dense tensors of numbers are supported");
  ElementsAttr value = n.tensor("value");
  return value ? b.constant(value) : nullptr;
}

static Value convertConstantOfShape(TensorBuilder &b, Node &n) {
  std::optional<Indices> shape = b.elements(n[0]);
  if (!shape)
    return nullptr;
  if (!n.has("value"))
    return b.broadcast(b.scalar(b.getF32Type(), 0), *shape);
  ElementsAttr value = n.tensor("value");
  if (!value || !b.require(value.getNumElements() == 1,
                           "the value must have one element"))
    return nullptr;
  return b.broadcast(b.constant(reshapeConstant(value, {})), *shape);
}

static Value convertShape(TensorBuilder &b, Node &n) {
  int64_t rank = getRank(n[0]);
  auto bound = [&](StringRef name, int64_t fallback) {
    int64_t position = n.integer(name, fallback);
    return std::clamp<int64_t>(position < 0 ? position + rank : position, 0,
                               rank);
  };
  Indices extents;
  for (int64_t axis : axisRange(bound("start", 0), bound("end", rank)))
    extents.push_back(b.extent(n[0], axis));
  return fromList(b, extents);
}

static Value convertSize(TensorBuilder &b, Node &n) {
  return b.fromIndex(product(b.extents(n[0])));
}

static Value convertRange(TensorBuilder &b, Node &n) {
  auto read = [&](Value x) {
    if (isHalf(getElementTypeOrSelf(x)))
      x = b.widen(widenToStash(b, n, x));
    return b.toScalar(x);
  };
  // Only 16-bit floats are stashed.
  n.ignore({"stash_type"});
  Value start = read(n[0]), limit = read(n[1]), delta = read(n[2]);
  Type type = getElementTypeOrSelf(start);
  std::optional<double> first = getUniformValue(start);
  std::optional<double> last = getUniformValue(limit);
  std::optional<double> step = getUniformValue(delta);
  b.require(step != 0.0, "the step is 0");

  Index count;
  if (isa<IntegerType>(type)) {
    Index from = b.element(n[0]), to = b.element(n[1]);
    Index by = b.element(n[2]), distance = to - from;
    b.require(1 - equal(by, 0), "the step is 0");
    if (first != 0.0)
      b.require(equal(less(to, from), less(distance, 0)),
                "the distance from the start to the limit overflows");
    Index sign = choose(less(by, 0), -1, 1);
    count = divideUp(maximum(distance * sign, 0), by * sign);
  } else if (first && last && step) {
    double steps = type.isF32() ? float(*last - *first) / float(*step)
                                : (*last - *first) / *step;
    count = steps > 0 ? int64_t(std::ceil(std::min(steps, 1e18))) : 0;
  } else {
    if (!step)
      b.require(b.element(b.compare(Predicate::Ne, delta, 0)), "the step is 0");
    Value steps = b.map<math::CeilOp>(b.div(b.sub(limit, start), delta));
    count = maximum(b.element(b.cast(steps, b.getI64Type())), 0);
  }
  Value result = b.cast(b.iota(count), type);
  if (step != 1.0)
    result = b.mul(result, delta);
  return b.round(first == 0.0 ? result : b.add(result, start),
                 getElementTypeOrSelf(n[0]));
}

static Value convertEyeLike(TensorBuilder &b, Node &n) {
  Type type = n.elementType("dtype", getElementTypeOrSelf(n[0]));
  if (!type)
    return nullptr;
  int64_t diagonal = std::max(n.integer("k", 0), -INT64_MAX);
  Indices extents = b.extents(n[0]);
  Index row = maximum(-diagonal, 0), column = maximum(diagonal, 0);
  Index count = maximum(minimum(extents[0] - row, extents[1] - column), 0);
  Value one = load(b, b.scalar(type, 1), {});
  return updateEach(b, b.broadcast(b.scalar(type, 0), extents), count,
                    [&](Value matrix, ArrayRef<Index> at) {
                      return store(b, one, matrix,
                                   {row + at[0], column + at[0]});
                    });
}

ArrayRef<Converter> getGeneratorsConverters() {
  static const Converter table[] = {
      {"Constant", "", convertConstant, "not sparse"},
      {"ConstantOfShape", "i=1", convertConstantOfShape},
      {"EyeLike", "t=2", convertEyeLike},
      {"Range", "N N N", convertRange},
      {"Shape", "t", convertShape},
      {"Size", "t", convertSize},
  };
  return table;
}

} // namespace mlir::qfuse::onnx_import
