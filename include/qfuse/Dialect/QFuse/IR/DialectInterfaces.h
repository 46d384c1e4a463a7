//===- DialectInterfaces.h - What qfuse's dialects share --------*- C++ -*-===//

#ifndef QFUSE_DIALECT_QFUSE_IR_DIALECTINTERFACES_H
#define QFUSE_DIALECT_QFUSE_IR_DIALECTINTERFACES_H

#include "mlir/Bytecode/BytecodeImplementation.h"
#include "mlir/Transforms/InliningUtils.h"

namespace mlir::qfuse {

/// Lets the inliner move every op of a dialect.
struct AlwaysInline : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final {
    return true;
  }
};

/// Writes a dialect's version to bytecode, and refuses newer files.
template <uint64_t Current>
struct BytecodeVersion : BytecodeDialectInterface {
  explicit BytecodeVersion(Dialect *dialect)
      : BytecodeDialectInterface(dialect) {}

  void writeVersion(DialectBytecodeWriter &writer) const final {
    writer.writeVarInt(Current);
  }

  std::unique_ptr<DialectVersion>
  readVersion(DialectBytecodeReader &reader) const final {
    uint64_t version = 0;
    if (failed(reader.readVarInt(version)))
      return nullptr;
    if (version > Current) {
      reader.emitError() << "the file holds version " << version << " of the "
                         << getDialect()->getNamespace()
                         << " dialect; this release reads up to " << Current;
      return nullptr;
    }
    return std::make_unique<DialectVersion>();
  }
};

} // namespace mlir::qfuse

#endif // QFUSE_DIALECT_QFUSE_IR_DIALECTINTERFACES_H
