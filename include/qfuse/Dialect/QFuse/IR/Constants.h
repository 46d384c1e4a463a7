//===- Constants.h - Reading and making tensor constants --------*- C++ -*-===//
//
// These treat `dense` and `dense_resource` alike. Upstream's folders read only
// the first.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_DIALECT_QFUSE_IR_CONSTANTS_H
#define QFUSE_DIALECT_QFUSE_IR_CONSTANTS_H

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Value.h"

namespace mlir::qfuse {

/// The bytes that one element takes in memory; a boolean takes one.
int64_t getElementBytes(Type elementType);

/// The bytes that a static shape takes in memory; nothing if that overflows.
std::optional<int64_t> countBytes(ShapedType type);

/// The value of a tensor constant whose data can be read, or null.
ElementsAttr getConstant(Value value);

/// Read access to a constant's elements, in row-major order.
class ConstantData {
public:
  /// `value` comes from `getConstant`.
  explicit ConstantData(ElementsAttr value);

  ShapedType getType() const { return type; }
  int64_t size() const { return type.getNumElements(); }

  /// True if one stored element stands for all.
  bool isSplat() const { return splat; }

  /// The stored bytes: those of one element if `isSplat`.
  ArrayRef<char> getBytes() const {
    return unpacked.empty() ? bytes : ArrayRef<char>(unpacked);
  }

  double getDouble(int64_t index) const;

  /// For integers and booleans only.
  int64_t getInteger(int64_t index) const;

  /// Writes all `size()` elements as floats.
  void copyTo(float *destination) const;

private:
  ShapedType type;
  ArrayRef<char> bytes;
  SmallVector<char, 0> unpacked;
  bool splat = false;
};

/// The one value that all elements of `value` have, if it is a constant that is
/// not empty, or a broadcast or reshape of one.
std::optional<double> getUniformValue(Value value);

/// Makes a constant whose bytes `fill` writes. A small one is `dense`, and a
/// large one an aligned `dense_resource`.
///
/// Where memory runs out, this emits an error and gives a resource without
/// data, which does not compile. A caller fails if its `ShortageWatch` says so.
ElementsAttr makeConstant(ShapedType type,
                          function_ref<void(MutableArrayRef<char>)> fill);

/// The same, but always a resource, whose name starts with `name`.
ElementsAttr makeResource(ShapedType type, StringRef name,
                          function_ref<void(MutableArrayRef<char>)> fill);

/// Makes a constant from one number for each element, or one for all.
ElementsAttr makeConstant(ShapedType type, ArrayRef<double> values);

/// Makes a constant from `number`, which is called with each index in order.
ElementsAttr makeConstantOfNumbers(ShapedType type,
                                   function_ref<double(int64_t)> number);

/// The same data under another shape, with no copy of a resource.
ElementsAttr reshapeConstant(ElementsAttr value, ArrayRef<int64_t> shape);

} // namespace mlir::qfuse

#endif // QFUSE_DIALECT_QFUSE_IR_CONSTANTS_H
