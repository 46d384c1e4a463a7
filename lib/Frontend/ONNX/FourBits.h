//===- FourBits.h - ONNX's int4 and uint4 tensors ---------------*- C++ -*-===//
//
// The dialect has no such element type. During the import, a tensor of one is
// an `unrealized_conversion_cast` of its packed constant, or of a tensor with
// one integer in each byte. The few ops that take the type look through the
// cast, so none is left at the end, and no weight is widened unless it must be.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_LIB_FRONTEND_ONNX_FOURBITS_H
#define QFUSE_LIB_FRONTEND_ONNX_FOURBITS_H

#include "Frontend/ONNX/Converter.h"

namespace mlir::qfuse::onnx_import {

/// `i4` or `ui4`, if ONNX numbers one of them `dataType`; else null.
Type getFourBitType(MLIRContext *context, int64_t dataType);

/// `Node::elementType`, for an attribute that may also name those.
Type readTypeOfAnyWidth(TensorBuilder &b, Node &n, StringRef name,
                        Type fallback = nullptr);

/// The type of 8 bits that stands for one of 4.
Type getByteType(Type fourBits);

/// False for a null value.
bool holdsFourBits(Value value);

/// Makes the builder fail if an input has four bits and the op cannot take it.
void checkFourBitInputs(TensorBuilder &b, StringRef op, ArrayRef<Value> inputs);

/// A constant of `type`, from its bytes as ONNX packs them.
Value fromPackedBytes(TensorBuilder &b, ElementsAttr bytes,
                      RankedTensorType type);

/// Those bytes, or null if `tensor` is no such constant.
ElementsAttr getPackedBytes(Value tensor);

/// Takes 8-bit integers that are within the range of four bits.
Value asFourBits(TensorBuilder &b, Value bytes);

/// As every cast does, this saturates floats and keeps the low bits of
/// integers.
Value castToFourBits(TensorBuilder &b, Value numbers, Type fourBits);

/// Takes the nearest value to each 8-bit integer, as QuantizeLinear does.
Value saturateToFourBits(TensorBuilder &b, Value bytes);

/// Gives each integer of four bits a byte. Any other value stays as it is.
Value asBytes(TensorBuilder &b, Value tensor);

/// Reads integers that fill the bytes of a constant from the low bits up.
class FieldReader {
public:
  FieldReader(ElementsAttr bytes, int64_t bits);

  int64_t operator[](int64_t index) const {
    int64_t bit = index * bits;
    int64_t field = uint8_t(first[bit / 8 * stride]) >> bit % 8 & mask;
    return (field ^ sign) - sign;
  }

private:
  ConstantData data;
  const char *first;
  int64_t stride, bits, mask, sign;
};

} // namespace mlir::qfuse::onnx_import

#endif // QFUSE_LIB_FRONTEND_ONNX_FOURBITS_H
