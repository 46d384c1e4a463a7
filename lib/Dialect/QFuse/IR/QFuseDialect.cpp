//===- QFuseDialect.cpp - Registration, inlining and constants -
//-----------===//

#include "qfuse/Dialect/QFuse/IR/QFuseDialect.h"

#include "Bytecode.h"
#include "Inlining.h"
#include "OpGroups.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qfuse/Dialect/QFuse/IR/Builders.h"

using namespace mlir;
using namespace mlir::qfuse;

#include "qfuse/Dialect/QFuse/IR/QFuseDialect.cpp.inc"
#include "qfuse/Dialect/QFuse/IR/QFuseInterfaces.cpp.inc"

void QFuseDialect::initialize() {
  registerAttributes();
  registerShapeOps(*this);
  registerElementwiseOps(*this);
  registerNetworkOps(*this);
  registerFusedOps(*this);
  registerLayerOps(*this);
  registerDecoderOps(*this);
  registerQuantizedOps(*this);
  registerBlockedOps(*this);
  registerRelativeOps(*this);
  registerLookupOps(*this);
  addInterfaces<AlwaysInline, BytecodeVersion<kVersion>>();
}

Operation *QFuseDialect::materializeConstant(OpBuilder &builder,
                                             Attribute value, Type type,
                                             Location loc) {
  auto elements = dyn_cast<ElementsAttr>(value);
  if (!elements)
    return arith::ConstantOp::materialize(builder, value, type, loc);
  if (elements.getType() != type)
    return nullptr;
  return createConstant(builder, loc, elements).getDefiningOp();
}
