//===- QFuseDialect.cpp - Registration, inlining and versioning -----------===//

#include "qfuse/Dialect/QFuse/IR/QFuseDialect.h"

#include "mlir/Bytecode/BytecodeImplementation.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/InliningUtils.h"
#include "qfuse/Dialect/QFuse/IR/Builders.h"

using namespace mlir;
using namespace mlir::qfuse;

#include "qfuse/Dialect/QFuse/IR/QFuseDialect.cpp.inc"
#include "qfuse/Dialect/QFuse/IR/QFuseInterfaces.cpp.inc"

namespace {

struct Inlining : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final {
    return true;
  }
};

struct Versioning : BytecodeDialectInterface {
  explicit Versioning(Dialect *dialect) : BytecodeDialectInterface(dialect) {}

  void writeVersion(DialectBytecodeWriter &writer) const final {
    writer.writeVarInt(QFuseDialect::kVersion);
  }

  std::unique_ptr<DialectVersion>
  readVersion(DialectBytecodeReader &reader) const final {
    uint64_t version = 0;
    if (failed(reader.readVarInt(version)))
      return nullptr;
    if (version > QFuseDialect::kVersion) {
      reader.emitError() << "the file holds version " << version
                         << " of the qfuse dialect; this release reads up to "
                         << QFuseDialect::kVersion;
      return nullptr;
    }
    return std::make_unique<DialectVersion>();
  }
};

} // namespace

void QFuseDialect::initialize() {
  registerAttributes();
  registerShapeOps();
  registerElementwiseOps();
  registerNetworkOps();
  registerFusedOps();
  registerQuantizedOps();
  addInterfaces<Inlining, Versioning>();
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
