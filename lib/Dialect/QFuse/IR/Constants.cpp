//===- Constants.cpp - Reading and making tensor constants ----------------===//

#include "qfuse/Dialect/QFuse/IR/Constants.h"

#include "Dialect/QFuse/Folding/Loops.h"
#include "Support/Memory.h"
#include "mlir/IR/AsmState.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Matchers.h"
#include "qfuse/Dialect/QFuse/IR/QFuseOps.h"
#include "llvm/ADT/APSInt.h"
#include "llvm/Support/FormatVariadic.h"

#include <cstdlib>
#include <cstring>

using namespace mlir;
using namespace mlir::qfuse;

/// Constants above this size go into resources, which the context does not
/// hash and the printer sets aside.
static constexpr size_t kLargestDenseBytes = 1024;
static constexpr size_t kResourceAlignment = 64;

int64_t qfuse::getElementBytes(Type elementType) {
  return llvm::divideCeil(elementType.getIntOrFloatBitWidth(), 8);
}

std::optional<int64_t> qfuse::countBytes(ShapedType type) {
  Type element = type.getElementType();
  int64_t bytes = element.isIndex() ? 8 : getElementBytes(element);
  for (int64_t extent : type.getShape())
    if (extent < 0 || llvm::MulOverflow(bytes, extent, bytes))
      return std::nullopt;
  return bytes;
}

static bool isReadable(ElementsAttr value) {
  Type element = value.getElementType();
  if (!element.isIntOrFloat() ||
      !llvm::is_contained({1u, 8u, 16u, 32u, 64u},
                          element.getIntOrFloatBitWidth()))
    return false;
  auto resource = dyn_cast<DenseResourceElementsAttr>(value);
  if (!resource)
    return isa<DenseElementsAttr>(value);
  // An elided resource has no blob, and a damaged file may give a short one.
  AsmResourceBlob *blob = resource.getRawHandle().getBlob();
  return blob && countBytes(value.getShapedType()) ==
                     static_cast<int64_t>(blob->getData().size());
}

ElementsAttr qfuse::getConstant(Value value) {
  ElementsAttr result;
  if (!value || !matchPattern(value, m_Constant(&result)) ||
      !isReadable(result))
    return {};
  return result;
}

ConstantData::ConstantData(ElementsAttr value) : type(value.getShapedType()) {
  auto dense = dyn_cast<DenseElementsAttr>(value);
  if (!dense) {
    bytes = cast<DenseResourceElementsAttr>(value).getData();
    // What `makeConstant` had no memory for must not crash its caller.
    splat = bytes.empty() && size() > 0;
    unpacked.resize(splat ? getElementBytes(type.getElementType()) : 0);
    return;
  }
  splat = dense.isSplat();
  if (!type.getElementType().isInteger(1))
    bytes = dense.getRawData();
  else if (splat)
    unpacked.push_back(dense.getSplatValue<bool>());
  else
    llvm::append_range(unpacked, dense.getValues<bool>());
}

int64_t ConstantData::getInteger(int64_t index) const {
  Type element = type.getElementType();
  int64_t width = getElementBytes(element);
  uint64_t bits = 0;
  std::memcpy(&bits, getBytes().data() + (splat ? 0 : index * width), width);
  if (element.isInteger(1))
    return bits != 0;
  return element.isSignlessInteger() || element.isSignedInteger()
             ? llvm::SignExtend64(bits, width * 8)
             : static_cast<int64_t>(bits);
}

double ConstantData::getDouble(int64_t index) const {
  Type element = type.getElementType();
  int64_t bits = getInteger(index);
  if (element.isF32())
    return llvm::bit_cast<float>(static_cast<uint32_t>(bits));
  if (auto real = dyn_cast<FloatType>(element))
    return APFloat(real.getFloatSemantics(), APInt(real.getWidth(), bits))
        .convertToDouble();
  return element.isUnsignedInteger()
             ? static_cast<double>(static_cast<uint64_t>(bits))
             : static_cast<double>(bits);
}

static constexpr int64_t kNumHalves = 1 << 16;

/// The value of each f16, by its bits. APFloat takes seconds on a model's
/// weights.
static const float *getHalfTable() {
  static const std::vector<float> table = [] {
    std::vector<float> values(kNumHalves);
    for (auto [bits, value] : llvm::enumerate(values))
      value = APFloat(APFloat::IEEEhalf(), APInt(16, bits)).convertToFloat();
    return values;
  }();
  return table.data();
}

void ConstantData::copyTo(float *destination) const {
  if (size() > 0 && !splat && type.getElementType().isF32()) {
    std::memcpy(destination, bytes.data(), bytes.size());
    return;
  }
  if (size() >= kNumHalves && !splat && type.getElementType().isF16())
    return lookUpHalves(destination, bytes.data(), getHalfTable(), size());
  for (int64_t i = 0, end = size(); i < end; ++i)
    destination[i] = static_cast<float>(getDouble(i));
}

std::optional<double> qfuse::getUniformValue(Value value) {
  while (isa_and_nonnull<BroadcastOp, ReshapeOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  ElementsAttr constant = getConstant(value);
  if (!constant || constant.empty())
    return std::nullopt;
  ConstantData data(constant);
  // All elements are equal if the bytes equal themselves shifted by one.
  int64_t width = getElementBytes(constant.getElementType());
  if (data.getBytes().drop_front(width) != data.getBytes().drop_back(width))
    return std::nullopt;
  return data.getDouble(0);
}

static llvm::Expected<AsmResourceBlob> allocateBlob(ShapedType type) {
  uint64_t size = countBytes(type).value_or(INT64_MAX);
  // The context gets two more copies of booleans.
  uint64_t copies = type.getElementType().isInteger(1) ? 3 : 1;
  if (size > kLargestDenseBytes)
    if (llvm::Error error = checkMemory(llvm::SaturatingMultiply(size, copies)))
      return error;
  void *data = std::aligned_alloc(
      kResourceAlignment,
      llvm::alignTo(std::max<uint64_t>(size, 1), kResourceAlignment));
  if (!data)
    return outOfMemory(size);
  return AsmResourceBlob(
      ArrayRef(static_cast<char *>(data), size), kResourceAlignment,
      [](void *data, size_t, size_t) { std::free(data); },
      /*dataIsMutable=*/true);
}

static ElementsAttr makeWithoutData(ShapedType type, llvm::Error cause) {
  MLIRContext *context = type.getContext();
  emitError(UnknownLoc::get(context))
      << toString(std::move(cause)) << ", for a constant of type " << type;
  return DenseResourceElementsAttr::get(
      type, DenseResourceElementsHandle::getManagerInterface(context).insert(
                "out_of_memory"));
}

ElementsAttr
qfuse::makeConstant(ShapedType type,
                    function_ref<void(MutableArrayRef<char>)> fill) {
  llvm::Expected<AsmResourceBlob> blob = allocateBlob(type);
  if (!blob)
    return makeWithoutData(type, blob.takeError());
  fill(blob->getMutableData());
  ArrayRef<char> bytes = blob->getData();
  if (type.getElementType().isInteger(1))
    return DenseElementsAttr::get(
        type, SmallVector<bool>(bytes.begin(), bytes.end()));
  if (bytes.size() <= kLargestDenseBytes)
    return DenseElementsAttr::getFromRawBuffer(type, bytes);
  // Names that differ spare the resource manager its search for a free one.
  auto tag = static_cast<uint32_t>(
      llvm::hash_value(bytes.take_front(kLargestDenseBytes)));
  return DenseResourceElementsAttr::get(
      type, llvm::formatv("folded_{0:x-}", tag).str(), std::move(*blob));
}

ElementsAttr
qfuse::makeResource(ShapedType type, StringRef name,
                    function_ref<void(MutableArrayRef<char>)> fill) {
  llvm::Expected<AsmResourceBlob> blob = allocateBlob(type);
  if (!blob)
    return makeWithoutData(type, blob.takeError());
  fill(blob->getMutableData());
  return DenseResourceElementsAttr::get(type, name, std::move(*blob));
}

/// The bits of `value` as an `element`; integers saturate.
static APInt encode(double value, Type element) {
  APFloat number(value);
  bool inexact = false;
  if (auto real = dyn_cast<FloatType>(element)) {
    number.convert(real.getFloatSemantics(), APFloat::rmNearestTiesToEven,
                   &inexact);
    return number.bitcastToAPInt();
  }
  if (element.isInteger(1))
    return APInt(1, value != 0);
  APSInt integer(element.getIntOrFloatBitWidth(), element.isUnsignedInteger());
  number.convertToInteger(integer, APFloat::rmTowardZero, &inexact);
  return integer;
}

ElementsAttr qfuse::makeConstant(ShapedType type, ArrayRef<double> values) {
  Type element = type.getElementType();
  if (values.size() == 1 && type.getNumElements() > 0) {
    APInt bits = encode(values[0], element);
    if (auto real = dyn_cast<FloatType>(element))
      return DenseElementsAttr::get(type,
                                    APFloat(real.getFloatSemantics(), bits));
    return DenseElementsAttr::get(type, bits);
  }
  return makeConstantOfNumbers(type, [&](int64_t i) { return values[i]; });
}

ElementsAttr
qfuse::makeConstantOfNumbers(ShapedType type,
                             function_ref<double(int64_t)> number) {
  Type element = type.getElementType();
  int64_t width = getElementBytes(element);
  bool single = element.isF32();
  return makeConstant(type, [&](MutableArrayRef<char> bytes) {
    for (size_t i = 0; i < bytes.size() / width; ++i) {
      uint64_t bits =
          single ? llvm::bit_cast<uint32_t>(static_cast<float>(number(i)))
                 : encode(number(i), element).getZExtValue();
      std::memcpy(bytes.data() + i * width, &bits, width);
    }
  });
}

ElementsAttr qfuse::reshapeConstant(ElementsAttr value,
                                    ArrayRef<int64_t> shape) {
  ShapedType type = value.getShapedType().clone(shape);
  if (auto dense = dyn_cast<DenseElementsAttr>(value))
    return dense.reshape(type);
  return DenseResourceElementsAttr::get(
      type, cast<DenseResourceElementsAttr>(value).getRawHandle());
}
