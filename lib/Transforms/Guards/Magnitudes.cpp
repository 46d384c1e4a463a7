//===- Magnitudes.cpp - How large a constant's elements are ---------------===//

#include "Magnitudes.h"

#include "qfuse/Dialect/QFuse/IR/Constants.h"

#include <cmath>
#include <cstring>

using namespace mlir;
using namespace mlir::qfuse;

/// Reads floats of shape [outer, count, inner] as `Bits`. Without their signs
/// those are ordered as the magnitudes are, whatever the format.
template <typename Bits>
static std::vector<double> findLargest(const char *data, int64_t outer,
                                       int64_t count, int64_t inner,
                                       FloatType type) {
  auto read = [data](int64_t index) {
    Bits bits = 0;
    std::memcpy(&bits, data + index * sizeof(Bits), sizeof(Bits));
    return static_cast<Bits>(bits & std::numeric_limits<Bits>::max());
  };
  std::vector<Bits> largest(count);
  for (int64_t i = 0; i < outer; ++i) {
    for (int64_t j = 0; j < count; ++j) {
      Bits most = largest[j];
      for (int64_t k = 0; k < inner; ++k)
        most = std::max(most, read((i * count + j) * inner + k));
      largest[j] = most;
    }
  }
  std::vector<double> values;
  values.reserve(count);
  for (Bits bits : largest)
    values.push_back(
        APFloat(type.getFloatSemantics(), APInt(type.getWidth(), bits))
            .convertToDouble());
  return values;
}

std::vector<double> qfuse::getLargestAlong(ElementsAttr value, int64_t axis) {
  ConstantData data(value);
  ArrayRef<int64_t> shape = data.getType().getShape();
  if (data.size() == 0 || data.isSplat())
    return std::vector<double>(shape[axis],
                               data.size() ? std::abs(data.getDouble(0)) : 0);
  auto type = cast<FloatType>(value.getElementType());
  auto *find = type.getWidth() == 16   ? findLargest<int16_t>
               : type.getWidth() == 32 ? findLargest<int32_t>
                                       : findLargest<int64_t>;
  return find(data.getBytes().data(), llvm::product_of(shape.take_front(axis)),
              shape[axis], llvm::product_of(shape.drop_front(axis + 1)), type);
}

double qfuse::getMagnitudeBound(Value value) {
  ElementsAttr constant = getConstant(value);
  if (!constant)
    return HUGE_VAL;
  ConstantData data(constant);
  double bound = 0;
  for (int64_t index : llvm::seq(data.size())) {
    double element = data.getDouble(index);
    bound = std::isnan(element) ? HUGE_VAL : std::max(bound, std::abs(element));
  }
  return bound;
}
