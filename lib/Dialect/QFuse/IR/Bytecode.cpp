//===- Bytecode.cpp - The stored form of both dialects' ops ---------------===//

#include "Bytecode.h"

#include "mlir/Bytecode/Encoding.h"
#include "qfuse/Dialect/QFuse/IR/Custom/CustomOps.h"
#include "qfuse/Dialect/QFuse/IR/Moments/MomentOps.h"
#include "qfuse/Dialect/QFuse/IR/QFuseOps.h"
#include "qfuse/Dialect/QFuse/IR/Quantized/QuantizedOps.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::qfuse;

static constexpr StringLiteral kSegments = "operandSegmentSizes";

std::unique_ptr<DialectVersion>
qfuse::readStoredVersion(DialectBytecodeReader &reader, Dialect *dialect,
                         uint64_t current) {
  auto version = std::make_unique<StoredVersion>();
  if (failed(reader.readVarInt(version->number)))
    return nullptr;
  if (version->number > current) {
    reader.emitError() << "the file holds version " << version->number
                       << " of the " << dialect->getNamespace()
                       << " dialect; this release reads up to " << current;
    return nullptr;
  }
  return version;
}

static LogicalResult readByPosition(DialectBytecodeReader &reader,
                                    StringRef layout,
                                    NamedAttrList &attributes) {
  // MLIR once stored segment sizes as an attribute. Now they follow the rest.
  bool segmentsFollow =
      reader.getBytecodeVersion() >= bytecode::kNativePropertiesODSSegmentSize;
  size_t segments = 0;
  for (StringRef entry : llvm::split(layout, ' ')) {
    auto [name, count] = entry.split(':');
    if (segmentsFollow && llvm::to_integer(count, segments))
      continue;
    Attribute value;
    if (failed(name.consume_back("?") ? reader.readOptionalAttribute(value)
                                      : reader.readAttribute(value)))
      return failure();
    if (value)
      attributes.append(name, value);
  }
  if (segments == 0)
    return success();
  SmallVector<int32_t> sizes(segments);
  if (failed(reader.readSparseArray(MutableArrayRef(sizes))))
    return failure();
  attributes.append(kSegments,
                    DenseI32ArrayAttr::get(reader.getContext(), sizes));
  return success();
}

static LogicalResult readByName(DialectBytecodeReader &reader,
                                NamedAttrList &attributes) {
  DictionaryAttr stored;
  if (failed(reader.readAttribute(stored)))
    return failure();
  attributes = stored;
  return success();
}

/// Leaves empty the operands that the op has gained since the file was written.
static void padSegments(OperationName name, NamedAttrList &attributes) {
  auto stored = dyn_cast_or_null<DenseI32ArrayAttr>(attributes.get(kSegments));
  if (!stored)
    return;
  OperationState blank(UnknownLoc::get(stored.getContext()), name);
  OwningOpRef<Operation *> op = Operation::create(blank);
  auto wanted = op.get()->getAttrOfType<DenseI32ArrayAttr>(kSegments);
  SmallVector<int32_t> sizes(stored.asArrayRef());
  sizes.resize(std::max(stored.size(), wanted.size()));
  attributes.set(kSegments, DenseI32ArrayAttr::get(stored.getContext(), sizes));
}

LogicalResult qfuse::readStoredProperties(DialectBytecodeReader &reader,
                                          OperationName name,
                                          OpaqueProperties properties,
                                          StringRef version1) {
  auto emitError = [&] {
    return reader.emitError() << "'" << name << "' op: ";
  };
  FailureOr<const DialectVersion *> version =
      reader.getDialectVersion(name.getDialectNamespace());
  // A tool that lacks the dialect writes no version, and the same dictionary.
  bool byName = failed(version) ||
                static_cast<const StoredVersion *>(*version)->number >= 2;
  if (!byName && version1.empty())
    return emitError() << "it had no attributes in version 1";
  NamedAttrList attributes;
  if (failed(byName ? readByName(reader, attributes)
                    : readByPosition(reader, version1, attributes)))
    return failure();
  // To drop an attribute that a later release added could change the result.
  for (NamedAttribute attribute : attributes)
    if (!llvm::is_contained(name.getAttributeNames(), attribute.getName()))
      return emitError() << "this release does not know its attribute "
                         << attribute.getName();
  padSegments(name, attributes);
  return name.setOpPropertiesFromAttribute(
      name, properties, attributes.getDictionary(reader.getContext()),
      emitError);
}

void qfuse::writeStoredProperties(DialectBytecodeWriter &writer,
                                  Operation *op) {
  Attribute properties = op->getPropertiesAsAttribute();
  writer.writeAttribute(properties ? properties
                                   : DictionaryAttr::get(op->getContext()));
}

QFUSE_DEFINE_BYTECODE(ActivationOp, "function")
QFUSE_DEFINE_BYTECODE(AttentionOp, "masked_to_zero? nan_to_zero? steps")
QFUSE_DEFINE_BYTECODE(BNReluOp, "axis epsilon")
QFUSE_DEFINE_BYTECODE(BatchNormOp, "axis epsilon")
QFUSE_DEFINE_BYTECODE(BroadcastOp, "static_extents")
QFUSE_DEFINE_BYTECODE(CausalMaskOp, "static_extents")
QFUSE_DEFINE_BYTECODE(ClampOp, "high? low?")
QFUSE_DEFINE_BYTECODE(CompareOp, "predicate")
QFUSE_DEFINE_BYTECODE(ConstantOp, "value")
QFUSE_DEFINE_BYTECODE(ConvOp, "dilations groups? padding strides")
QFUSE_DEFINE_BYTECODE(CustomOp, "")
QFUSE_DEFINE_BYTECODE(DequantizeOp, "axis?")
QFUSE_DEFINE_BYTECODE(
    FusedConvOp,
    "activation? dilations groups? operandSegmentSizes:4 padding strides")
QFUSE_DEFINE_BYTECODE(FusedMatMulOp, "activation? operandSegmentSizes:4")
QFUSE_DEFINE_BYTECODE(GatherOp, "axis")
QFUSE_DEFINE_BYTECODE(LayerNormOp, "epsilon operandSegmentSizes:3 rms?")
QFUSE_DEFINE_BYTECODE(MaskedSoftmaxOp,
                      "axis masked_to_zero? nan_to_zero? steps")
QFUSE_DEFINE_BYTECODE(MomentNormOp, "")
QFUSE_DEFINE_BYTECODE(PoolOp, "dilations kind padding strides window")
QFUSE_DEFINE_BYTECODE(QuantizeOp, "axis?")
QFUSE_DEFINE_BYTECODE(QuantizeTransposeOp, "axis? permutation")
QFUSE_DEFINE_BYTECODE(QuantizedAddOp, "activation? axis? lhs_axis? rhs_axis?")
QFUSE_DEFINE_BYTECODE(QuantizedAttentionOp,
                      "by_row? masked_to_zero? nan_to_zero? "
                      "operandSegmentSizes:15 roundings steps")
QFUSE_DEFINE_BYTECODE(
    QuantizedConvOp,
    "activation? dilations groups? operandSegmentSizes:12 padding strides")
QFUSE_DEFINE_BYTECODE(QuantizedMatMulOp, "activation? operandSegmentSizes:12")
QFUSE_DEFINE_BYTECODE(QuantizedMulOp, "activation? axis? lhs_axis? rhs_axis?")
QFUSE_DEFINE_BYTECODE(ReduceOp, "axes kind")
QFUSE_DEFINE_BYTECODE(ReshapeOp, "static_extents")
QFUSE_DEFINE_BYTECODE(SoftmaxOp, "axis")
QFUSE_DEFINE_BYTECODE(TransposeDequantizeOp, "axis? permutation")
QFUSE_DEFINE_BYTECODE(TransposeOp, "permutation")
