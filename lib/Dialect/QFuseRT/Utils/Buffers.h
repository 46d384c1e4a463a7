//===- Buffers.h - Buffers and their views ----------------------*- C++ -*-===//

#ifndef QFUSE_LIB_DIALECT_QFUSERT_UTILS_BUFFERS_H
#define QFUSE_LIB_DIALECT_QFUSERT_UTILS_BUFFERS_H

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::qfuse {

/// The buffer at the start of the chain of views that leads to `memref`.
inline Value getViewedBuffer(Value memref) {
  while (auto view = memref.getDefiningOp<ViewLikeOpInterface>())
    memref = view.getViewSource();
  return memref;
}

/// Visits the uses of `buffer` and of all its views, except those that only
/// make a view.
inline void forEachBufferUse(Value buffer,
                             function_ref<void(OpOperand &)> visit) {
  SmallVector<Value> views = {buffer};
  while (!views.empty()) {
    for (OpOperand &use : views.pop_back_val().getUses()) {
      auto view = dyn_cast<ViewLikeOpInterface>(use.getOwner());
      if (view && view.getViewSource() == use.get())
        views.push_back(view.getViewDest());
      else
        visit(use);
    }
  }
}

/// True if `memref` shows the same elements of its buffer on every call. Only
/// such a view of a constant is worth packing.
inline bool hasFixedLayout(Value memref) {
  while (auto cast = memref.getDefiningOp<memref::CastOp>())
    memref = cast.getSource();
  auto type = dyn_cast<MemRefType>(memref.getType());
  if (!type || !type.isStrided())
    return false;
  auto [strides, offset] = type.getStridesAndOffset();
  for (auto [size, stride] : llvm::zip(type.getShape(), strides))
    if (stride != 0 &&
        (ShapedType::isDynamic(size) || ShapedType::isDynamic(stride)))
      return false;
  return ShapedType::isStatic(offset);
}

/// A new dense buffer with the elements of `memref`.
inline Value copyToNewBuffer(OpBuilder &builder, Location loc, Value memref) {
  auto type = cast<MemRefType>(memref.getType());
  SmallVector<Value> sizes;
  for (int64_t axis = 0; axis < type.getRank(); ++axis)
    if (type.isDynamicDim(axis))
      sizes.push_back(builder.createOrFold<memref::DimOp>(loc, memref, axis));
  Value copy = memref::AllocOp::create(
      builder, loc, MemRefType::get(type.getShape(), type.getElementType()),
      sizes);
  memref::CopyOp::create(builder, loc, memref, copy);
  return copy;
}

/// Adds a private constant global to the start of a module.
inline memref::GlobalOp addConstantGlobal(SymbolTable &symbols, Location loc,
                                          ElementsAttr value) {
  OpBuilder detached(value.getContext());
  Block &body = symbols.getOp()->getRegion(0).front();
  auto global = memref::GlobalOp::create(
      detached, loc, "constant", detached.getStringAttr("private"),
      MemRefType::get(value.getShapedType().getShape(), value.getElementType()),
      value, /*constant=*/true, /*alignment=*/nullptr);
  symbols.insert(global, body.begin());
  return global;
}

/// The contents of `global` as a tensor that bufferization will not write.
inline Value readGlobal(OpBuilder &builder, Location loc,
                        memref::GlobalOp global) {
  Value buffer = memref::GetGlobalOp::create(builder, loc, global.getType(),
                                             global.getName());
  return bufferization::ToTensorOp::create(
      builder, loc, memref::getTensorTypeFromMemRefType(global.getType()),
      buffer, /*restrict=*/true);
}

} // namespace mlir::qfuse

#endif // QFUSE_LIB_DIALECT_QFUSERT_UTILS_BUFFERS_H
