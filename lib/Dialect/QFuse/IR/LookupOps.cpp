//===- LookupOps.cpp - Functions of one byte ------------------------------===//

#include "qfuse/Dialect/QFuse/IR/Lookup/LookupOps.h"

#include "OpGroups.h"
#include "qfuse/Dialect/QFuse/IR/Builders.h"
#include "qfuse/Dialect/QFuse/IR/QFuseOps.h"

using namespace mlir;
using namespace mlir::qfuse;

#define GET_OP_CLASSES
#include "qfuse/Dialect/QFuse/IR/Lookup/LookupOps.cpp.inc"

void qfuse::registerLookupOps(Dialect &dialect) {
  registerOps<QuantizedLookupOp>(dialect);
}

ExtentRules QuantizedLookupOp::inferExtents(Adaptor adaptor) {
  return broadcastRules(adaptor.getInput());
}

LogicalResult QuantizedLookupOp::verify() {
  if (getTensorType(getTable()).getDimSize(0) != kLookupEntries)
    return emitOpError("needs a table of ") << kLookupEntries << " entries";
  return success();
}

/// A gather counts negative indices from the end, which is the table's order.
Value QuantizedLookupOp::decompose(OpBuilder &builder) {
  Value indices =
      createCast(builder, getLoc(), getInput(), builder.getI32Type());
  return GatherOp::create(builder, getLoc(), getTable(), indices, 0);
}
