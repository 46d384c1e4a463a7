//===- Bytecode.h - The stored form of both dialects' ops -------*- C++ -*-===//
//
// Version 2 stores an op's attributes by name, in one dictionary. An op can
// therefore gain an optional attribute, or an optional operand after its others
// if it has segment sizes, and still read older files. Version 1 stored them by
// position, and is read through a frozen list of each op's attributes.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_LIB_DIALECT_QFUSE_IR_BYTECODE_H
#define QFUSE_LIB_DIALECT_QFUSE_IR_BYTECODE_H

#include "mlir/Bytecode/BytecodeImplementation.h"
#include "mlir/IR/OperationSupport.h"

namespace mlir::qfuse {

/// The version of a dialect that a file holds.
struct StoredVersion : DialectVersion {
  uint64_t number = 0;
};

/// Reads the version of `dialect`, and refuses one above `current`.
std::unique_ptr<DialectVersion> readStoredVersion(DialectBytecodeReader &reader,
                                                  Dialect *dialect,
                                                  uint64_t current);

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
    return readStoredVersion(reader, getDialect(), Current);
  }
};

/// Reads the attributes of the op `name`, of either version, into `properties`.
LogicalResult readStoredProperties(DialectBytecodeReader &reader,
                                   OperationName name,
                                   OpaqueProperties properties,
                                   StringRef version1);

void writeStoredProperties(DialectBytecodeWriter &writer, Operation *op);

} // namespace mlir::qfuse

/// Defines how an op with attributes is stored. `version1` lists the attributes
/// in the order of version 1, with `?` after an optional one and the number of
/// segments after `operandSegmentSizes:`. The list never changes, and is empty
/// for an op that version 1 lacked.
#define QFUSE_DEFINE_BYTECODE(Op, version1)                                    \
  LogicalResult Op::readProperties(DialectBytecodeReader &reader,              \
                                   OperationState &state) {                    \
    return readStoredProperties(reader, state.name,                            \
                                &state.getOrAddProperties<Properties>(),       \
                                version1);                                     \
  }                                                                            \
  void Op::writeProperties(DialectBytecodeWriter &writer) {                    \
    writeStoredProperties(writer, *this);                                      \
  }

#endif // QFUSE_LIB_DIALECT_QFUSE_IR_BYTECODE_H
