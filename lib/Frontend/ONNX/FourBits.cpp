//===- FourBits.cpp - ONNX's int4 and uint4 tensors -----------------------===//

#include "FourBits.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::qfuse::onnx_import {

/// Marks the cast of a constant that is still packed.
static constexpr StringLiteral kPacked = "packed";

Type getFourBitType(MLIRContext *context, int64_t dataType) {
  // These are newer than the oldest onnx.proto that this builds with.
  constexpr int64_t kUInt4 = 21, kInt4 = 22;
  if (dataType != kUInt4 && dataType != kInt4)
    return nullptr;
  return IntegerType::get(context, 4,
                          dataType == kInt4 ? IntegerType::Signless
                                            : IntegerType::Unsigned);
}

Type readTypeOfAnyWidth(TensorBuilder &b, Node &n, StringRef name,
                        Type fallback) {
  Type fourBits = getFourBitType(b.getContext(), n.integer(name, 0));
  return fourBits ? fourBits : n.elementType(name, fallback);
}

static Type withWidth(Type integer, unsigned width) {
  return IntegerType::get(integer.getContext(), width,
                          cast<IntegerType>(integer).getSignedness());
}

Type getByteType(Type fourBits) { return withWidth(fourBits, 8); }

bool holdsFourBits(Value value) {
  return value && getElementTypeOrSelf(value).isInteger(4);
}

void checkFourBitInputs(TensorBuilder &b, StringRef op,
                        ArrayRef<Value> inputs) {
  op.consume_front("com.microsoft.");
  if (llvm::any_of(inputs, holdsFourBits) &&
      !llvm::is_contained<StringRef>({"Cast", "CastLike", "DequantizeLinear",
                                      "GatherBlockQuantized", "Identity",
                                      "QuantizeLinear"},
                                     op))
    b.fail(
        "it does not take int4 or uint4; cast or dequantize its input first");
}

Value fromPackedBytes(TensorBuilder &b, ElementsAttr bytes,
                      RankedTensorType type) {
  auto cast = UnrealizedConversionCastOp::create(b, type, b.constant(bytes));
  cast->setAttr(kPacked, b.getUnitAttr());
  return cast.getResult(0);
}

ElementsAttr getPackedBytes(Value tensor) {
  auto cast = tensor.getDefiningOp<UnrealizedConversionCastOp>();
  return cast && cast->hasAttr(kPacked) ? getConstant(cast.getOperand(0))
                                        : nullptr;
}

Value asFourBits(TensorBuilder &b, Value bytes) {
  Type type =
      getTensorType(bytes).clone(withWidth(getElementTypeOrSelf(bytes), 4));
  Indices extents = b.extents(bytes);
  return b.withExtents(
      UnrealizedConversionCastOp::create(b, type, bytes).getResult(0), extents);
}

Value castToFourBits(TensorBuilder &b, Value numbers, Type fourBits) {
  if (getElementTypeOrSelf(numbers).isFloat())
    return saturateToFourBits(b, b.cast(numbers, getByteType(fourBits)));
  Value wide = b.cast(numbers, b.getI64Type());
  double offset = fourBits.isUnsignedInteger() ? 0 : 8;
  Value low = b.map<arith::AndIOp>(b.add(wide, offset), b.scalarLike(wide, 15));
  return asFourBits(b, b.cast(b.sub(low, offset), getByteType(fourBits)));
}

Value saturateToFourBits(TensorBuilder &b, Value bytes) {
  if (getElementTypeOrSelf(bytes).isUnsignedInteger())
    return asFourBits(b, b.min(bytes, 15));
  return asFourBits(b, b.min(b.max(bytes, -8), 7));
}

Value asBytes(TensorBuilder &b, Value tensor) {
  if (!holdsFourBits(tensor))
    return tensor;
  RankedTensorType type = getTensorType(tensor);
  Type byte = getByteType(type.getElementType());
  if (!tensor.getDefiningOp()->hasAttr(kPacked))
    return tensor.getDefiningOp()->getOperand(0);
  ElementsAttr packed = getPackedBytes(tensor);
  // Memory has run out, which the importer reports.
  if (!packed)
    return b.empty(b.extents(tensor), byte);
  FieldReader fields(packed, 4);
  return b.constant(
      makeConstant(type.clone(byte), [&](MutableArrayRef<char> bytes) {
        for (auto [index, element] : llvm::enumerate(bytes))
          element = fields[index];
      }));
}

FieldReader::FieldReader(ElementsAttr bytes, int64_t bits)
    : data(bytes), first(data.getBytes().data()), stride(!data.isSplat()),
      bits(bits), mask((1 << bits) - 1),
      sign(bytes.getElementType().isUnsignedInteger() ? 0 : 1 << (bits - 1)) {}

} // namespace mlir::qfuse::onnx_import
