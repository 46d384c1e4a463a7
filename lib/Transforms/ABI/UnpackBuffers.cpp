//===- UnpackBuffers.cpp - Pointers and extents in place of memrefs -------===//

#include "Dialect/QFuseRT/Utils/RuntimeBuilder.h"
#include "Transforms/ABI/Passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::qfuse {
#define GEN_PASS_DEF_UNPACKBUFFERSPASS
#include "Transforms/ABI/Passes.h.inc"
} // namespace mlir::qfuse

using namespace mlir;
using namespace mlir::qfuse;

static bool isUnpacked(Type type) {
  auto memref = dyn_cast<MemRefType>(type);
  return memref && memref.isStrided() && !memref.getMemorySpace();
}

/// The offset, sizes and strides that a type states. A dense buffer's strides
/// follow from its sizes, and are left out.
static SmallVector<int64_t> getFields(MemRefType type) {
  auto [strides, offset] = type.getStridesAndOffset();
  SmallVector<int64_t> fields = {offset};
  llvm::append_range(fields, type.getShape());
  if (!type.getLayout().isIdentity())
    llvm::append_range(fields, strides);
  return fields;
}

/// The LLVM struct that RuntimeBuilder::makeMemRef made `memref` of, if any.
static Value getDescriptor(Value memref) {
  auto cast = memref.getDefiningOp<UnrealizedConversionCastOp>();
  return cast && cast->getNumOperands() == 1 &&
                 isa<LLVM::LLVMStructType>(cast.getOperand(0).getType())
             ? cast.getOperand(0)
             : Value();
}

/// The start of the allocation that `memref` is a view of, if it is at hand.
static Value findAllocation(RuntimeBuilder &b, Value memref) {
  while (isa_and_nonnull<memref::CastOp, memref::ReinterpretCastOp>(
             memref.getDefiningOp()) &&
         isUnpacked(memref.getDefiningOp()->getOperand(0).getType()))
    memref = memref.getDefiningOp()->getOperand(0);
  Value descriptor = getDescriptor(memref);
  return descriptor && isUnpacked(memref.getType())
             ? b.createOrFold<LLVM::ExtractValueOp>(descriptor,
                                                    ArrayRef<int64_t>{1})
             : Value();
}

/// One of `getFields`, as an i64.
static Value readField(RuntimeBuilder &b, Value memref, int64_t field) {
  while (auto cast = memref.getDefiningOp<memref::CastOp>()) {
    if (!isUnpacked(cast.getSource().getType()))
      break;
    memref = cast.getSource();
  }
  int64_t rank = cast<MemRefType>(memref.getType()).getRank();
  bool isSize = field <= rank;
  int64_t axis = field - 1 - (isSize ? 0 : rank);
  if (Value descriptor = getDescriptor(memref))
    return b.createOrFold<LLVM::ExtractValueOp>(
        descriptor, field ? SmallVector<int64_t>{isSize ? 3 : 4, axis}
                          : SmallVector<int64_t>{2});
  if (auto view = memref.getDefiningOp<memref::ReinterpretCastOp>())
    return b.getI64(!field   ? view.getMixedOffsets()[0]
                    : isSize ? view.getMixedSizes()[axis]
                             : view.getMixedStrides()[axis]);
  return b.getI64(
      memref::ExtractStridedMetadataOp::create(b, memref)->getResult(1 +
                                                                     field));
}

static void unpackOperands(RuntimeBuilder &b, func::CallOp call) {
  b.moveBefore(call);
  SmallVector<Value> operands;
  for (Value operand : call.getOperands()) {
    if (!isUnpacked(operand.getType())) {
      operands.push_back(operand);
      continue;
    }
    Value allocation = findAllocation(b, operand);
    operands.push_back(allocation ? allocation : b.getAllocation(operand));
    for (auto [field, value] :
         llvm::enumerate(getFields(cast<MemRefType>(operand.getType()))))
      if (ShapedType::isDynamic(value))
        operands.push_back(readField(b, operand, field));
  }
  call->setOperands(operands);
}

/// Appends the arguments that stand for a memref to `entry`, and joins them.
static Value addArguments(RuntimeBuilder &b, Block &entry, MemRefType type) {
  Value pointer = entry.addArgument(b.getPointerType(), b.getLoc());
  SmallVector<OpFoldResult> fields;
  for (int64_t value : getFields(type))
    if (ShapedType::isStatic(value))
      fields.push_back(b.getIndexAttr(value));
    else
      fields.push_back(b.createOrFold<arith::IndexCastOp>(
          b.getIndexType(), entry.addArgument(b.getI64Type(), b.getLoc())));
  ArrayRef<OpFoldResult> sizes = ArrayRef(fields).slice(1, type.getRank());
  if (type.getLayout().isIdentity())
    return b.makeMemRef(type, pointer, sizes);
  Value base =
      b.makeMemRef(MemRefType::get({}, type.getElementType()), pointer, {});
  return memref::ReinterpretCastOp::create(
      b, type, base, fields[0], sizes,
      ArrayRef(fields).take_back(type.getRank()));
}

static void unpackArguments(RuntimeBuilder &b, func::FuncOp adapter) {
  Block &entry = adapter.front();
  b.moveBefore(&entry.front());
  unsigned count = entry.getNumArguments();
  for (unsigned index = 0; index < count; ++index) {
    Value argument = entry.getArgument(index);
    Type type = argument.getType();
    argument.replaceAllUsesWith(
        isUnpacked(type) ? addArguments(b, entry, cast<MemRefType>(type))
                         : entry.addArgument(type, b.getLoc()));
  }
  entry.eraseArguments(0, count);
  adapter.removeArgAttrsAttr();
  adapter.setType(
      b.getFunctionType(entry.getArgumentTypes(), adapter.getResultTypes()));
}

namespace {
struct UnpackBuffersPass
    : qfuse::impl::UnpackBuffersPassBase<UnpackBuffersPass> {
  void getDependentDialects(DialectRegistry &registry) const override {
    RuntimeBuilder::getDependentDialects(registry);
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    RuntimeBuilder b(module);
    DenseSet<StringRef> adapters;
    for (auto function : module.getOps<func::FuncOp>())
      if (function->hasAttr(kKernelAttr) && function.isPrivate() &&
          !function.isExternal())
        adapters.insert(function.getName());
    module.walk([&](func::ConstantOp use) { adapters.erase(use.getValue()); });

    module.walk([&](Operation *op) {
      auto call = dyn_cast<func::CallOp>(op);
      if (call && adapters.contains(call.getCallee()))
        return unpackOperands(b, call);
      if (!isa<memref::ExtractAlignedPointerAsIndexOp>(op))
        return;
      b.moveBefore(op);
      if (Value allocation = findAllocation(b, op->getOperand(0))) {
        op->replaceAllUsesWith(arith::IndexCastOp::create(
            b, b.getIndexType(),
            LLVM::PtrToIntOp::create(b, b.getI64Type(), allocation)));
        op->erase();
      }
    });
    for (auto function : module.getOps<func::FuncOp>())
      if (adapters.contains(function.getName()))
        unpackArguments(b, function);
  }
};
} // namespace
