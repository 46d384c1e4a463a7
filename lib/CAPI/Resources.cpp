//===- Resources.cpp - Weights that come apart from their model -----------===//

#include "Wrap.h"

#include "Support/Memory.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "qfuse/Dialect/QFuse/IR/Constants.h"
#include "llvm/ADT/StringMap.h"

using namespace mlir;
using namespace mlir::qfuse;

using Resources = llvm::StringMap<ArrayRef<char>>;

static LogicalResult define(Operation *op, const Resources &resources) {
  auto value = op->getAttrOfType<DenseResourceElementsAttr>("value");
  auto found =
      value ? resources.find(value.getRawHandle().getKey()) : resources.end();
  if (found == resources.end())
    return success();
  ShapedType type = value.getType();
  ArrayRef<char> bytes = found->second;
  if (!type.getElementType().isIntOrFloat() ||
      countBytes(type) != static_cast<int64_t>(bytes.size()))
    return emitError(op->getLoc())
           << "the resource '" << found->first() << "' has " << bytes.size()
           << " bytes, which do not match " << type;
  ShortageWatch memory;
  op->setAttr("value", makeConstant(type, [&](MutableArrayRef<char> to) {
                if (type.getElementType().isInteger(1))
                  llvm::transform(bytes, to.begin(),
                                  [](char byte) { return byte != 0; });
                else
                  llvm::copy(bytes, to.begin());
              }));
  return failure(memory.ranOut());
}

qfuse_status qfuse_source_define_resources(qfuse_source *source,
                                           const qfuse_resource *resources,
                                           int64_t count) {
  return withSource(source, [&]() -> llvm::Error {
    Resources byKey;
    for (int64_t i = 0; i < count; ++i) {
      if (llvm::Error error = requirePointers({resources}))
        return error;
      const qfuse_resource &resource = resources[i];
      if (llvm::Error error = requirePointers({resource.key, resource.bytes}))
        return error;
      byKey[resource.key] = ArrayRef(static_cast<const char *>(resource.bytes),
                                     static_cast<size_t>(resource.size));
    }
    ModuleOp module = source->source.getModule();
    return captureErrors(module.getContext(), [&] {
      auto visit = [&](Operation *op) { return WalkResult(define(op, byKey)); };
      return failure(module.walk(visit).wasInterrupted());
    });
  });
}
