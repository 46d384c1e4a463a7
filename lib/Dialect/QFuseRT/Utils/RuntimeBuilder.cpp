//===- RuntimeBuilder.cpp - Builds uses of the runtime's C ABI ------------===//

#include "RuntimeBuilder.h"

#include "Support/Sites.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "qfuse-c/Runtime.h"
#include "qfuse/Dialect/QFuse/IR/Builders.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::qfuse;

static_assert(offsetof(qfuse_tensor, dtype) == 8 * kTypeWord &&
              offsetof(qfuse_tensor, flags) == 8 * kTypeWord + 4 &&
              offsetof(qfuse_tensor, rank) == 8 * kRankWord &&
              offsetof(qfuse_tensor, extents) == 8 * kExtentsWord &&
              offsetof(qfuse_tensor, strides) == 8 * kStridesWord &&
              sizeof(qfuse_tensor) == 8 * kTensorWords);

int32_t qfuse::getRuntimeType(Type type) {
  if (type.isIndex())
    return QFUSE_I64;
  if (type.isF32() || type.isF64())
    return type.isF32() ? QFUSE_F32 : QFUSE_F64;
  if (type.isF16() || type.isBF16())
    return type.isF16() ? QFUSE_F16 : QFUSE_BF16;
  auto integer = dyn_cast<IntegerType>(type);
  switch (integer ? integer.getWidth() : 0) {
  case 1:
    return QFUSE_BOOL;
  case 8:
    return integer.isUnsigned() ? QFUSE_U8 : QFUSE_I8;
  case 16:
    return integer.isUnsigned() ? QFUSE_U16 : QFUSE_I16;
  case 32:
    return integer.isUnsigned() ? QFUSE_U32 : QFUSE_I32;
  case 64:
    return integer.isUnsigned() ? QFUSE_U64 : QFUSE_I64;
  default:
    return 0;
  }
}

RuntimeBuilder::RuntimeBuilder(ModuleOp module)
    : ImplicitLocOpBuilder(module.getLoc(), module.getContext()),
      module(module), symbols(module) {}

void RuntimeBuilder::getDependentDialects(DialectRegistry &registry) {
  registry.insert<cf::ControlFlowDialect, func::FuncDialect, LLVM::LLVMDialect,
                  memref::MemRefDialect>();
}

void RuntimeBuilder::moveBefore(Operation *op) {
  setInsertionPoint(op);
  setLoc(op->getLoc());
}

func::FuncOp RuntimeBuilder::addFunction(const Twine &name, TypeRange arguments,
                                         TypeRange results) {
  auto function = func::FuncOp::create(getLoc(), name.str(),
                                       getFunctionType(arguments, results));
  function.setPrivate();
  symbols.insert(function);
  setInsertionPointToStart(function.addEntryBlock());
  return function;
}

Type RuntimeBuilder::getPointerType() {
  return LLVM::LLVMPointerType::get(getContext());
}

Value RuntimeBuilder::getNull() {
  return LLVM::ZeroOp::create(*this, getPointerType());
}

Value RuntimeBuilder::getIndex(int64_t value) {
  return arith::ConstantIndexOp::create(*this, value);
}

Value RuntimeBuilder::getInteger(int64_t value, unsigned width) {
  return arith::ConstantIntOp::create(*this, value, width);
}

Value RuntimeBuilder::getI64(OpFoldResult index) {
  if (std::optional<int64_t> known = getConstantIntValue(index))
    return getInteger(*known, 64);
  auto value = cast<Value>(index);
  if (!value.getType().isIndex())
    return value;
  return arith::IndexCastOp::create(*this, getI64Type(), value);
}

Value RuntimeBuilder::getString(StringRef text, StringRef kind) {
  StringAttr &name = strings[text];
  if (!name) {
    std::string terminated = text.str() + '\0';
    OpBuilder detached(getContext());
    auto global = LLVM::GlobalOp::create(
        detached, getLoc(),
        LLVM::LLVMArrayType::get(getI8Type(), terminated.size()),
        /*isConstant=*/true, LLVM::Linkage::Private,
        ("qfuse_" + kind + "_" + Twine(strings.size() - 1)).str(),
        getStringAttr(terminated));
    name = symbols.insert(global);
  }
  return LLVM::AddressOfOp::create(*this, getPointerType(), name);
}

Value RuntimeBuilder::getRuntimeContext() {
  return call(kDefaultContext, getPointerType(), {});
}

Value RuntimeBuilder::call(StringRef name, Type result, ValueRange arguments) {
  SmallVector<Type, 1> results(result ? 1 : 0, result);
  if (!symbols.lookup(name)) {
    auto function = func::FuncOp::create(
        module.getLoc(), name, getFunctionType(arguments.getTypes(), results));
    function.setPrivate();
    symbols.insert(function);
  }
  auto call = func::CallOp::create(*this, name, results, arguments);
  return result ? call.getResult(0) : Value();
}

void RuntimeBuilder::checkRecorded(Value status, bool locate) {
  Value succeeded;
  if (status.getType() == getPointerType())
    succeeded =
        LLVM::ICmpOp::create(*this, LLVM::ICmpPredicate::ne, status, getNull());
  else
    succeeded = arith::CmpIOp::create(*this, arith::CmpIPredicate::eq, status,
                                      getInteger(QFUSE_OK, 32));
  cf::AssertOp::create(*this, succeeded, locate ? describeSite(getLoc()) : "")
      ->setAttr(kRecordedAttr, getUnitAttr());
}

Value RuntimeBuilder::allocateWords(int64_t count) {
  return LLVM::AllocaOp::create(*this, getPointerType(), getI64Type(),
                                getInteger(count, 64));
}

/// The type that stands for `type` in memory.
static Type getStoredType(Type type) {
  return type.isIndex() ? IntegerType::get(type.getContext(), 64)
                        : getSignless(type);
}

Value RuntimeBuilder::advance(Value pointer, Type elementType,
                              OpFoldResult elements) {
  std::optional<int64_t> known = getConstantIntValue(elements);
  if (known == 0)
    return pointer;
  // A constant index of a GEP has only 29 bits.
  LLVM::GEPArg index = known && llvm::isInt<28>(*known)
                           ? LLVM::GEPArg(static_cast<int32_t>(*known))
                           : LLVM::GEPArg(getI64(elements));
  return LLVM::GEPOp::create(*this, getPointerType(),
                             getStoredType(elementType), pointer,
                             ArrayRef(index));
}

Value RuntimeBuilder::getWord(Value pointer, int64_t word) {
  return advance(pointer, getI64Type(), getIndexAttr(word));
}

Value RuntimeBuilder::load(Type type, Value pointer) {
  Value value = LLVM::LoadOp::create(*this, getStoredType(type), pointer);
  if (type.isIndex())
    return arith::IndexCastOp::create(*this, type, value);
  if (type != value.getType())
    return UnrealizedConversionCastOp::create(*this, type, value).getResult(0);
  return value;
}

void RuntimeBuilder::store(Value value, Value pointer) {
  Type stored = getStoredType(value.getType());
  if (value.getType().isIndex())
    value = getI64(value);
  else if (stored != value.getType())
    value =
        UnrealizedConversionCastOp::create(*this, stored, value).getResult(0);
  LLVM::StoreOp::create(*this, value, pointer);
}

void RuntimeBuilder::storeWords(ArrayRef<OpFoldResult> values, Value pointer) {
  for (auto [word, value] : llvm::enumerate(values))
    store(getI64(value), getWord(pointer, word));
}

Value RuntimeBuilder::getAllocation(Value memref) {
  Value address = memref::ExtractAlignedPointerAsIndexOp::create(*this, memref);
  return LLVM::IntToPtrOp::create(*this, getPointerType(), getI64(address));
}

Value RuntimeBuilder::getAddress(Value memref) {
  auto type = cast<MemRefType>(memref.getType());
  int64_t known = type.getStridesAndOffset().second;
  OpFoldResult offset = getIndexAttr(known);
  if (ShapedType::isDynamic(known))
    offset =
        memref::ExtractStridedMetadataOp::create(*this, memref).getOffset();
  return advance(getAllocation(memref), type.getElementType(), offset);
}

Value RuntimeBuilder::makeMemRef(MemRefType type, Value pointer,
                                 ArrayRef<OpFoldResult> sizes) {
  // The descriptor that upstream's conversion gives a memref.
  SmallVector<Type> fields = {getPointerType(), getPointerType(), getI64Type()};
  if (!sizes.empty())
    fields.append(2, LLVM::LLVMArrayType::get(getI64Type(), sizes.size()));
  Value descriptor = LLVM::PoisonOp::create(
      *this, LLVM::LLVMStructType::getLiteral(getContext(), fields));
  auto set = [&](ArrayRef<int64_t> position, Value value) {
    descriptor =
        LLVM::InsertValueOp::create(*this, descriptor, value, position);
  };
  set(0, pointer);
  set(1, pointer);
  set(2, getInteger(0, 64));
  Value stride = getInteger(1, 64);
  for (int64_t axis = sizes.size() - 1; axis >= 0; --axis) {
    Value size = getI64(sizes[axis]);
    set({3, axis}, size);
    set({4, axis}, stride);
    if (axis > 0)
      stride = createOrFold<arith::MulIOp>(stride, size);
  }
  return UnrealizedConversionCastOp::create(*this, type, descriptor)
      .getResult(0);
}

SmallVector<Value> RuntimeBuilder::describe(ValueRange memrefs,
                                            ArrayRef<bool> constant) {
  SmallVector<Value> records;
  Value next = allocateWords(memrefs.size() * kTensorWords);
  for (auto [given, isConstant] : llvm::zip_equal(memrefs, constant)) {
    Value memref = given;
    auto type = cast<MemRefType>(memref.getType());
    // A symbol has one type, so the runtime's functions take one memory space.
    if (type.getMemorySpace())
      memref = memref::MemorySpaceCastOp::create(
          *this, MemRefType(MemRefType::Builder(type).setMemorySpace({})),
          memref);
    Type element = type.getElementType();
    Value unranked = memref::CastOp::create(
        *this, UnrankedMemRefType::get(element, Attribute()), memref);
    Value flags = getInteger(isConstant ? QFUSE_TENSOR_CONSTANT : 0, 32);
    records.push_back(next);
    next = call(llvm::formatv("qfuse_describe_{0}", element).str(),
                getPointerType(), {next, flags, unranked});
  }
  return records;
}
